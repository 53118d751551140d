"""Sizes a raised limit for a stricter threshold or a delay that the daemons did not size it for."""

from throttlewatch.demand.curve import round_up
from throttlewatch.demand.policy import MAX_DELAY_ANNOTATION, annotated_threshold, max_delay
from throttlewatch.demand.prediction import PERIOD_SECONDS, limit_for_burst
from throttlewatch.remedy.evidence import ContainerEvidence, Need, millicores
from throttlewatch.remedy.workload import Workload
from throttlewatch.text import milliseconds, percent

_NOT_ON_ITS_PODS = (
    f"Its limit is sized for its {MAX_DELAY_ANNOTATION} once its pods run with that annotation."
)
_WORTH_RAISING = 1.1  # less is within the noise of a profile


def delay_for(workload: Workload, own: ContainerEvidence) -> float | None:
    """Its annotation. The one in its spec may not have reached its pods."""
    written = max_delay(workload.annotations)
    return own.aim.sized_for_delay if written is None and own.aim else written


def aimed(workload: Workload, name: str | None, own: ContainerEvidence) -> tuple[Need, str | None]:
    """With the reason where the aim cannot be shown to be met."""
    need, aim, limit = own.need, own.aim, workload.limit(workload.limited_at(name))
    if aim is None or need.is_step or not (need.limit and limit):
        return need, None
    if (delay := delay_for(workload, own)) is not None:
        if delay > PERIOD_SECONDS and delay != aim.sized_for_delay and not need.throttled_at:
            could_be_late = (need.unthrottled_limit or 0) > limit
            return need, _NOT_ON_ITS_PODS if could_be_late else None
        if (wanted := _limit_for_delay(own, delay)) is None:
            return need, _unknown(f"a delay of {milliseconds(delay)}")
        if wanted > _WORTH_RAISING * limit:
            return need._replace(limit=wanted, ends_throttling=wanted), None
        return need._replace(limit=wanted, ends_throttling=None), None
    threshold = annotated_threshold(workload.annotations)
    threshold = aim.threshold if threshold is None else threshold
    if not need.ends_throttling or threshold >= aim.sized_for_threshold:
        return need, None
    if not need.unthrottled_limit:
        return need, _unknown(f"a threshold of {percent(threshold)}")
    # The history has two points of the curve. Between them, a rare job can keep the ratio level.
    wanted = max(need.limit, need.unthrottled_limit)
    if wanted > _WORTH_RAISING * limit or limit <= (need.throttled_at or 0):
        return need._replace(limit=wanted, ends_throttling=wanted), None
    return need, None


def _limit_for_delay(own: ContainerEvidence, delay: float) -> int | None:
    need, seen = own.need, own.seen
    if own.aim and own.aim.sized_for_delay == delay:
        return need.limit
    if not (need.unthrottled_limit and need.throttled_at and seen and seen.delay_seconds):
        return need.unthrottled_limit
    low, high = need.throttled_at / 1000, need.unthrottled_limit / 1000
    if seen.delay_seconds <= delay or high <= low:
        return need.throttled_at
    work = seen.delay_seconds / (1 / low - 1 / high)
    return millicores(round_up(limit_for_burst(work, high, max(0.0, delay - PERIOD_SECONDS))))


def _unknown(aim: str) -> str:
    return f"No limit is shown to meet {aim}: the daemons have not exported its unthrottled limit."
