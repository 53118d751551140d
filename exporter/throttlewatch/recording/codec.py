"""Frames and names to and from the lines of a recording, format 1. See docs/api.md.

The format is spelled out here, so that no change to a class elsewhere can change it.
"""

import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from throttlewatch.cgroup.layout import classify
from throttlewatch.cgroup.readings import Cgroup, Frame, Readings, Tick
from throttlewatch.kube.names import Names
from throttlewatch.recording import names as wire

Reading = TypeVar("Reading", bound=tuple[Any, ...])

# The fields that each array holds, in its order. Any other field is stored by name, in `more`.
_COLUMNS = {
    "counters": ("periods", "throttled_periods", "throttled_seconds", "usage_seconds"),
    "settings": ("quota_seconds", "period_seconds", "burst_seconds", "weight", "shares"),
    "waits": ("held_seconds", "pressure_some_seconds", "pressure_full_seconds"),
    "memory": (
        *("usage_bytes", "working_set_bytes", "limit_bytes", "high_bytes", "min_bytes"),
        *("low_bytes", "oom_incidents", "high_events"),
        *("pressure_some_seconds", "pressure_full_seconds", "unlimited"),
    ),
}
_TICK_COLUMNS = (
    *("time", "usage_seconds", "periods", "throttled_periods", "throttled_seconds"),
    *("other_periods", "other_throttled_periods", "other_throttled_seconds"),
)
_UNREAD = Readings()

_Time = Annotated[float, Field(ge=0, lt=2**34)]
_Value = int | float | bool | None
_Arrays = dict[int, list[_Value]]


@dataclass
class Line:
    """One sample: what differs from the one before. Cgroups go by their serial."""

    __pydantic_config__ = ConfigDict(allow_inf_nan=False)

    time: _Time
    unix_time: _Time
    found: dict[int, tuple[str, bool]] = field(default_factory=dict)
    gone: list[int] = field(default_factory=list)
    counters: _Arrays = field(default_factory=dict)
    settings: _Arrays = field(default_factory=dict)
    waits: _Arrays = field(default_factory=dict)
    memory: _Arrays = field(default_factory=dict)
    more: dict[int, dict[str, dict[str, _Value]]] = field(default_factory=dict)
    ticks: dict[int, list[list[_Value]]] = field(default_factory=dict)
    tick_waits: dict[int, list[_Value]] = field(default_factory=dict)  # CPU PSI, for each tick
    idle: Annotated[float, Field(ge=0, le=1)] | None = None
    stolen: Annotated[float, Field(ge=0, le=1)] | None = None
    pods: list[wire.StoredPod] | None = None
    links: list[wire.StoredLink] | None = None
    node: wire.StoredNode | None = None
    kubelet_version: tuple[int, int] | None = None
    stale: bool | None = None


_LINE = TypeAdapter(Line)


def parse_line(text: bytes) -> Line:
    """Raises ValueError with the place and the cause."""
    try:
        return _LINE.validate_json(text)
    except ValidationError as error:
        raise ValueError(_complaint(error)) from None


class LineEncoder:
    """Turns each frame into the line of what changed."""

    def __init__(self) -> None:
        self._written: dict[int, Readings] = {}
        self._names = Names()

    def encode(self, frame: Frame, names: Names) -> bytes:
        line: dict[str, Any] = {"time": frame.time, "unix_time": frame.unix_time}
        written, self._written = self._written, {}
        for cgroup in frame.cgroups:
            serial, readings = cgroup.serial, frame.readings[cgroup]
            before, self._written[serial] = written.pop(serial, None), readings
            if before is None:
                path = cgroup.path.encode(errors="backslashreplace").decode()
                line.setdefault("found", {})[serial] = path, cgroup.born_watched
            for kind, reading in readings._asdict().items():
                if before is None or reading != getattr(before, kind):
                    _encode_reading(line, serial, kind, reading)
        if written:
            line["gone"] = sorted(written)
        for cgroup, ticks in frame.ticks.items():
            arrays = [[round(getattr(tick, name), 6) for name in _TICK_COLUMNS] for tick in ticks]
            line.setdefault("ticks", {})[cgroup.serial] = arrays
            waits = [round(t.waiting_seconds, 6) for t in ticks if t.waiting_seconds is not None]
            if len(waits) == len(ticks):
                line.setdefault("tick_waits", {})[cgroup.serial] = waits
        if frame.idle_share is not None:
            line["idle"] = round(frame.idle_share, 3)
        if frame.stolen_share is not None:
            line["stolen"] = round(frame.stolen_share, 3)
        line |= self._changed_names(names)
        self._names = names
        return json.dumps(line, separators=(",", ":")).encode() + b"\n"

    def _changed_names(self, names: Names) -> Iterator[tuple[str, Any]]:
        if names.pods is not None and names.pods != self._names.pods:
            yield "pods", list(map(wire.encode_pod, names.pods))
        if names.links != self._names.links:
            yield "links", list(map(wire.encode_link, names.links))
        if names.node and names.node != self._names.node:
            yield "node", wire.encode_node(names.node)
            if names.node.kubelet_version:
                yield "kubelet_version", names.node.kubelet_version
        if names.stale != self._names.stale:
            yield "stale", names.stale


