"""A plan's sentences and cells, which the terminal and Markdown share."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from throttlewatch.durations import format_duration
from throttlewatch.history.labels import ByLabel
from throttlewatch.kube.model.quantities import Resource, format_amount
from throttlewatch.plan.result import Plan, Unchanged, by_group
from throttlewatch.plan.totals import Prices, totals_of
from throttlewatch.remedy.recommend import Recommendation
from throttlewatch.text import counted, cpu_quantity, memory_quantity, milliseconds, percent

UNMANAGED = "Changes"


def groups(changes: Sequence[Recommendation], by_label: ByLabel) -> dict[str, list[Recommendation]]:
    """By --group-by, or else by what manages them, with the most harmful throttling first."""
    if by_label.group_by:
        return {by_label.title(group): own for group, own in by_group(changes, by_label).items()}
    found: dict[str, list[Recommendation]] = {}
    for each in changes:
        found.setdefault(str(each.workload.manager or UNMANAGED), []).append(each)
    return found


def changes_memory(changes: Sequence[Recommendation]) -> bool:
    return any(
        old.memory_bytes != new.memory_bytes
        for each in changes
        for name in each.change.names
        for old, new in zip(*each.change.of(name), strict=True)
    )


def rows(changes: Sequence[Recommendation], memory: bool) -> Iterator[list[str]]:
    resources: tuple[Resource, ...] = ("cpu", "memory") if memory else ("cpu",)
    for each in changes:
        for name in each.change.names:
            seen = each.seen(name)
            yield [
                each.workload.key.title,
                name or "(pod)",
                format_duration(seen.throttled_seconds) if seen and seen.throttled_seconds else "-",
                milliseconds(seen.delay_seconds) if seen and seen.delay_seconds else "-",
                *(
                    _from_to(resource, old.of(resource), new.of(resource))
                    if resource == "cpu" or each.workload.spec
                    else "-"
                    for resource in resources
                    for old, new in zip(*each.change.of(name), strict=True)
                ),
            ]


def evidence(recommendation: Recommendation, name: str | None) -> str:
    whose = f"Container {name}" if name else "The pod's own limit"
    if not (seen := recommendation.seen(name)):
        measured = name in recommendation.evidence
        return f"{whose} {'was seen only as it is now' if measured else 'follows its containers'}."
    said = (
        f"{whose} was seen for {format_duration(seen.observed_seconds)}, with up to "
        f"{counted(seen.most_replicas, 'replica')}."
    )
    if seen.peak_ratio:
        said += (
            f" It was throttled for {format_duration(seen.throttled_seconds)}, in up to "
            f"{percent(seen.peak_ratio)} of its periods{f' ({seen.cause})' * bool(seen.cause)}."
        )
    if seen.tried_limit_cores:
        said += (
            f" A limit of {cpu_quantity(seen.tried_limit_cores)} was tried on a running replica, "
            "and ended its throttling."
        )
    if seen.required_limit_cores:
        said += f" Its peaks need a limit of {cpu_quantity(seen.required_limit_cores)}."
    if seen.peak_usage_cores:
        said += f" Its busiest second used {cpu_quantity(seen.peak_usage_cores)}."
    if seen.startup_cpu_seconds:
        said += f" Its start needs at most {milliseconds(seen.startup_cpu_seconds)} of CPU time."
    if not recommendation.evidence[name].need.ends_throttling:
        return said  # only raising leaves anything out
    if seen.odd_limit_cores:
        spike = cpu_quantity(seen.odd_limit_cores)
        said += f" A short spike that needed a limit of {spike} is left out."
    if seen.new_version_at:
        moment = datetime.fromtimestamp(seen.new_version_at, UTC).strftime("%Y-%m-%d %H:%M UTC")
        said += f" It needed more until a rollout before {moment}, and that time is left out."
    return said


def unchanged(each: Unchanged) -> str:
    container = f", container {each.container}" if each.container else ""
    return f"{each.workload.title}{container}: {each.reason}"


def summary(plan: Plan) -> str:
    if not plan.changes:
        if plan.blocked or plan.unchanged:
            return "No change is proposed, for the reasons listed."
        if plan.not_checked:
            return "The data asks for no change to the present values, but not all was checked."
        return "No change is needed."
    workloads = counted(len(plan.changes), "workload")
    return f"{workloads} to change. {requested(plan.changes, plan.prices)}"


def requested(changes: Sequence[Recommendation], prices: Prices) -> str:
    totals = totals_of(changes, prices)
    said = (
        f"Over all replicas, requests add {totals['cores_added']:g} cores and free "
        f"{totals['cores_freed']:g}"
    )
    added, freed = (round(totals[f"memory_bytes_{way}"]) for way in ("added", "freed"))
    if added or freed:
        said += f", and add {memory_quantity(added)} of memory and free {memory_quantity(freed)}"
    if not prices.given:
        return f"{said}."
    net = round(totals["monthly_cost_added"] - totals["monthly_cost_freed"], 2)
    said += f". At the prices given, that {'saves' if net < 0 else 'costs'} {abs(net):,.2f} a month"
    if prices.per_gib is None and (added or freed):
        said += ", without memory"
    if prices.per_core is None and (totals["cores_added"] or totals["cores_freed"]):
        said += ", without CPU"
    if any(each.workload.runs_once for each in changes):
        said += ". A job counts as if it ran all the time"
    return f"{said}."


def _from_to(resource: Resource, old: int | None, new: int | None) -> str:
    before, after = (format_amount(resource, each) if each else "none" for each in (old, new))
    return before if before == after else f"{before} -> {after}"
