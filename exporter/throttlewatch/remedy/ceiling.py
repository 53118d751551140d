"""Keeps new CPU limits within a workload's throttlewatch/max-limit."""

from throttlewatch.demand.policy import MAX_LIMIT_ANNOTATION
from throttlewatch.kube.model.pods import PodResources
from throttlewatch.text import cpu_quantity


def within(
    before: PodResources, wanted: PodResources, most: int | None
) -> tuple[PodResources, dict[str | None, str]]:
    """With the reason for each container that gets less. A lower limit is not shown to be safe."""
    reasons: dict[str | None, str] = {}
    for name, new in wanted.values_by_name.items():
        old = before.values_by_name[name]
        present, limit = old.limits.millicores, new.limits.millicores
        if not (most and limit) or limit <= most or limit == present:
            continue
        asks = f"It would get a limit of {cpu_quantity(limit / 1000)}"
        allows = f"its {MAX_LIMIT_ANNOTATION} is {cpu_quantity(most / 1000)}"
        if present and present < most:
            request = new.requests.millicores
            wanted = wanted.with_cpu(name, min(request, most) if request else request, most)
            reasons[name] = f"{asks}, but {allows}. So it may still be throttled."
        else:
            wanted = wanted.with_cpu(name, old.requests.millicores, present)
            reasons[name] = f"{asks}, but {allows}. So its CPU values stay."
    return wanted, reasons
