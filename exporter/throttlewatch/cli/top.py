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
from throttlewatch.cli.source_options import SourceOptions, source_options
from throttlewatch.cli.table import (
    confidence_notes,
    longest_delay_first,
    measuring_note,
    pod_table,
    worst_first,
)
from throttlewatch.cli.terminal import console, plain, print_json, progress_bar
from throttlewatch.errors import UserError
from throttlewatch.kube.client import ApiError
from throttlewatch.kube.cluster import explained
from throttlewatch.kube.selectors import Selector, parse_selector
from throttlewatch.monitor.snapshot import Status
from throttlewatch.runtime.logs import configure_logs

_WARNING_LINES = 3
_ORDERS = {"ratio": worst_first, "delay": longest_delay_first}


@click.command()
@click.option("--once", is_flag=True, help="Print one table and end, as in a pipe.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Pods of every namespace.")
@click.option(
    "-l", "--selector", type=Parsed("selector", parse_selector), default="", help="As for kubectl."
)
@click.option(
    "--sort",
    type=click.Choice(list(_ORDERS)),
    default="ratio",
    show_default=True,
    help="Rank by the throttle ratio, or by the delay that it causes.",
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
    sort: str,
    interval: float | None,
    namespace: str | None,
    output: str,
    **options: Any,
) -> None:
    """Show the pods that are throttled most.

    It reads the cluster of your kubeconfig; without one, this machine.
    """
    out = console()
    live = out.is_terminal and not out.is_dumb_terminal and not once and output == "text"
    configure_logs("error" if live else "warning")

    async def ranked(source: Source, scope: str | None) -> Listing:
        listing = await source.pods(scope, selector)
        return listing._replace(pods=_ORDERS[sort](listing.pods))

    async def run() -> None:
        async with SourceOptions(**options).open(live) as source:
            cluster = source.cluster if isinstance(source, ClusterSource) else None
            scope = (
                None if all_namespaces else namespace or (cluster.namespace if cluster else None)
            )
            with progress_bar() as progress:
                progress.add_task("Asking the daemons", total=None, visible=bool(cluster))
                listing = await ranked(source, scope)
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
                        listing, status = await ranked(source, scope), ""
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
        return "This machine has no pods and no CPU limits. For a cluster, give --kubeconfig."
    return "No running pods."


def _warnings(listing: Listing) -> list[str]:
    lines = [f"Node {node} does not answer: {cause}" for node, cause in listing.silent.items()]
    for node, problem in listing.problems:
        where = f"node {node}" if node else "this node"
        lines.append(f"Throttling on {where} can go unseen: {problem.message}")
    return lines


def _print(out: Console, listing: Listing, output: str, nothing: str) -> None:
    pods, errors, warnings = listing.pods, console(stderr=True), _warnings(listing)
    if output == "json":
        silent = [{"node": node, "error": cause} for node, cause in listing.silent.items()]
        problems = [{"node": node, **vars(problem)} for node, problem in listing.problems]
        print_json({"pods": pods, "unreachable": silent, "problems": problems})
    elif pods:
        out.print(pod_table(out, pods), soft_wrap=True)
        for note in filter(None, [measuring_note(pods), *confidence_notes(pods)]):
            errors.print(plain(note, "yellow"), soft_wrap=True)
    elif not warnings:
        errors.print(plain(nothing), soft_wrap=True)
    for line in warnings:
        errors.print(plain(line, "yellow"), soft_wrap=True)
    if listing.silent and not pods:
        raise UserError("no daemon gave any pods; see the nodes above")


def _screen(out: Console, listing: Listing, nothing: str, status: str) -> Text:
    pods, warnings = listing.pods, _warnings(listing)
    throttled = sum(pod.throttled for pod in pods)
    undecided = sum(pod.status in (Status.TOO_EARLY, Status.UNKNOWN) for pod in pods)
    summary = f"{time.strftime('%H:%M:%S')}  {throttled} of {len(pods)} pods throttled"
    summary += f", {undecided} not known yet" * bool(undecided)
    lines = [plain(status, "red") if status else plain(f"{summary}. Ctrl-C quits.")]
    lines += [plain(line, "yellow") for line in warnings[:_WARNING_LINES]]
    if more := warnings[_WARNING_LINES:]:
        lines.append(plain(f"{len(more)} more warnings; --once prints all", "yellow"))
    notes = [measuring_note(pods), *confidence_notes(pods)[:_WARNING_LINES]]
    lines += [plain(note, "dim") for note in notes if note]
    room = max(1, out.height - len(lines) - 3)
    if pods or not warnings:
        lines += [Text(), pod_table(out, pods[:room]) if pods else plain(nothing)]
    if len(pods) > room:
        lines.append(plain(f"{len(pods) - room} more; --once prints all", "dim"))
    return Text("\n", no_wrap=True, overflow="crop").join(lines)
