"""Which needs the evidence supports, and the reason where it does not."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from throttlewatch.api.words import subject
from throttlewatch.demand.policy import MAX_DELAY_ANNOTATION
from throttlewatch.kube.model.pods import Resources
from throttlewatch.remedy import aims, autoscalers, lowering, runtimes
from throttlewatch.remedy.cluster import Obstacle
from throttlewatch.remedy.evidence import ContainerEvidence, Evidence, Need, millicores
from throttlewatch.remedy.values import (
    Options,
    is_worth_lowering,
    lower_memory_request,
    new_values,
    request_for_usage,
)
from throttlewatch.remedy.workload import Workload
from throttlewatch.resources.qos import GUARANTEED, qos_class
from throttlewatch.text import cpu_quantity, memory_quantity

_ROUNDING = 10  # millicores: the systemd driver rounds a limit up by less than this
_MEMORY_STAYS = (
    "Its memory stays. A Guaranteed pod's request equals its limit, and a memory limit is never "
    "lowered, since a runtime such as a JVM may take its heap from it."
)


def supported_needs(
    workload: Workload, evidence: Evidence, options: Options
) -> tuple[dict[str | None, Need], dict[str | None, str]]:
    """With the reason for each container that gets less than one might expect."""
    needs: dict[str | None, Need] = {}
    reasons: dict[str | None, str] = {}
    sharing: list[Need] = []  # of those that the pod's limit has throttled
    for name in workload.values.values_by_name:
        if name not in evidence or (name is None and not workload.limit(None)):
            continue
        need, not_raised = _for_raising(workload, name, evidence[name], options)
        need, capped = runtimes.within_its_threads(workload, name, need)
        need = need._replace(scales_at=autoscalers.scales_at(workload, name))
        need, not_lowered = _for_lowering(workload, name, evidence[name], need, options)
        if reason := not_raised or capped or not_lowered:
            reasons[name] = reason
        if need.ends_throttling and workload.limited_at(name) != name and workload.limit(None):
            sharing.append(need)
            need = need._replace(ends_throttling=None)
        if not workload.is_injected(name):
            needs[name] = need
        elif reason := _for_its_injector(workload, name, need):
            reasons[name] = reason
    if sharing:
        needs[None] = _of_the_pod(needs.get(None, Need()), sharing)
    for name, limit in _below_demand(workload, evidence).items():
        needs[name] = needs.get(name, Need())._replace(limit=limit, ends_throttling=limit)
        reasons.pop(name, None)
    return needs, reasons


def limits_that_do_not_run(workload: Workload, evidence: Evidence) -> Iterator[Obstacle]:
    """Such a limit is a change that has not rolled out, or a layer above overrides it."""
    for name, need in _below_demand(workload, evidence).items():
        limit, needed = cpu_quantity((workload.limit(name) or 0) / 1000), cpu_quantity(need / 1000)
        yield Obstacle(
            f"The {limit} limit of {subject(name)} is tighter than what its pods run with, and "
            f"its peaks need {needed}.",
            "If it is meant to roll out, set that or more. If not, something overrides it.",
        )


def _for_raising(
    workload: Workload, name: str | None, own: ContainerEvidence, options: Options
) -> tuple[Need, str | None]:
    """Raising needs evidence of throttling."""
    (need, aim_not_met), limit = aims.aimed(workload, name, own), workload.limit(name)
    still_as_low = limit and need.throttled_at and limit <= need.throttled_at + _ROUNDING
    not_raised = need._replace(ends_throttling=None)
    if need.throttled_at and own.too_little_to_raise:
        reason = f"It was throttled, but {own.too_little_to_raise}." if still_as_low else None
        return not_raised._replace(request=None), reason
    if not limit and not workload.running_limit(name):  # the one that throttled has been removed
        return not_raised, None
    if not (limit or workload.limit(None)) and options.limits == "remove" and need.throttled_at:
        return not_raised, "It has no limit to remove, but its pods still run with one."
    if still_as_low and (need.ends_throttling or 0) <= (limit or 0):
        if aims.delay_for(workload, own) is not None:
            return need, f"It was throttled, but within its {MAX_DELAY_ANNOTATION}."
        return need, aim_not_met or "It was throttled, but no profile asks for a higher limit."
    return need, aim_not_met


def _for_lowering(
    workload: Workload, name: str | None, own: ContainerEvidence, need: Need, options: Options
) -> tuple[Need, str | None]:
    """Lowering a value or adding a limit needs evidence of all its peaks."""
    if workload.spec is None:  # its memory values are unknown
        need = need._replace(memory_bytes=None, oom_killed_at=None)
    adding = options.limits == "require" and not (workload.limit(name) or workload.limit(None))
    asked = adding or options.downsize or options.limits == "tighten"
    if own.too_little_to_lower:
        need = need._replace(required_limit=None, usage=None, memory_bytes=None)
        return (
            need,
            f"Nothing is lowered or added, as {own.too_little_to_lower}." if asked else None,
        )
    if not (asked and name) or workload.is_injected(name):
        return need, None
    delay = aims.delay_for(workload, own)
    options = options._replace(max_delay=options.max_delay if delay is None else delay)
    need, limit_stays = _with_lowest_limit(workload, name, own, need, options, adding)
    need, request_stays = _with_lowest_request(workload, name, own, need, options)
    need, memory_stays = _with_lowest_memory(workload, name, need, options)
    return need, " ".join(filter(None, [limit_stays, request_stays, memory_stays])) or None


def _follows_its_limit(workload: Workload, name: str) -> bool:
    requests, limits = workload.values.values_by_name[name].defaulted()
    return qos_class(workload.values) == GUARANTEED and requests.millicores == limits.millicores


def _with_lowest_limit(
    workload: Workload,
    name: str,
    own: ContainerEvidence,
    need: Need,
    options: Options,
    adding: bool,
) -> tuple[Need, str | None]:
    asked = options.downsize if _follows_its_limit(workload, name) else options.limits == "tighten"
    limit = workload.limit(name)
    if not (adding or (asked and limit)):
        return need, None
    floor = lowering.limit_floor(workload, name, need, own.peaks, options.max_delay)
    need = need._replace(lowest_limit=floor.millicores)
    usual = millicores(lowering.usual_limit(need, own.peaks)) or request_for_usage(need)
    if adding and not floor.millicores:
        return need, f"It gets no limit, since {floor.because}."
    if adding:
        is_high = is_worth_lowering(floor.millicores, usual)
        return need, f"Its limit is that high, since {floor.because}." if is_high else None
    expected = is_worth_lowering(limit, usual) and not need.ends_throttling
    if expected and not is_worth_lowering(limit, floor.millicores):
        return need, f"Its CPU limit stays, since {floor.because}."
    return need, None


def _with_lowest_request(
    workload: Workload, name: str, own: ContainerEvidence, need: Need, options: Options
) -> tuple[Need, str | None]:
    usual = request_for_usage(need)
    if not (options.downsize and usual) or _follows_its_limit(workload, name):
        return need, None
    usual = max(usual, need.request or 0)
    if (floor := lowering.request_floor(workload, name, own.peaks, options.max_delay)) is None:
        return need._replace(lowest_request=usual), None
    lowest = floor.millicores and max(usual, floor.millicores)
    request = workload.values.values_by_name[name].defaulted().requests.millicores
    if is_worth_lowering(request, usual) and not is_worth_lowering(request, lowest):
        return need, f"Its CPU request stays, since {floor.because}."
    return need._replace(lowest_request=lowest), None


def _with_lowest_memory(
    workload: Workload, name: str, need: Need, options: Options
) -> tuple[Need, str | None]:
    now = workload.values.values_by_name[name].defaulted()
    if not (options.downsize and lower_memory_request(now, need)):
        return need, None
    if qos_class(workload.values) == GUARANTEED:
        return need, _MEMORY_STAYS
    if (heap := runtimes.heap(workload, name)) is None:
        return need, None
    size, setting = heap
    need = need._replace(lowest_memory_bytes=round(size))
    if lower_memory_request(now, need):
        return need, None
    grows = f"{setting} lets its heap grow to {memory_quantity(round(size))}"
    return need, f"Its memory request stays, since {grows}."


def _of_the_pod(own: Need, sharing: Sequence[Need]) -> Need:
    """Its limit has to cover each container that has none. Their usage stays their own."""
    every = [own, *sharing]
    return max(every, key=lambda each: each.limit or 0)._replace(
        ends_throttling=max(each.ends_throttling or 0 for each in every),
        request=max(each.request or 0 for each in every) or None,
        usage=own.usage,
    )


def _for_its_injector(workload: Workload, name: str | None, need: Need) -> str | None:
    alone = replace(workload.values, resources=Resources())
    after = new_values(alone, {name: need}, Options())
    if after == alone:
        return None
    limit = cpu_quantity(after.values_by_name[name].limits.cores or 0)
    return f"It is not in the template: give it {limit} in what injects it."


def _below_demand(workload: Workload, evidence: Evidence) -> dict[str | None, int]:
    """The limits that have never throttled, but would once they roll out, with what they need."""
    found: dict[str | None, int] = {}
    for name in (each.name for each in workload.values.containers if each.name in evidence):
        own = evidence[name]
        level = workload.limited_at(name)
        limit, running = workload.limit(level), workload.running_limit(name) or math.inf
        if name not in workload.running.values_by_name:
            running = own.last_limit or 0
        if not (limit and own.need.limit) or limit > running - _ROUNDING:
            continue
        raised_anyway = (own.need.ends_throttling or 0) > limit and not own.too_little_to_raise
        if not raised_anyway and not workload.is_injected(name) and own.throttling_under(limit):
            found[level] = max(found.get(level, 0), own.need.limit)
    return found
