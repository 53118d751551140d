"""Estimates when work arrived, which a CPU limit hides behind its backlogs. See docs/advice.md."""

import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from throttlewatch.demand.stalls import Backlog, Timeline

_REGULAR_BELOW = 0.5  # spread of the gaps over their mean, which is 1 for random arrivals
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
    if _regular(backlogs):
        return _with_regular_bursts(timeline, stretches, backlogs)
    return _with_random_arrivals(timeline, stretches, backlogs)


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


def _regular(backlogs: Sequence[Backlog]) -> bool:
    """Judged by the large backlogs, so that a restless base load does not hide a timer."""
    sizes = sorted(backlog.work for backlog in backlogs)
    half = sum(sizes) / 2
    typical = next(
        s for s, sums in zip(sizes, itertools.accumulate(sizes), strict=True) if sums >= half
    )
    large = [backlog for backlog in backlogs if backlog.work >= 0.3 * typical]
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
    timeline: Timeline, stretches: list[_Stretch], backlogs: Sequence[Backlog]
) -> Demand:
    """Random arrivals go on at their usual rate during a backlog, so that time can be cut out.

    What is left of a backlog's work was waiting at its start. That is right on average (Wald's
    identity) but too scattered, by the variance of the hidden arrivals; so we narrow it.
    """
    works = [backlog.work for backlog in backlogs]
    lengths = [backlog.end - backlog.start for backlog in backlogs]
    rests = [w - timeline.mean_cores * length for w, length in zip(works, lengths, strict=True)]
    mean = max(statistics.fmean(rests), 0.05 * statistics.fmean(works))
    block = 2 * timeline.period
    visible_sums = _block_sums(_joined(stretches, []), block)
    moments = list(itertools.accumulate(stretch.seconds for stretch in stretches))

    def error(bursts: list[float]) -> float:
        sums = visible_sums.copy()
        for at, work in zip(moments, bursts, strict=False):
            sums[int(at / block)] += work
        hidden = _variance(sums) / block * statistics.fmean(lengths)
        return abs(_variance(bursts) + hidden - _variance(rests))

    bursts = min((_narrowed(works, mean, spread) for spread in (0.25, 0.5, 0.75, 1.0)), key=error)
    whole = _joined(stretches, bursts)
    return Demand(whole.jobs, whole.seconds, bursts, regular=False)


def _narrowed(works: list[float], mean: float, spread: float) -> list[float]:
    """Keep small values, and flatten those above a knee, to this mean. Spread 1 only scales."""
    total = mean * len(works)
    slope = spread * total / sum(works) if any(works) else 0.0
    left = (total - slope * sum(works)) / (1 - slope) if slope < 1 else sum(works)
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


def _block_sums(stretch: _Stretch, block: float) -> list[float]:
    sums = [0.0] * (int(stretch.seconds / block) + 1)
    for at, work in stretch.jobs:
        sums[int(at / block)] += work
    return sums


def _variance(values: Sequence[float]) -> float:
    return math.dist(values, [statistics.fmean(values)] * len(values)) ** 2 / len(values)
