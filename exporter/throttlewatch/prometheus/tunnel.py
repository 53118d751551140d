"""The way to a Service through the API server: by its proxy, or else by port-forward."""

import asyncio
import shlex
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from urllib.parse import urlencode

from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import Cluster, explained, resource_path
from throttlewatch.kube.client.portforward import forwarded_get
from throttlewatch.kube.model.pods import Json
from throttlewatch.prometheus.client import TooLargeError
from throttlewatch.prometheus.services import Service
from throttlewatch.runtime.replies import Reply

_TRY_SECONDS = 5.0  # a firewall between the control plane and the pods drops packets

_Way = Callable[[str, Mapping[str, str]], Awaitable[Reply]]


class UnreachableError(UserError):
    """Neither way leads to the Service."""


class Tunnel:
    """Sends queries to one Service. The first query settles which way they take."""

    address_hint = "name its port and path with --prometheus-service NAMESPACE/NAME:PORT/PATH"

    def __init__(
        self,
        cluster: Cluster,
        service: Service,
        prefix: str,
        timeout: float,
        headers: Mapping[str, str],
    ) -> None:
        self.name = f"{service.namespace}/{service.name}:{service.port}{prefix}"
        forward = ["kubectl", *cluster.kubeconfig.kubectl_options, "-n", service.namespace]
        self.login_hint = (
            "give a tenant with --header. A login cannot be sent through the API server, so run "
            f"`{shlex.join(forward)} port-forward service/{service.name} 9090:{service.port}` and "
            f"give it with --prometheus {'https' if service.tls else 'http'}://127.0.0.1:9090{prefix}"
        )
        self._cluster = cluster
        self._service = service
        self._prefix = prefix
        self._timeout = timeout
        self._headers = headers
        self._way: _Way | None = None

    async def send(self, path: str, form: Mapping[str, str]) -> Reply:
        path = self._prefix + path
        if self._way is None:
            return await self._find_way(path, form)
        try:
            async with asyncio.timeout(self._timeout):
                return await self._way(path, form)
        except TimeoutError:
            raise TooLargeError(f"{self.name} gave no answer in time") from None
        except ApiError as error:
            if error.status:
                raise UserError(f"cannot reach {self.name}: {explained(error)}") from None
            # The API client has limits of its own on time and size.
            raise TooLargeError(f"cannot read from {self.name}: {error.message}") from None

    def without_secrets(self, text: str) -> str:
        return text

    async def _find_way(self, path: str, form: Mapping[str, str]) -> Reply:
        failures = []
        for title, make_way in (("proxy", self._proxy), ("port-forward", self._port_forward)):
            try:
                async with asyncio.timeout(min(self._timeout, _TRY_SECONDS)):
                    way = await make_way()
                    reply = await way(path, form)
            except TimeoutError:
                failures.append(f"by {title}: no answer in time")
            except ApiError as error:
                failures.append(f"by {title}: {error.message}")
            else:
                self._way = way
                return reply
        raise UnreachableError(f"cannot reach {self.name} {'; '.join(failures)}")

    async def _proxy(self) -> _Way:
        return self._by_proxy

    async def _by_proxy(self, path: str, form: Mapping[str, str]) -> Reply:
        service = self._service
        target = f"{'https' if service.tls else 'http'}:{service.name}:{service.port}"
        proxy = f"{resource_path('services', service.namespace)}/{target}/proxy"
        try:
            return Reply(200, await self._cluster.get(proxy + path, form, self._headers))
        except ApiError as error:
            if not error.status or error.body.get("kind") == "Status":  # the API server's own
                raise
            if error.body:
                return Reply(error.status, error.body)
            return Reply.parse(error.status, error.message.encode())

    async def _port_forward(self) -> _Way:
        service = self._service
        if selector := ",".join(f"{key}={value}" for key, value in service.selector.items()):
            pods = resource_path("pods", service.namespace)
            for pod in await self._cluster.all(pods, labelSelector=selector):
                if _is_ready(pod) and (port := _port_of(pod, service.target_port)):
                    path = resource_path("pods", service.namespace, pod["metadata"]["name"])
                    return partial(self._by_forward, path, port)
        raise ApiError(0, "it has no ready pod")

    async def _by_forward(self, pod: str, port: int, path: str, form: Mapping[str, str]) -> Reply:
        target, tls = f"{path}?{urlencode(form)}", self._service.tls
        reply = await forwarded_get(self._cluster, pod, port, target, tls, self._headers)
        return Reply.parse(*reply)


def _is_ready(pod: Json) -> bool:
    conditions = pod["status"].get("conditions") or ()
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)


def _port_of(pod: Json, target: int | str) -> int | None:
    if isinstance(target, int):
        return target
    ports = (port for each in pod["spec"]["containers"] for port in each.get("ports") or ())
    return next((port["containerPort"] for port in ports if port.get("name") == target), None)
