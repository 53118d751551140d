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
_SHORT_PAUSE = 0.1  # seconds, for which a new target can wait
_PRESSURE_WHILE_ASLEEP_SECONDS = 0.5
_NO_OTHER = CpuCounters(0, 0, 0.0)


# The files of one sample, as read: both cpu.stat files, the usage and the pressure.
_Texts = tuple[bytes, bytes | None, bytes | None, bytes | None]
_Values = tuple[float | None, ...]  # a Tick without its time; empty where a file is malformed
_UNREAD: _Texts = b"", None, None, None


class _Counters(HeldFile):
    """A cpu.stat. Throttle counters move only as a period ends, so after that a read is spared."""

    __slots__ = ("_period", "_periods", "still_until", "text")

    def __init__(self, files: Files, path: str, period: float) -> None:
        super().__init__(files, path)
        self.text = self._periods = b""
        self.still_until = 0.0
        self._period = period

    def refresh(self, read_before: float) -> None:
        if (text := self.read()) != self.text:
            self.text = text
            periods = text.partition(b"nr_periods")[2].partition(b"\n")[0]
            if periods != self._periods:
                self._periods, self.still_until = periods, read_before + 0.98 * self._period


class _Target:
    """One traced cgroup. What cannot have moved since the sample before is not read."""

    __slots__ = (
        "_asleep_at", "_falls_asleep_in", "_other", "_own", "_pressure_due", "_read_at", "_texts",
        "_usage", "_used", "due", "interval", "parsed", "path", "pressure", "unparsed",
        "waits_unseen",
    )  # fmt: skip

    def __init__(self, request: TraceRequest, mount: str, version: V1 | V2, files: Files) -> None:
        def held(path: str | None) -> HeldFile | None:
            return HeldFile(files, path) if path else None

        def counters(cgroup: Cgroup) -> _Counters:
            return _Counters(files, f"{mount}{cgroup.path}/cpu.stat", request.period_seconds)

        self.path = request.cgroup.path
        self.interval = request.interval
        self.due = 0.0
        self.unparsed: deque[tuple[float, _Texts]] = deque(maxlen=_MAX_UNDRAINED)
        self.parsed: tuple[_Texts, _Values] = _UNREAD, ()  # by the draining thread
        self.pressure = held(version.pressure_file(request.cgroup))
        self.waits_unseen = False  # it has waited for a CPU while it seemed to be asleep
        self._usage = held(version.usage_file(request.cgroup))
        self._own = counters(request.cgroup)
        self._other = counters(request.other) if request.other else None
        self._texts = _UNREAD
        self._used: bytes | None = None
        self._read_at = self._asleep_at = self._pressure_due = 0.0
        # The period timer stops after a whole period without work. The pod's may run on.
        self._falls_asleep_in = math.inf if self._other else 2.5 * request.period_seconds

    def read(self, now: float) -> None:
        before, self._read_at = self._read_at, now
        used = (self._usage or self._own).read()  # on v2, cpu.stat holds the usage too
        if used != self._used:
            self._used, self._asleep_at = used, now + self._falls_asleep_in
        elif before >= self._asleep_at and now < self._pressure_due and not self.waits_unseen:
            self.unparsed.append((now, self._texts))
            return
        own, other = self._own, self._other
        if self._usage and now >= own.still_until:
            own.refresh(before)
        if other and now >= other.still_until:
            other.refresh(before)
        self._pressure_due = now + _PRESSURE_WHILE_ASLEEP_SECONDS
        try:
            waited = self.pressure.read() if self.pressure else None
        except (OSError, ValueError):  # the kernel has no PSI
            if self.pressure:
                self.pressure.close()
            self.pressure = waited = None
        other_text = other.text if other else None
        if self._usage:
            self._texts = own.text, other_text, used, waited
        else:
            self._texts = used, other_text, None, waited
        self.unparsed.append((time.monotonic(), self._texts))

    def close(self) -> None:
        for file in (self._own, self._other, self._usage, self.pressure):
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
        loop.start(self._step, finish=lambda: self._take_up({}), sleeps_through=_SHORT_PAUSE)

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
        """Most samples find the files as they were, and are not parsed again."""
        ticks, make, take = [], tuple.__new__, target.unparsed.popleft
        last, values = target.parsed
        longest_wait = 1.25 * target.interval  # that fits between two samples
        for _ in range(len(target.unparsed)):
            moment, texts = take()
            if texts != last:
                before, values = values, self._values(texts, last, values)
                last = texts
                if before and values and (values[-1] or 0) - (before[-1] or 0) > longest_wait:
                    target.waits_unseen = True
            if values:
                ticks.append(make(Tick, (moment, *values)))
        target.parsed = last, values
        return ticks

    def _values(self, texts: _Texts, last: _Texts, before: _Values) -> _Values:
        own_text, other_text, usage_text, pressure_text = texts
        try:
            waiting = parse.last_pressure(pressure_text) if pressure_text else None
            if before and usage_text and texts[:2] == last[:2]:
                return parse.number(usage_text) / 1e9, *before[1:-1], waiting
            own = self._version.counters(own_text)
            other = self._version.counters(other_text) if other_text else _NO_OTHER
            usage = own.usage_seconds if usage_text is None else parse.number(usage_text) / 1e9
        except ValueError:
            return ()  # the sampler reads the same files, and reports them
        if usage is None:
            return ()
        return (
            usage, own[0] or 0, own[1] or 0, own[2] or 0.0,
            other[0] or 0, other[1] or 0, other[2] or 0.0, waiting,
        )  # fmt: skip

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
