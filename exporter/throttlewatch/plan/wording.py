"""A plan's sentences and cells, which the terminal and Markdown share."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from throttlewatch.durations import format_duration
from throttlewatch.kube.model.quantities import Resource
from throttlewatch.plan.result import ContainerChange, Plan, Unchanged, WorkloadPlan, title_of
from throttlewatch.rollout.footprint import quantity
from throttlewatch.text import counted, cpu_quantity, memory_quantity, milliseconds, percent

TITLES = "Workload", "Container", "Throttled", "Delay", "CPU request", "CPU limit"
MEMORY_TITLES = "Memory request", "Memory limit"


def groups(plans: Sequence[WorkloadPlan]) -> dict[str, list[WorkloadPlan]]:
    """By what manages them. The group with the most harmful throttling comes first."""
    found: dict[str, list[WorkloadPlan]] = {}
    for each in plans:
        found.setdefault(str(each.manager or ""), []).append(each)
    return found


def changes_memory(plans: Sequence[WorkloadPlan]) -> bool:
    return any(
        old.memory_bytes != new.memory_bytes
        for plan in plans
        for each in plan.containers
        for old, new in zip(each.before, each.after, strict=True)
    )


def rows(plans: Sequence[WorkloadPlan], memory: bool) -> Iterator[list[str]]:
    resources: tuple[Resource, ...] = ("cpu", "memory") if memory else ("cpu",)
    for plan in plans:
        for each in plan.containers:
            seconds, delay = 0.0, None
            if each.evidence:
                seconds, delay = each.evidence.throttled_seconds, each.evidence.delay_seconds
            yield [
                plan.title,
                each.name or "(pod)",
                format_duration(seconds) if seconds else "-",
                milliseconds(delay) if delay else "-",
                *(
                    _from_to(resource, old.of(resource), new.of(resource))
                    for resource in resources
                    for old, new in zip(each.before, each.after, strict=True)
                ),
            ]


def evidence(change: ContainerChange) -> str:
    whose = f"Container {change.name}" if change.name else "The pod's own limit"
    if not (seen := change.evidence):
        return f"{whose} follows its containers."
    said = (
        f"{whose} was seen for {format_duration(seen.observed_seconds)}, with up to "
        f"{counted(seen.most_replicas, 'replica')}."
    )
    if seen.peak_ratio:
        said += (
            f" It was throttled for {format_duration(seen.throttled_seconds)}, in up to "
            f"{percent(seen.peak_ratio)} of its periods{f' ({seen.cause})' * bool(seen.cause)}."
        )
    if seen.required_limit_cores:
        said += f" Its peaks need a limit of {cpu_quantity(seen.required_limit_cores)}."
    if seen.odd_limit_cores:
        said += f" A few odd minutes that needed {cpu_quantity(seen.odd_limit_cores)} are left out."
    if seen.new_version_at:
        moment = datetime.fromtimestamp(seen.new_version_at, UTC).strftime("%Y-%m-%d %H:%M UTC")
        said += f" It needed more until a rollout before {moment}, and that time is left out."
    return said


def unchanged(each: Unchanged) -> str:
    container = f", container {each.container}" if each.container else ""
    return f"{title_of(each.workload)}{container}: {each.reason}"


def summary(plan: Plan) -> str:
    if not plan.changes:
        held = plan.blocked or plan.unchanged or plan.not_checked
        return "No change is proposed, for the reasons listed." if held else "No change is needed."
    totals = plan.totals()
    said = (
        f"{counted(len(plan.changes), 'workload')} to change. Over all replicas, requests add "
        f"{totals['cores_added']:g} cores and free {totals['cores_freed']:g}"
    )
    added, freed = (round(totals[f"memory_bytes_{way}"]) for way in ("added", "freed"))
    if added or freed:
        said += f", and add {memory_quantity(added)} of memory and free {memory_quantity(freed)}"
    return f"{said}."


def _from_to(resource: Resource, old: int | None, new: int | None) -> str:
    before, after = (quantity(resource, each) if each else "none" for each in (old, new))
    return before if before == after else f"{before} -> {after}"
