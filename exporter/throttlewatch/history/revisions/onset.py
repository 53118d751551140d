"""When a workload's throttling began, and what changed then. It is pure."""

import math
import statistics
from collections.abc import Sequence
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from throttlewatch.demand.startup import STARTUP_SECONDS
from throttlewatch.history.grid import DAILY_PEAK_SECONDS, DAY
from throttlewatch.history.revisions.releases import (
    ALIKE,
    DIFFERENT,
    SPAN_SECONDS,
    Cost,
    Release,
    costly_release,
    releases,
)
from throttlewatch.history.revisions.replicas import Load, ReplicaHistory, by_node
from throttlewatch.history.revisions.steps import common
from throttlewatch.history.revisions.values import ValueChange, value_changes

_MINOR = 1 / 3  # of the length of the throttling that followed
_READ_WITHIN_SECONDS = 15  # a new limit, by the daemon
_CLEARLY_THROTTLED = 0.2
_FAR_BUSIER = 3  # than when a release was compared, at which its idle usage may have hidden it


class Because(StrEnum):
    """What changed at an onset."""

    RELEASE = "release"
    LIMIT_LOWERED = "limit_lowered"
    REPLICAS_FELL = "replicas_fell"
    LOAD_ROSE = "load_rose"
    NODE = "node"
    UNKNOWN = "unknown"


class Onset(NamedTuple):
    """`at` is a Unix time. The loads are of `container`, which is "" for the pod itself."""

    at: float
    because: Because
    container: str
    revision: str  # the release that is named, or else the one that ran
    before: Load | None
    after: Load | None
    release: Release | None = None  # that is blamed, or with `unknown` may be to blame
    lowering: ValueChange | None = None  # since the time before
    changed_at: float | None = None  # the release or the lowering, where that was earlier
    node: str | None = None
    returns: int = 0  # how often the same throttling has come back
    only_at_starts: bool = False
    is_first_pod: bool = False
    has_same_limit: bool = False
    has_others: bool = False  # containers


@cache
def onset_of(history: ReplicaHistory, container: str) -> Onset | None:
    """None if it was never throttled, or from the start of its history."""
    outside_starts = history.throttled_outside_starts(container)
    episodes = _episodes(outside_starts or history.throttled(container))
    for number in reversed(range(len(episodes))):
        calm_from = episodes[number - 1].stop if number else history.life.start
        onset = _Episode(history, container, episodes[number], calm_from).onset()
        is_explained = onset.because in (Because.RELEASE, Because.LIMIT_LOWERED)
        # A ratio near the threshold comes and goes, whatever the replicas do meanwhile.
        if history.steps.seconds(range(calm_from, episodes[number].start)) > 2 * history.window:
            is_explained |= onset.because in (Because.REPLICAS_FELL, Because.NODE)
        if number and not is_explained and _goes_on(history, container, episodes, number):
            continue
        if onset.because is Because.UNKNOWN and _is_from_the_start(history, episodes[number]):
            return None
        gaps = map(
            range, (e.stop for e in episodes[number:]), (e.start for e in episodes[number + 1 :])
        )
        returns = sum(history.steps.seconds(each) > SPAN_SECONDS for each in gaps)
        return onset._replace(returns=returns, only_at_starts=not outside_starts)
    return None


def _episodes(steps: Sequence[int]) -> list[range]:
    """A step that is as short as a scrape interval may hold no sample."""
    found: list[range] = []
    for step in steps:
        start = found.pop().start if found and step <= found[-1].stop + 1 else step
        found.append(range(start, step + 1))
    return found


def _goes_on(history: ReplicaHistory, container: str, episodes: list[range], number: int) -> bool:
    """Whether this episode is more of the throttling before it."""
    steps, earlier, own = history.steps, episodes[number - 1], episodes[number]
    calm = steps.seconds(range(earlier.stop, own.start))
    was_raised = history.limit(container, own.start) > history.limit(container, earlier[-1])
    if history.is_job:
        return not was_raised or history.alive(range(earlier.stop, own.start)) == []
    if was_raised:  # new pods take a while to count as throttled
        return calm <= history.window + STARTUP_SECONDS
    longest = max(map(steps.seconds, episodes[:number]))
    return calm <= DAILY_PEAK_SECONDS and (
        calm <= history.window / 2 or longest >= _MINOR * steps.seconds(own)
    )


def _is_from_the_start(history: ReplicaHistory, episode: range) -> bool:
    """Of the data. A new daemon's ratio takes up to a window to count."""
    if history.is_job:
        return episode.start < history.replicas[0].life.stop
    return episode.start <= history.steps.onward(history.data_begins, history.window).stop


