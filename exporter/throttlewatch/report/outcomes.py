"""Did a raised or removed CPU limit end the throttling? No I/O."""

import math
import statistics
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

from throttlewatch.demand.policy import ENOUGH_SECONDS, Policy
from throttlewatch.history.revisions.values import ValueChange
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.report.timeline import Reading, Readings, Timeline

BEFORE_SECONDS = 86400  # the figures before a change are those of its last throttled day
_LEAST_SHARE_OF_THE_LOAD = 0.5
_ENOUGH_SECONDS_UNDER_LOAD = 600
_LIMIT_LAG_SECONDS = 15  # a resized pod's new request is known before its new limit is read
_REPLACEMENT_SECONDS = 300  # for which a rollout may lack a replica, before its first new one runs


class Outcome(StrEnum):
    """What became of a change."""

    FIXED = "fixed"
    STILL_THROTTLED = "still_throttled"
    RARELY_THROTTLED = "rarely_throttled"  # above the threshold, but under the minimum rate
    LOAD_FELL = "load_fell"
    LOAD_UNKNOWN = "load_unknown"
    TOO_EARLY = "too_early"
    RELEASE_FOLLOWED = "release_followed"  # it was calm, until a release that uses more
    NO_HARM = "no_harm"
    OOM_KILLED = "oom_killed"
    RESTARTED = "restarted"
    BEGAN_THROTTLING = "began_throttling"
    BEGAN_WAITING = "began_waiting"


class Figures(NamedTuple):
    """A workload on one side of a change."""

    ratio: float
    delay_seconds: float | None
    request_cores: float | None
    limit_cores: float | None
    requested_cores: float | None  # by all containers of all replicas
    replicas: int
    memory_request_bytes: int | None = None
    memory_limit_bytes: int | None = None
    revision: str | None = None


class Verdict(NamedTuple):
    """On a change of a workload's values. The figures are those of one container."""

    container: str  # "" for the pod's own limit
    changed_at: float
    before: Figures
    after: Figures
    outcome: Outcome
    did_harm: bool = False  # a lowered value can have caused that outcome
    restarts: int = 0
    oom_kills: int = 0
    more_requested: Amounts = Amounts()
    values: Sequence[tuple[float, ValueChange]] = ()  # with the time of each
    seen_seconds: float = 0  # since the change


def judge_change(
    timeline: Timeline, container: str, throttling: Collection[float], batch: bool, policy: Policy
) -> Verdict | None:
    """`throttling` has the limits that throttled it. In a `batch` workload each pod is one run."""
    limits: dict[float, list[float]] = defaultdict(list)
    for readings in timeline.values():
        for step, reading in readings.items():
            if (limit := _limit(reading, container)) is not None:
                limits[step].append(limit)
    if not limits:
        return None
    latest = max(limits)
    old = max((each for each in throttling if each < max(limits[latest])), default=math.inf)
    unchanged = max((step for step in limits if max(limits[step]) <= old), default=latest)
    if unchanged == latest:
        return None
    changed_at = min(step for step in limits if step > unchanged)

    def side(new: bool, start: float) -> Timeline:
        def belongs(step: float, reading: Reading) -> bool:
            limit = _limit(reading, container)
            return step >= start and limit is not None and (limit > old) == new

        pods = {p: {s: r[s] for s in sorted(r) if belongs(s, r[s])} for p, r in timeline.items()}
        return {pod: readings for pod, readings in pods.items() if readings}

    if not (throttled := _throttled_steps(side(False, 0), policy)):
        return None
    before, after = side(False, max(throttled) - BEFORE_SECONDS), side(True, changed_at)
    ratio, delay = _worst(reading for each in before.values() for reading in each.values())
    replicas_now = sum(latest in readings for readings in after.values())
    last_old = _last_whole_step(before, unchanged, replicas_now, batch)
    was = _figures(before, last_old, container, ratio, delay)
    worst = [_since_settling(readings, batch, policy) for readings in after.values()]
    significant, delay = max(r for r, _ in worst), max((d for _, d in worst if d), default=None)
    if batch:
        ratio = max(significant, *map(_ratio_of_run, after.values()))
    elif significant > policy.threshold:
        ratio = significant
    else:
        ratio = max(significant, _overall_ratio(after, container, policy))
    now = _figures(after, latest, container, ratio, delay)

    newest = max(step for readings in timeline.values() for step in readings)
    settled_at = max(step for step in limits if min(limits[step]) <= old)
    if newest != latest and not batch:
        return None  # the container is gone
    enough = 2 * min(ENOUGH_SECONDS, policy.window)
    if settled_at == latest or (not batch and latest - changed_at < enough):
        outcome = Outcome.TOO_EARLY
    elif ratio > policy.threshold:
        # Without the counters, as in the lean set, only the ratio tells, and it remembers.
        counted = any(each.periods for readings in after.values() for each in readings.values())
        sure = batch or counted or latest - changed_at >= 2 * policy.window
        if not sure:
            outcome = Outcome.TOO_EARLY
        elif batch or significant > policy.threshold:
            outcome = Outcome.STILL_THROTTLED
        else:
            outcome = Outcome.RARELY_THROTTLED
    elif batch:
        outcome = _by_work_of_runs(before, after, container, policy)
    else:
        outcome = _by_load(before, after, container, policy)
    return Verdict(container, changed_at, was, now, outcome)


