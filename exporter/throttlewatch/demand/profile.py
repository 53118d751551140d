"""What a trace says: the bursts, the delay, the what-if curve and the least limit that suffices."""

import math
import statistics
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple

from throttlewatch.demand.estimate import Demand, estimate_demand
from throttlewatch.demand.replay import Replay
from throttlewatch.demand.stalls import Backlog, Timeline, quantile
from throttlewatch.demand.trace import Trace

MARGIN = 1.1
_AIM = 0.6  # of the threshold: the next minute will not repeat this one
_FEWEST_BACKLOGS = 4
_MOST_HIDDEN = 0.9
_CURVE_STEP = 1.15
_MOST_CURVE_POINTS = 24
_PICTURE_PERIODS = 100
_REQUEST_BLOCK_SECONDS = 5.0


class Bursts(NamedTuple):
    """The bursts of work that hit the limit."""

    number: int
    regular: bool
    typical_seconds: float  # of CPU work
    largest_seconds: float
    peak_cores: float  # the busiest period, had there been no limit
    typical_delay_seconds: float  # wall time for which one backlog was paused
    longest_delay_seconds: float


class Profile(NamedTuple):
    """What fast sampling found out about one CPU limit."""

    seconds: float
    quota_seconds: float
    period_seconds: float
    mean_cores: float
    parallelism: float
    stalled_share: float  # of wall time
    periods: tuple[tuple[float, bool], ...]  # the latest: usage in cores, and whether it stalled
    ceiling_cores: float  # its threads could not use up this limit
    demand_hidden: bool = False
    bursts: Bursts | None = None
    curve: tuple[tuple[float, float], ...] = ()  # limit in cores, predicted ratio
    least_cores: float | None = None  # without a margin
    limit_cores: float | None = None
    request_cores: float | None = None


def round_up(cores: float) -> float:
    step = 0.01 if cores <= 1 else 0.05 if cores <= 4 else 0.25
    return round(max(1, math.ceil(cores / step - 1e-6)) * step, 3)


def build_profile(trace: Trace, quota: float, period: float, threshold: float) -> Profile:
    timeline = Timeline(trace, quota, period)
    backlogs, present = timeline.backlogs(), quota / period
    profile = Profile(
        timeline.seconds,
        quota,
        period,
        timeline.mean_cores,
        timeline.parallelism,
        sum(backlog.stalled for backlog in backlogs) / timeline.seconds,
        _picture(timeline),
        round_up(MARGIN * max(math.ceil(timeline.parallelism - 0.15), present)),
    )
    if sum(backlog.end - backlog.start for backlog in backlogs) > _MOST_HIDDEN * timeline.seconds:
        return profile._replace(demand_hidden=True)
    profile = profile._replace(request_cores=_request(timeline))
    if len(backlogs) < _FEWEST_BACKLOGS:
        return profile
    demand = estimate_demand(timeline, backlogs)
    replay = Replay(demand, period, timeline.parallelism)
    predict = _calibrated(replay, present, timeline.ratio)
    curve = _curve(predict, present, profile.ceiling_cores)
    least = _least(predict, curve, threshold)
    safe = max(MARGIN * _least(predict, curve, _AIM * threshold), 1.2 * present)
    return profile._replace(
        bursts=_bursts(timeline, backlogs, demand, replay),
        curve=curve,
        least_cores=least,
        limit_cores=min(round_up(safe), profile.ceiling_cores),
    )


def steadied(old: Profile | None, new: Profile) -> Profile:
    """Keep the numbers that users have seen while they are still about right."""

    def kept(before: float | None, after: float | None) -> float | None:
        return before if before and after and after / MARGIN <= before <= after * 1.25 else after

    if old is None:
        return new
    if new.limit_cores is None and not new.demand_hidden and old.limit_cores:
        return old  # a calm minute says nothing new
    return new._replace(
        limit_cores=kept(old.limit_cores, new.limit_cores),
        request_cores=kept(old.request_cores, new.request_cores),
    )


