"""HTTP sessions that choose their proxy as Go does, and so as kubectl and Prometheus do.

aiohttp's own `trust_env` knows no CIDRs and no SOCKS, proxies loopback, and reads ~/.netrc.
"""

import contextlib
import ipaddress
import os
import ssl
from typing import Any

import aiohttp
from yarl import URL

from throttlewatch.errors import UserError
from throttlewatch.runtime.credentials import basic_auth
from throttlewatch.runtime.tls import client_context

_SOCKS = ("socks5", "socks5h")


def client_session(
    url: str,
    *,
    proxy_url: str | None = None,
    tls: ssl.SSLContext | None = None,
    **session_options: Any,
) -> aiohttp.ClientSession:
    """A session for the server at `url`. `tls` is for requests that give no `ssl=` of their own.

    A proxy's failure is an aiohttp.ClientError, and never quotes the proxy's password.
    """
    proxy = proxy_for(url, proxy_url)
    if proxy and proxy.scheme == "https":
        tls = tls or client_context()  # the same rules as for a server
    if proxy and proxy.scheme in _SOCKS:
        from throttlewatch.runtime.socks import SocksConnector

        session_options["connector"] = SocksConnector(proxy, tls)
    elif tls:
        session_options["connector"] = aiohttp.TCPConnector(ssl=tls)
    if proxy and proxy.scheme not in _SOCKS:
        session_options["proxy"] = proxy.with_user(None)
        session_options["middlewares"] = (*session_options.get("middlewares", ()), _log_in(proxy))
    return aiohttp.ClientSession(trust_env=False, **session_options)


def proxy_for(url: str, proxy_url: str | None = None) -> URL | None:
    """`proxy_url` if there is one, whatever NO_PROXY says; otherwise the environment's choice."""
    if proxy_url:
        return _parse(proxy_url, "the proxy URL")
    target = URL(url)
    name = "HTTPS_PROXY" if target.scheme in ("https", "wss") else "HTTP_PROXY"
    address = _variable(name)
    if not address or _is_direct(target, _variable("NO_PROXY")):
        return None
    return _parse(address if "://" in address else f"http://{address}", name)


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _parse(text: str, origin: str) -> URL:
    with contextlib.suppress(ValueError):
        proxy = URL(text)
        if proxy.scheme in ("http", "https", *_SOCKS) and proxy.host:
            return proxy
    raise UserError(
        f"{origin} is not usable; write it like http://HOST:PORT, with http, https or socks5"
    )


def _is_direct(target: URL, no_proxy: str) -> bool:
    host = (target.raw_host or "").lower()
    address = _address(host)
    if host == "localhost" or (address and address.is_loopback):
        return True
    for entry in filter(None, map(str.strip, no_proxy.lower().split(","))):
        if entry == "*":
            return True
        if "/" in entry:
            with contextlib.suppress(ValueError):
                if address and address in ipaddress.ip_network(entry, strict=False):
                    return True
            continue
        name, port = entry, ""
        if ":" in entry and not _address(entry):
            name, _, port = entry.rpartition(":")
        if name and port in ("", str(target.port)) and _covers(name, host):
            return True
    return False


def _covers(name: str, host: str) -> bool:
    if address := _address(host):
        return address == _address(name.strip("[]"))
    if name.startswith((".", "*.")):  # subdomains only
        return host.endswith(name.removeprefix("*"))
    return host == name or host.endswith(f".{name}")


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _log_in(proxy: URL) -> aiohttp.ClientMiddlewareType:
    login = {}
    if proxy.user or proxy.password:
        login["Proxy-Authorization"] = basic_auth(proxy.user or "", proxy.password or "")

    async def middleware(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        # aiohttp would show the session's headers, a token among them, to the proxy in CONNECT.
        request.update_proxy(request.proxy, None, login)
        if not request.is_ssl():
            request.headers.update(login)
        return await send(request)

    return middleware
