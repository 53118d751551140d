import asyncio
import gc
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import click

from throttlewatch.cli.options.common import (
    duration,
    given_options,
    price_options,
    since_option,
    threshold_option,
)
from throttlewatch.cli.options.files import file_options
from throttlewatch.cli.options.labels import label_options
from throttlewatch.cli.options.prometheus import PrometheusOptions, note, prometheus_options
from throttlewatch.cli.options.source import cluster_options
from throttlewatch.cli.render.coverage import coverage_json, coverage_notes
from throttlewatch.cli.render.description import Origin, description
from throttlewatch.cli.render.plan import PlanText
from throttlewatch.cli.render.terminal import console, print_json, query_progress
from throttlewatch.cli.time_limit import time_limit
from throttlewatch.durations import format_duration
from throttlewatch.errors import UserError
from throttlewatch.gitops.diff import unified_diff
from throttlewatch.gitops.helm.finder import HelmOptions
from throttlewatch.gitops.kustomize.transformers import kustomize_patches
from throttlewatch.gitops.output import recover, write
from throttlewatch.gitops.reading import Reading
from throttlewatch.gitops.repository import Repository
from throttlewatch.history.labels import ByLabel
from throttlewatch.kube.client.cluster import Cluster, Kubeconfig
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.selectors import Selector
from throttlewatch.manifests.source import BuildOptions, Capabilities
from throttlewatch.patch.values import patch_of
from throttlewatch.plan import wording
from throttlewatch.plan.gather import (
    History,
    new_thresholds,
    planned,
    read_history,
    runs_other_pods,
    with_a_time_to_keep,
    with_tighter_limits,
)
from throttlewatch.plan.result import Plan
from throttlewatch.plan.with_files import Planner
from throttlewatch.prometheus.scope import require_one_cluster
from throttlewatch.remedy.specs import Specs
from throttlewatch.remedy.values import Limits, Options
from throttlewatch.resources.prices import Prices
from throttlewatch.rollout.inventory import Inventory
from throttlewatch.rollout.live import read_capabilities, read_cluster
from throttlewatch.runtime.logs import configure_logs

# A description is public, and the other options may hold addresses and secrets.
_SHOWN_OPTIONS = (
    *("since", "namespace", "selector", "group_by", "limits", "downsize", "max_delay", "threshold"),
    *("price_per_core", "price_per_gib", "files", "values", "pull", "environment", "chart"),
    *("release", "writes", "output", "prometheus_cluster", "prometheus_cluster_label"),
)
_FOR_REPORT = (
    "namespace",
    "selector",
    "threshold",
    "prometheus_cluster",
    "prometheus_cluster_label",
)


@click.command()
@click.argument("names", metavar="[KIND/NAME]...", nargs=-1)
@since_option()
@click.option("-n", "--namespace", multiple=True, help="Repeatable.  [default: all]")
@label_options
@click.option(
    "--limits",
    type=click.Choice(["keep", "remove", "require", "tighten"]),
    default="keep",
    show_default=True,
    help="Raise the CPU limits that throttle; also remove all that can go; add one "
    "everywhere; or lower those far above need.",
)
@click.option(
    "--downsize",
    is_flag=True,
    help="Also lower requests that are far above need, and a Guaranteed pod's CPU limit with them.",
)
@click.option(
    "--max-delay",
    type=duration(0),
    default="50ms",
    show_default=True,
    help="The most that a lowered or added CPU limit may add to any work seen.",
)
@threshold_option
@price_options
@file_options
@click.option("--chart", type=click.Path(exists=True), help="The chart of a values file in -f.")
@click.option("--release", metavar="NAME", help="The Helm release's name.  [default: inferred]")
@click.option("--write", "writes", is_flag=True, help="Make the change in the files of -f.")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["table", "json", "markdown", "diff", "kustomize"]),
    default="table",
)
@cluster_options
@prometheus_options(short_names=True)
def plan(
    names: tuple[str, ...],
    since: float,
    namespace: tuple[str, ...],
    selector: Selector | None,
    group_by: str | None,
    limits: Limits,
    downsize: bool,
    max_delay: float,
    threshold: float,
    price_per_core: float | None,
    price_per_gib: float | None,
    files: tuple[str, ...],
    values: tuple[str, ...],
    pull: bool,
    environment: str | None,
    allow_remote: bool,
    kustomize_arg: tuple[str, ...],
    helm_arg: tuple[str, ...],
    chart: str | None,
    release: str | None,
    writes: bool,
    output: str,
    context: str | None,
    kubeconfig: str | None,
    prometheus: PrometheusOptions,
) -> None:
    """Turn the last days of a fleet into one change for each workload, ready to merge.

    With names such as deploy/web, it plans only those workloads.
    """
    for name in names:
        if not re.fullmatch("[^/]+/[^/]+", name):
            raise click.UsageError(f"{name!r} names no workload; write it like deploy/web.")
    for_files = {
        "--write": writes,
        "--output diff": output == "diff",
        "--values": values,
        "--chart": chart,
        "--release": release,
        "--pull": pull,
        "--environment": environment,
        "--allow-remote": allow_remote,
        "--kustomize-arg": kustomize_arg,
        "--helm-arg": helm_arg,
    }
    for name in (name for name, given in for_files.items() if given and not files):
        raise click.UsageError(f"{name} needs -f, with the files that hold the workloads.")
    if writes and "-" in files:
        raise click.UsageError("--write cannot change standard input.")
    configure_logs("warning")
    gc.set_threshold(100_000)  # most of what is made is kept, and each collection would walk it
    for line in recover(files):
        note(line)
    options, config = Options(limits, downsize, max_delay), Kubeconfig(kubeconfig, context)
    sources = _Sources(prometheus, config, namespace, bool(files), since, threshold, options)
    history = asyncio.run(sources.history(ByLabel(selector or Selector(), group_by), names))
    live = asyncio.run(sources.cluster(history))
    if output == "kustomize":  # its patches name no cluster
        require_one_cluster(history.clusters)
    if now := history.running:
        only = namespace[0] if len(namespace) == 1 else "default"
        build = BuildOptions(
            only, values, allow_remote, kustomize_arg, helm_arg, sources.capabilities
        )
        with time_limit():
            helm = HelmOptions(chart, values, release)
            reading = Reading(files, build, history.keys, helm, pull=pull, environment=environment)
            repository = Repository(reading, now.clusters)
            planner = Planner(history, now, repository, live, config.kubectl_options)
            asyncio.run(sources.add(history, planner.specs))
            result = planner.plan(options)
    else:
        specs = Specs(live, None, config.kubectl_options)
        asyncio.run(sources.add(history, {None: specs}))
        result = planned(history, options, specs)
    result.not_checked += [*dict.fromkeys(sources.not_checked), *coverage_notes(history.data)]
    result.prices = Prices(price_per_core, price_per_gib)
    if writes and result.edits:
        repository.require_no_new_files()
        write(result.edits, files)
    if output == "json":
        basis = {"since_seconds": since, "coverage": coverage_json(history.data)}
        print_json(result.document() | basis)
    else:
        _print(result, output, format_duration(since), writes, names)


