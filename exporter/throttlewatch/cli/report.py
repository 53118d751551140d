import asyncio
import gc

import click

from throttlewatch.cli.options.common import duration, price_options, since_option, threshold_option
from throttlewatch.cli.options.labels import label_options
from throttlewatch.cli.options.prometheus import PrometheusOptions, note, prometheus_options
from throttlewatch.cli.options.source import cluster_options
from throttlewatch.cli.render.report import gap_notes, print_markdown, print_tables, remarks_on
from throttlewatch.cli.render.report_fields import print_csv, report_json
from throttlewatch.cli.render.terminal import print_json, query_progress
from throttlewatch.history.labels import ByLabel
from throttlewatch.kube.client.cluster import Kubeconfig
from throttlewatch.kube.model.selectors import Selector
from throttlewatch.prometheus.sources import CADVISOR, DAEMON
from throttlewatch.report.gather import Report, default_step, gather_report
from throttlewatch.resources.prices import Prices

_SOURCES = {"auto": None, DAEMON.name: DAEMON, CADVISOR.name: CADVISOR}


@click.command()
@since_option()
@click.option(
    "--step",
    type=duration(1, 86400),
    help="Query resolution step.  [default: 5m; less for under 5h]",
)
@click.option("-n", "--namespace", multiple=True, help="Repeatable.  [default: all]")
@label_options
@threshold_option
@price_options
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
    selector: Selector | None,
    group_by: str | None,
    threshold: float,
    price_per_core: float | None,
    price_per_gib: float | None,
    sort: str,
    source: str,
    output: str,
    context: str | None,
    kubeconfig: str | None,
    prometheus: PrometheusOptions,
) -> None:
    """List the workloads that were throttled over the last days, why, and what each change did."""
    gc.set_threshold(100_000)  # most of what is made is kept, and each collection would walk it
    seconds = round(step or default_step(since))
    if step and step > since / 10:
        raise click.UsageError("--step is over a tenth of --since, too coarse to tell durations.")

    async def run() -> Report:
        async with prometheus.open(Kubeconfig(kubeconfig, context), since) as server:
            with query_progress(since) as progress:
                return await gather_report(
                    server,
                    prometheus.scope(server, namespace),
                    since,
                    seconds,
                    threshold,
                    progress,
                    _SOURCES[source],
                    by_delay=sort == "delay",
                    by_label=ByLabel(selector or Selector(), group_by),
                )

    found = asyncio.run(run())._replace(prices=Prices(price_per_core, price_per_gib))
    remarks, gaps = remarks_on(found), gap_notes(found)
    if output == "markdown":
        print_markdown(found, remarks + gaps)
        return
    if output == "table":
        print_tables(found, remarks)
        remarks = []
    elif output == "csv":
        print_csv(found)
    else:
        settings = {"since_seconds": since, "step_seconds": seconds, "threshold": threshold}
        print_json(settings | report_json(found))
    for line in remarks + gaps:
        note(line)
