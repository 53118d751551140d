import asyncio
import contextlib
import os
import signal
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import aiohttp
import click

from throttlewatch.cli.options.common import Parsed, duration
from throttlewatch.cli.options.prometheus import PrometheusOptions, prometheus_options
from throttlewatch.cli.options.source import URL, cluster_options, daemon_option
from throttlewatch.cli.render.terminal import console, print_json
from throttlewatch.cli.render.trial import TrialText
from throttlewatch.client.daemons import Daemons
from throttlewatch.client.sources import ClusterSource, Source, UrlSource
from throttlewatch.errors import UserError
from throttlewatch.explain.cluster_check import ClusterCheck
from throttlewatch.explain.target import Target, readings
from throttlewatch.kube.client.cluster import Cluster, Kubeconfig
from throttlewatch.kube.model.pods import parse_pod
from throttlewatch.kube.model.quantities import parse_amounts
from throttlewatch.runtime.credentials import Credentials
from throttlewatch.runtime.logs import configure_logs
from throttlewatch.text import printable
from throttlewatch.trial.choice import Choice, choose
from throttlewatch.trial.note import noted_pods
from throttlewatch.trial.preflight import bounds_for
from throttlewatch.trial.replica import Replica
from throttlewatch.trial.run import Trial

_DAEMON_SECONDS = 20.0
_LEAST_MILLICORES = 10
_EXIT = {"enough": 0, "not_enough": 3, "inconclusive": 3, "stopped": 1}


class _Options(NamedTuple):
    container: str | None
    limit: int | None
    seconds: float
    yes: bool
    url: str | None
    ca_file: str | None
    daemon_namespace: str | None


def _millicores(text: str) -> int:
    if (amount := parse_amounts({"cpu": text}).millicores or 0) < _LEAST_MILLICORES:
        raise ValueError(
            f"{text!r} is under {_LEAST_MILLICORES}m, the least that a kernel enforces"
        )
    return amount


@click.command("try")
@click.argument("words", metavar="KIND/NAME", nargs=-1)
@click.option("-n", "--namespace", metavar="NAME", help="[default: the context's]")
@click.option("-c", "--container", metavar="NAME", help="[default: the most throttled]")
@click.option("--limit", type=Parsed("cpu", _millicores), help="Try only this, such as 500m.")
@click.option(
    "--for",
    "seconds",
    type=duration(10, 3600),
    default="5m",
    show_default=True,
    help="The longest that the pod stays resized.",
)
@click.option("--yes", is_flag=True, help="Do not ask. It is needed without a terminal.")
@click.option("--restore", is_flag=True, help="Put back the pods of trials that were killed.")
@cluster_options
@daemon_option
@click.option("--url", type=URL, help="Read this one daemon, and try a replica on its node.")
@click.option("--ca-file", metavar="FILE", help="The CA of an https --url.")
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@prometheus_options()
def trial(
    words: tuple[str, ...],
    namespace: str | None,
    container: str | None,
    limit: int | None,
    seconds: float,
    yes: bool,
    restore: bool,
    context: str | None,
    kubeconfig: str | None,
    daemon_namespace: str | None,
    url: str | None,
    ca_file: str | None,
    output: str,
    prometheus: PrometheusOptions,
) -> int:
    """Resize one running replica for some minutes, to prove the CPU limit that it needs.

    This is the only command that changes a cluster. It asks first, and puts the pod back.
    """
    configure_logs("warning")
    config = Kubeconfig(kubeconfig, context)
    target = _target(words, namespace) if words or not restore else None
    given = _Options(container, limit, seconds, yes, url, ca_file, daemon_namespace)
    if restore or target is None:
        if limit:
            raise click.UsageError("--restore and --limit exclude each other.")
        return asyncio.run(_restore(config, namespace, target, given, prometheus.cluster, output))
    if not (yes or os.isatty(0)):
        raise click.UsageError("There is no terminal to ask on. Give --yes to resize a pod.")
    return asyncio.run(_try(config, target, given, prometheus, output))


def _target(words: tuple[str, ...], namespace: str | None) -> Target:
    found = readings(words, namespace) if 0 < len(words) <= 2 else []
    named = [each for each in found if each.namespace == namespace and each.name]
    if not named or (len(words) == 1 and "/" not in words[0]):
        raise click.UsageError("Name one workload or pod, as in 'try deploy/web -n shop'.")
    return named[0]


