"""What `report` says beside its rows: changes that were made, and the comparison of alerts."""

from collections.abc import Callable, Mapping
from typing import Any

from throttlewatch.cli.render.coverage import timestamp
from throttlewatch.cli.render.terminal import Column, cores
from throttlewatch.durations import format_duration
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.report.cadvisor import Comparison
from throttlewatch.report.cadvisor_rules import FOR_SECONDS, MIXINS, OURS
from throttlewatch.report.outcomes import Change, Figures, Outcome
from throttlewatch.text import counted, percent

FIXED_COLUMNS = (
    Column("FIXED"),
    Column("CONTAINER", spare=5),
    Column("CHANGED", spare=1),
    Column("LIMIT", numeric=True),
    Column("RATIO", numeric=True),
    Column("DELAY", numeric=True, spare=2),
    Column("REQUESTED", numeric=True, spare=3),
    Column("REPLICAS", numeric=True, spare=4),
)
CHANGE_FIELDS = (
    "changed_at",
    "outcome",
    *(f"{side}_{name}" for side in ("before", "after") for name in Figures._fields),
)
_WHY_NOT_FIXED = {
    Outcome.STILL_THROTTLED: "it has been throttled since, with a ratio of up to {ratio}",
    Outcome.RARELY_THROTTLED: "its ratio is still {ratio}, from too few periods to alert",
    Outcome.LOAD_FELL: "the load that throttled it has not come back",
    Outcome.LOAD_UNKNOWN: "its CPU usage is unknown, so its load may have gone",
    Outcome.TOO_EARLY: "it is too early to tell, or some pods still have the old one",
}


def delay_cell(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * 1000:.0f}ms"


def fixed_cells(key: WorkloadKey, change: Change) -> list[str]:
    def both(cell: Callable[[Figures], str]) -> str:
        before, after = cell(change.before), cell(change.after)
        return before if before == after else f"{before} -> {after}"

    return [
        key.path,
        change.container or "(pod)",
        timestamp(change.changed_at),
        both(lambda side: cores(side.limit_cores) if side.limit_cores else "none"),
        both(lambda side: percent(side.ratio)),
        both(lambda side: delay_cell(side.delay_seconds) if side.delay_seconds else "none")
        if change.before.delay_seconds
        else "-",
        both(lambda side: cores(side.requested_cores)),
        both(lambda side: str(side.replicas)),
    ]


def change_notes(changes: Mapping[WorkloadKey, Change]) -> list[str]:
    return [
        f"The limit of {key.path} changed at {timestamp(change.changed_at)}, but "
        f"{why.format(ratio=percent(change.after.ratio))}."
        for key, change in sorted(changes.items())
        if (why := _WHY_NOT_FIXED.get(change.outcome))
    ]


def change_json(key: WorkloadKey, change: Change) -> dict[str, Any]:
    return key.document() | {
        "container": change.container or None,
        "changed_at": timestamp(change.changed_at),
        "outcome": change.outcome.value,
        "before": change.before._asdict(),
        "after": change.after._asdict(),
    }


def change_values(change: Change | None) -> list[object]:
    """In the order of CHANGE_FIELDS."""
    if change is None:
        return [None] * len(CHANGE_FIELDS)
    return [timestamp(change.changed_at), change.outcome.value, *change.before, *change.after]


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    alerts = {
        alert: {
            "for_seconds": FOR_SECONDS[alert],
            "workload_count": len(firing),
            "pod_count": sum(map(len, firing.values())),
            "workloads": list(map(WorkloadKey.document, sorted(firing))),
        }
        for alert, firing in comparison.firing.items()
    }
    return {
        "alerts": alerts,
        "guessed_workloads": list(map(WorkloadKey.document, sorted(comparison.guessed))),
        "has_pod_cgroups": comparison.has_pod_cgroups,
    }


def comparison_notes(comparison: Comparison, threshold: float) -> list[str]:
    def fired(alert: str, condition: str, other: str) -> str:
        firing = comparison.firing[alert]
        pods = counted(sum(map(len, firing.values())), "pod")
        alone = len(firing.keys() - comparison.firing[other].keys())
        return (
            f"{alert} ({condition} for {format_duration(FOR_SECONDS[alert])}) would have fired for "
            f"{counted(len(firing), 'workload')} ({pods})"
            + (f"; {alone} of them would not raise {other}." if alone else ".")
        )

    notes = [
        fired(MIXINS, "25%", OURS),
        fired(OURS, f"{threshold * 100:g}% and a minimum rate", MIXINS),
    ]
    if guessed := len(comparison.guessed):
        notes.append(
            f"The names and kinds of {counted(guessed, 'workload')} are guessed from pod names, "
            "since kube-state-metrics has no kube_pod_owner for them."
        )
    if not comparison.has_pod_cgroups:
        notes.append(
            'There are no series with container="", so throttling by a pod-level limit is missing.'
        )
    return [*notes, "This is from cAdvisor. Causes and recommended limits need the daemon."]
