"""Samples a few cgroups about twice a period. Its thread only reads; parsing waits for `drain`."""

import functools
import time
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from throttlewatch.cgroup import parse
from throttlewatch.cgroup.files import Files, HeldFile
from throttlewatch.cgroup.idle import IdleMeter
from throttlewatch.cgroup.readings import Cgroup, CpuCounters, Tick, TraceRequest
from throttlewatch.cgroup.v1 import V1
from throttlewatch.cgroup.v2 import V2
from throttlewatch.runtime.loops import UNTIL_WOKEN, ThreadLoop

_MAX_UNDRAINED = 8192
_NO_OTHER = CpuCounters(0, 0, 0.0)


class _Texts(NamedTuple):
    """The files of one sample, as read."""

    time: float
    own: bytes
    other: bytes | None
    usage: bytes | None
    pressure: bytes | None


class _Counters:
    """A cpu.stat. Throttle counters move only as a period ends, so after that a read is spared."""

    def __init__(self, file: HeldFile, period: float) -> None:
        self.file = file
        self._period = period
        self._text = b""
        self._read_at = self._still_until = 0.0

    def read(self, now: float) -> bytes:
        if now >= self._still_until:
            text = self.file.read()
            if _periods(text) != _periods(self._text):
                self._still_until = self._read_at + 0.98 * self._period
            self._text = text
        self._read_at = now
        return self._text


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

    def read(self, now: float) -> None:
        own, other = self._own.read(now), self._other.read(now) if self._other else None
        usage = self._usage.read() if self._usage else None
        self.unparsed.append(_Texts(time.monotonic(), own, other, usage, self._read_pressure()))

    def close(self) -> None:
        for file in (self._own.file, self._other and self._other.file, self._usage, self.pressure):
            if file:
                file.close()

    def _read_pressure(self) -> bytes | None:
        try:
            return self.pressure.read() if self.pressure else None
        except (OSError, ValueError):  # the kernel has no PSI
            if self.pressure:
                self.pressure.close()
            self.pressure = None
            return None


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
        ticks, counters = [], functools.cache(self._version.counters)  # they move once a period
        for _ in range(len(target.unparsed)):
            texts = target.unparsed.popleft()
            try:
                own = counters(texts.own)
                other = _NO_OTHER if texts.other is None else counters(texts.other)
                usage = (
                    own.usage_seconds if texts.usage is None else parse.number(texts.usage) / 1e9
                )
                waiting = None if texts.pressure is None else parse.last_pressure(texts.pressure)
            except ValueError:
                continue  # the sampler reads the same files, and reports them
            if usage is not None:
                ticks.append(
                    Tick(
                        time=texts.time,
                        usage_seconds=usage,
                        periods=own.periods or 0,
                        throttled_periods=own.throttled_periods or 0,
                        throttled_seconds=own.throttled_seconds or 0.0,
                        other_periods=other.periods or 0,
                        other_throttled_periods=other.throttled_periods or 0,
                        other_throttled_seconds=other.throttled_seconds or 0.0,
                        waiting_seconds=waiting,
                    )
                )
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