def _calibrated(replay: Replay, present: float, observed: float) -> Callable[[float], float]:
    """Calibrate the curve to the observed throttle ratio, and less so further from it."""
    correction = max(observed, 0.01) / max(replay.ratio(present), 0.01)
    return lambda cores: min(1.0, replay.ratio(cores) * correction ** ((present / cores) ** 2))


def _curve(
    predict: Callable[[float], float], present: float, ceiling: float
) -> tuple[tuple[float, float], ...]:
    step = max(_CURVE_STEP, (ceiling / present) ** (1 / (_MOST_CURVE_POINTS - 1)))
    cores, curve = present, [(round(present, 4), round(predict(present), 4))]
    while curve[-1][1] and cores < ceiling:
        cores = min(ceiling, round_up(cores * step))
        curve.append((cores, round(min(curve[-1][1], predict(cores)), 4)))
    return tuple(curve)


def _least(
    predict: Callable[[float], float], curve: Sequence[tuple[float, float]], target: float
) -> float:
    index = next((i for i, (_, ratio) in enumerate(curve) if ratio <= target), len(curve) - 1)
    low, high = curve[max(0, index - 1)][0], curve[index][0]
    for _ in range(2):
        middle = (low + high) / 2
        low, high = (low, middle) if predict(middle) <= target else (middle, high)
    return round(high, 3)


def _bursts(
    timeline: Timeline, backlogs: Sequence[Backlog], demand: Demand, replay: Replay
) -> Bursts:
    # Before its first stall a burst can spend the end of one quota and all of the next.
    lead = 2 * timeline.quota / timeline.parallelism
    sizes = [
        waiting + timeline.usage_at(backlog.start) - timeline.usage_at(backlog.start - lead)
        for backlog, waiting in zip(backlogs, demand.bursts, strict=True)
    ]
    delays = [backlog.stalled for backlog in backlogs]
    return Bursts(
        len(backlogs),
        demand.regular,
        statistics.median(sizes),
        max(sizes),
        replay.peak_cores,
        statistics.median(delays),
        max(delays),
    )


def _request(timeline: Timeline) -> float:
    count = max(1, int(timeline.seconds / _REQUEST_BLOCK_SECONDS))
    length = timeline.seconds / count
    marks = [timeline.usage_at(timeline.times[0] + n * length) for n in range(count + 1)]
    blocks = [(marks[n + 1] - marks[n]) / length for n in range(count)]
    return round_up(max(MARGIN * timeline.mean_cores, quantile(blocks, 0.9)))


def _picture(timeline: Timeline) -> tuple[tuple[float, bool], ...]:
    period, times = timeline.period, timeline.times
    # End shortly after the last stall, so that rare bursts are in the picture.
    end = min(times[-1], timeline.stalls[-1].end + 10 * period) if timeline.stalls else times[-1]
    end -= (end - timeline.phase) % period
    edges = [end - n * period for n in range(_PICTURE_PERIODS, -1, -1)]
    edges = edges[bisect_left(edges, times[0]) :]
    used = [timeline.usage_at(start + period) - timeline.usage_at(start) for start in edges[:-1]]
    ended = {round((time - edges[0]) / period) for time in timeline.release_times}
    held = [number in ended for number in range(1, len(edges))]
    _unsmear(used, held, timeline.quota)
    return tuple(
        (round(each / period, 4), stalled) for each, stalled in zip(used, held, strict=True)
    )


def _unsmear(used: list[float], held: list[bool], quota: float) -> None:
    """A sample that spans two periods is split by guess, which the quota corrects."""

    def neighbours(index: int) -> list[int]:
        return [n for n in (index - 1, index + 1) if 0 <= n < len(used)]

    def move(source: int, target: int, most: float) -> None:
        amount = max(0.0, min(most, quota - used[target]))
        used[source] -= amount
        used[target] += amount

    for index in range(len(used)):
        for other in sorted(neighbours(index), key=lambda n: (not held[n], -used[n])):
            move(index, other, used[index] - quota)
    for index in (n for n, stalled in enumerate(held) if stalled):
        for other in sorted(neighbours(index), key=lambda n: -used[n]):
            move(other, index, 0.0 if held[other] else used[other] / 2)
