"""A report as tables, for a terminal or in Markdown, with its remarks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import click

from throttlewatch.cli.render.coverage import coverage_notes, rounded
from throttlewatch.cli.render.markdown import escaped, markdown_table
from throttlewatch.cli.render.terminal import Column, console, cores, table
from throttlewatch.cli.render.verdicts import (
    CHANGED_COLUMNS,
    FIXED_COLUMNS,
    changed_cells,
    delay_cell,
    fixed_cells,
    remarks_on_changes,
)
from throttlewatch.durations import format_duration
from throttlewatch.history.revisions.onset import Because
from throttlewatch.history.revisions.words import onset_words
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.remedy.run_words import runs_words
from throttlewatch.report.cadvisor import Comparison
from throttlewatch.report.cadvisor_rules import FOR_SECONDS, MIXINS, OURS
from throttlewatch.report.gather import Report
from throttlewatch.report.outcomes import Outcome, Verdict
from throttlewatch.report.rows import Row
from throttlewatch.resources.prices import totals_in_words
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
    Column("REVISION", spare=9),
    Column("ONSET", spare=10),
)
_WITHOUT_DAEMON = ("CAUSE", "DELAY", "REVISION", "ONSET")
_CADVISOR_COLUMNS = (*(c for c in _COLUMNS if c.title not in _WITHOUT_DAEMON), Column("WOULD FIRE"))
_MOST_IN_THE_LEAD = 10
_CHANGES_FIRST = (Because.RELEASE, Because.LIMIT_LOWERED)


def print_tables(found: Report, remarks: Sequence[str]) -> None:
    out = console()
    if lead := _lead(found):
        click.echo("\n".join(map(printable, lead)))
    for index, (title, columns, rows) in enumerate(_tables(found)):
        if index or lead:
            click.echo()
        if title:
            click.echo(printable(title))
        out.print(table(out, columns, rows), soft_wrap=True)
    if remarks := [*_footnotes(found), *remarks]:
        click.echo("\n".join(["", *map(printable, remarks)]))


def print_markdown(found: Report, notes: Sequence[str]) -> None:
    """It is pasted elsewhere, and must take its caveats along."""
    blocks = [*map(escaped, _lead(found))]
    for title, columns, rows in _tables(found):
        if title:
            blocks.append(f"### {escaped(title)}")
        blocks.append(
            markdown_table([c._replace(title=c.title.capitalize()) for c in columns], rows)
        )
    warnings = (f"Warning from Prometheus: {each}" for each in found.warnings)
    click.echo("\n\n".join([*blocks, *map(escaped, (*_footnotes(found), *notes, *warnings))]))


def _lead(found: Report) -> list[str]:
    """When each began. What someone has changed comes first, since it can be taken back."""
    if not found.rows:
        return [_nothing_found(found)]
    onsets = [(row.key, row.onset) for row in found.rows if row.onset and not row.fixed]
    onsets.sort(key=lambda each: each[1].because not in _CHANGES_FIRST)
    lines = [f"{key.path}: {onset_words(onset)}" for key, onset in onsets[:_MOST_IN_THE_LEAD]]
    if rest := onsets[_MOST_IN_THE_LEAD:]:
        lines.append(f"--output json tells when {counted(len(rest), 'more workload')} began.")
    return lines


def remarks_on(found: Report) -> list[str]:
    remarks = _comparison_notes(found.comparison, found.threshold) if found.comparison else []
    return [*remarks, *remarks_on_changes(found.changes)]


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
    if any(_is_earlier(row) for row in found.rows if not row.fixed):
        yield "A revision in brackets no longer runs, or now has another limit."
    for row in found.rows:
        if row.runs and not row.fixed:
            yield f"{row.key.path}: {runs_words(row.runs, row.advised_limit_cores)}"
    refused: dict[str, list[str]] = defaultdict(list)
    for row in found.rows:
        if row.not_advised_because and not row.fixed:
            refused[row.not_advised_because].append(row.key.path)
    yield from (f"No advice for {some(names)}: {reason}" for reason, names in refused.items())
    yield from (f"Not checked: {each}." for each in found.not_checked)
    if found.changes:
        yield f"{counted(len(found.changes), 'workload')} changed. {_totals(found, found.changes)}"
    for group in found.groups if found.by_label.group_by else ():
        if own := found.changes_of(group):
            yield f"{found.by_label.title(group)}: {_totals(found, own)}"


def _totals(found: Report, changes: Mapping[WorkloadKey, Verdict]) -> str:
    more = [each.more_requested for each in changes.values()]
    has_jobs = any(key.is_job and any(each.more_requested) for key, each in changes.items())
    return totals_in_words(more, found.prices, has_jobs)


def _is_earlier(row: Row) -> bool:
    return bool(row.revision and not row.revision_is_present)


def _tables(found: Report) -> Iterator[tuple[str, Sequence[Column], list[list[str]]]]:
    """The first table of each group has its title."""
    for group, own in found.groups.items():
        title = found.by_label.title(group) if found.by_label.group_by else ""
        rows, changes = [row for row in own if not row.fixed], found.changes_of(group).items()
        fixed = [(key, each) for key, each in changes if each.outcome is Outcome.FIXED]
        others = [(key, each) for key, each in changes if each.outcome is not Outcome.FIXED]
        for columns, cells in (
            (_CADVISOR_COLUMNS, [*map(_cadvisor_cells, rows)])
            if found.comparison
            else (_COLUMNS, [*map(_cells, rows)]),
            (CHANGED_COLUMNS, [changed_cells(*each) for each in others]),
            (FIXED_COLUMNS, [fixed_cells(*each, found.threshold) for each in fixed]),
        ):
            if cells:
                yield title, columns, cells
                title = ""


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
    throttled = format_duration(row.throttled_seconds) if row.throttled_seconds else "new"
    if row.revision_throttled_seconds not in (None, row.throttled_seconds):
        throttled = f"{format_duration(row.revision_throttled_seconds or 0)} of {throttled}"
    return [
        row.key.path,
        row.key.kind or "-",
        row.container or "(pod)",
        throttled,
        str(row.most_pods),
        percent(row.peak_ratio),
        now,
        row.cause or "-",
        change(row.request_cores, row.advised_request_cores),
        change(row.limit_cores, row.advised_limit_cores, bound) + step,
        delay_cell(row.delay_seconds),
        f"({row.revision})" if _is_earlier(row) else row.revision or "-",
        row.onset.because.value if row.onset else "-",
    ]


def _cadvisor_cells(row: Row) -> list[str]:
    cells = zip(_COLUMNS, _cells(row), strict=True)
    if row.would_alert:
        fires = "both" if row.cpu_throttling_high_would_alert else OURS
    else:
        fires = MIXINS if row.cpu_throttling_high_would_alert else "neither"
    return [*(cell for column, cell in cells if column.title not in _WITHOUT_DAEMON), fires]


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
