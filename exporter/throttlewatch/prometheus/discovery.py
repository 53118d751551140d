"""Finds the cluster's own Prometheus among its Services."""

import asyncio
from collections.abc import Callable, Mapping
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import Cluster, resource_path
from throttlewatch.kube.model.pods import Json
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import Scope
from throttlewatch.prometheus.services import Service, ServiceName, describe, recognize
from throttlewatch.prometheus.sources import CADVISOR
from throttlewatch.prometheus.tunnel import InCluster, UnreachableError

_USUAL_NAMESPACES = ("monitoring", "observability", "prometheus", "thanos", "mimir", "vm")
_AT_ONCE = 8
_NAME_IT = "give --prometheus URL or --prometheus-service NAMESPACE/NAME"


class _Candidate(NamedTuple):
    prometheus: Prometheus
    product: str
    has_pods_now: bool
    had_pods_at_start: bool
    has_cadvisor_now: bool = False
    had_cadvisor_at_start: bool = False


async def find_prometheus(
    cluster: Cluster,
    wanted: ServiceName | None,
    scope: Scope,
    since: float,
    patience: float,
    headers: Mapping[str, str],
    say: Callable[[str], None],
) -> Prometheus:
    """One with our series wins, or else cAdvisor's; among those, one that reaches back `since`."""
    services = [await _named(cluster, wanted)] if wanted else await _recognized(cluster)
    turns = asyncio.Semaphore(_AT_ONCE)

    async def examine(service: Service) -> _Candidate | UserError:
        try:
            async with turns:
                prometheus = await _connect(cluster, service, patience, headers)
                now = await prometheus.clock()
                pods = f"count(last_over_time({scope.series('pod_info')}[10m]))"
                found = [bool(await prometheus.query(pods, at)) for at in (now, now - since)]
                if not found[0]:
                    pods = f"count(last_over_time({scope.selector(CADVISOR.pod_metric)}[10m]))"
                    found += [bool(await prometheus.query(pods, at)) for at in (now, now - since)]
        except UserError as error:
            return error
        return _Candidate(prometheus, service.product, *found)

    outcomes = await asyncio.gather(*map(examine, services))
    failures = [str(each) for each in outcomes if isinstance(each, UserError)]
    answering = [each for each in outcomes if isinstance(each, _Candidate)]
    if not answering:
        raise UserError(
            f"found no Prometheus that answers: {'. '.join(failures)}. You need `get` on "
            f"services/proxy or a port-forward in its namespace; or else {_NAME_IT}"
        )
    best = max(answering, key=lambda each: each[2:])
    lack = "" if best.has_pods_now else " It has no current throttlewatch series."
    if best.has_cadvisor_now:
        lack += " It has cAdvisor's."
    say(f"Using {best.product} at {best.prometheus.name}, through the API server.{lack}")
    if others := [e.prometheus.name for e in answering if e.has_pods_now and e is not best]:
        say(f"Also with throttlewatch series: {', '.join(others)}. See --prometheus-service.")
    if not best.has_pods_now:  # the right one may be among these
        for failure in failures:
            say(f"Skipped: {failure}")
    return best.prometheus


async def _connect(
    cluster: Cluster, service: Service, patience: float, headers: Mapping[str, str]
) -> Prometheus:
    failures = []
    for prefix in service.prefixes:
        prometheus = Prometheus(InCluster(cluster, service.target, prefix, patience, headers))
        try:
            await prometheus.connect()
        except UnreachableError:
            raise
        except UserError as error:
            failures.append(error)
        else:
            return prometheus
    raise failures[0]


async def _named(cluster: Cluster, wanted: ServiceName) -> Service:
    document = await cluster.get(resource_path("services", wanted.namespace, wanted.name))
    if service := describe(document, wanted.port, wanted.prefix):
        return service
    ports = ", ".join(str(each["port"]) for each in document["spec"].get("ports") or ())
    raise UserError(
        f"the Service {wanted.namespace}/{wanted.name} has no port {wanted.port or 'for HTTP'}; "
        f"its ports are: {ports or 'none'}"
    )


async def _recognized(cluster: Cluster) -> list[Service]:
    documents, where = await _list(cluster, None), "this cluster"
    if documents is None:
        names = dict.fromkeys([*_USUAL_NAMESPACES, cluster.namespace])
        lists = {name: await _list(cluster, name) for name in names}
        if not (allowed := [name for name, items in lists.items() if items is not None]):
            raise UserError(f"you may not list Services to find Prometheus; {_NAME_IT}")
        documents = [each for items in lists.values() for each in items or ()]
        where = f"{', '.join(allowed)}, and you may not list those of all namespaces"
    if services := list(filter(None, map(recognize, documents))):
        return sorted(services, key=lambda each: (each.rank, each.target[:2]))
    raise UserError(
        f"found no Service of Prometheus, Thanos, VictoriaMetrics or Mimir in {where}; {_NAME_IT}"
    )


async def _list(cluster: Cluster, namespace: str | None) -> list[Json] | None:
    try:
        return await cluster.all(resource_path("services", namespace))
    except ApiError as error:
        if error.status != 403:
            raise
        return None
