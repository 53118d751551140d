import asyncio
import csv
import re
import sys
from collections.abc import Iterable, Sequence

import click

from throttlewatch.cli.options.common import duration, threshold_option
from throttlewatch.cli.options.prometheus import PrometheusOptions, note, prometheus_options
from throttlewatch.cli.options.source import cluster_options
from throttlewatch.cli.render.coverage import coverage_json, coverage_notes, rounded
from throttlewatch.cli.render.report import (
    CHANGE_FIELDS,
    FIXED_COLUMNS,
    change_json,
    change_notes,
    change_values,
    comparison_json,
    comparison_notes,
    delay_cell,
    fixed_cells,
)
from throttlewatch.cli.render.terminal import (
    Column,
    console,
    cores,
    print_json,
    progress_bar,
    table,
)
from throttlewatch.durations import format_duration
from throttlewatch.kube.client.cluster import Kubeconfig
from throttlewatch.prometheus.sources import CADVISOR, DAEMON
from throttlewatch.report.cadvisor_rules import MIXINS, OURS
from throttlewatch.report.gather import Report, Row, gather_report
from throttlewatch.report.outcomes import Outcome
from throttlewatch.text import percent, printable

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
# CSV is read by position, so the fields that rows gained after 0.2.0 follow those of the change.
_NEWER = Row._fields.index("present_below_min_rate")
_CSV_FIELDS = (*Row._fields[:_NEWER], *CHANGE_FIELDS, *Row._fields[_NEWER:])
_SOURCES = {"auto": None, DAEMON.name: DAEMON, CADVISOR.name: CADVISOR}

_Table = tuple[Sequence[Column], list[list[str]]]


@click.command()
@click.option("--since", type=duration(1), default="7d", show_default=True, help="How far back.")
@click.option(
    "--step",
    type=duration(1, 86400),
    help="Query resolution step.  [default: 5m; less for under 5h]",
)
@click.option("-n", "--namespace", multiple=True, help="Repeatable.  [default: all]")
@threshold_option
@click.option(
    "--sort",
    type=click.Choice(["time", "delay"]),
    default="time",
    show_default=True,
    help="Rank by the time throttled, or by the highest delay.",
)
@click.option(
    "--source",
    type=click.Choice(list(_SOURCES)),
    default="auto",
    show_default=True,
    help="Whose series to read. auto takes cAdvisor's where the daemon has none.",
)
@click.option(
    "-o", "--output", type=click.Choice(["table", "json", "csv", "markdown"]), default="table"
)
@cluster_options
@prometheus_options(short_names=True)
def report(
    since: float,
    step: float | None,
    namespace: tuple[str, ...],
    threshold: float,
    sort: str,
    source: str,
    output: str,
    context: str | None,
    kubeconfig: str | None,
    prometheus: PrometheusOptions,
) -> None:
    """List the workloads that were throttled over the last days, what to set, and what is fixed."""
    seconds = round(step or min(300, max(1, since / 60)))
    if step and step > since / 10:
        raise click.UsageError("--step is over a tenth of --since, too coarse to tell durations.")

    async def run() -> tuple[Report, list[str]]:
        async with prometheus.open(Kubeconfig(kubeconfig, context), since) as server:
            with progress_bar() as bar:
                task = bar.add_task(f"Querying {format_duration(since)}", total=None)
                found = await gather_report(
                    server,
                    prometheus.scope(namespace),
                    since,
                    seconds,
                    threshold,
                    lambda done, total: bar.update(task, completed=done, total=total),
                    _SOURCES[source],
                )
            return found, server.warnings

    found, warnings = asyncio.run(run())
    rows, comparison = found.rows, found.comparison
    if sort == "delay":
        rows.sort(key=lambda row: row.delay_seconds or 0, reverse=True)
    gaps = coverage_notes(found.data)
    if names := ", ".join(found.clusters_without_daemon):
        gaps.append(
            f"These clusters have no daemon and are left out: {names}. "
            "--cluster NAME reports on one from cAdvisor."
        )
    remarks = comparison_notes(comparison, threshold) if comparison else change_notes(found.changes)
    if output in ("table", "markdown") and any(
        r.present_below_min_rate and not r.fixed for r in rows
    ):
        remarks.insert(
            0, "* Too few throttled periods to alert: it is nearly idle, or just started."
        )
    if output == "json":
        settings = {"since_seconds": since, "step_seconds": seconds, "threshold": threshold}
        print_json(settings | _document(found) | {"warnings": warnings})
    elif output == "csv":
        writer = csv.DictWriter(sys.stdout, _CSV_FIELDS, lineterminator="\n")
        writer.writeheader()
        for row in rows:
            change = zip(CHANGE_FIELDS, change_values(found.changes.get(row.key)), strict=True)
            writer.writerow({k: _csv_cell(v) for k, v in (*row._asdict().items(), *change)})
    elif not rows and (gaps or warnings or (comparison and not comparison.has_pod_cgroups)):
        covered = f"{rounded(found.data.overall.seconds)} of the last {format_duration(since)}"
        click.echo(f"No throttling was found in the data for {covered}, but it is incomplete.")
    elif not rows:
        click.echo(f"No workload was throttled in the last {format_duration(since)}.")
    else:
        for index, (columns, cells) in enumerate(_tables(found)):
            if index:
                click.echo()
            (_print_markdown if output == "markdown" else _print_table)(columns, cells)
    if output == "markdown":  # it is pasted elsewhere, and must take its caveats along
        for line in (*remarks, *gaps, *(f"Warning from Prometheus: {each}" for each in warnings)):
            click.echo(f"\n{_escaped(line)}")
    elif output == "table" and remarks:
        click.echo("\n".join(["", *map(printable, remarks)]))
    for line in {"markdown": [], "table": gaps}.get(output, remarks + gaps):
        note(line)


