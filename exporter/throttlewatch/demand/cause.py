"""Why a CPU limit throttles, with the evidence, and the numbers that follow from it."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from throttlewatch.demand.advice import Advice, advise, next_step, request_from_usage
from throttlewatch.demand.curve import round_up
from throttlewatch.demand.neighbors import Neighbor, neighbor_evidence
from throttlewatch.demand.policy import MAX_DELAY_ANNOTATION, THRESHOLD_ANNOTATION
from throttlewatch.demand.profile import MARGIN, Profile
from throttlewatch.demand.startup import Start, start_evidence
from throttlewatch.demand.window import Totals
from throttlewatch.durations import format_duration
from throttlewatch.text import cpu_quantity, milliseconds, percent

CONTENDED_FROM = 0.1  # of wall time
SATURATED_FROM = 0.9  # of the limit
_OF_A_RUN = "It is a run of a job, so the limit only makes it longer. That matters if it ends late."


class Cause(StrEnum):
    """Why a container is throttled, or waits. docs/advice.md explains each."""

    NEGLIGIBLE = "negligible"
    STARTUP = "startup"
    POD_QUOTA = "pod_quota"
    SATURATED = "saturated"
    BURSTY = "bursty"
    CONTENTION = "contention"


class Throttling(NamedTuple):
    """The facts about one CPU limit whose ratio is above the threshold."""

    totals: Totals  # since the limit last changed, at most the window
    limit_cores: float
    significant: bool
    lately_cores: float | None
    start: Start | None  # where nearly all of the throttling lies in a start
    being_created: bool
    is_pod_limit: bool
    profile: Profile | None
    is_run: bool = False  # of a job


class Diagnosis(NamedTuple):
    """A cause with its evidence and its advice."""

    cause: Cause
    evidence: tuple[str, ...]
    advice: Advice = Advice()
    profile: Profile | None = None

    @property
    def delay_seconds(self) -> float | None:
        """What the limit adds to work, at the 99th percentile."""
        throttles = self.cause not in (Cause.NEGLIGIBLE, Cause.CONTENTION)
        return self.profile.delay_seconds if self.profile and throttles else None


def diagnose(facts: Throttling) -> Diagnosis:
    totals, limit = facts.totals, cpu_quantity(facts.limit_cores)
    counted = (
        f"The {limit} limit was hit in {totals.throttled_periods:.0f} of {totals.periods:.0f} "
        f"active periods ({percent(totals.ratio)}) in {format_duration(round(totals.seconds))}."
    )
    if not facts.significant:
        reason = "That is below the minimum throttling rate: too few periods to matter."
        return Diagnosis(Cause.NEGLIGIBLE, (counted, reason), profile=facts.profile)
    if facts.start or facts.being_created:
        return _at_startup(facts, facts.start or Start(), counted)
    used = max(totals.mean_cores or 0, facts.lately_cores or 0)
    if used >= SATURATED_FROM * facts.limit_cores:
        cause = Cause.SATURATED
        shape = f"Usage stays at the limit ({cpu_quantity(used)}), which hides how much it wants."
    else:
        cause = Cause.BURSTY
        shape = f"Mean usage of {cpu_quantity(totals.mean_cores or 0)} fits; its bursts do not."
    profile = facts.profile
    if profile and facts.is_run:  # all its pauses add up, so the delay of one burst says nothing
        profile = profile._replace(delay_seconds=None)
    evidence = [
        counted,
        shape,
        *_from_trace(profile, facts.limit_cores),
        *[_OF_A_RUN] * facts.is_run,
    ]
    if facts.is_pod_limit:
        cause = Cause.POD_QUOTA
        evidence.insert(
            1, "It is the pod's own limit, in spec.resources, shared by its containers."
        )
    advice = advise(facts.profile, facts.limit_cores)
    if advice.request_cores is None and used < SATURATED_FROM * facts.limit_cores:
        advice = advice._replace(request_cores=request_from_usage(totals, facts.limit_cores))
    return Diagnosis(cause, tuple(evidence), advice, profile)


def diagnose_contention(
    waiting_share: float,
    mean_cores: float,
    request_cores: float | None,
    neighbors: Sequence[Neighbor] | None,
) -> Diagnosis:
    """`waiting_share` leaves out throttling, and time in which its pod was above its request."""
    waited = f"It waited for a CPU {percent(waiting_share)} of the time, beyond any throttling."
    wanted = round_up(MARGIN * (mean_cores + waiting_share))
    advice = Advice(request_cores=wanted if wanted > (request_cores or 0) else None)
    return Diagnosis(Cause.CONTENTION, (waited, *neighbor_evidence(neighbors)), advice)


def _at_startup(facts: Throttling, start: Start, counted: str) -> Diagnosis:
    if facts.being_created:
        return Diagnosis(Cause.STARTUP, (counted, "Its container is still being created."))
    step = next_step(facts.limit_cores)
    threads = facts.profile.parallelism if facts.profile else 1.0
    evidence = (
        counted,
        "It happens only just after the container starts, so it slows the start.",
        *start_evidence(start, facts.limit_cores, step, threads),
    )
    return Diagnosis(Cause.STARTUP, evidence, Advice(next_limit_cores=step), facts.profile)


def _of_its_max_delay(seconds: float, is_met: bool) -> str:
    aim = f"its {MAX_DELAY_ANNOTATION} of {milliseconds(seconds)}"
    if is_met:
        return f"That is within {aim}. To stop the alert, set {THRESHOLD_ANNOTATION} too."
    return f"The advised limit is sized for {aim}, and not for the throttle ratio."


def _from_trace(profile: Profile | None, limit_cores: float) -> list[str]:
    if profile is None or not profile.stalled_share:
        return []
    evidence, period = [], profile.subject.period_seconds
    quota = limit_cores * period
    delay = f"It was paused for {percent(profile.stalled_share)} of the time"
    if bursts := profile.bursts:
        evidence.append(
            f"Bursts of about {milliseconds(bursts.typical_seconds)} of CPU work, and up to "
            f"{milliseconds(bursts.largest_seconds)}, come "
            f"{'at regular times' if bursts.regular else 'at random'}. The CFS quota is "
            f"{milliseconds(quota)} in {milliseconds(period)}; "
            f"the busiest period wanted {cpu_quantity(bursts.peak_cores)}."
        )
        delay += (
            f": about {milliseconds(bursts.typical_delay_seconds)} for a burst, "
            f"and {milliseconds(bursts.longest_delay_seconds)} at worst"
        )
    evidence.append(f"{delay}.")
    if profile.delay_seconds:
        evidence.append(
            f"The limit delays work by {milliseconds(profile.delay_seconds)} "
            "at the 99th percentile."
        )
    if (aim := profile.subject.max_delay) is not None and profile.limit_cores:
        evidence.append(_of_its_max_delay(aim, is_met=profile.limit_cores <= limit_cores))
    if (threads := round(profile.parallelism)) > max(1, limit_cores):
        running = quota / threads
        evidence.append(
            f"{threads} busy threads outnumber the limit: they use up the CFS quota in "
            f"{milliseconds(running)} and wait {milliseconds(period - running)}. "
            "GOMAXPROCS (Go) or -XX:ActiveProcessorCount (JVM) lowers their number, which "
            "shortens the stalls but also slows a burst."
        )
    return evidence
