"""Whether a release changed what the same work costs. It is pure. docs/changes.md has the method.

Requests are not seen, so a release is blamed only where more load would have looked different.
"""

import statistics
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from throttlewatch.history.grid import DAY
from throttlewatch.history.revisions.replicas import (
    WARM_UP_SECONDS,
    Load,
    Replica,
    ReplicaHistory,
    by_node,
)
from throttlewatch.history.revisions.steps import common

SPAN_SECONDS = 1800  # that is compared on each side
DIFFERENT, ALIKE = 1.3, 1.15  # times the usage
_LEAST_CORES = 0.005  # of a difference
_EDGE_SECONDS = 20
_COARSE_SECONDS = 60
_WORKING = 0.35  # of the usage before. A surge halves it, and a pod that drains has less
_ON_ANOTHER_NODE = 2.0  # a slower CPU can explain less than this
_MOST_CHANCE = 0.05


class Cost(Enum):
    """Of the same work, against the revision before."""

    HIGHER = auto()
    LOWER = auto()
    ALIKE = auto()
    UNCLEAR = auto()


class Rollout(NamedTuple):
    """From one revision to another."""

    previous: str
    revision: str
    old: list[Replica]
    new: list[Replica]
    life: range  # of the new revision, until the next rollout

    @property
    def start(self) -> int:
        return self.life.start

    @property
    def overlap(self) -> range:
        return common(self.life, range(max(each.life.stop for each in self.old)))


class Release(NamedTuple):
    """A rollout, with the usage of one container in each pod on either side."""

    rollout: Rollout
    cost: Cost
    before: float | None = None
    after: float | None = None
    factor: float = 1  # what the same work costs after it


def rollouts(history: ReplicaHistory) -> list[Rollout]:
    """One begins with the first pod of a revision that has none, so a rollback is one too."""
    firsts = [each for each in history.replicas if each.revision and history.firsts[each] is each]
    found = []
    for first, following in zip(firsts, [*firsts[1:], None], strict=False):
        start, stop = first.life.start, following.life.start if following else history.life.stop
        earlier = [each for each in history.replicas if each.life.start < start]
        last = max((min(each.life.stop, start) for each in earlier), default=0)
        previous = statistics.mode([e.revision for e in earlier if e.life.stop >= last] or [""])
        if previous in ("", first.revision):
            continue
        old = [each for each in earlier if each.revision == previous]
        new = [
            each
            for each in history.replicas
            if each.revision == first.revision and start <= each.life.start <= stop
        ]
        stop = max(start + 1, min(stop, max(each.life.stop for each in new)))
        found.append(Rollout(previous, first.revision, old, new, range(start, stop)))
    return found


def releases(history: ReplicaHistory, container: str) -> list[Release]:
    """One that looked costlier must also look so in its close-up, where there is one."""
    found: list[Release] = []
    for release in _compared(history, container):
        close_up = history.close_ups.get(release.rollout.start)
        if close_up and release.cost is Cost.HIGHER:
            own = (
                each
                for each in _compared(close_up, container)
                if each.rollout[:2] == release.rollout[:2]
            )
            if (cost := next(own, release).cost) is not Cost.HIGHER:
                release = release._replace(
                    cost=Cost.ALIKE if cost is Cost.ALIKE else Cost.UNCLEAR, factor=1
                )
        found.append(_past_any_dip(history, release, found))
    return found


def _past_any_dip(history: ReplicaHistory, release: Release, earlier: list[Release]) -> Release:
    """A broken release does little work. The one that mends it is held against the one before."""
    if release.cost is not Cost.HIGHER or not (release.before and release.after):
        return release
    day = history.steps.before(release.rollout.start, DAY)
    for dip in (each for each in earlier if each.rollout.start in day):
        fell = dip.before and dip.before >= DIFFERENT * max(release.before, dip.after or 0)
        if dip.before and fell and dip.cost in (Cost.LOWER, Cost.UNCLEAR):
            factor = release.after / dip.before
            rollout = release.rollout._replace(previous=dip.rollout.previous)
            if factor < DIFFERENT or rollout.revision == rollout.previous:
                return Release(rollout, Cost.ALIKE, dip.before, release.after)
            return Release(rollout, Cost.UNCLEAR, dip.before, release.after)
    return release


@cache
def _compared(history: ReplicaHistory, container: str) -> list[Release]:
    return [_Comparison(history, container, each).release() for each in rollouts(history)]


def in_need_of_a_close_up(history: ReplicaHistory) -> set[int]:
    """The starts of costly releases. A long step hides load that rose minutes before or after."""
    containers = {name for each in history.replicas for name in each.usage}
    return {
        rollout.start
        for name in containers
        for rollout, cost, *_ in _compared(history, name)
        if cost is Cost.HIGHER and len(rollout.overlap) <= 2
        if history.steps.lengths[rollout.start]
        >= max(_COARSE_SECONDS, 2 * history.steps.scrape_interval)
    }


