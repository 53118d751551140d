"""Shell completion, for `throttlewatch` and for `kubectl throttlewatch`."""

import asyncio
import contextlib
import sys

import click
from click.shell_completion import ShellComplete, get_completion_class

from throttlewatch.cli.main import cli
from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import ApiError

_VARIABLE = "_THROTTLEWATCH_COMPLETE"
_PATIENCE_SECONDS = 3.0


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a shell's completion script.

    In ~/.bashrc: source <(throttlewatch completion bash)
    """
    script = get_completion_class(shell)
    assert script
    click.echo(script(cli, {}, "throttlewatch", _VARIABLE).source())


def for_kubectl() -> None:
    """kubectl runs this with the words so far, and reads candidates and a directive."""
    *words, partial = sys.argv[1:] or [""]
    found = ShellComplete(cli, {}, "throttlewatch", _VARIABLE).get_completions(words, partial)
    values = [item.value for item in found if item.type == "plain"]
    print(*values, ":4" if values else ":0", sep="\n")  # 4: do not offer files


def pod_names(context: click.Context, _: click.Parameter, partial: str) -> list[str]:
    from throttlewatch.explain.target import is_known_kind, names_of_kind
    from throttlewatch.kube.client.cluster import Cluster, Kubeconfig, resource_path
    from throttlewatch.kube.model.pods import parse_pod

    given = context.params

    async def names() -> list[str]:
        kubeconfig = Kubeconfig(given.get("kubeconfig"), given.get("context"))
        # A login may open a browser, or spend a refresh token whose successor is then lost.
        cluster = Cluster(kubeconfig, may_log_in=False)
        async with asyncio.timeout(_PATIENCE_SECONDS), cluster:
            namespace, slash, _ = partial.partition("/")
            typed = namespace if slash else next(iter(given.get("words") or ()), "")
            if is_known_kind(typed):
                home = given.get("namespace") or cluster.namespace
                specs = map(parse_pod, await cluster.all(resource_path("pods", home)))
                if of_kind := names_of_kind(typed, {pod.name: pod.workload for pod in specs}):
                    return [f"{typed}/{name}" if slash else name for name in of_kind]
            namespace = namespace if slash else given.get("namespace") or cluster.namespace
            pods = await cluster.all(resource_path("pods", namespace))
            prefix = f"{namespace}/" if slash else ""
            found = [prefix + pod["metadata"]["name"] for pod in pods]
            if not slash and not given.get("namespace"):
                with contextlib.suppress(ApiError):
                    spaces = await cluster.all(resource_path("namespaces"))
                    found += [f"{each['metadata']['name']}/" for each in spaces]
            return found

    if given.get("url") or given.get("recording") or given.get("local"):
        return []
    try:
        return [name for name in asyncio.run(names()) if name.startswith(partial)]
    except (UserError, TimeoutError):
        return []
