"""Usage period by period, for people to look at."""

from bisect import bisect_left, bisect_right
from itertools import pairwise

from throttlewatch.demand.stalls import Timeline
from throttlewatch.demand.trace import Trace
from throttlewatch.demand.window import Totals

_PICTURE_PERIODS = 100


def picture_end(timeline: Timeline) -> float:
    """Shortly after the last stall, so that rare bursts are in the picture."""
    period, last = timeline.period, timeline.times[-1]
    end = min(last, timeline.stalls[-1].end + 10 * period) if timeline.stalls else last
    return end - (end - timeline.phase) % period


def period_picture(timeline: Timeline) -> tuple[tuple[float, bool], ...]:
    """For each period, its usage in cores and whether it was throttled."""
    period, times, end = timeline.period, timeline.times, picture_end(timeline)
    edges = [end - n * period for n in range(_PICTURE_PERIODS, -1, -1)]
    edges = edges[bisect_left(edges, times[0]) :]
    used = [after - before for before, after in pairwise(map(timeline.usage_at, edges))]
    ended = {round((time - edges[0]) / period) for time in timeline.release_times}
    throttled = [number in ended for number in range(1, len(edges))]
    _fit_to_quota(used, throttled, timeline.quota)
    cores = [round(seconds / period, 4) for seconds in used]
    return tuple(zip(cores, throttled, strict=True))


def kernel_counts(trace: Trace, timeline: Timeline, pictured: int) -> Totals:
    """Over the pictured periods, for the limit with the higher ratio. Idle ones do not count."""
    # The counters rise as a period ends, so the samples of half a period later have that rise.
    end = picture_end(timeline) + timeline.period / 2
    start = end - pictured * timeline.period
    first, last = (max(0, bisect_right(timeline.times, time) - 1) for time in (start, end))

    def rise(counter: str) -> float:
        values = trace.column(counter)
        return values[last] - values[first]

    own = Totals(rise("periods"), rise("throttled_periods"))
    other = Totals(rise("other_periods"), rise("other_throttled_periods"))
    return max(own, other, key=lambda each: each.ratio)


def _fit_to_quota(used: list[float], throttled: list[bool], quota: float) -> None:
    """A sample that spans two periods was split by guess, which the CFS quota corrects."""

    def neighbours(index: int) -> list[int]:
        return [n for n in (index - 1, index + 1) if 0 <= n < len(used)]

    def move(source: int, target: int, most: float) -> None:
        amount = max(0.0, min(most, quota - used[target]))
        used[source] -= amount
        used[target] += amount

    # No period used more than the quota.
    for index in range(len(used)):
        for other in sorted(neighbours(index), key=lambda n: (not throttled[n], -used[n])):
            move(index, other, used[index] - quota)
    # A throttled period used all of it.
    for index in (n for n, hit in enumerate(throttled) if hit):
        for other in sorted(neighbours(index), key=lambda n: -used[n]):
            move(other, index, 0.0 if throttled[other] else used[other] / 2)
