import asyncio
import csv
import re
import sys
from collections.abc import Sequence

import click

from throttlewatch.cli.coverage_text import coverage_json, coverage_notes, rounded
from throttlewatch.cli.options import duration, number
from throttlewatch.cli.prometheus_options import PrometheusOptions, note, prometheus_options
from throttlewatch.cli.source_options import cluster_options
from throttlewatch.cli.terminal import Column, console, cores, print_json, progress_bar, table
from throttlewatch.durations import format_duration
from throttlewatch.history.workloads import Report, Row, gather_report
from throttlewatch.kube.cluster import Kubeconfig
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


@click.command()
@click.option("--since", type=duration(1), default="7d", show_default=True, help="How far back.")
@click.option(
    "--step",
    type=duration(1, 86400),
    help="Query resolution step.  [default: 5m; less for under 5h]",
)
@click.option("-n", "--namespace", multiple=True, help="Repeatable.  [default: all]")
@click.option(
    "--threshold",
    type=number(1, "0.05"),
    default="0.05",
    show_default=True,
    help="The ratio above which a pod counts as throttled.",
)
@click.option(
    "--sort",
    type=click.Choice(["time", "delay"]),
    default="time",
    show_default=True,
    help="Rank by the time throttled, or by the highest delay.",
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
    output: str,
    context: str | None,
    kubeconfig: str | None,
    prometheus: PrometheusOptions,
) -> None:
    """List the workloads that were throttled over the last days, and what to set."""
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
                )
            return found, server.warnings

    (rows, data), warnings = asyncio.run(run())
    if sort == "delay":
        rows.sort(key=lambda row: row.delay_seconds or 0, reverse=True)
    gaps = coverage_notes(data)
    if output == "json":
        settings = {"since_seconds": since, "step_seconds": seconds, "threshold": threshold}
        basis = {"coverage": coverage_json(data), "warnings": warnings}
        print_json({**settings, "workloads": [row._asdict() for row in rows], **basis})
    elif output == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows([Row._fields, *(map(_csv_cell, row) for row in rows)])
    elif not rows and (gaps or warnings):
        covered = f"{rounded(data.overall.seconds)} of the last {format_duration(since)}"
        click.echo(f"No throttling was found in the data for {covered}, but it is incomplete.")
    elif not rows:
        click.echo(f"No workload was throttled in the last {format_duration(since)}.")
    elif output == "markdown":
        _print_markdown(rows)
    else:
        out = console()
        out.print(table(out, _COLUMNS, map(_cells, rows)), soft_wrap=True)
    if output == "markdown":  # it is pasted elsewhere, and must take its caveats along
        for line in (*gaps, *(f"Warning from Prometheus: {each}" for each in warnings)):
            click.echo(f"\n{_escaped(line)}")
    else:
        for line in gaps:
            note(line)


def _cells(row: Row) -> list[str]:
    def change(present: float | None, advised: float | None, bound: bool = False) -> str:
        higher = advised and present and advised > present
        return f"{cores(present)} -> {'<=' * bound}{cores(advised)}" if higher else cores(present)

    absent = "?" if row.running is None else "gone"
    return [
        "/".join(filter(None, [row.cluster, row.namespace, row.workload])),
        row.workload_kind or "-",
        row.container or "(pod)",
        format_duration(row.throttled_seconds) if row.throttled_seconds else "new",
        str(row.most_pods),
        percent(row.peak_ratio),
        absent if row.present_ratio is None else percent(row.present_ratio),
        row.cause or "-",
        change(row.request_cores, row.advised_request_cores),
        change(row.limit_cores, row.advised_limit_cores, row.advised_limit_is_upper_bound),
        "-" if row.delay_seconds is None else f"{row.delay_seconds * 1000:.0f}ms",
    ]


def _csv_cell(value: object) -> object:
    """A spreadsheet would run a cell that begins like a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<|&~$@])", r"\\\1", printable(text))


def _print_markdown(rows: Sequence[Row]) -> None:
    titles = [column.title.capitalize() for column in _COLUMNS]
    rule = ["--:" if column.numeric else "---" for column in _COLUMNS]
    for line in (titles, rule, *(map(_escaped, _cells(row)) for row in rows)):
        click.echo(f"| {' | '.join(line)} |")
