import asyncio
import contextlib
import itertools
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import click
from rich.console import Console
from rich.live import Live
from rich.text import Text

from throttlewatch.api.listing import Wanted
from throttlewatch.api.schema import Pod, to_json
from throttlewatch.cli.options.common import Parsed, duration
from throttlewatch.cli.options.source import SourceOptions, source_options
from throttlewatch.cli.render.rows import (
    ORDERS,
    UNDECIDED,
    Replicas,
    Row,
    by_workload,
    row_of,
    with_recommendations,
)
from throttlewatch.cli.render.table import (
    confidence_notes,
    measuring_note,
    pod_lines,
    workload_lines,
)
from throttlewatch.cli.render.terminal import console, plain, progress_bar, stacked
from throttlewatch.client.sources import ClusterSource, Gaps, Source
from throttlewatch.daemon.local import MonitorSource
from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import explained
from throttlewatch.kube.model.selectors import Selector, parse_selector
from throttlewatch.runtime.logs import configure_logs

_WARNING_LINES = 3
_LINES_AT_A_TIME = 200


class _Ranking(NamedTuple):
    rows: list[Row]
    workloads: list[Replicas] | None  # in the view by workload
    documents: list[Pod]  # only for the JSON
    gaps: Gaps

    @property
    def shown(self) -> list[Row]:
        return self.rows if self.workloads is None else [each.worst for each in self.workloads]

    def lines(self, out: Console, most: int | None = None) -> Iterator[Text]:
        if self.workloads is None:
            return pod_lines(out, self.rows[:most])
        return workload_lines(out, self.workloads[:most])


