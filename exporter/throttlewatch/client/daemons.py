"""Finds the cluster's daemons by label, and reaches them through the API server."""

from collections.abc import Mapping
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import Cluster, resource_path
from throttlewatch.kube.client.tunnel import HEAD_START_SECONDS, Target, Tunnel, is_ready
from throttlewatch.kube.model.pods import Json
from throttlewatch.runtime.replies import Reply

SELECTOR = "app.kubernetes.io/name=throttlewatch"
USUAL_NAMESPACES = ("throttlewatch", "monitoring")
_PORT = 19847
_GRANT = "ask an admin to add you to the chart's viewer.subjects, or run 'throttlewatch doctor'"


class Daemon(NamedTuple):
    """One daemon's pod."""

    target: Target
    phase: str


class Daemons:
    """The daemons of one cluster."""

    def __init__(self, cluster: Cluster, namespace: str | None, timeout: float = 20.0) -> None:
        self._cluster = cluster
        self._namespace = namespace
        self._timeout = timeout
        self._head_start = HEAD_START_SECONDS

    async def by_node(self, node: str | None = None) -> dict[str, Daemon]:
        pods = await self._pods(f"spec.nodeName={node}" if node else None)
        if not pods and not node:
            where = f"namespace {self._namespace}" if self._namespace else "this cluster"
            raise UserError(
                f"found no daemon (a pod labelled {SELECTOR}) in {where}; "
                "run 'throttlewatch doctor', or give --url"
            )
        placed = sorted((pod for pod in pods if pod["spec"].get("nodeName")), key=_fitness)
        return {pod["spec"]["nodeName"]: daemon_of(pod) for pod in placed}

    async def _pods(self, fields: str | None) -> list[Json]:
        allowed = False
        for namespace in [self._namespace] if self._namespace else [None, *USUAL_NAMESPACES]:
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
        target = daemon.target
        if daemon.phase != "Running":
            raise ApiError(0, f"its daemon {target.namespace}/{target.name} is {daemon.phase}")
        tunnel = Tunnel(self._cluster, target, {})
        try:
            reply = await tunnel.find_way(path, query, self._timeout, self._head_start)
        except ApiError as error:
            if error.status != 403:
                raise
            needed = f"pods/proxy or pods/portforward in namespace {target.namespace}"
            raise UserError(f"you may not use {needed}; {_GRANT}") from None
        # What blocks the proxy to one node most likely blocks it to the next.
        self._head_start = 0 if tunnel.is_forwarded else HEAD_START_SECONDS
        return answer(reply)


def answer(reply: Reply) -> Json:
    if reply.status != 200:
        raise ApiError(reply.status, reply.complaint[:300], body=reply.document)
    if not reply.document:
        raise ApiError(0, "its answer is not a JSON object")
    return reply.document


def _fitness(pod: Json) -> tuple[bool, bool, str]:
    """For two on one node, as during a rollout."""
    return is_ready(pod), "deletionTimestamp" not in pod["metadata"], pod["metadata"]["name"]


def daemon_of(pod: Json) -> Daemon:
    port, tls = _PORT, False
    for container in pod["spec"]["containers"]:
        for each in container.get("ports") or ():
            if each.get("name") == "metrics":
                probe = (container.get("readinessProbe") or {}).get("httpGet") or {}
                port, tls = each["containerPort"], probe.get("scheme") == "HTTPS"
    target = Target(pod["metadata"]["namespace"], pod["metadata"]["name"], port, tls)
    return Daemon(target, pod["status"].get("phase"))
