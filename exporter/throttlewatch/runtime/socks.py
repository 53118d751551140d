"""Connections through a SOCKS5 proxy. aiohttp-socks would ignore a request's TLS server name."""

import asyncio
import functools
import ssl
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from python_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError, ProxyType
from python_socks.async_.asyncio import Proxy
from yarl import URL

from throttlewatch.runtime.tls import client_context
from throttlewatch.text import one_line


class SocksConnector(aiohttp.BaseConnector):
    """A connector that lets the proxy resolve names, as Go does."""

    allowed_protocol_schema_set = aiohttp.TCPConnector.allowed_protocol_schema_set

    def __init__(self, proxy: URL, tls: ssl.SSLContext | None) -> None:
        super().__init__()
        self._proxy, self._tls = proxy, tls

    # Despite its underscore, aiohttp's reference documents this as the method to override.
    async def _create_connection(
        self,
        req: aiohttp.ClientRequest,
        traces: Any,
        timeout: aiohttp.ClientTimeout,  # noqa: ASYNC109
    ) -> ResponseHandler:
        host, port = self._proxy.raw_host or "", self._proxy.port or 1080
        proxy = Proxy(ProxyType.SOCKS5, host, port, self._proxy.user, self._proxy.password, True)
        target = req.url.raw_host or ""
        try:
            tunnel = await proxy.connect(target, req.port or 0, timeout.sock_connect)
        except (ProxyError, ProxyConnectionError, ProxyTimeoutError) as error:
            raise aiohttp.ClientConnectionError(
                f"the SOCKS proxy {host}:{port} failed: {one_line(error)}"
            ) from None
        tls: dict[str, Any] = {}
        if req.is_ssl():
            tls["ssl"] = self._context_for(req)
            tls["server_hostname"] = req.server_hostname or target.rstrip(".")
        loop = asyncio.get_running_loop()
        try:
            _, handler = await loop.create_connection(
                functools.partial(ResponseHandler, loop), sock=tunnel, **tls
            )
        except OSError as error:
            raise aiohttp.ClientConnectorError(req.connection_key, error) from error
        return handler

    def _context_for(self, request: aiohttp.ClientRequest) -> ssl.SSLContext:
        if isinstance(request.ssl, ssl.SSLContext):
            return request.ssl
        return self._tls or client_context(verify=request.ssl is not False)
