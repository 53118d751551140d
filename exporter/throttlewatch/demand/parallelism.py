"""On how many CPUs a container runs when it has work."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

# Usage is charged on scheduler ticks, and the start of a period is known only roughly.
_LAGS = -0.004, -0.001, 0.002, 0.005, 0.008
_SHORTEST_VISIBLE_RUN = 0.012
_MOST_TICKS, _FEWEST_TICKS = 300, 8
_STEP = 1.12


def quantile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))] if values else 0.0


def from_rates(times: Sequence[float], usage: Sequence[float]) -> float:
    """For a container that no limit slows down."""
    spans = zip(pairwise(times), pairwise(usage), strict=True)
    rates = [(more - used) / (end - start) for (start, end), (used, more) in spans]
    peak = quantile(rates, 0.998)
    sustained = max(map(min, pairwise(rates)), default=0.0)
    # A burst that is shorter than a sample ran on more CPUs than its rate shows.
    return max(1.0, sustained if sustained > 0.85 * peak else 1.5 * peak)


def from_run_times(
    times: Sequence[float],
    usage: Sequence[float],
    starts: Sequence[float],
    quota: float,
    period: float,
    most: float,
) -> float | None:
    """From how fast the quota is used up in periods that begin and end throttled.

    Throttled time cannot tell that: a CPU counts as throttled from the moment that any thread
    wakes on it, however little the thread has to do. None where the runs are too short to see.
    """
    ticks = []  # time within the period, at the sample's start and end, and usage between them
    whole = {round((start - starts[0]) / period) for start in starts}
    for start in starts:
        index = bisect_left(times, start)
        while 0 < index < len(times) and times[index] < start + period:
            before = times[index - 1] - start
            # The sample before must lie in this period, in a like one, or in the stall before it.
            if (
                before > min(0.0, quota - period)
                or round((start - starts[0]) / period) - 1 in whole
            ):
                ticks.append((before, times[index] - start, usage[index] - usage[index - 1]))
            index += 1
        if len(ticks) >= _MOST_TICKS:
            break
    if len(ticks) < _FEWEST_TICKS:
        return None

    def misfit(cpus: float, lag: float) -> float:
        def used(time: float) -> float:
            periods, within = divmod(time - lag, period)
            return periods * quota + min(quota, cpus * within)

        return sum((used(end) - used(start) - work) ** 2 for start, end, work in ticks)

    def error(cpus: float) -> float:
        return min(misfit(cpus, lag) for lag in _LAGS)

    candidates = [most]
    while candidates[-1] / _STEP > max(0.95, quota / period):
        candidates.append(candidates[-1] / _STEP)
    best = min(candidates, key=error)
    # The pod's limit has periods of its own, so a short run may come at any time within ours.
    clearly_better = error(best) < 0.5 * min(misfit(most, period * n / 12) for n in range(12))
    fastest = quantile([work / (end - start) for start, end, work in ticks], 0.95)
    clearly_better = clearly_better and fastest < 1.15 * best
    return max(1.0, best) if clearly_better and quota / best >= _SHORTEST_VISIBLE_RUN else None
