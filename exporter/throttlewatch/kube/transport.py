"""Connections to one API server, with one client certificate."""

from collections.abc import Mapping
from typing import Any

import aiohttp

from throttlewatch.kube.credential import Credential
from throttlewatch.kube.server import Server, certificates_in
from throttlewatch.runtime.proxies import client_session


class Transport:
    """The `kubernetes` package's ApiClient, on a session with kubectl's proxy and TLS rules."""

    def __init__(
        self, server: Server, headers: list[tuple[str, str]], credential: Credential
    ) -> None:
        from kubernetes.aio import client

        self.server = server
        self._made_for = server, headers, credential.certificate
        self._headers = headers + ([] if server.compression else [("Accept-Encoding", "identity")])
        self._tls = server.tls(credential.certificate, credential.key) if server.uses_tls else None
        configuration = client.Configuration()
        configuration.host = server.url
        configuration.ca_cert_data = certificates_in(server.ca)  # or it loads the system's CAs
        configuration.tls_server_name = server.tls_name or None
        self._client = client.ApiClient(configuration)
        self._client.user_agent = "throttlewatch"
        self._client.rest_client.pool_manager = self.session()

    def suits(self, server: Server, headers: list[tuple[str, str]], credential: Credential) -> bool:
        return self._made_for == (server, headers, credential.certificate)

    def session(self) -> aiohttp.ClientSession:
        return client_session(
            self.server.url, proxy_url=self.server.proxy_url, tls=self._tls, headers=self._headers
        )

    async def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        body: Any,
        headers: Mapping[str, str],
    ) -> aiohttp.ClientResponse:
        request = await self._client.param_serialize(
            method,
            path,
            query_params=list((query or {}).items()),
            header_params={"Accept": "application/json", **headers},
            body=body,
        )
        # The package's default is a total of five minutes, which would cut a watch.
        no_total = aiohttp.ClientTimeout(total=None)
        reply = await self._client.call_api(*request, _request_timeout=no_total)
        response: aiohttp.ClientResponse = reply.response
        return response

    async def close(self) -> None:
        await self._client.close()