async def _try(
    config: Kubeconfig, target: Target, given: _Options, prometheus: PrometheusOptions, output: str
) -> int:
    async with Cluster(config) as cluster, _source(cluster, given) as source:
        if prometheus.cluster:
            await _check_cluster(prometheus.cluster, config, source)
        choice = await choose(cluster, source, target, given.container, bool(given.limit))
        replica = Replica(
            cluster, choice.seen.namespace, choice.seen.pod, choice.raw["metadata"]["uid"]
        )
        bounds = await bounds_for(replica, choice, given.limit)
        errors = TrialText(console(stderr=True))
        errors.say(f"Context: {cluster.context_name or 'none'}", 0)
        errors.intent(choice, bounds, given.seconds, bool(given.limit))
        if prometheus.given and not await _is_scraped(prometheus, config, choice):
            errors.say("Prometheus does not have this pod, so plan will not get the result.", 0)
        if not (given.yes or _agrees()):
            raise UserError("nothing was changed")
        with _progress() as say:
            run = Trial(replica, source, choice, bounds, given.seconds, say)
            signals = await run.run(bool(given.limit))
    with contextlib.suppress(OSError) if signals else contextlib.nullcontext():
        if output == "json":
            print_json(run.findings.document())
        else:
            TrialText(console()).findings(run.findings)
    if not run.findings.restored:
        return 1
    return 128 + signals[0] if signals else _EXIT[run.findings.verdict]


@contextlib.asynccontextmanager
async def _source(cluster: Cluster, given: _Options) -> AsyncIterator[Source]:
    if given.url:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_DAEMON_SECONDS)) as session:
            yield UrlSource(session, given.url, Credentials(given.ca_file))
    else:
        yield ClusterSource(cluster, Daemons(cluster, given.daemon_namespace, _DAEMON_SECONDS))


async def _check_cluster(name: str, config: Kubeconfig, source: Source) -> None:
    check = ClusterCheck(name, config)
    if not (check.by_daemons(await source.cluster_name()) or check.by_kubeconfig()):
        raise UserError(
            f"nothing tells whether this is cluster {name}; check the context yourself, and leave "
            "out --cluster"
        )


async def _is_scraped(options: PrometheusOptions, config: Kubeconfig, choice: Choice) -> bool:
    async with options.open(config, 300) as server:
        scope = options.scope(server, [choice.seen.namespace])
        info = scope.series("pod_info", scope.at_least("pod", [choice.seen.pod]))
        return bool(await server.query(info, await server.clock()))


def _agrees() -> bool:
    """asyncio would hold a Ctrl-C back until the answer has come."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return click.confirm("Go on?", err=True)
    finally:
        signal.signal(signal.SIGINT, handler)


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    """On a thread: a closed or paused terminal must not keep the pod from being put back."""
    began = time.monotonic()

    def say(text: str) -> None:
        minutes, seconds = divmod(round(time.monotonic() - began), 60)
        writer.submit(os.write, 2, f"{minutes}:{seconds:02} {printable(text)}\n".encode())

    with ThreadPoolExecutor(1) as writer:
        yield say


async def _restore(
    config: Kubeconfig,
    namespace: str | None,
    target: Target | None,
    given: _Options,
    cluster_name: str | None,
    output: str,
) -> int:
    done = []
    async with Cluster(config) as cluster, _source(cluster, given) as source:
        if cluster_name:
            await _check_cluster(cluster_name, config, source)
        namespace = namespace or cluster.namespace
        with _progress() as say:
            for pod in map(parse_pod, await noted_pods(cluster, namespace)):
                if target is None or target.names(pod.name, pod.workload):
                    replica = Replica(cluster, namespace, pod.name)
                    done.append((pod.name, await replica.restore(None, say)))
    if output == "json":
        rows = [{"pod": name, "restored": back, "detail": said} for name, (back, said) in done]
        print_json({"namespace": namespace, "pods": rows})
    else:
        nothing = f"Found no trial in namespace {namespace}. 'throttlewatch doctor' looks in all."
        for said in [each.said for _, each in done] or [nothing]:
            click.echo(printable(said))
    return 0 if all(each.is_back for _, each in done) else 1
