"""Gathers all that the checks look at."""

import asyncio
import contextlib
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import NamedTuple

from throttlewatch.client.daemons import daemon_of
from throttlewatch.doctor.fixes import Fixes
from throttlewatch.doctor.objects import Objects, items_at, read_objects
from throttlewatch.doctor.scraped import Scraped, read_scraped
from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import Cluster, Kubeconfig, explained, resource_path
from throttlewatch.kube.client.tunnel import Tunnel
from throttlewatch.kube.model.pods import Json
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import Scope
from throttlewatch.trial.note import noted_pods

NO_DAEMONSET = "There is no DaemonSet."
NOT_SCRAPED = "Prometheus was not read; see targets."
_AT_ONCE = 16
_SECONDS_FOR_ONE, _SECONDS_FOR_ALL = 5.0, 20.0
_FOR_PLAN = ("apps/v1/deployments", "autoscaling/v2/horizontalpodautoscalers", "resourcequotas")


class DaemonState(NamedTuple):
    """What one daemon says of itself, through Prometheus or when asked."""

    version: str
    blind: frozenset[str]  # the reasons
    lacks: str | None = None  # the resource that it cannot watch


@dataclass
class Facts:
    """The input of every check."""

    objects: Objects
    fix: Fixes
    scraped: Scraped | None = None
    why_not_scraped: str = ""
    daemons: dict[str, DaemonState] = field(default_factory=dict)  # by node
    unreached: dict[str, ApiError] = field(
        default_factory=dict
    )  # by node, of those that were asked
    reached: bool = False  # a daemon has answered the user
    is_metrics_only: bool = False
    denied_to_plan: list[str] = field(default_factory=list)
    in_trial: list[Json] = field(default_factory=list)  # pods
    why_no_trials: str = "The cluster was not read."

    @property
    def nodes(self) -> list[str]:
        """Those with a daemon that is ready. Without the cluster, those that Prometheus has."""
        if "Pod" in self.objects.unread and self.scraped:
            return sorted(self.scraped.by_node["up"])
        return sorted(self.objects.ready_pods)

    def pods_on(self, nodes: list[str]) -> list[Json]:
        ready = self.objects.ready_pods
        return [ready[node] for node in nodes if node in ready]


class Access(NamedTuple):
    """How to reach the cluster and Prometheus."""

    kubeconfig: Kubeconfig
    namespace: str | None
    chart: str
    open_prometheus: Callable[[], AbstractAsyncContextManager[Prometheus]]
    scope_on: Callable[[Prometheus], Scope]
    has_url: bool


async def gather(access: Access) -> Facts:
    """Raises UserError only where neither the cluster nor Prometheus can be read."""
    async with contextlib.AsyncExitStack() as stack:
        cluster = None
        try:
            cluster = await stack.enter_async_context(Cluster(access.kubeconfig))
            objects = await read_objects(cluster, access.namespace)
        except (UserError, ApiError) as error:
            cause = explained(error) if isinstance(error, ApiError) else str(error)
            if not access.has_url:
                raise UserError(cause) from None
            cluster, objects = (
                None,
                Objects.without_a_cluster(f"The cluster was not read: {cause}."),
            )
        facts = Facts(objects, Fixes(objects, access.kubeconfig, access.chart))
        try:
            async with access.open_prometheus() as server:
                facts.scraped = await read_scraped(
                    server, access.scope_on(server), objects.ready_pods
                )
        except UserError as error:
            if cluster is None:
                raise
            facts.why_not_scraped = f"Prometheus was not read: {error}."
        if facts.scraped:
            facts.daemons = _as_scraped(facts.scraped)
        if cluster:
            await _ask_daemons(cluster, facts)
            await _try_lists(cluster, facts)
            await _find_trials(cluster, facts)
    return facts


def _as_scraped(scraped: Scraped) -> dict[str, DaemonState]:
    found = {}
    for node, rows in scraped.by_node["version"].items():
        reasons = (labels.get("reason", "") for labels, _ in scraped.by_node["blind"].get(node, ()))
        watches = {"pods": "api_up", "namespaces": "namespaces_up"}
        lacks = (kind for kind, query in watches.items() if 0 in scraped.values(query, node))
        found[node] = DaemonState(
            rows[0][0].get("version", ""), frozenset(reasons), next(lacks, None)
        )
    return found


async def _ask_daemons(cluster: Cluster, facts: Facts) -> None:
    """Those that Prometheus lacks, and a few in any case, which shows whether the user may."""
    pods, turns = facts.objects.ready_pods, asyncio.Semaphore(_AT_ONCE)
    has_api = "--no-api" not in facts.objects.arguments

    async def ask(node: str) -> None:
        tunnel = Tunnel(cluster, daemon_of(pods[node]).target, {})
        try:
            async with turns:
                query = {"namespace": facts.objects.namespace}
                reply = await tunnel.find_way("/api/v1/pods", query, _SECONDS_FOR_ONE)
        except ApiError as error:
            facts.unreached[node] = error
            return
        facts.reached = True
        facts.is_metrics_only |= reply.status == 404
        if version := reply.document.get("version"):
            reasons = frozenset(each["reason"] for each in items_at(reply.document, "problems"))
            own = items_at(reply.document, "pods")
            unnamed = has_api and own and not any(each.get("workload") for each in own)
            facts.daemons.setdefault(
                node, DaemonState(version, reasons, "pods" if unnamed else None)
            )

    nodes = dict.fromkeys([*[*pods][:3], *(node for node in pods if node not in facts.daemons)])
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS_FOR_ALL):
            await asyncio.gather(*map(ask, nodes))


async def _find_trials(cluster: Cluster, facts: Facts) -> None:
    try:
        facts.in_trial, facts.why_no_trials = await noted_pods(cluster, None), ""
    except ApiError as error:
        facts.why_no_trials = f"The pods of all namespaces were not read: {error.message}"
        with contextlib.suppress(ApiError):
            facts.in_trial = await noted_pods(cluster, cluster.namespace)


async def _try_lists(cluster: Cluster, facts: Facts) -> None:
    for resource in _FOR_PLAN:
        try:
            await cluster.get(resource_path(resource), {"limit": "1"})
        except ApiError as error:
            if error.status == 403:
                facts.denied_to_plan.append(resource.rpartition("/")[2])
