"""Finds the cluster's daemons by label, and reaches them through the API server."""

import asyncio
import json
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlencode

from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import Cluster, resource_path
from throttlewatch.kube.client.portforward import forwarded_get
from throttlewatch.kube.model.pods import Json

SELECTOR = "app.kubernetes.io/name=throttlewatch"
_USUAL_NAMESPACES = ("throttlewatch", "monitoring")
_PORT = 19847
_PROXY_HEAD_START_SECONDS = 2.0  # a blocked proxy often hangs rather than fails
_GRANT = "ask an admin to add you to the chart's viewer.subjects"


class Daemon(NamedTuple):
    """One daemon's pod."""

    namespace: str
    name: str
    port: int
    tls: bool
    phase: str


class Daemons:
    """The daemons of one cluster."""

    def __init__(self, cluster: Cluster, namespace: str | None, timeout: float = 20.0) -> None:
        self._cluster = cluster
        self._namespace = namespace
        self._timeout = timeout
        self._head_start = _PROXY_HEAD_START_SECONDS

    async def by_node(self, node: str | None = None) -> dict[str, Daemon]:
        pods = await self._pods(f"spec.nodeName={node}" if node else None)
        if not pods and not node:
            where = f"namespace {self._namespace}" if self._namespace else "this cluster"
            raise UserError(
                f"found no daemon (a pod labelled {SELECTOR}) in {where}; "
                "install the chart as docs/install.md describes, or give --url"
            )
        placed = sorted((pod for pod in pods if pod["spec"].get("nodeName")), key=_fitness)
        return {pod["spec"]["nodeName"]: _daemon(pod) for pod in placed}

    async def _pods(self, fields: str | None) -> list[Json]:
        allowed = False
        for namespace in [self._namespace] if self._namespace else [None, *_USUAL_NAMESPACES]:
            try:
                path = resource_path("pods", namespace)
                pods = await self._cluster.all(path, labelSelector=SELECTOR, fieldSelector=fields)
            except ApiError as error:
                if error.status != 403:
                    raise
                continue
            if pods or namespace == self._namespace:  # that was all there is to look through
                return pods
            allowed = True
        if allowed and fields:
            return []
        raise UserError(
            "you may not list the daemons' pods; name their namespace with "
            f"--daemon-namespace, and {_GRANT}"
        )

    async def get(self, daemon: Daemon, path: str, query: Mapping[str, str]) -> Json:
        """By proxy, and by port-forward too once that is late or has failed. The first wins."""
        if daemon.phase != "Running":
            raise ApiError(0, f"its daemon {daemon.namespace}/{daemon.name} is {daemon.phase}")
        proxy = asyncio.create_task(self._by_proxy(daemon, path, query))
        attempts = [proxy]
        try:
            async with asyncio.timeout(self._timeout):
                await asyncio.wait(attempts, timeout=self._head_start)
                if not proxy.done() or _no_way_through(proxy):
                    attempts.append(asyncio.create_task(self._by_forward(daemon, path, query)))
                pending = set(attempts)
                while pending:
                    done, pending = await asyncio.wait(pending, return_when="FIRST_COMPLETED")
                    for attempt in done:
                        if not _no_way_through(attempt):
                            self._head_start = _PROXY_HEAD_START_SECONDS if attempt is proxy else 0
                            return attempt.result()
        except TimeoutError:
            raise ApiError(0, "no answer in time") from None
        finally:
            for attempt in attempts:
                attempt.cancel()
            outcomes = await asyncio.gather(*attempts, return_exceptions=True)
        if all(isinstance(each, ApiError) and each.status == 403 for each in outcomes):
            needed = f"pods/proxy or pods/portforward in namespace {daemon.namespace}"
            raise UserError(f"you may not use {needed}; {_GRANT}")
        raise ApiError(0, "by proxy: {}; by port-forward: {}".format(*outcomes))

    async def _by_proxy(self, daemon: Daemon, path: str, query: Mapping[str, str]) -> Json:
        pods = resource_path("pods", daemon.namespace)
        scheme = "https" if daemon.tls else "http"
        return await self._cluster.get(
            f"{pods}/{scheme}:{daemon.name}:{daemon.port}/proxy{path}", query
        )

    async def _by_forward(self, daemon: Daemon, path: str, query: Mapping[str, str]) -> Json:
        pod = resource_path("pods", daemon.namespace, daemon.name)
        target = f"{path}?{urlencode(query)}"
        return answer(*await forwarded_get(self._cluster, pod, daemon.port, target, daemon.tls))


def answer(status: int, body: bytes) -> Json:
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise ApiError(status if status >= 300 else 0, "its answer is not a JSON object")
    if status != 200:
        raise ApiError(status, str(document.get("error"))[:300], body=document)
    return document


def _no_way_through(attempt: "asyncio.Task[Json]") -> bool:
    """A 404 is an answer."""
    error = attempt.exception()
    return isinstance(error, ApiError) and error.status != 404


def _fitness(pod: Json) -> tuple[bool, bool, str]:
    """For two on one node, as during a rollout."""
    conditions = pod["status"].get("conditions") or ()
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
    return ready, "deletionTimestamp" not in pod["metadata"], pod["metadata"]["name"]


def _daemon(pod: Json) -> Daemon:
    port, tls = _PORT, False
    for container in pod["spec"]["containers"]:
        for each in container.get("ports") or ():
            if each.get("name") == "metrics":
                probe = (container.get("readinessProbe") or {}).get("httpGet") or {}
                port, tls = each["containerPort"], probe.get("scheme") == "HTTPS"
    metadata = pod["metadata"]
    return Daemon(metadata["namespace"], metadata["name"], port, tls, pod["status"].get("phase"))
