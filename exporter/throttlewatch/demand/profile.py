"""What a trace says: the bursts, the delay, the what-if curve and the limit that suffices."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from throttlewatch.demand.curve import Calibration, Evidence, Point, round_up, what_if
from throttlewatch.demand.delay import can_be_told, delay_at_random
from throttlewatch.demand.estimate import Demand, estimate_demand
from throttlewatch.demand.parallelism import quantile
from throttlewatch.demand.picture import kernel_counts, period_picture, picture_end
from throttlewatch.demand.replay import Replay
from throttlewatch.demand.stalls import Backlog, Timeline
from throttlewatch.demand.trace import Trace
from throttlewatch.demand.window import Totals
from throttlewatch.text import percent

MARGIN = 1.1
_DELAY_MARGIN = 1.05
# Of fast sampling. On real recordings, estimates from less were up to twice the final one.
SETTLED_SECONDS = 30.0
_FEWEST_BACKLOGS = 4
_MOST_HIDDEN, _MOST_HIDDEN_ON_A_BUSY_NODE = 0.9, 0.7  # of the time
_CONTENDED_FROM = 0.25  # of the time in which it could have run
_SPREAD_BY_WAITING = 0.2
_MOST_STOLEN, _MOST_LATE = 0.2, 0.25  # of the time
_DISTURBED_FROM = 1.02  # which is waiting for a tenth of the time
_MOST_CORRECTION = 1.5  # the observed throttle ratio over the replayed one
_WITHOUT_PSI = (
    "The node was busy, and without PSI its waiting for a CPU looks like time without work."
)
_UNEXPLAINED = "The node was busy, and the bursts that were seen do not explain its throttling."
_REQUEST_BLOCK_SECONDS = 5.0
BUSY_CORES = 0.01  # a container that uses less is idle, and is profiled only if it is throttled


class Subject(NamedTuple):
    """The CPU settings under which a trace was taken, and what is asked of it."""

    quota_seconds: float | None
    period_seconds: float
    threshold: float
    throttled: bool = True  # above the threshold, so the answer lies above the present limit
    burst_seconds: float = 0.0
    max_delay: float | None = None  # the limit is sized for this, and not for the threshold

    @property
    def limit_cores(self) -> float | None:
        return self.quota_seconds / self.period_seconds if self.quota_seconds else None


class Bursts(NamedTuple):
    """The bursts of work that hit the limit."""

    number: int
    regular: bool
    typical_seconds: float  # of CPU work
    largest_seconds: float
    peak_cores: float  # the busiest period, had there been no limit
    typical_delay_seconds: float  # wall time for which one backlog was paused
    longest_delay_seconds: float


class Busiest(NamedTuple):
    """The busiest moments of a profile, in cores."""

    unthrottled_limit_cores: float  # covers its busiest period
    second_cores: float


class Profile(NamedTuple):
    """What fast sampling found out about one container's demand."""

    subject: Subject
    seconds: float
    mean_cores: float
    parallelism: float
    stalled_share: float  # of wall time
    periods: tuple[tuple[float, bool], ...]  # the latest: usage in cores, and whether it stalled
    ceiling_cores: float  # its threads could not use up this limit
    caveats: tuple[str, ...] = ()  # why its numbers may be too low
    demand_hidden: bool = False
    bursts: Bursts | None = None
    evidence: Evidence | None = None
    least_cores: float | None = None  # without a margin
    limit_cores: float | None = None
    request_cores: float | None = None
    delay_seconds: float | None = None  # at the present limit
    busiest: Busiest | None = None
    of_a_start: bool = False  # so it says nothing of the usual load
    outdated: bool = False  # the throttling that it saw has ended since
    pictured_at: float = 0.0  # the end of `periods`, on the frames' clock
    counted: Totals = Totals()  # by the kernel, over `periods`

    @property
    def explains_throttling(self) -> bool:
        return self.subject.throttled and not self.outdated

    @property
    def curve(self) -> tuple[Point, ...]:
        return self.evidence.curve if self.evidence else ()

    @property
    def is_first_estimate(self) -> bool:
        """Worth showing live, but not worth keeping: in a history it would count as a peak."""
        return self.evidence is not None and self.evidence.seconds < SETTLED_SECONDS

    @property
    def required_limit_cores(self) -> float | None:
        doubtful = self.caveats or self.is_first_estimate or self.of_a_start
        return None if doubtful else self.limit_cores

    @property
    def confident_busiest(self) -> Busiest | None:
        return self.busiest if self.required_limit_cores else None