def _document(found: Report) -> dict[str, object]:
    changes = sorted(found.changes.items())
    left_out = {"clusters_without_daemon": found.clusters_without_daemon}
    return {
        "source": found.data.source.name,
        "workloads": [row._asdict() for row in found.rows],
        "fixed": [change_json(k, c) for k, c in changes if c.outcome is Outcome.FIXED],
        "changed": [change_json(k, c) for k, c in changes if c.outcome is not Outcome.FIXED],
        "cadvisor": found.comparison and comparison_json(found.comparison),
        "coverage": coverage_json(found.data) | left_out,
    }


def _tables(found: Report) -> list[_Table]:
    if found.comparison:
        return [(_CADVISOR_COLUMNS, list(map(_cadvisor_cells, found.rows)))]
    throttled = [_cells(row) for row in found.rows if not row.fixed]
    fixed = [fixed_cells(row.key, found.changes[row.key]) for row in found.rows if row.fixed]
    return [each for each in ((_COLUMNS, throttled), (FIXED_COLUMNS, fixed)) if each[1]]


def _cadvisor_cells(row: Row) -> list[str]:
    cells = zip(_COLUMNS, _cells(row), strict=True)
    fires = {OURS: row.would_alert, MIXINS: row.cpu_throttling_high_would_alert}
    names = [alert for alert, would in fires.items() if would]
    verdict = "both" if names[1:] else names[0] if names else "neither"
    return [*(cell for column, cell in cells if column.title not in _WITHOUT_DAEMON), verdict]


def _cells(row: Row) -> list[str]:
    def change(present: float | None, advised: float | None, bound: bool = False) -> str:
        higher = advised and present and advised > present
        return f"{cores(present)} -> {'<=' * bound}{cores(advised)}" if higher else cores(present)

    if row.present_ratio is None:
        now = "?" if row.running is None else "gone"
    else:
        now = percent(row.present_ratio) + ("*" if row.present_below_min_rate else "")
    return [
        row.key.path,
        row.workload_kind or "-",
        row.container or "(pod)",
        format_duration(row.throttled_seconds) if row.throttled_seconds else "new",
        str(row.most_pods),
        percent(row.peak_ratio),
        now,
        row.cause or "-",
        change(row.request_cores, row.advised_request_cores),
        change(row.limit_cores, row.advised_limit_cores, row.advised_limit_is_upper_bound)
        + " (step)" * row.advised_limit_is_next_step,
        delay_cell(row.delay_seconds),
    ]


def _csv_cell(value: object) -> object:
    """A spreadsheet would run a cell that begins like a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<|&~$@])", r"\\\1", printable(text))


def _print_table(columns: Sequence[Column], rows: Iterable[Sequence[str]]) -> None:
    out = console()
    out.print(table(out, columns, rows), soft_wrap=True)


def _print_markdown(columns: Sequence[Column], rows: Iterable[Sequence[str]]) -> None:
    titles = [column.title.capitalize() for column in columns]
    rule = ["--:" if column.numeric else "---" for column in columns]
    for line in (titles, rule, *(map(_escaped, row) for row in rows)):
        click.echo(f"| {' | '.join(line)} |")