@dataclass
class _Sources:
    prometheus: PrometheusOptions
    config: Kubeconfig
    namespaces: tuple[str, ...]
    has_files: bool
    since: float
    threshold: float
    options: Options
    not_checked: list[str] = field(default_factory=list)
    capabilities: Capabilities | None = None

    async def history(self, by_label: ByLabel, names: Sequence[str]) -> History:
        async with self.prometheus.open(self.config, self.since) as server:
            with query_progress(self.since) as progress:
                history = await read_history(
                    server,
                    self.prometheus.scope(server, self.namespaces),
                    self.since,
                    self.threshold,
                    self.options,
                    progress,
                    self.has_files,
                    by_label,
                    names,
                )
            self.not_checked += [f"Prometheus warns: {each}" for each in server.warnings]
        return history

    async def add(self, history: History, specs: Mapping[Any, Specs]) -> None:
        """By cluster. The specs show which calm workloads matter, and what is not rolled out."""
        calm: set[WorkloadKey] = set()
        thresholds: dict[WorkloadKey, float] = {}
        for cluster, own in specs.items():
            calm |= with_a_time_to_keep(history, own, cluster)
            thresholds |= new_thresholds(history, own, cluster)
            if history.running:
                calm |= with_tighter_limits(history, history.running, own, cluster)
        if calm or thresholds:
            async with self.prometheus.open(self.config, self.since) as server:
                await history.demand.read_more(server, history.data, calm, thresholds)
                self.not_checked += [f"Prometheus warns: {each}" for each in server.warnings]

    async def cluster(self, history: History) -> Inventory | None:
        # The kubeconfig's present context may be any cluster, so with files it must be asked for.
        asked = any(self.config) or not self.prometheus.url
        if asked:
            require_one_cluster(history.clusters)
        at_hand = self.config.configured and not self.has_files and len(history.clusters) == 1
        if not (history.demand.workloads and (asked or at_hand)):
            return None
        try:
            return await self._inventory(history, asked)
        except UserError as error:
            if asked:
                raise
            self.not_checked.append(f"the cluster: {error}")
            return None

    async def _inventory(self, history: History, asked: bool) -> Inventory:
        only = self.namespaces[0] if len(self.namespaces) == 1 else None
        async with Cluster(self.config) as cluster:
            inventory = await read_cluster(cluster, only)
            if self.has_files:
                self.capabilities = await read_capabilities(cluster)
        keys = {each.key for each in inventory.workloads}
        if keys and 2 * len(keys & history.keys) < min(len(keys), len(history.keys)):
            raise UserError(
                "the kubeconfig's cluster runs other workloads than those in Prometheus; "
                "check --context and --cluster"
            )
        if runs_other_pods(history, inventory):
            doubt = "none of the kubeconfig's pods is in Prometheus; check --context and --cluster"
            if not asked:
                raise UserError(doubt)
            self.not_checked.append(f"that this is the right cluster: {doubt}")
        return inventory


def _print(result: Plan, output: str, since: str, written: bool, names: Sequence[str]) -> None:
    diff = unified_diff(result.edits) if result.edits else ""
    if output == "markdown":
        command = shlex.join(["throttlewatch", "plan", *names, *given_options(_SHOWN_OPTIONS)])
        check = shlex.join(["throttlewatch", "report", *given_options(_FOR_REPORT)])
        click.echo("\n\n".join(description(result, Origin(since, command, check))))
    elif output == "table":
        text = PlanText(console())
        text.show(result)
        if diff:
            click.echo(f"\n{diff}")
            text.say(
                "That is now in the files." if written else "Add --write to make this change.", 0
            )
    else:
        patches = (
            diff
            if output == "diff"
            else kustomize_patches([patch_of(each.change) for each in result.changes])
        )
        click.echo(patches, nl=False)
        for each in (*result.changes, *result.blocked):
            key, blocked = each.workload.key, "blocked: " if each.blocked else ""
            left_out = result.not_in_files.get(key) if output == "diff" else None
            for said in filter(None, [left_out, *each.warnings]):
                note(f"{key.title}: {blocked}{said.splitlines()[0]}")
        for line in map(wording.unchanged, result.unchanged):
            note(line)
        for line in result.not_checked:
            note(f"Not checked: {line}")
        note(wording.summary(result))
