"""Why a CPU limit throttles, with the evidence, and the numbers that follow from it."""

import math
from enum import StrEnum
from typing import NamedTuple

from throttlewatch.demand.profile import MARGIN, Profile, round_up
from throttlewatch.demand.window import Totals
from throttlewatch.durations import format_duration
from throttlewatch.text import cpu_quantity, milliseconds, percent

STARTUP_SECONDS = 120.0
_SATURATED_FROM = 0.9  # of the limit
_CONTENDED_FROM = 0.1  # of wall time
_ENOUGH_FOR_A_BOUND_SECONDS = 45.0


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
    only_at_startup: bool
    is_pod_limit: bool
    profile: Profile | None


class Advice(NamedTuple):
    """The recommended CPU limit and request."""

    limit_cores: float | None = None  # expected to suffice
    limit_is_upper_bound: bool = False  # less may do
    limit_above_cores: float | None = None  # a lower bound: this much does not suffice
    request_cores: float | None = None


class Diagnosis(NamedTuple):
    """A cause with its evidence and its advice."""

    cause: Cause
    evidence: tuple[str, ...]
    advice: Advice = Advice()
    profile: Profile | None = None


def diagnose(facts: Throttling) -> Diagnosis:
    totals, limit = facts.totals, cpu_quantity(facts.limit_cores)
    counted = (
        f"The {limit} limit was hit in {totals.throttled_periods:.0f} of {totals.periods:.0f} "
        f"active periods ({percent(totals.ratio)}) in {format_duration(round(totals.seconds))}."
    )
    if not facts.significant:
        reason = "That is below the minimum throttling rate: too few periods to matter."
        return Diagnosis(Cause.NEGLIGIBLE, (counted, reason), profile=facts.profile)
    if facts.only_at_startup:
        reason = "It happened in the container's first two minutes, so it slows the start."
        return Diagnosis(Cause.STARTUP, (counted, reason), profile=facts.profile)
    used = max(totals.mean_cores or 0, facts.lately_cores or 0)
    if used >= _SATURATED_FROM * facts.limit_cores:
        cause = Cause.SATURATED
        shape = f"Usage stays at the limit ({cpu_quantity(used)}), which hides how much it wants."
    else:
        cause = Cause.BURSTY
        shape = f"Mean usage of {cpu_quantity(totals.mean_cores or 0)} fits; its bursts do not."
    evidence = [counted, shape, *_from_trace(facts.profile, facts.limit_cores)]
    if facts.is_pod_limit:
        cause = Cause.POD_QUOTA
        evidence.insert(
            1, "It is the pod's own limit, in spec.resources, shared by its containers."
        )
    advice = _advice(facts)
    if advice.request_cores is None and used < _SATURATED_FROM * facts.limit_cores:
        advice = advice._replace(request_cores=_request_from_usage(totals, facts.limit_cores))
    return Diagnosis(cause, tuple(evidence), advice, facts.profile)


def diagnose_contention(
    waiting_share: float, mean_cores: float, request_cores: float | None
) -> Diagnosis | None:
    """`waiting_share` is CPU PSI less all throttled time, which PSI includes."""
    if waiting_share < _CONTENDED_FROM:
        return None
    evidence = (
        f"It waited for a CPU {percent(waiting_share)} of the time, beyond any throttling.",
        "Other pods get the CPU first: the request sets its weight, and no limit is involved.",
    )
    wanted = round_up(MARGIN * (mean_cores + waiting_share))
    advice = Advice(request_cores=wanted if wanted > (request_cores or 0) else None)
    return Diagnosis(Cause.CONTENTION, evidence, advice)


def _advice(facts: Throttling) -> Advice:
    profile, floor = facts.profile, facts.limit_cores
    if profile is None:
        return Advice(limit_above_cores=floor)
    if profile.limit_cores:
        request = min(profile.limit_cores, profile.request_cores or profile.limit_cores)
        return Advice(profile.limit_cores, False, floor, request)
    if profile.demand_hidden or profile.seconds >= _ENOUGH_FOR_A_BOUND_SECONDS:
        stalled = profile.stalled_share > 0  # or we never saw how many threads it runs
        return Advice(profile.ceiling_cores if stalled else None, stalled, floor)
    return Advice(limit_above_cores=floor)


def _request_from_usage(totals: Totals, limit_cores: float) -> float | None:
    """Until fast sampling knows better. In coarse steps, so that it does not jitter."""
    step = limit_cores / 5
    return round_up(min(5, math.ceil(MARGIN * (totals.mean_cores or 0) / step)) * step)


def _from_trace(profile: Profile | None, limit_cores: float) -> list[str]:
    if profile is None or not profile.stalled_share:
        return []
    evidence = []
    delay = f"It was paused for {percent(profile.stalled_share)} of the time"
    if bursts := profile.bursts:
        evidence.append(
            f"Bursts of about {milliseconds(bursts.typical_seconds)} of CPU work, and up to "
            f"{milliseconds(bursts.largest_seconds)}, come "
            f"{'at regular times' if bursts.regular else 'at random'}. The CFS quota is "
            f"{milliseconds(profile.quota_seconds)} in {milliseconds(profile.period_seconds)}; "
            f"the busiest period wanted {cpu_quantity(bursts.peak_cores)}."
        )
        delay += (
            f": about {milliseconds(bursts.typical_delay_seconds)} for a burst, "
            f"and {milliseconds(bursts.longest_delay_seconds)} at worst"
        )
    evidence.append(f"{delay}.")
    if (threads := round(profile.parallelism)) > max(1, limit_cores):
        running = profile.quota_seconds / threads
        evidence.append(
            f"{threads} busy threads outnumber the limit: they use up the CFS quota in "
            f"{milliseconds(running)} and wait {milliseconds(profile.period_seconds - running)}. "
            "GOMAXPROCS (Go) or -XX:ActiveProcessorCount (JVM) lowers their number, which "
            "shortens the stalls but also slows a burst."
        )
    return evidence
