"""A plan's sentences and cells, which the terminal and Markdown share."""

from collections.abc import Iterator, Sequence

from throttlewatch.durations import format_duration
from throttlewatch.history.labels import ByLabel
from throttlewatch.kube.model.quantities import Resource, format_amount
from throttlewatch.plan.result import Plan, Unchanged, by_group
from throttlewatch.remedy.evidence import HarmfulLowering, Seen, Trouble
from throttlewatch.remedy.recommend import Recommendation
from throttlewatch.remedy.run_words import runs_words
from throttlewatch.resources.prices import Prices, totals_in_words
from throttlewatch.text import counted, cpu_quantity, milliseconds, percent, utc_minute

UNMANAGED = "Changes"
_TROUBLES = {
    Trouble.OOM_KILLED: "OOM kills",
    Trouble.RESTARTED: "restarts",
    Trouble.THROTTLED: "throttling",
    Trouble.WAITS: "waiting for a CPU",
}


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
            seen, runs = each.seen(name), each.runs(name)
            delay = (
                runs.usual.paused_seconds if runs and runs.usual else seen and seen.delay_seconds
            )
            yield [
                each.workload.key.title + " (pays for a release)" * pays_for_a_release(each, name),
                name or "(pod)",
                format_duration(seen.throttled_seconds) if seen and seen.throttled_seconds else "-",
                milliseconds(delay) if delay else "-",
                *(
                    _from_to(resource, old.of(resource), new.of(resource))
                    if resource == "cpu" or each.workload.spec
                    else "-"
                    for resource in resources
                    for old, new in zip(*each.change.of(name), strict=True)
                ),
            ]


def pays_for_a_release(recommendation: Recommendation, name: str | None) -> bool:
    release = recommendation.release_paid_for(name)
    return bool(release and release.is_certain)


def evidence(recommendation: Recommendation, name: str | None) -> str:
    whose = f"Container {name}" if name else "The pod's own limit"
    if undone := recommendation.lowering_undone(name):
        return f"{whose} {_undoing(recommendation, name, undone)}"
    if (runs := recommendation.runs(name)) and (
        source := recommendation.evidence[name].sized_by_runs
    ):
        limit = recommendation.change.of(name)[1].limits.cores
        return f"{whose} needs more, since {source}. {runs_words(runs, limit)}"
    if not (seen := recommendation.seen(name)):
        measured = name in recommendation.evidence
        return f"{whose} {'was seen only as it is now' if measured else 'follows its containers'}."
    said = (
        f"{whose} was seen for {format_duration(seen.observed_seconds)}, with up to "
        f"{counted(seen.most_replicas, 'replica')}.{_throttling(seen)}"
    )
    if seen.tried_limit_cores:
        said += (
            f" A limit of {cpu_quantity(seen.tried_limit_cores)} was tried on a running replica, "
            "and ended its throttling."
        )
    if seen.required_limit_cores:
        earlier = f", as seen in the earlier revision {seen.peak_revision}" * bool(
            seen.peak_revision
        )
        said += f" Its peaks need a limit of {cpu_quantity(seen.required_limit_cores)}{earlier}."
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
        moment = utc_minute(seen.new_version_at)
        said += f" It needed more until a rollout before {moment}, and that time is left out."
    return said


def _undoing(recommendation: Recommendation, name: str | None, undone: HarmfulLowering) -> str:
    said = (
        f"got lower values at {utc_minute(undone.at)}, and {_TROUBLES[undone.trouble]} followed. "
        f"This undoes that.{_throttling(recommendation.seen(name))}"
    )
    old, new = recommendation.change.limits_of(name)
    if (new or 0) > (undone.before.limits.millicores or old or 0):
        said += " Its CPU limit rises further, for what it needs now."
    return said


def _throttling(seen: Seen | None) -> str:
    if not (seen and seen.peak_ratio):
        return ""
    who = "It"
    if seen.revision:
        which = "present" if seen.revision == seen.present_revision else "earlier"
        who = f"Its {which} revision {seen.revision}"
    return (
        f" {who} was throttled for {format_duration(seen.throttled_seconds)}, in up to "
        f"{percent(seen.peak_ratio)} of its periods{f' ({seen.cause})' * bool(seen.cause)}."
    )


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
    has_jobs = any(each.workload.runs_once for each in changes)
    return totals_in_words([each.more_requested for each in changes], prices, has_jobs)


def _from_to(resource: Resource, old: int | None, new: int | None) -> str:
    before, after = (format_amount(resource, each) if each else "none" for each in (old, new))
    return before if before == after else f"{before} -> {after}"
