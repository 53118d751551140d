"""Which values may come down or be added, and the reason for each that stays."""

from throttlewatch.remedy import aims, autoscalers, floors, runtimes
from throttlewatch.remedy.evidence import ContainerEvidence, Need, millicores
from throttlewatch.remedy.values import (
    Options,
    is_worth_lowering,
    lower_memory_request,
    request_for_usage,
)
from throttlewatch.remedy.workload import Workload
from throttlewatch.resources.qos import GUARANTEED, qos_class
from throttlewatch.text import memory_quantity

_MEMORY_STAYS = (
    "Its memory stays. A Guaranteed pod's request equals its limit, and a memory limit is never "
    "lowered, since a runtime such as a JVM may take its heap from it."
)


def with_lowest_values(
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
    floor = floors.limit_floor(workload, name, need, own.peaks, options.max_delay)
    need = need._replace(lowest_limit=floor.millicores)
    usual = millicores(floors.usual_limit(need, own.peaks)) or request_for_usage(need)
    if adding and not floor.millicores:
        return need, f"It gets no limit, since {floor.because}."
    if adding:
        request = workload.values.values_by_name[name].requests.millicores
        is_high = is_worth_lowering(floor.millicores, max(usual or 0, request or 0))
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
    if (floor := floors.request_floor(workload, name, own.peaks, options.max_delay)) is None:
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
    if unknown := autoscalers.unknown_memory_share(workload):
        return need._replace(memory_bytes=None), f"Its memory request stays, since {unknown.why}."
    if (heap := runtimes.heap(workload, name)) is None:
        return need, None
    size, setting = heap
    need = need._replace(lowest_memory_bytes=round(size))
    if lower_memory_request(now, need):
        return need, None
    grows = f"{setting} lets its heap grow to {memory_quantity(round(size))}"
    return need, f"Its memory request stays, since {grows}."
