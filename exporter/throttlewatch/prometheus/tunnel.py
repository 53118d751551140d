"""The way to a Prometheus that is a Service of the cluster."""

import asyncio
import shlex
from collections.abc import Mapping

from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import Cluster, explained
from throttlewatch.kube.client.tunnel import Target, Tunnel
from throttlewatch.prometheus.client import TooLargeError
from throttlewatch.runtime.replies import Reply

_TRY_SECONDS = 10.0  # a firewall between the control plane and the pods drops packets


class UnreachableError(UserError):
    """Neither way leads to the Service."""


class InCluster:
    """Sends queries to one Service. The first answer settles which way they take."""

    address_hint = "name its port and path with --prometheus-service NAMESPACE/NAME:PORT/PATH"

    def __init__(
        self,
        cluster: Cluster,
        service: Target,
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
        self._tunnel = Tunnel(cluster, service, headers)
        self._prefix = prefix
        self._timeout = timeout

    async def send(self, path: str, form: Mapping[str, str]) -> Reply:
        path, tunnel = self._prefix + path, self._tunnel
        try:
            if not tunnel.way:
                return await tunnel.find_way(path, form, min(self._timeout, _TRY_SECONDS))
            async with asyncio.timeout(self._timeout):
                return await tunnel.way(path, form)
        except TimeoutError:
            raise TooLargeError(f"{self.name} gave no answer in time") from None
        except ApiError as error:
            if not tunnel.way:
                raise UnreachableError(f"cannot reach {self.name} {error.message}") from None
            if error.status:
                raise UserError(f"cannot reach {self.name}: {explained(error)}") from None
            # The API client has limits of its own on time and size.
            raise TooLargeError(f"cannot read from {self.name}: {error.message}") from None

    def without_secrets(self, text: str) -> str:
        return text
