"""Connections to one API server, with one client certificate."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp

from throttlewatch.kube.auth.server import Server, certificates_in
from throttlewatch.runtime.proxies import client_session


class Transport:
    """The `kubernetes` package's REST client, on a session with kubectl's proxy and TLS rules."""

    def __init__(
        self, server: Server, headers: list[tuple[str, str]], certificate: bytes, key: bytes
    ) -> None:
        # Slow to import, and --help does not need them.
        from kubernetes.aio.client import Configuration
        from kubernetes.aio.client.rest import RESTClientObject

        self.server = server
        self.made_for = server, headers, certificate, key
        self._headers = headers + ([] if server.compression else [("Accept-Encoding", "identity")])
        self._tls = server.tls(certificate, key) if server.uses_tls else None
        configuration = Configuration()
        configuration.ca_cert_data = certificates_in(server.ca)  # or it loads the system's CAs
        configuration.tls_server_name = server.tls_name or None
        self._client = RESTClientObject(configuration)
        self._client.pool_manager = self.session()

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
        url = self.server.url + path + (f"?{urlencode(query, quote_via=quote)}" if query else "")
        sent = {"Accept": "application/json", "User-Agent": "throttlewatch", **headers}
        # The package's default is a total of five minutes, which would cut a watch.
        no_total = aiohttp.ClientTimeout(total=None)
        reply = await self._client.request(method, url, sent, body, _request_timeout=no_total)
        response: aiohttp.ClientResponse = reply.response
        return response

    async def close(self) -> None:
        await self._client.close()