def _encode_reading(line: dict[str, Any], serial: int, kind: str, reading: Any) -> None:
    columns, usual = _COLUMNS[kind], getattr(_UNREAD, kind)
    line.setdefault(kind, {})[serial] = [getattr(reading, name) for name in columns]
    for name, value in reading._asdict().items():
        if name not in columns and value != getattr(usual, name):
            line.setdefault("more", {}).setdefault(serial, {}).setdefault(kind, {})[name] = value


class LineDecoder:
    """Turns lines back into frames. Raises ValueError for what no kernel gives."""

    def __init__(self, cgroup_version: int) -> None:
        self._cgroup_version = cgroup_version
        self._by_serial: dict[int, Cgroup] = {}
        self._cgroups: tuple[Cgroup, ...] = ()
        self._readings: dict[Cgroup, Readings] = {}
        self._names = Names()

    def decode(self, line: Line) -> tuple[Frame, Names]:
        if line.gone or line.found:
            self._follow_cgroups(line)
        for kind in _COLUMNS:
            for serial, values in getattr(line, kind).items():
                if cgroup := self._by_serial.get(serial):
                    reading = self._reading(kind, values, line.more.get(serial, {}).get(kind, {}))
                    self._readings[cgroup] = self._readings[cgroup]._replace(**{kind: reading})
        ticks = {
            cgroup: _ticks(arrays, line.tick_waits.get(serial))
            for serial, arrays in line.ticks.items()
            if (cgroup := self._by_serial.get(serial))
        }
        self._follow_names(line)
        frame = Frame(
            line.time,
            line.unix_time,
            self._cgroups,
            self._readings.copy(),
            ticks,
            line.idle,
            line.stolen,
        )
        return frame, self._names

    def _follow_cgroups(self, line: Line) -> None:
        for serial in line.gone:
            self._by_serial.pop(serial, None)
        for serial, (path, born) in line.found.items():
            self._by_serial[serial] = Cgroup(path, classify(path), serial, line.time, born)
        self._cgroups = tuple(self._by_serial.values())
        self._readings = {each: self._readings.get(each, _UNREAD) for each in self._cgroups}

    def _follow_names(self, line: Line) -> None:
        if line.pods is not None:
            self._names = self._names._replace(pods=tuple(map(wire.decode_pod, line.pods)))
        if line.links is not None:
            self._names = self._names._replace(links=tuple(map(wire.decode_link, line.links)))
        if line.node is not None:
            node = wire.decode_node(line.node, line.kubelet_version)
            self._names = self._names._replace(node=node)
        if line.stale is not None:
            self._names = self._names._replace(stale=line.stale)

    def _reading(self, kind: str, values: Sequence[Any], more: dict[str, Any]) -> Any:
        reading = _checked(type(getattr(_UNREAD, kind)), _COLUMNS[kind], values, more)
        if kind == "settings":
            quota, period = reading.quota_seconds, reading.period_seconds
            if not (period is None or 0.001 <= period <= 1) or not (
                quota is None or quota >= 0.001
            ):
                raise ValueError("a CFS quota or a period is out of range")
        # The first release stored no such flag. On v2 nothing else gives usage without periods.
        v2_counters = kind == "counters" and self._cgroup_version == 2
        if v2_counters and reading.periods is None and reading.usage_seconds is not None:
            reading = reading._replace(controller_off=True)
        return reading


def _ticks(arrays: Sequence[Sequence[Any]], waits: Sequence[Any] | None) -> list[Tick]:
    if waits is not None and len(waits) != len(arrays):
        raise ValueError("tick_waits does not have one value for each tick")
    pairs = zip(arrays, waits or [None] * len(arrays), strict=True)
    return [_checked(Tick, _TICK_COLUMNS, each, {"waiting_seconds": wait}) for each, wait in pairs]


def _checked(
    kind: type[Reading], columns: Sequence[str], values: Sequence[Any], more: dict[str, Any]
) -> Reading:
    if len(values) > len(columns):
        raise ValueError("a reading has too many values")
    names, adapter = _shape(kind)
    # A later release may have stored fields that this one does not know.
    fields = {name: more[name] for name in more if name in names}
    fields.update(zip(columns, values, strict=False))
    if not all(0 <= (value or 0) < 2**64 for value in fields.values()):
        raise ValueError("a reading is out of range")
    try:
        reading: Reading = adapter.validate_python(fields)
    except ValidationError as error:
        raise ValueError(_complaint(error)) from None
    return reading


@functools.cache
def _shape(kind: type[Any]) -> tuple[frozenset[str], TypeAdapter[Any]]:
    return frozenset(get_type_hints(kind)), TypeAdapter(kind)


def _complaint(error: ValidationError) -> str:
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))} {problem['msg']}".strip()
