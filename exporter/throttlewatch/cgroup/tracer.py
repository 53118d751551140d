"""Samples a few cgroups about twice a period. Its thread only reads; parsing waits for `drain`."""

import functools
import time
from collections import deque
from collections.abc import Sequence

from throttlewatch.cgroup import parse
from throttlewatch.cgroup.files import Files, HeldFile
from throttlewatch.cgroup.readings import Cgroup, CpuCounters, Tick, TraceRequest
from throttlewatch.cgroup.v1 import V1
from throttlewatch.cgroup.v2 import V2
from throttlewatch.runtime.loops import UNTIL_WOKEN, ThreadLoop

_MAX_UNDRAINED = 8192
_NO_OTHER = CpuCounters(0, 0, 0.0)


class _Target:
    def __init__(self, request: TraceRequest, files: list[HeldFile], usage_apart: bool) -> None:
        self.interval = request.interval
        self.files = files  # cpu.stat, then perhaps the other cgroup's, then perhaps usage
        self.usage_apart = usage_apart
        self.due = 0.0
        self.unparsed: deque[tuple[float, list[bytes]]] = deque(maxlen=_MAX_UNDRAINED)
        self._period = request.period_seconds
        self._with_usage = len(files) - 1 if usage_apart else 0
        self._texts = [b""] * len(files)
        self._still_until = [0.0] * len(files)
        self._read_at = 0.0

    def read(self, now: float) -> None:
        """Throttle counters move only as a period ends, so after a change one read is spared."""
        texts = self._texts.copy()
        for index, until in enumerate(self._still_until):
            if now >= until:
                text = self.files[index].read()
                if index != self._with_usage and _periods(text) != _periods(texts[index]):
                    self._still_until[index] = self._read_at + 0.98 * self._period
                texts[index] = text
        self._texts, self._read_at = texts, now
        self.unparsed.append((time.monotonic(), texts))


class Tracer:
    """Takes the fast samples that profiles are fitted to."""

    def __init__(self, loop: ThreadLoop, mount: str, version: V1 | V2, files: Files) -> None:
        self._mount = mount
        self._version = version
        self._files = files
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

    def stop(self) -> None:
        self._loop.stop()

    def _target(self, request: TraceRequest) -> _Target:
        paths = [f"{self._mount}{c.path}/cpu.stat" for c in (request.cgroup, request.other) if c]
        if usage := self._version.usage_file(request.cgroup):
            paths.append(usage)
        files = [HeldFile(self._files, path) for path in paths]
        return _Target(request, files, bool(usage))

    def _parsed(self, target: _Target) -> list[Tick]:
        ticks, counters = [], functools.cache(self._version.counters)  # they move once a period
        paired = len(target.files) - target.usage_apart > 1
        for _ in range(len(target.unparsed)):
            moment, texts = target.unparsed.popleft()
            try:
                usage = parse.number(texts[-1]) / 1e9 if target.usage_apart else None
                own = counters(texts[0])
                other = counters(texts[1]) if paired else _NO_OTHER
            except ValueError:
                continue  # the sampler reads the same files, and reports them
            values = (
                moment,
                own.usage_seconds if usage is None else usage,
                *(own.periods, own.throttled_periods, own.throttled_seconds),
                *(other.periods, other.throttled_periods, other.throttled_seconds),
            )
            if None not in values:
                ticks.append(Tick._make(values))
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
            for file in target.files:
                file.close()
        self._taken_up = targets
        self._interval = min((target.interval for target in targets.values()), default=0.0)


def _periods(cpu_stat: bytes) -> bytes:
    return cpu_stat.partition(b"nr_periods")[2].partition(b"\n")[0]
