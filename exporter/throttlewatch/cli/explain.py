import asyncio
from typing import Any

import click

from throttlewatch.api.sources import ClusterSource, MonitorSource
from throttlewatch.cli.completion import pod_names
from throttlewatch.cli.explanation_text import ExplanationText
from throttlewatch.cli.source_options import SourceOptions, source_options
from throttlewatch.cli.table import worst_first
from throttlewatch.cli.terminal import console, print_json, progress_bar
from throttlewatch.demand.policy import Policy
from throttlewatch.errors import UserError
from throttlewatch.explain.explanation import Explanation, explanation, surroundings
from throttlewatch.kube.selectors import Selector
from throttlewatch.recording.files import Recording
from throttlewatch.recording.playback import analyse
from throttlewatch.runtime.logs import configure_logs


@click.command()
@click.argument("target", metavar="NAMESPACE/POD", required=False, shell_complete=pod_names)
@click.option(
    "--recording",
    metavar="FILE",
    type=click.Path(readable=False),
    help="Explain a pod in this file from 'record'; without a name, its worst.",
)
@source_options
def explain(
    target: str | None, recording: str | None, namespace: str | None, output: str, **options: Any
) -> None:
    """Tell why a pod is throttled, and give the commands that end it."""
    configure_logs("warning")
    chosen = SourceOptions(**options)
    if recording and chosen.given:
        raise click.UsageError(f"--recording and {chosen.given[0]} exclude each other.")
    name = target or ""
    if "/" in name:
        first, name = name.split("/", 1)
        # kubectl prints pod/NAME. A namespace that is called pod needs -n.
        namespace = namespace if first in ("pod", "pods") else first
    if not name and (target or not recording):
        raise click.UsageError("Name a pod, as in 'explain shop/web-0'; 'top' lists them.")
    work = _recorded(recording, namespace, name) if recording else _live(chosen, namespace, name)
    result = asyncio.run(work)
    if output == "json":
        print_json(result.document())
    else:
        ExplanationText(console()).show(result)


async def _live(chosen: SourceOptions, namespace: str | None, name: str) -> Explanation:
    async with chosen.open() as source:
        if not isinstance(source, ClusterSource):
            return explanation(await source.pod(namespace, name))
        with progress_bar() as progress:
            progress.add_task("Asking the pod's node", total=None)
            namespace = namespace or source.cluster.namespace
            spec = await source.spec(namespace, name)
            pod = await source.measured(namespace, name, spec)
            return explanation(pod, await surroundings(source.cluster, pod))


async def _recorded(path: str, namespace: str | None, name: str) -> Explanation:
    recording = Recording(path)
    source = MonitorSource(analyse(recording, Policy()))
    if recording.cut:
        click.echo("The recording was cut off; this is what it holds.", err=True)
    if not name:
        pods = worst_first((await source.pods(namespace, Selector())).pods)
        if not pods:
            raise UserError(f"{path} holds no such pods; record on a node that runs them")
        namespace, name = pods[0].namespace, pods[0].pod
    return explanation(await source.pod(namespace, name))
