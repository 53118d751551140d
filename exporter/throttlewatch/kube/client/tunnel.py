"""GET from a pod or a Service: by the API server's proxy, or else by port-forward."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple
from urllib.parse import urlencode

from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import Cluster, resource_path
from throttlewatch.kube.client.portforward import forwarded_get
from throttlewatch.kube.model.pods import Json
from throttlewatch.runtime.replies import Reply
from throttlewatch.runtime.tasks import running

HEAD_START_SECONDS = 2.0  # a blocked proxy often hangs rather than fails
# Another status may come from a gateway or a sidecar, which the other way avoids.
_ANSWERS = (200, 404)

_Way = Callable[[str, Mapping[str, str]], Awaitable[Reply]]


class Target(NamedTuple):
    """A port of a pod or of a Service."""

    namespace: str
    name: str
    port: int
    tls: bool
    selector: Mapping[str, str] | None = None  # a Service's; None for a pod
    pod_port: int | str = 0  # a Service's targetPort


class Tunnel:
    """The way to one target. Raises ApiError, and returns whatever the target itself answers."""

    def __init__(self, cluster: Cluster, target: Target, headers: Mapping[str, str]) -> None:
        self.way: _Way | None = None  # the one that `find_way` found
        self._cluster = cluster
        self._target = target
        self._headers = headers
        self._pod = (target.name, target.port) if target.selector is None else None

    @property
    def is_forwarded(self) -> bool:
        return self.way == self._by_forward

    async def find_way(
        self,
        path: str,
        query: Mapping[str, str],
        seconds: float,
        head_start: float = HEAD_START_SECONDS,
    ) -> Reply:
        """By proxy, and by port-forward too once that is late or has failed. The first wins."""
        deadline = asyncio.get_running_loop().time() + seconds

        async def attempt(way: _Way) -> Reply | ApiError:
            try:
                async with asyncio.timeout_at(deadline):
                    reply = await way(path, query)
            except TimeoutError:
                return ApiError(0, "no answer in time")
            except ApiError as error:
                return error
            if reply.status in _ANSWERS:
                self.way = way
            return reply

        async with running([attempt(self._by_proxy)]) as attempts:
            await asyncio.wait(attempts, timeout=head_start)
            if not self.way:
                attempts.append(asyncio.create_task(attempt(self._by_forward)))
            for finished in asyncio.as_completed(attempts):
                if isinstance(outcome := await finished, Reply) and outcome.status in _ANSWERS:
                    return outcome
        proxy, forward = (each.result() for each in attempts)
        if isinstance(proxy, Reply):
            return proxy
        if isinstance(forward, Reply):
            return forward
        status = 403 if proxy.status == forward.status == 403 else 0
        raise ApiError(status, f"by proxy: {proxy}; by port-forward: {forward}")

    async def _by_proxy(self, path: str, query: Mapping[str, str]) -> Reply:
        target = self._target
        base = resource_path("pods" if target.selector is None else "services", target.namespace)
        proxy = f"{base}/{'https' if target.tls else 'http'}:{target.name}:{target.port}/proxy"
        try:
            return Reply(200, await self._cluster.get(proxy + path, query, self._headers))
        except ApiError as error:
            if not error.status or error.body.get("kind") == "Status":  # the API server's own
                raise
            return Reply(error.status, error.body, error.message)

    async def _by_forward(self, path: str, query: Mapping[str, str]) -> Reply:
        name, port = self._pod = self._pod or await self._ready_pod()
        pod, tls = resource_path("pods", self._target.namespace, name), self._target.tls
        url = f"{path}?{urlencode(query)}"
        return Reply.parse(*await forwarded_get(self._cluster, pod, port, url, tls, self._headers))

    async def _ready_pod(self) -> tuple[str, int]:
        """Its name and port. A port-forward cannot lead to the Service itself."""
        target = self._target
        if target.selector:
            labels = ",".join(f"{key}={value}" for key, value in target.selector.items())
            path = resource_path("pods", target.namespace)
            for pod in await self._cluster.all(path, labelSelector=labels):
                if is_ready(pod) and (port := _port_of(pod, target.pod_port)):
                    return pod["metadata"]["name"], port
        raise ApiError(0, "it has no ready pod")


def is_ready(pod: Json) -> bool:
    conditions = pod["status"].get("conditions") or ()
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)


def _port_of(pod: Json, wanted: int | str) -> int | None:
    if isinstance(wanted, int):
        return wanted
    ports = (port for each in pod["spec"]["containers"] for port in each.get("ports") or ())
    return next((port["containerPort"] for port in ports if port.get("name") == wanted), None)
