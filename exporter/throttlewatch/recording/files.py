"""Frames and names in a file, to run them through a Monitor again. See docs/recordings.md."""

import gzip
import json
import platform
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from throttlewatch.cgroup.layout import classify
from throttlewatch.cgroup.readings import (
    Cgroup,
    CpuCounters,
    CpuSettings,
    CpuWaits,
    Frame,
    Memory,
    Tick,
)
from throttlewatch.errors import UserError
from throttlewatch.kube.loglinks import LogLink
from throttlewatch.kube.names import Names
from throttlewatch.kube.node import Node
from throttlewatch.kube.pods import Pod
from throttlewatch.text import one_line

FORMAT = "throttlewatch-recording"
VERSION = 1
MAX_LINE_BYTES = 16 * 2**20
_READINGS = ("counters", "settings", "waits", "memory")


@dataclass
class _Changes:
    """One line: what differs from the frame before. Cgroups go by their serial."""

    __pydantic_config__ = ConfigDict(allow_inf_nan=False)

    time: float
    unix_time: float
    found: dict[int, tuple[str, bool]] = field(default_factory=dict)
    gone: list[int] = field(default_factory=list)
    counters: dict[int, CpuCounters] = field(default_factory=dict)
    settings: dict[int, CpuSettings] = field(default_factory=dict)
    waits: dict[int, CpuWaits] = field(default_factory=dict)
    memory: dict[int, Memory] = field(default_factory=dict)
    ticks: dict[int, list[Tick]] = field(default_factory=dict)
    pods: tuple[Pod, ...] | None = None
    links: tuple[LogLink, ...] | None = None
    node: Node | None = None


_CHANGES = TypeAdapter(_Changes)


def _impossible(changes: _Changes) -> str | None:
    """What no kernel gives, and the analysis would choke on."""
    readings = (reading for kind in _READINGS for reading in getattr(changes, kind).values())
    ticks = (tick for each in changes.ticks.values() for tick in each)
    if not all(0 <= (value or 0) < 2**64 for each in (*readings, *ticks) for value in each):
        return "a reading is out of range"
    if not (0 <= changes.time < 2**34 and 0 <= changes.unix_time < 2**34):
        return "a time is out of range"
    for quota, period, *_ in changes.settings.values():
        if not (period is None or 0.001 <= period <= 1) or not (quota is None or quota >= 0.001):
            return "a quota or a period is out of range"
    return None


class Recorder:
    def __init__(self, file: IO[bytes], cgroup_version: int) -> None:
        self._file = file
        self._written: dict[int, dict[str, Any]] = {}
        self._names = Names()
        header = {
            "format": FORMAT,
            "version": VERSION,
            "cgroup_version": cgroup_version,
            "kernel": platform.release().partition("-")[0],
        }
        file.write(json.dumps(header).encode() + b"\n")

    def observe(self, frame: Frame, names: Names) -> None:
        changes = _Changes(frame.time, frame.unix_time)
        changes.gone = sorted(self._written.keys() - {cgroup.serial for cgroup in frame.cgroups})
        for serial in changes.gone:
            del self._written[serial]
        for cgroup in frame.cgroups:
            if cgroup.serial not in self._written:
                path = cgroup.path.encode(errors="backslashreplace").decode()
                changes.found[cgroup.serial] = path, cgroup.born_watched
            written = self._written.setdefault(cgroup.serial, {})
            for kind in _READINGS:
                if (reading := getattr(cgroup, kind)) != written.get(kind):
                    getattr(changes, kind)[cgroup.serial] = written[kind] = reading
        for cgroup, ticks in frame.ticks.items():
            changes.ticks[cgroup.serial] = [Tick._make(round(v, 6) for v in tick) for tick in ticks]
        if names.pods is not None and names.pods != self._names.pods:
            changes.pods = tuple(names.pods)
        if names.links != self._names.links:
            changes.links = tuple(names.links)
        if names.node != self._names.node:
            changes.node = names.node
        self._names = names
        self._file.write(_CHANGES.dump_json(changes, exclude_defaults=True) + b"\n")
        self._file.flush()


class Recording:
    """Plain or gzipped. One that was cut off is read as far as it goes, and `cut` is set."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.cut = False
        try:
            header = json.loads(next(self._lines(), b"{}"))
        except (ValueError, RecursionError):
            header = None
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise UserError(f"{path} is not a recording; make one with 'throttlewatch record'")
        if header.get("version") != VERSION:
            raise UserError(
                f"{path} has format version {header.get('version')!r}, and this release reads "
                f"version {VERSION}; upgrade throttlewatch"
            )
        self.cgroup_version = 2 if header.get("cgroup_version") == 2 else 1
        self.kernel = str(header.get("kernel"))

    def __iter__(self) -> Iterator[tuple[Frame, Names]]:
        by_serial: dict[int, Cgroup] = {}
        cgroups: tuple[Cgroup, ...] = ()
        names = Names()
        for changes in self._changes():
            for serial in changes.gone:
                by_serial.pop(serial, None)
            for serial, (path, born) in changes.found.items():
                by_serial[serial] = Cgroup(path, classify(path), serial, changes.time, born)
            if changes.gone or changes.found:
                cgroups = tuple(by_serial.values())
            for kind in _READINGS:
                for serial, reading in getattr(changes, kind).items():
                    if serial in by_serial:
                        setattr(by_serial[serial], kind, reading)
            if changes.pods is not None:
                names = names._replace(pods=changes.pods)
            if changes.links is not None:
                names = names._replace(links=changes.links)
            if changes.node is not None:
                names = names._replace(node=changes.node)
            ticks = {by_serial[n]: ticks for n, ticks in changes.ticks.items() if n in by_serial}
            yield Frame(changes.time, changes.unix_time, cgroups, ticks), names

    def _changes(self) -> Iterator[_Changes]:
        last = float("-inf")
        for number, line in enumerate(self._lines(), 1):
            if number == 1 or not line.strip():
                continue
            try:
                changes = _CHANGES.validate_json(line)
            except ValidationError as error:
                if not line.endswith(b"\n"):
                    self.cut = True
                    return
                problem = error.errors()[0]
                cause = f"{'.'.join(map(str, problem['loc']))} {problem['msg']}".strip()
                raise self._damaged(number, cause) from None
            if changes.time <= last:
                raise self._damaged(number, "time runs backwards")
            if problem_text := _impossible(changes):
                raise self._damaged(number, problem_text)
            last = changes.time
            yield changes

    def _damaged(self, line: int, cause: str) -> UserError:
        return UserError(f"{self.path} is damaged in line {line}: {cause}; record it again")

    def _lines(self) -> Iterator[bytes]:
        try:
            with open(self.path, "rb") as raw:
                file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
                while line := file.readline(MAX_LINE_BYTES):
                    if len(line) == MAX_LINE_BYTES:
                        raise OSError(f"a line is longer than {MAX_LINE_BYTES >> 20} MiB")
                    yield line
        except EOFError:
            self.cut = True
        except (OSError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or one_line(error)
            raise UserError(f"cannot read {self.path}: {cause}") from None