class _Episode:
    def __init__(
        self, history: ReplicaHistory, container: str, episode: range, calm_from: int
    ) -> None:
        self._history, self._container, self._steps = history, container, history.steps
        self._began, self._calm_from = episode.start, calm_from
        self._turn = self._turning_point(episode)
        self._earlier = self._calm_before(self._before_any_surge(self._turn))
        # The ratio stays up for a window after the throttling has ended.
        end = episode.stop
        if end < history.life.stop:
            end = max(self._began + 1, self._steps.before(end, history.window).start)
        self._later = range(
            self._turn, min(end, self._steps.onward(self._began, SPAN_SECONDS).stop)
        )
        self._before = history.load(container, self._earlier)
        self._after = self._load(self._later)

    def onset(self) -> Onset:
        lowering = self._lowering()
        release = costly_release(self._history, self._container, self._began)
        if release and release.rollout.start <= self._calm_from:
            release = None
        unknown = Onset(
            self._steps.ends[self._turn],
            Because.UNKNOWN,
            self._container,
            self._history.newest[self._began].revision,
            self._before,
            self._after,
            lowering=lowering,
            is_first_pod=self._is_at_once(self._history.life.start) and not self._before,
            has_same_limit=self._has_same_limit(),
            has_others=len({name for name, _ in self._history.present.values} - {""}) > 1,
        )
        is_last = lowering and not (release and release.rollout.start >= lowering.step)
        if lowering and is_last and self._is_at_once(lowering.step):
            return self._after_a_change(unknown, Because.LIMIT_LOWERED, lowering.step)
        if release:
            start = release.rollout.start
            named = unknown._replace(revision=release.rollout.revision, release=release)
            if self._is_at_once(start) or self._was_borne(start, release.factor):
                return self._after_a_change(named, Because.RELEASE, start)
            return named._replace(changed_at=self._steps.ends[start])
        if lowering and self._was_borne(lowering.step, 1):
            return self._after_a_change(unknown, Because.LIMIT_LOWERED, lowering.step)
        if node := self._node():
            return self._on_a_node(unknown, node)
        return self._by_load(unknown)

    def _has_same_limit(self) -> bool:
        history = self._history
        steps = range(
            self._steps.before(self._turn, STARTUP_SECONDS + history.window).start, self._began + 1
        )
        return len({history.limit(self._container, s) for s in steps if s in history.newest}) == 1

    def _load(self, steps: range) -> Load | None:
        history, name = self._history, self._container
        return history.load(name, steps) or history.load(name, steps, warm=False)

    def _calm_before(self, step: int) -> range:
        return common(self._steps.before(step, SPAN_SECONDS), range(self._calm_from, step))

    def _before_any_surge(self, step: int) -> int:
        """The end of a slow rollout would look like fewer replicas."""
        earlier = self._calm_before(step)
        for rollout, *_ in releases(self._history, self._container):
            is_mostly_surge = 3 * len(common(rollout.overlap, earlier)) > len(earlier)
            if is_mostly_surge and rollout.start > self._calm_from:
                return rollout.start
        return step

    def _turning_point(self, episode: range) -> int:
        """The ratio lags by up to a window. This is where the usage steps up in that time."""
        history, began = self._history, episode.start
        candidates = common(self._steps.before(began, history.window), self._calm_before(began)[1:])
        if history.is_job or not candidates:
            return began
        after = common(episode, self._steps.onward(began, history.window))
        span = range(self._calm_before(candidates.start).start, after.stop)
        loads = {s: load.each for s in span if (load := self._load(range(s, s + 1)))}

        def contrast(turn: int) -> float:
            low = [cores for step, cores in loads.items() if step < turn]
            high = [cores for step, cores in loads.items() if step >= turn]
            if not (low and high) or statistics.fmean(high) < ALIKE * statistics.fmean(low):
                return 0
            weight = math.sqrt(len(low) * len(high) / len(loads))
            return weight * (statistics.fmean(high) - statistics.fmean(low))

        return max([began, *candidates], key=contrast)

    def _is_at_once(self, step: int) -> bool:
        """Throttling in a pod's first minutes counts as its start."""
        waited = self._steps.seconds(range(step + 1, self._began))
        return waited <= self._history.window + STARTUP_SECONDS

    def _was_borne(self, step: int, factor: float) -> bool:
        """Before that step, it had as much load as now without being throttled."""
        calm = range(self._calm_from, step)
        seconds = min(SPAN_SECONDS, self._steps.seconds(calm) / 3)
        loads = self._history.loads(self._container, calm, seconds)
        highest = max((each.each for each in loads), default=0)
        return bool(self._after and self._after.each / factor <= ALIKE * highest)

    def _lowering(self) -> ValueChange | None:
        seen_by = self._steps.index(self._steps.ends[self._began] + _READ_WITHIN_SECONDS)
        if self._steps.lengths[seen_by] > _READ_WITHIN_SECONDS:
            seen_by = self._began
        changes = [
            each
            for each in value_changes(self._history)
            if (each.container, each.kind) == (self._container, "cpu_limit")
            if self._calm_from < each.step <= seen_by
        ]
        return changes[-1] if changes and changes[-1].is_lowering else None

    def _after_a_change(self, onset: Onset, because: Because, step: int) -> Onset:
        onset, changed_at = onset._replace(because=because), self._steps.ends[step]
        if not self._is_at_once(step):
            return onset._replace(changed_at=changed_at)
        before = self._history.load(self._container, self._calm_before(step))
        onset = onset._replace(at=changed_at, before=before)
        if onset.release and onset.release.after and onset.after:  # without the old pods
            return onset._replace(after=onset.after._replace(each=onset.release.after))
        return onset

    def _node(self) -> str | None:
        """All the replicas of one node are throttled, and nothing changed for the others."""
        history, name, later = self._history, self._container, self._later
        if self._steps.seconds(self._earlier) < history.window / 5:
            return None
        alive = history.alive(later)
        hit = [each for each in alive if any(step in later for step in each.throttled(name))]
        if len(by_node(hit)) != 1 or len(by_node(alive)[hit[0].node]) != len(hit):
            return None
        revisions = {each.revision for each in hit}
        calm = [each for each in alive if each not in hit and each.revision in revisions]
        others = history.load(name, later, calm)
        own = history.load(name, later, hit)
        if not (others and own and self._before) or others.each > ALIKE * self._before.each:
            return None
        if own.each > DIFFERENT * others.each and own.each > ALIKE * self._before.each:
            return hit[0].node
        ratio = max(each.ratio.get(step, 0) for each in hit for step in later)
        return hit[0].node if ratio >= _CLEARLY_THROTTLED else None

    def _on_a_node(self, onset: Onset, node: str) -> Onset:
        own = by_node(self._history.replicas)[node]
        before = self._history.load(self._container, self._earlier, own) or self._before
        after = self._history.load(self._container, self._later, own)
        return onset._replace(because=Because.NODE, node=node, before=before, after=after)

    def _by_load(self, unknown: Onset) -> Onset:
        after = self._after
        if not (after and self._before) or len(self._earlier) < 2:
            return unknown
        yesterday = self._steps.earlier(self._later, DAY)
        then = self._history.load(self._container, yesterday)
        if suspect := self._suspect(after, then):
            rollout = suspect.rollout
            earlier = None if self._is_at_once(rollout.start) else self._steps.ends[rollout.start]
            return unknown._replace(revision=rollout.revision, release=suspect, changed_at=earlier)
        was_calm = then and yesterday.start >= self._calm_from
        for before in filter(None, [self._before, then if was_calm else None]):
            if before.replicas > after.replicas and after.each > before.each:
                if after.total < ALIKE * before.total:
                    return unknown._replace(because=Because.REPLICAS_FELL, before=before)
                if before is self._before and before.replicas >= ALIKE * after.replicas:
                    return unknown
        for before in filter(None, [self._before, self._usual_load()]):
            if after.total >= ALIKE * before.total and after.each > before.each:
                return unknown._replace(because=Because.LOAD_ROSE, before=before)
        return unknown

    def _usual_load(self) -> Load | None:
        """A slow rise does not show against the half hour before."""
        day = common(self._steps.before(self._turn, DAY), range(self._calm_from, self._turn))
        loads = self._history.loads(self._container, day, SPAN_SECONDS)
        return sorted(loads, key=lambda each: each.total)[(len(loads) - 1) // 2] if loads else None

    def _suspect(self, after: Load, yesterday: Load | None) -> Release | None:
        """A release that is not shown to be harmless, and came at the right time."""
        is_unusual = bool(yesterday and after.total >= DIFFERENT * yesterday.total)
        day = self._steps.before(self._began, DAY)
        for release in reversed(releases(self._history, self._container)):
            start = release.rollout.start
            if not self._calm_from < start <= self._began:
                continue
            is_unclear = release.cost is Cost.UNCLEAR
            stayed = self._before and after.each < ALIKE * self._before.each
            if self._is_at_once(start) and (is_unclear or stayed):
                return release
            was_idle = after.each > _FAR_BUSIER * max(release.before or 0, release.after or 0)
            if is_unusual and start in day and (is_unclear or was_idle):
                return release
        return None
