"""Estimates when work arrived, which a CPU limit hides behind its backlogs. See docs/advice.md."""

import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from throttlewatch.demand.stalls import Backlog, Timeline

_REGULAR_BELOW = 0.5  # spread of the gaps over their mean, which is 1 for random arrivals
_ALIKE_BELOW, _RANDOM_ABOVE = 0.2, 1.0  # the same for the sizes of backlogs
_SPREAD = 0.75  # of the bursts' sizes, over that of the backlogs' sizes
_GOLDEN = 0.6180339887


class Demand(NamedTuple):
    """The work that a container would have done without its limit, and when."""

    jobs: list[tuple[float, float]]  # arrival and seconds of CPU work, in order
    seconds: float
    bursts: list[float]  # the work waiting at each first stall
    regular: bool


class _Stretch(NamedTuple):
    """Time without a backlog, in which usage is demand."""

    seconds: float
    jobs: list[tuple[float, float]]  # from its start


def estimate_demand(timeline: Timeline, backlogs: Sequence[Backlog]) -> Demand:
    starts = [timeline.times[0], *(backlog.end for backlog in backlogs)]
    ends = [*(backlog.start for backlog in backlogs), timeline.times[-1]]
    stretches = _visible(timeline, starts, ends)
    if not backlogs:
        return Demand(stretches[0].jobs, stretches[0].seconds, [], regular=False)
    large = _large(backlogs)
    if _regular(large):
        return _with_regular_bursts(timeline, stretches, backlogs)
    return _with_random_arrivals(timeline, stretches, backlogs, _continuing(large))


def _visible(timeline: Timeline, starts: list[float], ends: list[float]) -> list[_Stretch]:
    times, usage, width = timeline.times, timeline.usage, timeline.parallelism
    stretches, i = [], 0
    for start, end in zip(starts, ends, strict=True):
        while times[i] < start:
            i += 1
        jobs = []
        while times[i] < end:
            stalls = times[i + 1] >= end
            until = end if stalls else times[i + 1]
            work = (timeline.usage_at(end) if stalls else usage[i + 1]) - usage[i]
            if work > 0:
                # Work comes in one piece, and leans on the neighbouring sample that has some.
                before = i > 0 and usage[i] > usage[i - 1]
                after = stalls or usage[i + 2] > usage[i + 1]
                lean = float(after) if stalls or before != after else i * _GOLDEN % 1
                slack = max(0.0, until - times[i] - work / width)
                jobs.append((times[i] - start + lean * slack, work))
            i += 1
        stretches.append(_Stretch(end - start, jobs))
    return stretches


def _large(backlogs: Sequence[Backlog]) -> list[Backlog]:
    """Without those of a restless base load, which would hide a pattern."""
    sizes = sorted(backlog.work for backlog in backlogs)
    half = sum(sizes) / 2
    typical = next(
        s for s, sums in zip(sizes, itertools.accumulate(sizes), strict=True) if sums >= half
    )
    return [backlog for backlog in backlogs if backlog.work >= 0.3 * typical]


def _continuing(large: Sequence[Backlog]) -> float:
    """The share of the usual arrivals that goes on during a backlog.

    Random arrivals make backlogs of very different sizes. Where those are alike, each is one job,
    or the callers wait for their replies before they send more.
    """
    works = [backlog.work for backlog in large]
    spread = _variance(works) ** 0.5 / statistics.fmean(works) if any(works) else math.inf
    return min(1.0, max(0.0, (spread - _ALIKE_BELOW) / (_RANDOM_ABOVE - _ALIKE_BELOW)))


def _regular(large: Sequence[Backlog]) -> bool:
    gaps = [after.start - before.end for before, after in itertools.pairwise(large)]
    return len(gaps) < 3 or _variance(gaps) ** 0.5 < _REGULAR_BELOW * statistics.fmean(gaps)


def _with_regular_bursts(
    timeline: Timeline, stretches: list[_Stretch], backlogs: Sequence[Backlog]
) -> Demand:
    """A backlog is one burst, plus the base load that went on during it."""
    lead = timeline.period  # what comes this shortly before a stall is the burst's beginning
    calm = [_Stretch(s.seconds - lead, s.jobs) for s in stretches if s.seconds > lead]
    base = _joined([_Stretch(s, [job for job in jobs if job[0] < s]) for s, jobs in calm], [])
    rate = sum(work for _, work in base.jobs) / base.seconds if base.seconds else 0.0
    bursts = [max(0.0, b.work - rate * (b.end - b.start)) for b in backlogs]
    filled, offset = [], 0.0
    for stretch, backlog, burst in zip(stretches, backlogs, bursts, strict=False):
        length = backlog.end - backlog.start
        offset = offset if offset + length < base.seconds else 0.0
        jobs = [(at - offset, work) for at, work in base.jobs if 0 <= at - offset < length]
        offset += length
        filled += [stretch, _Stretch(length, [(0.0, burst), *jobs])]
    whole = _joined([*filled, stretches[-1]], [])
    return Demand(whole.jobs, whole.seconds, bursts, regular=True)


def _with_random_arrivals(
    timeline: Timeline, stretches: list[_Stretch], backlogs: Sequence[Backlog], continuing: float
) -> Demand:
    """For the `continuing` part of a backlog, arrivals went on as usual, so that time is cut out.

    What is left of a backlog's work was waiting at its start. That is right on average (Wald's
    identity) but too scattered, by the variance of the hidden arrivals; so we narrow it.
    """
    works = [backlog.work for backlog in backlogs]
    lengths = [continuing * (backlog.end - backlog.start) for backlog in backlogs]
    pauses = [(1 - continuing) * (backlog.end - backlog.start) for backlog in backlogs]
    stretches = [
        _Stretch(pause + seconds, [(pause + at, work) for at, work in jobs] if pause else jobs)
        for pause, (seconds, jobs) in zip([0.0, *pauses], stretches, strict=True)
    ]
    rests = [w - timeline.mean_cores * length for w, length in zip(works, lengths, strict=True)]
    mean = max(statistics.fmean(rests), 0.05 * statistics.fmean(works))
    bursts = _narrowed(works, mean)
    whole = _joined(stretches, bursts)
    return Demand(whole.jobs, whole.seconds, bursts, regular=False)


def _narrowed(works: list[float], mean: float) -> list[float]:
    """Keep small values, and flatten those above a knee, to this mean."""
    total = mean * len(works)
    slope = _SPREAD * total / sum(works) if any(works) else 0.0
    left = (total - slope * sum(works)) / (1 - slope)
    knee = 0.0
    for rank, work in enumerate(sorted(works)):
        knee = left / (len(works) - rank)
        if knee <= work:
            break
        left -= work
    return [min(work, knee) + slope * max(0.0, work - knee) for work in works]


def _joined(stretches: Sequence[_Stretch], bursts: Sequence[float]) -> _Stretch:
    """End to end, with a burst after each."""
    jobs, clock = [], 0.0
    for index, stretch in enumerate(stretches):
        jobs += [(clock + at, work) for at, work in stretch.jobs]
        clock += stretch.seconds
        if index < len(bursts):
            jobs.append((clock, bursts[index]))
    return _Stretch(clock, jobs)


def _variance(values: Sequence[float]) -> float:
    return math.dist(values, [statistics.fmean(values)] * len(values)) ** 2 / len(values)
