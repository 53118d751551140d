import asyncio
import contextlib
import math
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import click
from click.core import ParameterSource

from throttlewatch.cli.completion import pod_names
from throttlewatch.cli.options.common import Parsed, since_option
from throttlewatch.cli.options.prometheus import PrometheusOptions, prometheus_options
from throttlewatch.cli.options.source import SourceOptions, source_options
from throttlewatch.cli.render.coverage import coverage_notes
from throttlewatch.cli.render.explanation import ExplanationText
from throttlewatch.cli.render.table import worst_first
from throttlewatch.cli.render.terminal import console, print_json, progress_bar
from throttlewatch.client.sources import Source
from throttlewatch.daemon.local import MonitorSource
from throttlewatch.demand.policy import Policy
from throttlewatch.durations import parse_duration
from throttlewatch.errors import UserError
from throttlewatch.explain.explainer import Explainer, History
from throttlewatch.explain.explanation import Explanation
from throttlewatch.explain.target import Target, readings
from throttlewatch.kube.client.cluster import Kubeconfig
from throttlewatch.kube.model.selectors import Selector
from throttlewatch.recording.files import Recording
from throttlewatch.recording.playback import analyse
from throttlewatch.runtime.logs import configure_logs

_CLOCK_SKEW_SECONDS = 60
_FIRST_UNIX_TIME = 1e9  # a smaller number is more likely a mistake


def _moment(text: str) -> float:
    moment = math.nan
    with contextlib.suppress(ValueError):
        moment = time.time() - parse_duration(text.removeprefix("-").removesuffix(" ago"))
    with contextlib.suppress(ValueError, OverflowError):
        given = datetime.fromisoformat(text.removesuffix(" UTC").replace(" +", "+"))
        moment = given.replace(tzinfo=given.tzinfo or UTC).timestamp()
    with contextlib.suppress(ValueError):
        moment = float(text)
    if not moment >= _FIRST_UNIX_TIME:
        raise ValueError(f"{text!r} is not a time; write it like 2026-01-31T03:15Z, or 6h for ago")
    if moment > time.time() + _CLOCK_SKEW_SECONDS:
        raise ValueError(f"{text!r} is in the future; a time without a zone is in UTC")
    return moment


@click.command()
@click.argument("words", metavar="NAMESPACE/POD | KIND/NAME", nargs=-1, shell_complete=pod_names)
@click.option(
    "--recording",
    metavar="FILE",
    type=click.Path(readable=False),
    help="Explain a pod in this file from 'record'; without a name, its worst.",
)
@click.option(
    "--at",
    type=Parsed("time", _moment),
    help="Explain it as Prometheus saw it then, such as 2026-01-31T03:15Z, or 6h for ago.",
)
@since_option("Take the change from this much history in Prometheus, as 'plan' does.")
@source_options
@prometheus_options()
def explain(
    words: tuple[str, ...],
    recording: str | None,
    at: float | None,
    since: float,
    namespace: str | None,
    output: str,
    prometheus: PrometheusOptions,
    **options: Any,
) -> None:
    """Tell why a pod or a workload is throttled, and give the one change that ends it.

    With --cluster, it refuses to answer from a cluster of another name.
    """
    configure_logs("warning")
    chosen = SourceOptions(**options)
    since_given = click.get_current_context().get_parameter_source("since")
    for_history = {
        "--prometheus": prometheus.given,
        "--at": at,
        "--since": since_given is not ParameterSource.DEFAULT,
    }
    asked = [name for name, given in for_history.items() if given]
    if recording and (rivals := [*chosen.given, *asked]):
        raise click.UsageError(f"--recording and {rivals[0]} exclude each other.")
    targets = readings(words, namespace) if 0 < len(words) <= 2 else []
    if not (targets and targets[0].name) and (words or not recording):
        raise click.UsageError(
            "Name one pod or workload, as in 'explain shop/web-0' or 'explain deploy/web -n shop'; "
            "'top' lists them."
        )
    if recording:
        work = _recorded(recording, namespace, targets, prometheus.cluster)
    else:
        kubeconfig = Kubeconfig(chosen.kubeconfig, chosen.context)
        history = History(
            lambda: prometheus.open(kubeconfig, since),
            prometheus.cluster_label,
            since,
            at,
            bool(asked),
        )
        work = _live(chosen, kubeconfig, history, targets, prometheus.cluster)
    result = asyncio.run(work)
    if output == "json":
        print_json(result.document())
    else:
        ExplanationText(console()).show(result)


async def _live(
    chosen: SourceOptions,
    kubeconfig: Kubeconfig,
    history: History,
    targets: Sequence[Target],
    cluster: str | None,
) -> Explanation:
    at_hand = bool(chosen.given or kubeconfig.configured)
    # One daemon may belong to any cluster, so the kubeconfig's Prometheus has to be asked for.
    one_node = not at_hand or bool({"--url", "--local"} & {*chosen.given})
    async with contextlib.AsyncExitStack() as stack:
        source: Source | None = None
        if at_hand or not history.asked:
            source = await stack.enter_async_context(chosen.open())
        explainer = Explainer(
            source, history if history.asked or not one_node else None, cluster, stack
        )
        with progress_bar() as progress:
            progress.add_task("Looking at the workload", total=None)
            result = await explainer.explain(targets)
    if explainer.coverage:
        gaps = [*coverage_notes(explainer.coverage), *explainer.warnings]
        result.not_checked += gaps
        result.is_partial |= bool(gaps)
    return result


async def _recorded(
    path: str, namespace: str | None, targets: Sequence[Target], cluster: str | None
) -> Explanation:
    recording = Recording(path)
    source = MonitorSource(analyse(recording, Policy()))
    if recording.cut:
        click.echo("The recording was cut off; this is what it holds.", err=True)
    if not targets:
        pods = worst_first((await source.pods(namespace, Selector())).pods)
        if not pods:
            raise UserError(f"{path} holds no such pods; record on a node that runs them")
        targets = [Target(pods[0].namespace, None, pods[0].pod)]
    async with contextlib.AsyncExitStack() as stack:
        return await Explainer(source, None, cluster, stack).explain(targets)
