import asyncio
import contextlib
import time
from typing import Any

import click
from rich.console import Console
from rich.live import Live
from rich.text import Text

from throttlewatch.api.sources import ClusterSource, Listing, MonitorSource, Source
from throttlewatch.cli.options import Parsed, duration
from throttlewatch.cli.reading import Reading, source_options
from throttlewatch.cli.table import pod_table, worst_first
from throttlewatch.cli.terminal import console, plain, print_json, progress_bar
from throttlewatch.errors import UserError
from throttlewatch.kube.client import ApiError
from throttlewatch.kube.cluster import explained
from throttlewatch.kube.selectors import Selector, parse_selector
from throttlewatch.runtime.logs import configure_logs

_SILENT_LINES = 3


@click.command()
@click.option("--once", is_flag=True, help="Print one table and end, as in a pipe.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Pods of every namespace.")
@click.option(
    "-l", "--selector", type=Parsed("selector", parse_selector), default="", help="As for kubectl."
)
@click.option("--interval", type=duration(0.1), help="[default: 2s; 10s for a cluster]")
@click.option(
    "--concurrency",
    type=click.IntRange(1, 100),
    default=16,
    show_default=True,
    help="How many daemons to ask at a time.",
)
@source_options
def top(
    once: bool,
    all_namespaces: bool,
    selector: Selector,
    interval: float | None,
    namespace: str | None,
    output: str,
    **options: Any,
) -> None:
    """Show the pods that their CPU limits hold back most.

    It reads the cluster of your kubeconfig; without one, this machine.
    """
    out = console()
    live = out.is_terminal and not out.is_dumb_terminal and not once and output == "text"
    configure_logs("error" if live else "warning")

    async def run() -> None:
        async with Reading(**options).open(live) as source:
            cluster = source.cluster if isinstance(source, ClusterSource) else None
            scope = (
                None if all_namespaces else namespace or (cluster.namespace if cluster else None)
            )
            with progress_bar() as progress:
                progress.add_task("Asking the daemons", total=None, visible=bool(cluster))
                listing = await source.pods(scope, selector)
            nothing = _nothing(source, scope, selector)
            if not live:
                _print(out, listing, output, nothing)
                return
            with Live(console=out, screen=True, auto_refresh=False) as screen:
                status = ""
                while True:
                    screen.update(_screen(out, listing, nothing, status), refresh=True)
                    await asyncio.sleep(interval or (10 if cluster else 2))
                    try:
                        listing, status = await source.pods(scope, selector), ""
                    except (UserError, ApiError) as error:
                        cause = explained(error) if isinstance(error, ApiError) else error
                        status = f"These figures are old: {cause}"

    with contextlib.suppress(KeyboardInterrupt) if live else contextlib.nullcontext():
        asyncio.run(run())


def _nothing(source: Source, namespace: str | None, selector: Selector) -> str:
    if selector.text:
        where = f" in namespace {namespace}" if namespace else ""
        return f"No running pod matches {selector.text}{where}."
    if namespace:
        return f"No running pods in namespace {namespace}. Try -A."
    if isinstance(source, MonitorSource):
        return "This machine has no pods and no CPU quotas. For a cluster, give --kubeconfig."
    return "No running pods."


def _print(out: Console, listing: Listing, output: str, nothing: str) -> None:
    pods, errors = worst_first(listing.pods), console(stderr=True)
    if output == "json":
        silent = [{"node": node, "error": cause} for node, cause in listing.silent.items()]
        print_json({"pods": [pod.model_dump() for pod in pods], "unreachable": silent})
    elif pods:
        out.print(pod_table(out, pods), soft_wrap=True)
    elif not listing.silent:
        errors.print(plain(nothing), soft_wrap=True)
    for node, cause in listing.silent.items():
        errors.print(plain(f"Node {node} does not answer: {cause}", "yellow"), soft_wrap=True)
    if listing.silent and not pods:
        raise UserError("no daemon gave any pods; see the nodes above")


def _screen(out: Console, listing: Listing, nothing: str, status: str) -> Text:
    pods, silent = worst_first(listing.pods), list(listing.silent.items())
    held = sum(pod.held_back for pod in pods)
    summary = f"{time.strftime('%H:%M:%S')}  {held} of {len(pods)} pods held back. Ctrl-C quits."
    lines = [plain(status, "red") if status else plain(summary)]
    lines += [
        plain(f"Node {n} does not answer: {why}", "yellow") for n, why in silent[:_SILENT_LINES]
    ]
    if more := silent[_SILENT_LINES:]:
        lines.append(plain(f"Nor do {len(more)} more: {', '.join(n for n, _ in more)}", "yellow"))
    room = max(1, out.height - len(lines) - 3)
    lines += [Text(), pod_table(out, pods[:room]) if pods else plain(nothing)]
    if len(pods) > room:
        lines.append(plain(f"{len(pods) - room} more; --once prints all", "dim"))
    return Text("\n", no_wrap=True, overflow="crop").join(lines)
