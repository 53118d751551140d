"""The changes of a report as rows of tables, and the remarks on them."""

import math
from collections.abc import Callable, Iterator, Mapping

from throttlewatch.cli.render.terminal import Column, cores
from throttlewatch.durations import rough_duration
from throttlewatch.history.revisions.values import ValueChange
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.report.outcomes import Figures, Outcome, Verdict
from throttlewatch.text import counted, memory_quantity, percent, some, timestamp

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
CHANGED_COLUMNS = (
    Column("CHANGED"),
    Column("AT", spare=2),
    Column("REQUESTED", numeric=True, spare=1),
    Column("RESULT"),
    Column("VALUES", spare=3),
)
_RESULTS = {
    Outcome.OOM_KILLED: "{kills}",
    Outcome.RESTARTED: "{restarts}",
    Outcome.BEGAN_THROTTLING: "throttled, up to {ratio}",
    Outcome.BEGAN_WAITING: "waits for a CPU",
    Outcome.NO_HARM: "no harm in {since}",
    Outcome.STILL_THROTTLED: "still throttled",
    Outcome.RARELY_THROTTLED: "rarely throttled",
    Outcome.RELEASE_FOLLOWED: "calm until a release",
    Outcome.LOAD_FELL: "load fell",
    Outcome.LOAD_UNKNOWN: "load unknown",
    Outcome.TOO_EARLY: "too early to tell",
}
_WHY_NOT_FIXED = {
    Outcome.STILL_THROTTLED: "it has been throttled since, with a ratio of up to {ratio}",
    Outcome.RARELY_THROTTLED: "its ratio is still {ratio}, from too few periods to alert",
    Outcome.LOAD_FELL: "the load that throttled it has not come back",
    Outcome.LOAD_UNKNOWN: "its CPU usage is unknown, so its load may have gone",
    Outcome.TOO_EARLY: "it is too early to tell, or some pods still have the old one",
}
_SAME_ROLLOUT_SECONDS = 900
_NAMES = {"cpu_request": "request", "cpu_limit": "limit"}


def delay_cell(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds * 1000:.0f}ms" if seconds < 10 else rough_duration(seconds)


def fixed_cells(key: WorkloadKey, change: Verdict, threshold: float) -> list[str]:
    def delay(side: Figures) -> str:
        if side.delay_seconds:
            return delay_cell(side.delay_seconds)
        return "unknown" if side.ratio > threshold else "none"

    return [
        key.path,
        change.container or "(pod)",
        timestamp(change.changed_at),
        _both(change, lambda side: cores(side.limit_cores) if side.limit_cores else "none"),
        _both(change, lambda side: percent(side.ratio)),
        _both(change, delay) if change.before.delay_seconds else "-",
        _both(change, lambda side: cores(side.requested_cores)),
        _both(change, lambda side: str(side.replicas)),
    ]


def changed_cells(key: WorkloadKey, change: Verdict) -> list[str]:
    kills, restarts = counted(change.oom_kills, "OOM kill"), counted(change.restarts, "restart")
    since = rough_duration(max(60, change.seen_seconds // 60 * 60))
    template = _RESULTS[change.outcome]
    said = [
        template.format(
            kills=kills, restarts=restarts, ratio=percent(change.after.ratio), since=since
        )
    ]
    if change.oom_kills and change.outcome is not Outcome.OOM_KILLED:
        said.append(kills)
    if change.restarts > change.oom_kills and change.outcome is not Outcome.RESTARTED:
        said.append(restarts)
    by_container: dict[str, list[str]] = {}
    for at, each in change.values:
        apart = abs(at - change.changed_at) > _SAME_ROLLOUT_SECONDS
        when = f" ({'earlier' if at < change.changed_at else 'later'})" * apart
        by_container.setdefault(each.container or "(pod)", []).append(_in_words(each) + when)
    return [
        key.path,
        timestamp(change.changed_at),
        _both(change, lambda side: cores(side.requested_cores)),
        "HARM: " * change.did_harm + ", ".join(said),
        "; ".join(f"{name}: {', '.join(own)}" for name, own in by_container.items()) or "-",
    ]


def remarks_on_changes(changes: Mapping[WorkloadKey, Verdict]) -> Iterator[str]:
    if harmed := [key.path for key, change in changes.items() if change.did_harm]:
        yield f"A lower value did harm to {some(harmed)}. 'throttlewatch plan' says what to do."
    for key, change in changes.items():
        changed = f"The limit of {key.path} changed at {timestamp(change.changed_at)}"
        is_raised = (change.after.limit_cores or math.inf) > (change.before.limit_cores or math.inf)
        if is_raised and change.outcome is Outcome.RELEASE_FOLLOWED:
            yield f"{changed}, and it was not throttled under that until a later release."
        elif is_raised and change.before.ratio and (why := _WHY_NOT_FIXED.get(change.outcome)):
            yield f"{changed}, but {why.format(ratio=percent(change.after.ratio))}."


def _both(change: Verdict, cell: Callable[[Figures], str]) -> str:
    before, after = cell(change.before), cell(change.after)
    return before if before == after else f"{before} -> {after}"


def _in_words(change: ValueChange) -> str:
    def amount(value: float) -> str:
        if not 0 < value < math.inf:
            return "none"
        return cores(value) if change.kind in _NAMES else memory_quantity(round(value))

    name = _NAMES.get(change.kind, change.kind.replace("_", " "))
    return f"{name} {amount(change.before)} -> {amount(change.after)}"
