"""Samples a few cgroups about twice a period. Its thread only reads; parsing waits for `drain`."""

import math
import time
from collections import deque
from collections.abc import Sequence

from throttlewatch.cgroup import parse
from throttlewatch.cgroup.files import Files, HeldFile
from throttlewatch.cgroup.idle import IdleMeter
from throttlewatch.cgroup.readings import Cgroup, CpuCounters, Tick, TraceRequest
from throttlewatch.cgroup.v1 import V1
from throttlewatch.cgroup.v2 import V2
from throttlewatch.runtime.loops import UNTIL_WOKEN, ThreadLoop

_MAX_UNDRAINED = 8192
_NO_OTHER = CpuCounters(0, 0, 0.0)


# The files of one sample, as read: its time, both cpu.stat files, the usage and the pressure.
_Texts = tuple[float, bytes, bytes | None, bytes | None, bytes | None]


class _Counters:
    """A cpu.stat. Throttle counters move only as a period ends, so after that a read is spared."""

    __slots__ = ("_period", "file", "still_until", "text")

    def __init__(self, file: HeldFile, period: float) -> None:
        self.file = file
        self.text = b""
        self.still_until = 0.0
        self._period = period

    def read(self, read_before: float) -> None:
        text = self.file.read()
        if text != self.text:
            if self._period and _periods(text) != _periods(self.text):
                self.still_until = read_before + 0.98 * self._period
            self.text = text


class _Target:
    def __init__(self, request: TraceRequest, mount: str, version: V1 | V2, files: Files) -> None:
        def held(path: str | None) -> HeldFile | None:
            return HeldFile(files, path) if path else None

        def counters(cgroup: Cgroup, period: float) -> _Counters:
            return _Counters(HeldFile(files, f"{mount}{cgroup.path}/cpu.stat"), period)

        self.path = request.cgroup.path
        self.interval = request.interval
        self.due = 0.0
        self.unparsed: deque[_Texts] = deque(maxlen=_MAX_UNDRAINED)
        self.pressure = held(version.pressure_file(request.cgroup))
        self._usage = held(version.usage_file(request.cgroup))
        # Where cpu.stat holds the usage too, no read of it can be spared.
        self._own = counters(request.cgroup, request.period_seconds if self._usage else 0.0)
        self._other = counters(request.other, request.period_seconds) if request.other else None
        self._used: bytes | None = None
        self._read_at = self._asleep_at = 0.0
        # The period timer stops after a whole period without work. The pod's may run on.
        self._falls_asleep_in = math.inf if self._other else 2.5 * request.period_seconds

    def read(self, now: float) -> None:
        own, other, before = self._own, self._other, self._read_at
        usage = self._usage.read() if self._usage else None
        if usage is None or usage != self._used:
            self._used, self._asleep_at = usage, now + self._falls_asleep_in
        if before < self._asleep_at:
            if now >= own.still_until:
                own.read(before)
            if other and now >= other.still_until:
                other.read(before)
        self._read_at = now
        try:
            pressure = self.pressure.read() if self.pressure else None
        except (OSError, ValueError):  # the kernel has no PSI
            if self.pressure:
                self.pressure.close()
            self.pressure = pressure = None
        other_text = other.text if other else None
        self.unparsed.append((time.monotonic(), own.text, other_text, usage, pressure))

    def close(self) -> None:
        for file in (self._own.file, self._other and self._other.file, self._usage, self.pressure):
            if file:
                file.close()


class Tracer:
    """Takes the fast samples that profiles are fitted to."""

    def __init__(self, loop: ThreadLoop, mount: str, version: V1 | V2, files: Files) -> None:
        self._mount = mount
        self._version = version
        self._files = files
        self._idle = IdleMeter(mount)
        self._targets: dict[TraceRequest, _Target] = {}
        self._taken_up = self._targets  # as the reading thread last saw them
        self._interval = self._due = 0.0
        self._loop = loop
        loop.start(self._step, finish=lambda: self._take_up({}))

    def follow(self, requests: Sequence[TraceRequest]) -> None:
        if self._targets.keys() != set(requests):
            self._targets = {r: self._targets.get(r) or self._target(r) for r in requests}
            self._loop.wake()

    def drain(self) -> dict[Cgroup, list[Tick]]:
        return {
            request.cgroup: ticks
            for request, target in self._targets.items()
            if (ticks := self._parsed(target))
        }

    def idle_share(self) -> float | None:
        if any(target.pressure is None for target in self._targets.values()):
            return self._idle.share()
        self._idle.pause()
        return None

    def stop(self) -> None:
        self._loop.stop()

    def _target(self, request: TraceRequest) -> _Target:
        return _Target(request, self._mount, self._version, self._files)

    def _parsed(self, target: _Target) -> list[Tick]:
        """Most files are as in the sample before, and are not parsed again."""
        ticks, make, take = [], tuple.__new__, target.unparsed.popleft
        last: _Texts = (0.0, b"", None, None, None)
        own = other = _NO_OTHER
        usage = waiting = None
        for _ in range(len(target.unparsed)):
            moment, own_text, other_text, usage_text, pressure_text = texts = take()
            try:
                if own_text != last[1]:
                    own = self._version.counters(own_text)
                if other_text != last[2]:
                    other = self._version.counters(other_text) if other_text else _NO_OTHER
                if usage_text is None:
                    usage = own.usage_seconds
                elif usage_text != last[3]:
                    usage = parse.number(usage_text) / 1e9
                if pressure_text != last[4]:
                    waiting = parse.last_pressure(pressure_text) if pressure_text else None
            except ValueError:
                last = (0.0, b"?", b"?", b"?", b"?")
                continue  # the sampler reads the same files, and reports them
            last = texts
            if usage is not None and own_text:
                fields = (
                    moment, usage, own[0] or 0, own[1] or 0, own[2] or 0.0,
                    other[0] or 0, other[1] or 0, other[2] or 0.0, waiting,
                )  # fmt: skip
                ticks.append(make(Tick, fields))
        return ticks

    def _step(self) -> float:
        if (targets := self._targets) is not self._taken_up:
            self._take_up(targets)
        if not targets:
            return UNTIL_WOKEN
        now, interval = time.monotonic(), self._interval
        for target in targets.values():
            if target.due <= now:
                target.due = now + target.interval - 0.75 * interval
                try:
                    target.read(now)
                except (OSError, ValueError):
                    continue  # the sampler reads the same files, and reports them
                except Exception as error:
                    self._loop.failed(error)
        if now >= self._due:  # else it was woken early
            self._due = self._due + interval if self._due > now - interval else now + interval
        return self._due - time.monotonic()

    def _take_up(self, targets: dict[TraceRequest, _Target]) -> None:
        """Only the reading thread closes files, so a descriptor is never reused under it."""
        for target in set(self._taken_up.values()) - set(targets.values()):
            target.close()
        self._taken_up = targets
        self._interval = min((target.interval for target in targets.values()), default=0.0)


def _periods(cpu_stat: bytes) -> bytes:
    return cpu_stat.partition(b"nr_periods")[2].partition(b"\n")[0]
