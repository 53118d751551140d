import asyncio
import csv
import re
import sys
from collections.abc import Sequence

import aiohttp
import click

from throttlewatch.cli.options import duration, number
from throttlewatch.cli.source_options import URL
from throttlewatch.cli.terminal import Column, console, cores, print_json, progress_bar, table
from throttlewatch.durations import format_duration
from throttlewatch.history.prometheus import Prometheus
from throttlewatch.history.workloads import History, Row
from throttlewatch.runtime.credentials import Credentials
from throttlewatch.text import percent, printable

_COLUMNS = (
    Column("WORKLOAD"),
    Column("KIND", spare=7),
    Column("CONTAINER", spare=5),
    Column("THROTTLED", numeric=True),
    Column("PODS", numeric=True, spare=6),
    Column("PEAK", numeric=True, spare=4),
    Column("NOW", numeric=True, spare=2),
    Column("CAUSE", spare=1),
    Column("REQUEST", numeric=True, spare=3),
    Column("LIMIT", numeric=True),
)


@click.command()
@click.option("--prometheus", "url", type=URL, required=True, help="Where Prometheus listens.")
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
@click.option("--bearer-token-file", metavar="FILE", help="A token for Prometheus.")
@click.option("--ca-file", metavar="FILE", help="The CA of an https --prometheus.")
@click.option("--timeout", type=duration(0.1), default="2m", show_default=True, help="For a query.")
@click.option(
    "-o", "--output", type=click.Choice(["table", "json", "csv", "markdown"]), default="table"
)
def report(
    url: str,
    since: float,
    step: float | None,
    namespace: tuple[str, ...],
    threshold: float,
    bearer_token_file: str | None,
    ca_file: str | None,
    timeout: float,
    output: str,
) -> None:
    """List the workloads that were throttled over the last days, and what to set."""
    seconds = round(step or min(300, max(1, since / 60)))
    if step and step > since / 10:
        raise click.UsageError("--step is over a tenth of --since, too coarse to tell durations.")
    credentials = Credentials(ca_file, bearer_token_file=bearer_token_file)

    async def run() -> list[Row]:
        patience = aiohttp.ClientTimeout(timeout)
        async with aiohttp.ClientSession(
            timeout=patience, trust_env=not bearer_token_file
        ) as session:
            history = History(Prometheus(session, url, credentials), namespace, threshold, seconds)
            with progress_bar() as bar:
                task = bar.add_task(f"Querying {format_duration(since)}", total=None)
                return await history.rows(
                    since, lambda done, total: bar.update(task, completed=done, total=total)
                )

    rows = asyncio.run(run())
    if output == "json":
        settings = {"since_seconds": since, "step_seconds": seconds, "threshold": threshold}
        print_json({**settings, "workloads": [row._asdict() for row in rows]})
    elif output == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows([Row._fields, *(map(_csv_cell, row) for row in rows)])
    elif not rows:
        click.echo(f"No workload was throttled in the last {format_duration(since)}.")
    elif output == "markdown":
        _print_markdown(rows)
    else:
        out = console()
        out.print(table(out, _COLUMNS, map(_cells, rows)), soft_wrap=True)


def _cells(row: Row) -> list[str]:
    def change(present: float | None, advised: float | None, bound: bool = False) -> str:
        higher = advised and present and advised > present
        return f"{cores(present)} -> {'<=' * bound}{cores(advised)}" if higher else cores(present)

    return [
        "/".join(filter(None, [row.cluster, row.namespace, row.workload])),
        row.workload_kind or "-",
        row.container or "(pod)",
        format_duration(row.throttled_seconds) if row.throttled_seconds else "new",
        str(row.most_pods),
        percent(row.peak_ratio),
        "gone" if row.present_ratio is None else percent(row.present_ratio),
        row.cause or "-",
        change(row.request_cores, row.advised_request_cores),
        change(row.limit_cores, row.advised_limit_cores, row.advised_limit_is_upper_bound),
    ]


def _csv_cell(value: object) -> object:
    """A spreadsheet would run a cell that begins like a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _print_markdown(rows: Sequence[Row]) -> None:
    def escaped(cell: str) -> str:
        return re.sub(r"([\\`*_\[\]<|&~$@])", r"\\\1", printable(cell))

    titles = [column.title.capitalize() for column in _COLUMNS]
    rule = ["--:" if column.numeric else "---" for column in _COLUMNS]
    for line in (titles, rule, *(map(escaped, _cells(row)) for row in rows)):
        click.echo(f"| {' | '.join(line)} |")