def _limit(reading: Reading, container: str) -> float | None:
    """Infinite where there is none, and None where the container was not seen."""
    seen = container in reading.usage_seconds or container in reading.request
    return reading.limit.get(container, math.inf if seen else None)


def _last_whole_step(pods: Timeline, unchanged: float, replicas_now: int, batch: bool) -> float:
    """The one that shows the workload before the change, and before a replica ended for it."""
    replicas = Counter(step for readings in pods.values() for step in readings)
    lag, back = (0, 0) if batch else (_LIMIT_LAG_SECONDS, _REPLACEMENT_SECONDS)
    last = max((step for step in replicas if step <= unchanged - lag), default=min(replicas))
    most = max(replicas[last], replicas_now)  # more were a surge, or have been scaled away
    lately = (step for step in replicas if last - back <= step <= last and replicas[step] <= most)
    return max(lately, key=lambda step: (replicas[step], step))


def _throttled_steps(pods: Timeline, policy: Policy) -> set[float]:
    steps = (each for readings in pods.values() for each in readings.items())
    return {
        step for step, reading in steps if reading.significant_ratio.get("", 0) > policy.threshold
    }


def _worst(readings: Iterable[Reading]) -> tuple[float, float | None]:
    found = [
        (each.significant_ratio.get("", 0), each.delay_seconds.get("", 0)) for each in readings
    ]
    return max((r for r, _ in found), default=0.0), max((d for _, d in found), default=0) or None


def _figures(
    pods: Timeline, step: float, container: str, ratio: float, delay: float | None
) -> Figures:
    replicas = [readings[step] for readings in pods.values() if step in readings]
    requests = [value for each in replicas for value in each.request.values()]
    return Figures(
        ratio=round(ratio, 4),
        delay_seconds=delay and round(delay, 4),
        request_cores=max((each.request.get(container, 0) for each in replicas), default=0) or None,
        limit_cores=max((each.limit.get(container, 0) for each in replicas), default=0) or None,
        requested_cores=round(sum(requests), 3) if requests else None,
        replicas=len(replicas),
    )


def _ratio_of_run(readings: Readings) -> float:
    """A short run never reaches the minimum rate, however much it is throttled."""
    last = readings[max(readings)]
    counted = [last.throttled_periods.get(name, 0) / n for name, n in last.periods.items() if n]
    return min(1, max(counted, default=last.ratio.get("", 0)))


def _overall_ratio(pods: Timeline, container: str, policy: Policy) -> float:
    """Of the changed limit since the start-ups. In one idle window, any ratio is chance."""
    periods = throttled = 0.0
    ratios = []
    for readings in pods.values():
        start = _settled_at(readings, policy)
        counted = [r for s, r in readings.items() if s >= start and container in r.periods]
        for a, b in pairwise(counted):
            if b.periods[container] >= a.periods[container]:  # or it has restarted
                periods += b.periods[container] - a.periods[container]
                throttled += b.throttled_periods.get(container, 0)
                throttled -= a.throttled_periods.get(container, 0)
        # The daemon's ratio remembers a whole window.
        steps = [step for step in readings if step >= start + policy.window] or [max(readings)]
        ratios += [readings[step].ratio.get("", 0) for step in steps]
    return min(1, throttled / periods) if periods else statistics.fmean(ratios)