def build_profile(trace: Trace, subject: Subject, earlier: Evidence | None = None) -> Profile:
    """`earlier` comes from the turns before this one."""
    timeline = Timeline(trace, subject.quota_seconds, subject.period_seconds)
    backlogs, present = timeline.backlogs(), subject.limit_cores
    hidden = sum(backlog.end - backlog.start for backlog in backlogs) / timeline.seconds
    contended = timeline.waiting_share > _CONTENDED_FROM
    periods = period_picture(timeline) if present else ()
    profile = Profile(
        subject=subject,
        seconds=timeline.seconds,
        mean_cores=timeline.mean_cores,
        parallelism=timeline.parallelism,
        stalled_share=sum(backlog.stalled for backlog in backlogs) / timeline.seconds,
        periods=periods,
        counted=kernel_counts(trace, timeline, len(periods)),
        pictured_at=picture_end(timeline),
        ceiling_cores=_ceiling(timeline, present if subject.throttled else None),
        caveats=tuple(_of_the_node(trace, timeline)),
    )
    share = percent(timeline.waited / timeline.seconds)
    waited = f"The node was busy: it waited for a CPU {share} of the time"
    hides_threads = f"{waited}, which hides how many threads it runs."
    if hidden > _MOST_HIDDEN:
        caveats = (*profile.caveats, hides_threads) if contended else profile.caveats
        return profile._replace(demand_hidden=True, caveats=caveats)
    profile = profile._replace(request_cores=_request(timeline))
    if not timeline.mean_cores or (subject.throttled and len(backlogs) < _FEWEST_BACKLOGS):
        return profile
    profile = _with_curve(profile, timeline, backlogs, hidden, earlier)
    if contended and hidden > _MOST_HIDDEN_ON_A_BUSY_NODE:
        caveat = f"{waited}, which hides most of its bursts."
    elif contended and (profile.limit_cores or 0) > timeline.parallelism:
        caveat = hides_threads
    else:
        return profile
    return profile._replace(caveats=(*profile.caveats, caveat))


def steadied(old: Profile | None, new: Profile) -> Profile:
    """Keep the numbers that users have seen while they are still about right."""

    def kept(before: float | None, after: float | None) -> float | None:
        return before if before and after and after / 1.03 <= before <= after * 1.07 else after

    if old is None or old.outdated or old.subject != new.subject:
        return new
    if new.limit_cores is None and not new.demand_hidden and old.limit_cores:
        return old  # a calm minute says nothing new
    if new.is_first_estimate and old.required_limit_cores:
        return old  # nor does a turn that was cut short
    return new._replace(
        limit_cores=kept(old.limit_cores, new.limit_cores),
        request_cores=kept(old.request_cores, new.request_cores),
    )