def relative_costs(history: ReplicaHistory, container: str) -> dict[str, float]:
    """By revision, against the present one."""
    costs: dict[str, float] = {}
    for release in releases(history, container):
        before = costs.setdefault(release.rollout.previous, 1)
        costs.setdefault(release.rollout.revision, before * release.factor)
    present = costs.get(history.present.revision, 1)
    return {revision: cost / present for revision, cost in costs.items()}


def costly_release(history: ReplicaHistory, container: str, step: int) -> Release | None:
    """The latest one whose higher cost the revision that ran in that step still has."""
    costs = relative_costs(history, container)
    then = costs.get(history.newest[step].revision, 1)
    for release in reversed(releases(history, container)):
        is_kept = then > ALIKE * costs[release.rollout.previous]
        if release.cost is Cost.HIGHER and release.rollout.start <= step and is_kept:
            return release
    return None


class _Comparison:
    def __init__(self, history: ReplicaHistory, container: str, rollout: Rollout) -> None:
        self._history, self._container, self._rollout = history, container, rollout
        steps = self._steps = history.steps
        self._edge_seconds = max(_EDGE_SECONDS, 2 * steps.scrape_interval)
        self._earlier = steps.before(rollout.start, SPAN_SECONDS)
        alone_from = max(rollout.start, rollout.overlap.stop)
        self._later = common(rollout.life, steps.onward(alone_from, WARM_UP_SECONDS + SPAN_SECONDS))

    def release(self) -> Release:
        rollout = self._rollout
        before, after = self._old(self._earlier), self._new(self._later)
        beside = self._side_by_side(warm=True, seconds=3 * _EDGE_SECONDS)
        if before is None or not (shown := after or (beside and self._new(rollout.overlap))):
            return Release(rollout, Cost.UNCLEAR)
        cost, factor = self._cost(before, after, shown, beside), shown.each / before.each
        if cost is Cost.HIGHER and not self._is_on_most_nodes(before, factor):
            cost = Cost.UNCLEAR
        if cost is Cost.HIGHER and beside and statistics.median(beside) >= DIFFERENT:
            factor = statistics.median(beside)
        changed = cost in (Cost.HIGHER, Cost.LOWER)
        return Release(rollout, cost, before.each, shown.each, factor if changed else 1)

    def _cost(self, before: Load, after: Load | None, shown: Load, beside: list[float]) -> Cost:
        rise = shown.each / before.each
        if abs(shown.each - before.each) < _LEAST_CORES or self._is_due_to_its_limit(rise):
            return Cost.ALIKE
        if beside and self._works(self._old(self._rollout.overlap), before):
            mostly = sum(each > ALIKE for each in beside) >= 0.8 * len(beside)
            # Until all are replaced, the new pods may be those that have always had most to do.
            usual = before.each if after else self._busiest_old_pod()
            if mostly and statistics.median(beside) >= DIFFERENT and shown.each >= ALIKE * usual:
                return Cost.HIGHER
        if 1 / ALIKE < rise < ALIKE or self._are_alike_side_by_side(before):
            return Cost.ALIKE
        if after is None:
            return Cost.UNCLEAR
        daily = self._on_earlier_days()
        total = after.total / before.total
        # A rise must hold for each pod, and for all together beyond what that hour always brings.
        # That counts twice, since it differs from day to day.
        is_higher = min(rise, total / max(1, daily) ** 2) >= DIFFERENT
        is_lower = max(rise, total / min(1, daily) ** 2) <= 1 / DIFFERENT
        if (is_higher or is_lower) and self._is_a_step(before, after) and not self._is_usual(rise):
            return Cost.HIGHER if is_higher else Cost.LOWER
        if 1 / DIFFERENT < total / daily < DIFFERENT and not 1 / ALIKE < daily < ALIKE:
            return Cost.ALIKE
        if 1 / ALIKE < total < ALIKE or self._is_seamless(before, after):
            return Cost.ALIKE
        return Cost.UNCLEAR

    def _old(self, steps: range, warm: bool = True) -> Load | None:
        return self._history.load(self._container, steps, self._rollout.old, warm)

    def _new(self, steps: range, warm: bool = True) -> Load | None:
        return self._history.load(self._container, steps, self._rollout.new, warm)

    def _busiest_old_pod(self) -> float:
        loads = (self._history.load(self._container, self._earlier, [r]) for r in self._rollout.old)
        return max(each.each for each in loads if each)

    def _works(self, load: Load | None, before: Load) -> bool:
        return bool(load and load.each >= _WORKING * before.each)

    def _is_due_to_its_limit(self, rise: float) -> bool:
        """A higher limit lets hidden demand through, and a lower one hides it."""
        history, name, rollout = self._history, self._container, self._rollout
        old = max(rollout.old, key=lambda each: each.life.stop)
        was = history.limit(name, rollout.start, old)
        now = history.limit(name, rollout.start, rollout.new[0])
        throttled = set(history.throttled_outside_starts(name))
        if rise > 1:
            return now > was and not throttled.isdisjoint(self._earlier)
        return now < was and not throttled.isdisjoint(self._later)

    def _side_by_side(self, warm: bool, seconds: float) -> list[float]:
        """New pods against old ones, for each piece of the time in which both ran."""
        overlap = self._rollout.overlap
        if not overlap:
            return []
        both = [step for step in overlap if self._pair(range(step, step + 1), warm)]
        # A single step may hold the old pods first, and the new ones after them.
        if len(both) < 3 or (length := self._steps.seconds(range(both[0], both[-1] + 1))) < seconds:
            return []
        pieces = self._steps.pieces(range(both[0], both[-1] + 1), length / 5)
        return list(filter(None, (self._pair(each, warm) for each in pieces)))

    def _pair(self, steps: range, warm: bool) -> float | None:
        old, new = self._old(steps), self._new(steps, warm)
        return new.each / old.each if old and new else None

    def _are_alike_side_by_side(self, before: Load) -> bool:
        """A warm-up only adds to the usage of new pods, so it may count here."""
        overlap = self._rollout.overlap
        ratios = self._side_by_side(warm=False, seconds=_EDGE_SECONDS)
        both_work = self._works(self._old(overlap), before)
        both_work &= self._works(self._new(overlap, warm=False), before)
        return bool(ratios) and both_work and 1 / ALIKE < statistics.median(ratios) < ALIKE

    def _old_edge(self) -> Load | None:
        return self._old(self._steps.before(self._rollout.start, self._edge_seconds))

    def _new_pieces(self, warm: bool) -> Iterator[Load]:
        """The first moments in which only new pods ran, and then the rest in a few pieces."""
        seconds = self._edge_seconds
        edge = common(self._later, self._steps.onward(self._later.start, seconds))
        rest = range(edge.stop, self._later.stop)
        pieces = edge, *self._steps.pieces(rest, max(seconds, self._steps.seconds(rest) / 6))
        return filter(None, (self._new(each, warm) for each in pieces))

    def _is_a_step(self, before: Load, after: Load) -> bool:
        """The old pods were at the old level to their end, and the new ones never."""

        def way(load: Load) -> float:
            return (load.each - before.each) / (after.each - before.each)

        overlap = self._rollout.overlap
        old = [self._old_edge()]
        if after.each > before.each:
            old.append(self._old(overlap))
        if not old[0] or any(each and way(each) > 0.3 for each in old):
            return False
        return all(way(each) >= 0.5 for each in self._new_pieces(warm=False)) and (
            not self._is_a_warm_up(before, after)
        )

    def _is_a_warm_up(self, before: Load, after: Load) -> bool:
        """The old pods used as much at that age."""
        age = self._steps.seconds(range(self._rollout.start, self._later.stop))
        if age > SPAN_SECONDS:
            return False
        history = self._history
        born = [each for each in self._rollout.old if each.life.start > history.data_begins]
        if not born:
            return False
        young = self._steps.onward(born[0].life.start, age)
        then = history.load(self._container, young[len(young) // 2 :], born[:1], warm=False)
        return bool(then and then.each > max(after.each / ALIKE, DIFFERENT * before.each))

    def _is_seamless(self, before: Load, after: Load) -> bool:
        """The usage moved, but before the rollout or after it."""
        old = self._old_edge()
        firsts = (next(self._new_pieces(warm), None) for warm in (False, True))
        least = abs(after.each - before.each) / 3
        return any(old and new and abs(new.each - old.each) < least for new in firsts)

    def _on_earlier_days(self) -> float:
        """How the usage of all replicas moved between the same two times."""
        history, found = self._history, []
        for days in range(1, 8):
            before, after = (
                history.load(self._container, self._steps.earlier(each, days * DAY))
                for each in (self._earlier, self._later)
            )
            if before and after:
                found.append(after.total / before.total)
        return statistics.median_high(found) if found else 1

    def _is_usual(self, rise: float) -> bool:
        """A workload whose usage often jumps that much will also do so at a rollout."""
        steps = range(self._history.life.start, self._rollout.start)
        loads = self._history.loads(self._container, steps, SPAN_SECONDS)
        rises = [later.each / earlier.each for earlier, later in pairwise(loads)]
        least = max(rise, 1 / rise) ** 0.8
        jumps = sum((each if rise > 1 else 1 / each) >= least for each in rises)
        return jumps > max(1, _MOST_CHANCE * len(rises))

    def _is_on_most_nodes(self, before: Load, rise: float) -> bool:
        """New pods may have landed on a slower node."""
        rollout = self._rollout
        steps = self._later or rollout.overlap
        loads = {
            node: load
            for node, own in by_node(rollout.new).items()
            if (load := self._history.load(self._container, steps, own))
        }
        old_nodes = _nodes_in(rollout.old, self._earlier)
        if len(loads) == 1 and old_nodes.isdisjoint(loads):
            return rise >= _ON_ANOTHER_NODE
        return 2 * sum(each.each >= ALIKE * before.each for each in loads.values()) > len(loads)


def _nodes_in(replicas: Sequence[Replica], steps: range) -> set[str]:
    return {each.node for each in replicas if common(each.life, steps)}