def _settled_at(readings: Readings, policy: Policy) -> float:
    first, last = min(readings), max(readings)
    return first + min(policy.window, (last - first) / 2)


def _since_settling(readings: Readings, batch: bool, policy: Policy) -> tuple[float, float | None]:
    """One pod's highest significant ratio and delay under its new values, without its start-up.

    The daemon's ratio remembers a whole window, so until that has passed the counters decide.
    A run's start-up counts as its share of the whole run, which only the counters can tell.
    """
    whole = batch and not any(each.periods for each in readings.values())
    start, last = min(readings) if whole else _settled_at(readings, policy), max(readings)
    counted = list(_counted_ratios({s: r for s, r in readings.items() if s >= start}, policy))
    # The ratio of a step is the highest since the step before.
    steps = [b for a, b in pairwise(readings) if a >= start + policy.window]
    if whole:
        steps = list(readings)
    elif not (counted or batch):
        steps.append(
            max((step for step in readings if readings[step].significant_ratio), default=last)
        )
    ratio, delay = _worst(readings[step] for step in steps)
    ratio = max([ratio, *counted])
    if ratio > policy.threshold:
        delay = delay or _worst(r for s, r in readings.items() if s >= start)[1]
    return ratio, delay


def _counted_ratios(readings: Readings, policy: Policy) -> Iterator[float]:
    """For each CPU limit and each window, or all the time if that is shorter."""
    for name in {name for reading in readings.values() for name in reading.periods}:
        steps = [
            s for s, r in readings.items() if name in r.periods and name in r.throttled_periods
        ]
        for end in steps[1:]:
            index = bisect_right(steps, end - policy.window) - 1
            if index < 0 and end != steps[-1]:
                continue
            start = steps[max(0, index)]
            a, b = readings[start], readings[end]
            periods = b.periods[name] - a.periods[name]
            throttled = b.throttled_periods[name] - a.throttled_periods[name]
            if periods >= 0 and throttled >= 0:  # or it has restarted
                significant = periods and throttled >= policy.min_rate * (end - start)
                yield min(1, throttled / periods) if significant else 0


def _by_load(before: Timeline, after: Timeline, container: str, policy: Policy) -> Outcome:
    """The load under which it was throttled must have come back, for longer than a start-up."""
    throttled = _throttled_steps(before, policy)
    then = [cores for step, cores in _usage(before, container, policy).items() if step in throttled]
    now = _usage(after, container, policy)
    if not then or not now:
        return Outcome.LOAD_UNKNOWN
    least = _LEAST_SHARE_OF_THE_LOAD * statistics.fmean(then)
    lately = statistics.fmean(now[step] for step in sorted(now)[len(now) // 2 :])
    share = sum(cores >= least for cores in now.values()) / len(now)
    back = lately >= least or share * (max(now) - min(now)) >= _ENOUGH_SECONDS_UNDER_LOAD
    return Outcome.FIXED if back else Outcome.LOAD_FELL


def _usage(pods: Timeline, container: str, policy: Policy) -> dict[float, float]:
    """The cores that all replicas use. Steps can be shorter than scrapes, so it spans several."""
    cores: dict[float, float] = defaultdict(float)
    span = min(ENOUGH_SECONDS, policy.window)
    for readings in pods.values():
        used = {
            s: r.usage_seconds[container]
            for s, r in readings.items()
            if container in r.usage_seconds
        }
        steps = list(used)
        for end in steps:
            index = bisect_right(steps, end - span) - 1
            if index >= 0 and (seconds := used[end] - used[steps[index]]) >= 0:
                cores[end] += seconds / (end - steps[index])
    return cores


def _by_work_of_runs(before: Timeline, after: Timeline, container: str, policy: Policy) -> Outcome:
    """A run that is no longer throttled is shorter, but does as much work."""

    def work(runs: Iterable[Readings]) -> list[float]:
        totals = (max(r.usage_seconds.get(container, 0) for r in run.values()) for run in runs)
        return [seconds for seconds in totals if seconds]

    then = work(run for pod, run in before.items() if _throttled_steps({pod: run}, policy))
    now = work(after.values())
    if not then or not now:
        return Outcome.LOAD_UNKNOWN
    as_much = max(now) >= _LEAST_SHARE_OF_THE_LOAD * statistics.median(then)
    return Outcome.FIXED if as_much else Outcome.LOAD_FELL
