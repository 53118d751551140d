"""A report as tables, for a terminal or in Markdown, with its remarks."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import click

from throttlewatch.cli.render.coverage import coverage_notes, rounded, timestamp
from throttlewatch.cli.render.markdown import escaped, markdown_table
from throttlewatch.cli.render.terminal import Column, console, cores, table
from throttlewatch.durations import format_duration
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.report.cadvisor import Comparison
from throttlewatch.report.cadvisor_rules import FOR_SECONDS, MIXINS, OURS
from throttlewatch.report.gather import Report, Row
from throttlewatch.report.outcomes import Figures, Outcome, Verdict
from throttlewatch.text import counted, percent, printable, some

_COLUMNS = (
    Column("WORKLOAD"),
    Column("KIND", spare=8),
    Column("CONTAINER", spare=6),
    Column("THROTTLED", numeric=True),
    Column("PODS", numeric=True, spare=7),
    Column("PEAK", numeric=True, spare=5),
    Column("NOW", numeric=True, spare=2),
    Column("CAUSE", spare=1),
    Column("REQUEST", numeric=True, spare=4),
    Column("LIMIT", numeric=True),
    Column("DELAY", numeric=True, spare=3),
)
_WITHOUT_DAEMON = ("CAUSE", "DELAY")
_CADVISOR_COLUMNS = (*(c for c in _COLUMNS if c.title not in _WITHOUT_DAEMON), Column("WOULD FIRE"))
_FIXED_COLUMNS = (
    Column("FIXED"),
    Column("CONTAINER", spare=5),
    Column("CHANGED", spare=1),
    Column("LIMIT", numeric=True),
    Column("RATIO", numeric=True),
    Column("DELAY", numeric=True, spare=2),
    Column("REQUESTED", numeric=True, spare=3),
    Column("REPLICAS", numeric=True, spare=4),
)
_WHY_NOT_FIXED = {
    Outcome.STILL_THROTTLED: "it has been throttled since, with a ratio of up to {ratio}",
    Outcome.RARELY_THROTTLED: "its ratio is still {ratio}, from too few periods to alert",
    Outcome.LOAD_FELL: "the load that throttled it has not come back",
    Outcome.LOAD_UNKNOWN: "its CPU usage is unknown, so its load may have gone",
    Outcome.TOO_EARLY: "it is too early to tell, or some pods still have the old one",
}


def print_tables(found: Report, remarks: Sequence[str]) -> None:
    out = console()
    if not found.rows:
        click.echo(_nothing_found(found))
    for index, (title, columns, rows) in enumerate(_tables(found)):
        if index:
            click.echo()
        if title:
            click.echo(printable(title))
        out.print(table(out, columns, rows), soft_wrap=True)
    if remarks := [*_footnotes(found), *remarks]:
        click.echo("\n".join(["", *map(printable, remarks)]))


def print_markdown(found: Report, notes: Sequence[str]) -> None:
    """It is pasted elsewhere, and must take its caveats along."""
    blocks = [] if found.rows else [_nothing_found(found)]
    for title, columns, rows in _tables(found):
        if title:
            blocks.append(f"### {escaped(title)}")
        blocks.append(
            markdown_table([c._replace(title=c.title.capitalize()) for c in columns], rows)
        )
    warnings = (f"Warning from Prometheus: {each}" for each in found.warnings)
    click.echo("\n\n".join([*blocks, *map(escaped, (*_footnotes(found), *notes, *warnings))]))


def remarks_on(found: Report) -> list[str]:
    remarks = _comparison_notes(found.comparison, found.threshold) if found.comparison else []
    for key, change in sorted(found.changes.items()):
        if why := _WHY_NOT_FIXED.get(change.outcome):
            changed = f"The limit of {key.path} changed at {timestamp(change.changed_at)}"
            remarks.append(f"{changed}, but {why.format(ratio=percent(change.after.ratio))}.")
    return remarks


def gap_notes(found: Report) -> list[str]:
    notes = coverage_notes(found.data)
    if names := ", ".join(found.clusters_without_daemon):
        notes.append(
            f"These clusters have no daemon and are left out: {names}. "
            "--cluster NAME reports on one from cAdvisor."
        )
    return notes


def _nothing_found(found: Report) -> str:
    coverage = found.data.overall
    since = format_duration(round(coverage.asked.end - coverage.asked.start, 3))
    if found.complete:
        chosen = f" with {text}" if (text := found.by_label.selector.text) else ""
        return f"No workload{chosen} was throttled in the last {since}."
    covered = f"{rounded(coverage.seconds)} of the last {since}"
    return f"No throttling was found in the data for {covered}, but it is incomplete."


def _footnotes(found: Report) -> Iterator[str]:
    if any(row.present_below_min_rate and not row.fixed for row in found.rows):
        yield "* Too few throttled periods to alert: it is nearly idle, or has just started."
    refused: dict[str, list[str]] = defaultdict(list)
    for row in found.rows:
        if row.not_advised_because and not row.fixed:
            refused[row.not_advised_because].append(row.key.path)
    yield from (f"No advice for {some(names)}: {reason}" for reason, names in refused.items())
    yield from (f"Not checked: {each}." for each in found.not_checked)


def _tables(found: Report) -> Iterator[tuple[str, Sequence[Column], list[list[str]]]]:
    """The first table of each group has its title."""
    for group, own in found.groups.items():
        title = found.by_label.title(group) if found.by_label.group_by else ""
        if rows := [row for row in own if not row.fixed]:
            if found.comparison:
                yield title, _CADVISOR_COLUMNS, list(map(_cadvisor_cells, rows))
            else:
                yield title, _COLUMNS, list(map(_cells, rows))
        if fixed := [row.key for row in own if row.fixed]:
            cells = [_fixed_cells(key, found.changes[key], found.threshold) for key in fixed]
            yield "" if rows else title, _FIXED_COLUMNS, cells


def _cells(row: Row) -> list[str]:
    def change(present: float | None, advised: float | None, sign: str = "") -> str:
        higher = advised and present and advised > present
        return f"{cores(present)} -> {sign}{cores(advised)}" if higher else cores(present)

    if row.present_ratio is None:
        now = "?" if row.running is None else "gone"
    else:
        now = percent(row.present_ratio) + ("*" if row.present_below_min_rate else "")
    bound = "<=" if row.advised_limit_is_upper_bound else ""
    step = " (step)" if row.advised_limit_is_next_step else ""
    return [
        row.key.path,
        row.key.kind or "-",
        row.container or "(pod)",
        format_duration(row.throttled_seconds) if row.throttled_seconds else "new",
        str(row.most_pods),
        percent(row.peak_ratio),
        now,
        row.cause or "-",
        change(row.request_cores, row.advised_request_cores),
        change(row.limit_cores, row.advised_limit_cores, bound) + step,
        _delay_cell(row.delay_seconds),
    ]


def _cadvisor_cells(row: Row) -> list[str]:
    cells = zip(_COLUMNS, _cells(row), strict=True)
    if row.would_alert:
        fires = "both" if row.cpu_throttling_high_would_alert else OURS
    else:
        fires = MIXINS if row.cpu_throttling_high_would_alert else "neither"
    return [*(cell for column, cell in cells if column.title not in _WITHOUT_DAEMON), fires]


def _delay_cell(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * 1000:.0f}ms"


def _fixed_cells(key: WorkloadKey, change: Verdict, threshold: float) -> list[str]:
    def both(cell: Callable[[Figures], str]) -> str:
        before, after = cell(change.before), cell(change.after)
        return before if before == after else f"{before} -> {after}"

    def delay(side: Figures) -> str:
        if side.delay_seconds:
            return _delay_cell(side.delay_seconds)
        return "unknown" if side.ratio > threshold else "none"

    return [
        key.path,
        change.container or "(pod)",
        timestamp(change.changed_at),
        both(lambda side: cores(side.limit_cores) if side.limit_cores else "none"),
        both(lambda side: percent(side.ratio)),
        both(delay) if change.before.delay_seconds else "-",
        both(lambda side: cores(side.requested_cores)),
        both(lambda side: str(side.replicas)),
    ]


def _comparison_notes(comparison: Comparison, threshold: float) -> list[str]:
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
