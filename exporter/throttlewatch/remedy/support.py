"""Which needs the evidence supports, and the reason where it does not."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from throttlewatch.api.words import subject
from throttlewatch.demand.policy import MAX_DELAY_ANNOTATION
from throttlewatch.kube.model.pods import Resources
from throttlewatch.remedy import aims, autoscalers, lowering, runtimes
from throttlewatch.remedy.cluster import Obstacle
from throttlewatch.remedy.evidence import ContainerEvidence, Evidence, Need
from throttlewatch.remedy.running import ROUNDING
from throttlewatch.remedy.values import (
    Options,
    new_values,
)
from throttlewatch.remedy.workload import Workload
from throttlewatch.text import cpu_quantity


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
        need, not_lowered = lowering.with_lowest_values(
            workload, name, evidence[name], need, options
        )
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
    if own.sized_by_runs:
        return own.need, None
    (need, aim_not_met), limit = aims.aimed(workload, name, own), workload.limit(name)
    still_as_low = limit and need.throttled_at and limit <= need.throttled_at + ROUNDING
    not_raised = need._replace(ends_throttling=None)
    for_a_delay = need.ends_throttling and aims.delay_for(workload, own) is not None
    if need.throttled_at and own.too_little_to_raise and (need.is_step or not for_a_delay):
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
        if not (limit and own.need.limit) or limit > running - ROUNDING:
            continue
        raised_anyway = (own.need.ends_throttling or 0) > limit and not own.too_little_to_raise
        if not raised_anyway and not workload.is_injected(name) and own.throttling_under(limit):
            found[level] = max(found.get(level, 0), own.need.limit)
    return found
