"""When a workload's requests and limits changed, and what followed. It is pure."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from throttlewatch.demand.cause import Cause
from throttlewatch.history.grid import DAY
from throttlewatch.history.revisions.releases import costly_release
from throttlewatch.history.revisions.replicas import Kind, Replica, ReplicaHistory, Setting
from throttlewatch.history.revisions.steps import common
from throttlewatch.remedy.evidence import Trouble
from throttlewatch.remedy.running import ROUNDING

_WORSE = 1.5  # times the throttling before
_MORE_OFTEN = 3  # times the restarts or OOM kills before
_BRIEF_SECONDS, _BRIEF_SHARE = 900, 0.1
_REPEATED = 2  # restarts of one pod. A node's reboot gives each pod one


_BLAMED: dict[Trouble, tuple[Kind, ...]] = {
    Trouble.OOM_KILLED: ("memory_limit",),
    Trouble.RESTARTED: ("cpu_limit", "cpu_request"),
    Trouble.THROTTLED: ("cpu_limit",),
    Trouble.WAITS: ("cpu_request",),
}


class ValueChange(NamedTuple):
    """Of one request or limit, in cores or bytes. No request is 0, and no limit is infinite."""

    container: str
    kind: Kind
    before: float
    after: float
    life: range  # until its next change

    @property
    def step(self) -> int:
        return self.life.start

    @property
    def is_lowering(self) -> bool:
        return self.after < self.before


class Harm(NamedTuple):
    """A lowered value, and the trouble that it can have caused."""

    change: ValueChange
    trouble: Trouble


class Values:
    """Tells a value that a pod does not have from one that is unknown."""

    def __init__(self, history: ReplicaHistory) -> None:
        self._of_revisions = {(r.revision, each) for r in history.replicas for each in r.values}

    def of(self, replica: Replica, setting: Setting, step: int) -> float | None:
        if (value := replica.value(setting, step)) is not None:
            return value
        container, kind = setting
        # A pod that was seen only while it was created may lack what its revision gives it.
        if replica.revision and (replica.revision, setting) in self._of_revisions:
            return None
        if container not in replica.containers or not (replica.revision or replica.life[1:]):
            return None
        if kind.startswith("cpu"):
            return math.inf if kind == "cpu_limit" else 0
        exports_memory = (container, "memory_request") in replica.values
        return math.inf if exports_memory else None


@cache
def value_changes(history: ReplicaHistory) -> list[ValueChange]:
    """Those of the newest replica in each step, the oldest first."""
    values, found = Values(history), []
    for setting in sorted({each for replica in history.replicas for each in replica.values}):
        levels: list[tuple[int, float]] = []
        previous = None
        for step, replica in history.newest.items():
            if replica is not previous or step in replica.values.get(setting, ()):
                value = values.of(replica, setting, step)
                if value is not None and not (levels and _is_same(setting, levels[-1][1], value)):
                    levels.append((step, value))
            previous = replica
        ends = [*(step for step, _ in levels[2:]), history.life.stop]
        for ((_, before), (step, after)), end in zip(pairwise(levels), ends, strict=False):
            found.append(ValueChange(*setting, before, after, range(step, end)))
    return sorted(found, key=lambda each: each.step)


@cache
def latest_changes(history: ReplicaHistory) -> list[ValueChange]:
    """The last one of each value."""
    return [each for each in value_changes(history) if each.life.stop == history.life.stop]


def _is_same(setting: Setting, one: float, other: float) -> bool:
    if setting[1] != "cpu_limit" or math.inf in (one, other):
        return math.isclose(one, other, rel_tol=1e-6)
    low, high = sorted(round(1000 * each) for each in (one, other))
    return high in (low, math.ceil(low / ROUNDING) * ROUNDING)


def harms(history: ReplicaHistory) -> Iterator[Harm]:
    """Also of values that have been put back since. A job's throttling is harm if it ends late."""
    for change in (each for each in value_changes(history) if each.is_lowering):
        for trouble in Aftermath(history, change).troubles():
            if change.kind in _BLAMED[trouble]:
                yield Harm(change, trouble)


def standing(history: ReplicaHistory, change: ValueChange) -> ValueChange | None:
    """From the value before a lowering to the present one, unless it has risen since."""
    own = [each for each in value_changes(history) if each[:2] == change[:2]]
    if any(each.after > change.after for each in own if each.step > change.step):
        return None
    return change._replace(after=own[-1].after, life=range(change.step, history.life.stop))


def _half_undone(history: ReplicaHistory, harm: Harm) -> ValueChange | None:
    """A lowering that has risen again, but so little that its trouble goes on."""
    change = harm.change
    [latest] = (each for each in latest_changes(history) if each[:2] == change[:2])
    lagging = history.steps.onward(latest.step, history.window)
    start = next((step for step in history.newest if step >= lagging.stop), None)
    if start is None:
        return None
    if latest.after > change.before or _is_same(change[:2], latest.after, change.before):
        return None
    since = latest._replace(life=range(start, history.life.stop))
    if harm.trouble not in Aftermath(history, since, calm_until=change.step).troubles():
        return None
    return change._replace(after=latest.after, life=range(change.step, history.life.stop))


