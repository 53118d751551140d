"""What a container's past changes about its need: a harmful lowering, or a raise in vain."""

import math
from collections.abc import Sequence

from throttlewatch.demand.policy import ALERT_ANNOTATION, MAX_LIMIT_ANNOTATION, max_limit
from throttlewatch.kube.model.pods import Resources
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.remedy import jobs
from throttlewatch.remedy.evidence import ContainerEvidence, Evidence, Trouble
from throttlewatch.remedy.running import ROUNDING
from throttlewatch.remedy.workload import Workload
from throttlewatch.resources.qos import GUARANTEED, qos_class
from throttlewatch.text import cpu_quantity

_MIB = 2**20
_MEMORY_UNKNOWN = "OOM kills followed a lower memory limit. Changing that needs the cluster or -f."
_MEMORY_ADDED = (
    "OOM kills followed the memory limit that was added. Remove it, or raise it with --downsize."
)


def considered(workload: Workload, evidence: Evidence) -> Evidence:
    found = dict(evidence)
    for name in evidence.keys() & workload.values.values_by_name.keys():
        own = _unless_greedy(workload, jobs.sized(workload, name, evidence[name]))
        found[name] = _undone(workload, name, own, jobs.exceeded(workload, evidence[name]))
    return found


def memory_left_low(workload: Workload, evidence: Evidence) -> dict[str | None, str]:
    """Why a memory limit that did harm is not put back, by container."""
    found: dict[str | None, str] = {}
    for name in evidence.keys() & workload.values.values_by_name.keys():
        lowering = evidence[name].past.lowering
        if not (lowering and lowering.trouble is Trouble.OOM_KILLED):
            continue
        now = workload.values.values_by_name[name].limits
        if not workload.spec:
            found[name] = _MEMORY_UNKNOWN
        elif not lowering.before.limits.memory_bytes and _same_memory(now, lowering.after.limits):
            found[name] = _MEMORY_ADDED
    return found


def _unless_greedy(workload: Workload, own: ContainerEvidence) -> ContainerEvidence:
    """With a max-limit, its owner has said how far the steps may go."""
    earlier, now = own.past.saturated_under, own.need.throttled_at
    if not (earlier and now and own.need.is_step) or max_limit(workload.annotations):
        return own
    return own._replace(
        too_little_to_raise=(
            f"it uses whatever it gets: its limit rose from {cpu_quantity(earlier)} to "
            f"{cpu_quantity(now / 1000)}, and it is at that limit again. If it should get more, "
            f"put the most that it may have in the annotation {MAX_LIMIT_ANNOTATION}. If it is "
            f'meant to run at its limit, mute it with {ALERT_ANNOTATION}: "off"'
        )
    )


def _undone(
    workload: Workload, name: str | None, own: ContainerEvidence, late: Sequence[jobs.Allowance]
) -> ContainerEvidence:
    lowering, need = own.past.lowering, own.need
    if not lowering or workload.is_injected(name):
        return own
    if lowering.trouble is Trouble.THROTTLED:
        is_muted = not need.throttled_at
        if is_muted or (workload.key.is_job and not late):
            return own
    now = workload.values.values_by_name[name].defaulted()
    requests, limits = map(_still_lowered, now, lowering.before, lowering.after)
    if lowering.was_guaranteed and qos_class(workload.values) == GUARANTEED:
        requests = limits = requests.filled_from(limits)  # a limit is rounded, and a request exact
    if not workload.spec:  # its memory values are unknown
        requests, limits = Amounts(requests.millicores), Amounts(limits.millicores)
    if not any((*requests, *limits)):
        return own
    need = need._replace(earlier=Resources(requests, limits))
    old = limits.millicores
    is_measured = not (need.is_step or own.too_little_to_raise)
    if not old or (is_measured and (need.ends_throttling or 0) > old):
        return own._replace(need=need)
    need = need._replace(
        limit=old, ends_throttling=old, request=None, is_step=False, saturated=False
    )
    return own._replace(need=need, too_little_to_raise=None, sized_by_runs=None)


def _still_lowered(now: Amounts, before: Amounts, after: Amounts) -> Amounts:
    """The earlier amounts. The kernel rounds a CPU limit up."""
    cpu = memory = None
    if now.millicores and after.millicores and abs(now.millicores - after.millicores) < ROUNDING:
        cpu = before.millicores
    if before.memory_bytes and _same_memory(now, after):
        memory = math.ceil(before.memory_bytes / _MIB) * _MIB
    return Amounts(cpu, memory)


def _same_memory(spec: Amounts, seen: Amounts) -> bool:
    """The kernel rounds a memory limit down to a page."""
    if not (spec.memory_bytes and seen.memory_bytes):
        return False
    return abs(spec.memory_bytes - seen.memory_bytes) < _MIB
