import asyncio
import difflib
import gc

import click

from throttlewatch.audit import gate
from throttlewatch.audit.checks import CHECKS, demand
from throttlewatch.audit.environments import audit_manifests, limited_workloads
from throttlewatch.audit.files import read_sources
from throttlewatch.audit.finding import SEVERITIES, NotChecked
from throttlewatch.audit.run import Result, advised_requests, run_checks
from throttlewatch.audit.sarif import sarif
from throttlewatch.cli.options.common import Parsed, since_option
from throttlewatch.cli.options.files import file_options
from throttlewatch.cli.options.prometheus import PrometheusOptions, prometheus_options
from throttlewatch.cli.options.source import cluster_options, daemon_option
from throttlewatch.cli.render.audit import audit_json, print_audit
from throttlewatch.cli.render.coverage import coverage_notes
from throttlewatch.cli.render.terminal import print_json, progress_bar
from throttlewatch.cli.time_limit import time_limit
from throttlewatch.client.daemons import Daemons
from throttlewatch.client.sources import ClusterSource, Listing
from throttlewatch.errors import UserError
from throttlewatch.kube.client.cluster import Cluster, Kubeconfig
from throttlewatch.kube.model.selectors import Selector
from throttlewatch.manifests.source import BuildOptions
from throttlewatch.rollout.live import read_cluster
from throttlewatch.runtime.logs import configure_logs
from throttlewatch.text import counted

_FAILED_STATUS, _FINDINGS_STATUS = 1, 3


def _ids(text: str) -> list[str]:
    known, given = [check.id for check in CHECKS], text.replace(",", " ").split()
    for word in given:
        if word not in known:
            nearest = difflib.get_close_matches(word, known, 1, 0)[0]
            raise ValueError(f"there is no check {word!r}; did you mean {nearest}?")
    return given


@click.command()
@file_options
@click.option(
    "--exclude", metavar="GLOB", multiple=True, help="Skip these paths in folders. Repeatable."
)
@click.option(
    "-n", "--namespace", metavar="NAME", help="Only this one; with -f, for objects that name none."
)
@click.option("-A", "--all-namespaces", is_flag=True, help="The default.")
@cluster_options
@click.option(
    "--advised", is_flag=True, help="Also check that the requests that the daemons advise fit."
)
@daemon_option
@click.option(
    "--ignore", type=Parsed("id", _ids), multiple=True, help="Leave out a check. Repeatable."
)
@click.option(
    "--fail-on",
    type=click.Choice([*SEVERITIES, "never"]),
    default="error",
    show_default=True,
    help="Exit with 3 on a finding this severe or worse.",
)
@click.option(
    "--fail-on-unchecked",
    type=click.Choice(["unreadable", "any", "never"]),
    default="unreadable",
    show_default=True,
    help="Exit with 1 on input that cannot be read or built, or on any input that is not checked, "
    "such as partial data from Prometheus.",
)
@click.option("-o", "--output", type=click.Choice(["text", "json", "sarif"]), default="text")
@since_option("With --prometheus, how far back to look for each container's peaks.")
@prometheus_options()
def audit(
    files: tuple[str, ...],
    exclude: tuple[str, ...],
    values: tuple[str, ...],
    pull: bool,
    environment: str | None,
    allow_remote: bool,
    kustomize_arg: tuple[str, ...],
    helm_arg: tuple[str, ...],
    namespace: str | None,
    all_namespaces: bool,
    context: str | None,
    kubeconfig: str | None,
    advised: bool,
    daemon_namespace: str | None,
    ignore: tuple[list[str], ...],
    fail_on: str,
    fail_on_unchecked: str,
    output: str,
    since: float,
    prometheus: PrometheusOptions,
) -> int:
    """Find what would make a rollout or a drain fail, in a cluster or in manifests."""
    if files and (advised or ((context or kubeconfig) and not prometheus.service)):
        raise click.UsageError(
            "-f reads no cluster; leave out --context, --kubeconfig and --advised."
        )
    for_files = exclude, values, pull, environment, allow_remote, kustomize_arg, helm_arg
    if not files and any(for_files):
        raise click.UsageError(
            "--exclude, --values, --pull, --environment, --allow-remote, --kustomize-arg and "
            "--helm-arg need -f."
        )
    configure_logs("warning")
    gc.disable()  # nearly all that is made is kept, and each collection would walk it again
    ignored = {word for words in ignore for word in words}
    scope = None if all_namespaces else namespace

    gaps: list[NotChecked] = []  # in what Prometheus and the daemons gave

    async def histories_of(pods: gate.Pods) -> demand.Histories:
        if not prometheus.given or not pods or demand.ID in ignored:
            return {}
        async with prometheus.open(Kubeconfig(kubeconfig, context), since) as server:
            within = prometheus.scope(server, [scope] if scope and not files else ())
            guess = bool(files) and not namespace
            found, unknown, data = await gate.read_histories(server, within, since, pods, guess)
        notes = [*coverage_notes(data), *(f"Prometheus warns: {each}" for each in server.warnings)]
        gaps.extend(unknown)
        gaps.extend(NotChecked(demand.ID, f"in part: {each}") for each in notes)
        return found

    async def live() -> Result:
        async with Cluster(Kubeconfig(kubeconfig, context)) as cluster:
            with progress_bar() as bar:
                task = bar.add_task("Listing", total=None)

                def progress(count: int) -> None:
                    bar.advance(task, count)
                    bar.update(task, description=f"Listed {bar.tasks[0].completed:,.0f} objects")

                inventory = await read_cluster(cluster, scope, progress)
            if {"Deployment", "Pod"} <= inventory.lacking.keys():
                fix = "ask for the view role" if scope else "name a namespace with -n"
                raise UserError(f"{inventory.lacking['Deployment']}; {fix}")
            listing = Listing([])
            if advised:
                source = ClusterSource(cluster, Daemons(cluster, daemon_namespace))
                listing = await source.pods(scope, Selector())
            result = run_checks(
                inventory,
                ignored,
                cluster.kubeconfig.kubectl_options,
                advised_requests(listing.pods),
                histories=await histories_of(gate.with_a_limit(inventory)),
            )
            if silent := {*listing.silent, *(node for node, _ in listing.problems)}:
                reason = f"in part: no advice from {counted(len(silent), 'node')}"
                gaps.append(NotChecked("request-fits-no-node", reason))
            return result

    if files:
        options = BuildOptions(
            namespace or "default", values, allow_remote, kustomize_arg, helm_arg
        )
        with time_limit():
            manifests = read_sources(files, options, exclude, pull, environment)
            pods = limited_workloads(manifests) if prometheus.given else []
            result = audit_manifests(manifests, ignored, asyncio.run(histories_of(pods)))
    else:
        result = asyncio.run(live())
    result = result._replace(not_checked=[*result.not_checked, *gaps], partial_data=bool(gaps))
    if output == "text":
        print_audit(result)
    else:
        print_json(sarif(result) if output == "sarif" else audit_json(result))
    return _status(result, fail_on, fail_on_unchecked)


def _status(result: Result, fail_on: str, fail_on_unchecked: str) -> int:
    failing = () if fail_on == "never" else SEVERITIES[: SEVERITIES.index(fail_on) + 1]
    if any(finding.severity in failing for finding in result.findings):
        return _FINDINGS_STATUS
    if fail_on_unchecked == "any" and (result.skipped or result.partial_data):
        return _FAILED_STATUS
    if fail_on_unchecked == "unreadable" and any(each.unreadable for each in result.skipped):
        return _FAILED_STATUS
    return 0