def in_force(history: ReplicaHistory, found: Iterable[Harm]) -> list[Harm]:
    """The worst first, and then the oldest."""
    own = [
        Harm(change, each.trouble)
        for each in found
        if (change := standing(history, each.change) or _half_undone(history, each))
    ]
    return sorted(own, key=lambda each: (list(Trouble).index(each.trouble), each.change.step))


class Aftermath:
    """A container's time under a new value, against the time before it or before `calm_until`."""

    def __init__(
        self, history: ReplicaHistory, change: ValueChange, calm_until: int | None = None
    ) -> None:
        self._history, self._change, self._name = history, change, change.container
        self._day_ends = calm_until or change.step
        values, setting = Values(history), (change.container, change.kind)
        self._after: dict[Replica, range] = {}
        self._before: dict[Replica, range] = {}
        for each in history.replicas:
            own = range(each.life.start, min(each.life.stop, change.life.stop))
            value = values.of(each, setting, own.stop - 1)
            has_it = value is not None and _is_same(setting, value, change.after)
            has_it |= value is not None and change.after < value < change.before  # on its way down
            begins = max(change.step, own.start) if has_it else own.stop
            self._before[each] = range(own.start, min(own.stop, begins, calm_until or begins))
            self._after[each] = range(begins, own.stop)

    @property
    def restarts(self) -> int:
        return self._restarts(self._after)

    @property
    def oom_kills(self) -> int:
        return self._oom_kills(self._after)

    @property
    def is_throttled(self) -> bool:
        return bool(self._ratios(self._after))

    def troubles(self) -> Iterator[Trouble]:
        # A later release that crashed, and is gone, says nothing of the value.
        first, present = self._history.newest[self._change.step], self._history.present
        revisions = first.revision, present.revision
        killed = {each: steps for each, steps in self._after.items() if each.revision in revisions}
        if self._is_new(self._oom_kills(killed), self._oom_kills(self._before)):
            yield Trouble.OOM_KILLED
        repeated = [
            count
            for each, steps in self._after.items()
            if each.revision == first.revision or each.cause  # or it was never short of CPU
            if (count := self._restarts({each: steps}) - self._oom_kills({each: steps}))
            >= _REPEATED
        ]
        if self._is_new(sum(repeated), self._restarts(self._before)):
            yield Trouble.RESTARTED
        if self._is_worse(self._ratios(self._after), self._ratios(self._before)):
            yield Trouble.THROTTLED
        if self._is_worse(self._waits(self._after), self._waits(self._before)):
            yield Trouble.WAITS

    def _restarts(self, side: dict[Replica, range]) -> int:
        own = ((each, restart) for each in side for restart in each.restarts)
        return sum(name == self._name and step in side[each] for each, (name, step) in own)

    def _oom_kills(self, side: dict[Replica, range]) -> int:
        total = 0
        for each, steps in side.items():
            counts = each.oom_kills.get(self._name, {})
            earlier = [count for step, count in counts.items() if step < steps.start]
            if each.life.start <= self._history.data_begins and counts:
                earlier.append(counts[min(counts)])  # those are from before --since
            latest = max((count for step, count in counts.items() if step in steps), default=0)
            total += max(0, latest - max(earlier, default=0))
        return total

    def _is_new(self, after: int, before: int) -> bool:
        seconds = self._history.steps.seconds
        new, old = (sum(map(seconds, side.values())) for side in (self._after, self._before))
        return after * old > _MORE_OFTEN * before * new if before else after > 0

    def _ratios(self, side: dict[Replica, range]) -> dict[int, float]:
        """Without starts, and without what a costlier release since the change explains."""
        found: dict[int, float] = defaultdict(float)
        for each, steps in side.items():
            for step in each.throttled_outside_starts(self._name):
                if step in steps:
                    found[step] = max(found[step], each.ratio_of(self._name, step))
        release = found and costly_release(self._history, self._name, max(found))
        if release and release.rollout.start > self._change.step:
            return {step: ratio for step, ratio in found.items() if step < release.rollout.start}
        return found

    def _waits(self, side: dict[Replica, range]) -> dict[int, float]:
        causes = ((each, step, cause) for each in side for step, cause in each.cause.items())
        return {s: 1 for each, s, cause in causes if cause == Cause.CONTENTION and s in side[each]}

    def _is_worse(self, after: dict[int, float], before: dict[int, float]) -> bool:
        """Higher or longer than on the day before, and more than a short spike that is over."""
        steps, life = self._history.steps, self._change.life
        seconds = sum(steps.lengths[step] for step in after)
        brief = min(_BRIEF_SECONDS, _BRIEF_SHARE * steps.seconds(life))
        if not after or (seconds <= brief and max(after) < life.stop - 2):
            return False
        day = common(steps.before(self._day_ends, DAY), self._history.life)
        earlier = {step: ratio for step, ratio in before.items() if step in day}
        if not earlier or max(after.values()) > _WORSE * max(earlier.values()):
            return True
        earlier_seconds = sum(steps.lengths[step] for step in earlier)
        # After a change at its daily peak, all the time since is throttled and no worse.
        is_longer = seconds / max(steps.seconds(life), steps.seconds(day))
        return is_longer > _MORE_OFTEN * earlier_seconds / steps.seconds(day)
