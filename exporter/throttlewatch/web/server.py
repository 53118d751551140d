"""The HTTP server: metrics and health."""

import asyncio
import errno
import gzip
import os
import ssl
import time
from typing import NamedTuple

from aiohttp import hdrs, web
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder, gzip_accepted

from throttlewatch.errors import UserError
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.monitor.sampler import Sampler

_STUCK_SECONDS = 120.0


class Address(NamedTuple):
    host: str  # empty for every address
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Metrics:
    """Encodes off the event loop, and once for all scrapers that ask at the same time."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._registry = registry
        self._under_way: dict[tuple[str, bool], asyncio.Future[bytes]] = {}

    async def handle(self, request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(",".join(request.headers.getall(hdrs.ACCEPT, [])))
        compress = gzip_accepted(request.headers.get(hdrs.ACCEPT_ENCODING, ""))

        def render() -> bytes:
            body = encode(self._registry)
            return gzip.compress(body, 1, mtime=0) if compress else body

        key = content_type, compress
        if (work := self._under_way.get(key)) is None:
            work = self._under_way[key] = asyncio.ensure_future(asyncio.to_thread(render))
            work.add_done_callback(lambda _: self._under_way.pop(key))
        headers = {hdrs.CONTENT_TYPE: content_type, hdrs.VARY: "Accept, Accept-Encoding"}
        if compress:
            headers[hdrs.CONTENT_ENCODING] = "gzip"
        return web.Response(body=await asyncio.shield(work), headers=headers)


def make_app(registry: CollectorRegistry, monitor: Monitor, sampler: Sampler) -> web.Application:
    async def healthz(_: web.Request) -> web.Response:
        # The API and Alertmanager have no say here: a restart would not bring them back.
        age = time.monotonic() - sampler.last_pass.ended_at
        if age > _STUCK_SECONDS + sampler.interval:
            return web.Response(status=503, text=f"no sample for {age:.0f} s\n")
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        if not monitor.ready:
            return web.Response(status=503, text="waiting for the first sample\n")
        return web.Response(text="ok\n")

    app = web.Application(client_max_size=1024)
    app.router.add_get("/metrics", Metrics(registry).handle)
    app.router.add_get("/healthz", healthz)
    app.router.add_get("/readyz", readyz)
    return app


async def listen(
    app: web.Application, address: Address, tls: ssl.SSLContext | None = None
) -> web.AppRunner:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1.0)
    await runner.setup()
    try:
        await web.TCPSite(runner, address.host or None, address.port, ssl_context=tls).start()
    except (OSError, UnicodeError) as error:
        await runner.cleanup()
        code = getattr(error, "errno", 0)
        cause = os.strerror(code) if code in errno.errorcode else "no such host"
        raise UserError(
            f"cannot listen on {address}: {cause}; choose another --web.listen-address"
        ) from None
    return runner