def _with_curve(
    profile: Profile,
    timeline: Timeline,
    backlogs: Sequence[Backlog],
    hidden: float,
    earlier: Evidence | None,
) -> Profile:
    subject, contended = profile.subject, timeline.waiting_share > _CONTENDED_FROM
    present = subject.limit_cores if subject.throttled else None
    demand = estimate_demand(timeline, backlogs)
    # On a quiet node its threads may spread over more CPUs than they got here.
    cpus = timeline.parallelism * (2 if contended else 1)
    replay = Replay(demand, subject.period_seconds, cpus, subject.burst_seconds)
    highest = MARGIN * cpus if contended or not present else profile.ceiling_cores
    lowest = present or max(0.01, round(MARGIN * timeline.mean_cores, 3))
    calibration = Calibration()
    if present:
        calibration = _calibration(replay, present, timeline, [] if demand.regular else backlogs)
    curve, periods, length = what_if(
        replay, (lowest, max(lowest, highest)), subject.threshold, calibration
    )
    evidence = Evidence(curve, timeline.seconds, timeline.mean_cores, periods, length)
    evidence = earlier.joined(evidence) if earlier else evidence
    # Time without a CPU spreads a burst over more periods than it takes on a quiet node.
    spread = 1 + _SPREAD_BY_WAITING * timeline.waiting_share + timeline.stolen_share
    least, safe = _least_and_safe(evidence, subject, hidden, spread)
    limit = min(safe, round_up(max(lowest, highest)))
    unthrottled = max(limit, round_up(spread * MARGIN * replay.peak_cores))
    # On a quiet node the calibration corrects that. On a busy one, bursts are missing.
    if calibration.ratio > _MOST_CORRECTION and spread > _DISTURBED_FROM:
        profile = profile._replace(caveats=(*profile.caveats, _UNEXPLAINED))
    is_told = demand.regular or can_be_told(backlogs)
    if present and subject.max_delay is not None and not is_told:
        limit = unthrottled = max(unthrottled, round_up(MARGIN * present))
    return profile._replace(
        busiest=Busiest(unthrottled, round(timeline.busiest_second, 3)),
        bursts=_bursts(timeline, backlogs, demand, replay) if present else None,
        evidence=evidence,
        least_cores=round(least, 3),
        limit_cores=limit,
        delay_seconds=evidence.curve[0].delay_seconds if present and is_told else None,
    )


def _calibration(
    replay: Replay, present: float, timeline: Timeline, random_backlogs: Sequence[Backlog]
) -> Calibration:
    ratio = max(timeline.ratio, 0.01) / max(replay.at(present).ratio, 0.01)
    if timeline.waiting_share > _CONTENDED_FROM:  # waiting lowers the ratio that we observe
        ratio = max(1.0, ratio)
    if random_backlogs and (replayed := replay.delay(present)):
        return Calibration(ratio, delay_at_random(replayed, timeline, random_backlogs) / replayed)
    return Calibration(ratio)


def _least_and_safe(
    evidence: Evidence, subject: Subject, hidden: float, spread: float
) -> tuple[float, float]:
    """The limit that meets its aim, without a margin and with one."""
    present = (subject.limit_cores or 0) if subject.throttled else 0
    if subject.max_delay is None:
        safe = spread * evidence.safe(subject.threshold, hidden)
        return evidence.least(subject.threshold), round_up(max(safe, MARGIN * present))
    least = evidence.least_for_delay(subject.max_delay)
    if least <= round(present, 4):
        return least, least
    return least, round_up(spread * _DELAY_MARGIN * least)


def _ceiling(timeline: Timeline, present: float | None) -> float:
    cpus = timeline.parallelism
    # A measured rate is not a count of threads, and is less exact.
    cpus = MARGIN * cpus if cpus < timeline.widest else math.ceil(cpus - 0.15)
    return round_up(MARGIN * max(cpus, present or 0))


def _of_the_node(trace: Trace, timeline: Timeline) -> Iterator[str]:
    if not trace.has_psi and (trace.busy_node_share > 0.3 or timeline.lost_time_in_stalls):
        yield _WITHOUT_PSI
    if timeline.stolen_share > _MOST_STOLEN:
        stolen = percent(timeline.stolen_share)
        yield f"The hypervisor took {stolen} of the node's CPU time, which hides bursts."
    if timeline.late_share > _MOST_LATE:
        late = percent(timeline.late_share)
        yield f"The daemon was late for {late} of the time, and cannot tell the bursts in it."


def _bursts(
    timeline: Timeline, backlogs: Sequence[Backlog], demand: Demand, replay: Replay
) -> Bursts:
    # Before its first stall a burst can spend the end of one quota and all of the next.
    lead = 2 * timeline.quota / timeline.parallelism
    sizes = [
        waiting + timeline.usage_at(backlog.start) - timeline.usage_at(backlog.start - lead)
        for backlog, waiting in zip(backlogs, demand.bursts, strict=True)
    ]
    delays = [backlog.stalled for backlog in backlogs if backlog.stalled] or [0.0]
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