@click.command()
@click.option("--once", is_flag=True, help="Print one table and end, as in a pipe.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Pods of every namespace.")
@click.option(
    "-l", "--selector", type=Parsed("selector", parse_selector), default="", help="As for kubectl."
)
@click.option("--node", metavar="NAME", help="This node's pods; of every namespace, without -n.")
@click.option(
    "--by",
    type=click.Choice(["pod", "workload"]),
    default="pod",
    show_default=True,
    help="One row for each pod, or for each workload with its worst replica.",
)
@click.option(
    "--sort",
    type=click.Choice(list(ORDERS)),
    default="ratio",
    show_default=True,
    help="Rank by the throttle ratio, the delay that it causes, CPU usage, or name.",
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
    node: str | None,
    by: str,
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

    async def ranked(source: Source, wanted: Wanted) -> _Ranking:
        found: list[tuple[Row, Pod | None]] = []

        def take(pod: Pod) -> None:
            found.append((row_of(pod), pod if output == "json" else None))

        gaps = await source.scan(wanted, take)
        found.sort(key=lambda each: ORDERS[sort](each[0]))
        rows = with_recommendations([row for row, _ in found])
        workloads = by_workload(rows, sort) if by == "workload" else None
        return _Ranking(rows, workloads, [pod for _, pod in found if pod], gaps)

    async def run() -> None:
        async with SourceOptions(**options).open(live) as source:
            cluster = source.cluster if isinstance(source, ClusterSource) else None
            default = cluster.namespace if cluster and not node else None
            scope = None if all_namespaces else namespace or default
            wanted = Wanted(scope, selector, node or None, summary=output == "text")
            with progress_bar() as progress:
                progress.add_task("Asking the daemons", total=None, visible=bool(cluster))
                ranking = await ranked(source, wanted)
            nothing = _nothing(source, wanted)
            if not live:
                _print(out, ranking, output, nothing)
                return
            with Live(console=out, screen=True, auto_refresh=False) as screen:
                status = ""
                while True:
                    screen.update(_screen(out, ranking, nothing, status), refresh=True)
                    await asyncio.sleep(interval or (10 if cluster else 2))
                    try:
                        ranking, status = await ranked(source, wanted), ""
                    except (UserError, ApiError) as error:
                        cause = explained(error) if isinstance(error, ApiError) else error
                        status = f"These figures are old: {cause}"

    with contextlib.suppress(KeyboardInterrupt) if live else contextlib.nullcontext():
        asyncio.run(run())


def _nothing(source: Source, wanted: Wanted) -> str:
    where = f" in namespace {wanted.namespace}" if wanted.namespace else ""
    where += f" on node {wanted.node}" if wanted.node else ""
    if wanted.selector.text:
        return f"No running pod matches {wanted.selector.text}{where}."
    if wanted.namespace:
        return f"No running pods{where}. Try -A."
    if wanted.node:
        return f"No running pods{where}."
    if isinstance(source, MonitorSource):
        return "This machine has no pods and no CPU limits. For a cluster, give --kubeconfig."
    return "No running pods."


def _warnings(gaps: Gaps) -> list[str]:
    lines = [f"Node {node} does not answer: {cause}" for node, cause in gaps.silent.items()]
    for node, problem in gaps.problems:
        where = f"node {node}" if node else "this node"
        lines.append(f"Throttling on {where} can go unseen: {problem.message}")
    return lines


def _print(out: Console, ranking: _Ranking, output: str, nothing: str) -> None:
    pods, errors, warnings = ranking.rows, console(stderr=True), _warnings(ranking.gaps)
    if output == "json":
        click.echo(to_json(_listing(ranking), indent=2))
    elif pods:
        lines = ranking.lines(out)
        while some := list(itertools.islice(lines, _LINES_AT_A_TIME)):
            out.print(stacked(some), soft_wrap=True)
        for note in filter(None, [measuring_note(pods), *confidence_notes(ranking.shown)]):
            errors.print(plain(note, "yellow"), soft_wrap=True)
    elif not warnings:
        errors.print(plain(nothing), soft_wrap=True)
    for line in warnings:
        errors.print(plain(line, "yellow"), soft_wrap=True)
    if ranking.gaps.silent and not pods:
        raise UserError("no daemon gave any pods; see the nodes above")


def _listing(ranking: _Ranking) -> dict[str, Any]:
    gaps = ranking.gaps
    listing: dict[str, Any] = {
        "pods": ranking.documents,
        "unreachable": [{"node": node, "error": cause} for node, cause in gaps.silent.items()],
        "problems": [{"node": node, **vars(problem)} for node, problem in gaps.problems],
    }
    if ranking.workloads is not None:
        listing["workloads"] = [_workload(each) for each in ranking.workloads]
    return listing


def _workload(replicas: Replicas) -> dict[str, Any]:
    worst = replicas.worst
    return {
        "namespace": worst.namespace,
        "workload_kind": worst.workload_kind,
        "workload": worst.workload,
        "pods": replicas.pods,
        "throttled_pods": replicas.throttled,
        "undecided_pods": replicas.undecided,
        "worst_pod": worst.pod,
        "container": worst.container,
        "throttle_ratio": worst.shown_ratio,
        "cause": worst.cause,
        "advice": worst.advice,
        "advised_limit_cores": worst.recommended.limit_cores if worst.recommended else None,
        "advised_limit_is_next_step": bool(worst.recommended and worst.recommended.is_next_step),
    }


def _screen(out: Console, ranking: _Ranking, nothing: str, status: str) -> Text:
    pods, shown, warnings = ranking.rows, ranking.shown, _warnings(ranking.gaps)
    throttled = sum(pod.throttled for pod in pods)
    undecided = sum(pod.status in UNDECIDED for pod in pods)
    summary = f"{time.strftime('%H:%M:%S')}  {throttled} of {len(pods)} pods throttled"
    if undecided:
        summary += f", {undecided} not known yet"
    lines = [plain(status, "red") if status else plain(f"{summary}. Ctrl-C quits.")]
    lines += [plain(line, "yellow") for line in warnings[:_WARNING_LINES]]
    if more := warnings[_WARNING_LINES:]:
        lines.append(plain(f"{len(more)} more warnings; --once prints all", "yellow"))
    notes = [measuring_note(pods), *confidence_notes(shown)[:_WARNING_LINES]]
    lines += [plain(note, "dim") for note in notes if note]
    room = max(1, out.height - len(lines) - 3)
    if pods or not warnings:
        lines += [Text(), *(ranking.lines(out, room) if pods else [plain(nothing)])]
    if len(shown) > room:
        lines.append(plain(f"{len(shown) - room} more; --once prints all", "dim"))
    return stacked(lines)
