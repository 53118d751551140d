"""The HTTP server: metrics and health."""

import asyncio
import contextlib
import errno
import logging
import os
import ssl
from collections.abc import AsyncIterator
from typing import NamedTuple

from aiohttp import web

from throttlewatch.daemon.web.connections import bounded, is_our_fault
from throttlewatch.daemon.web.scrapes import Metrics
from throttlewatch.errors import UserError
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.runtime.loops import Supervisor

_IDLE_SECONDS = 330.0  # Prometheus closes its idle connections after five minutes
_HANDSHAKE_SECONDS = 10.0


class Address(NamedTuple):
    """A host and a port to listen on."""

    host: str  # empty for every address
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def make_app(metrics: Metrics, monitor: Monitor, supervisor: Supervisor) -> web.Application:
    async def healthz(_: web.Request) -> web.Response:
        # An API server or Alertmanager that is away fails no loop: a restart would not help.
        loops = supervisor.health()
        unhealthy = any(loop.unhealthy for loop in loops)
        lines = ["unhealthy" if unhealthy else "ok"] + [
            f"{loop.name}: {loop.failures} failures, last success {loop.success_age_seconds:.0f} s "
            f"ago, heartbeat overdue by {loop.overdue_seconds:.0f} s"
            for loop in loops
            if loop.unhealthy or loop.failing
        ]
        return web.Response(status=503 if unhealthy else 200, text="\n".join(lines) + "\n")

    async def readyz(_: web.Request) -> web.Response:
        if not monitor.ready:
            return web.Response(status=503, text="waiting for the first sample\n")
        return web.Response(text="ok\n")

    app = web.Application(client_max_size=1024)
    app.router.add_get("/metrics", metrics.handle)
    app.router.add_get("/healthz", healthz)
    app.router.add_get("/readyz", readyz)
    return app


@contextlib.asynccontextmanager
async def listening(
    app: web.Application, address: Address, tls: ssl.SSLContext | None = None
) -> AsyncIterator[Address]:
    logging.getLogger("aiohttp.server").addFilter(is_our_fault)
    runner = web.AppRunner(
        app,
        access_log=None,
        shutdown_timeout=1.0,
        keepalive_timeout=_IDLE_SECONDS,
        handler_cancellation=True,
    )
    await runner.setup()
    assert runner.server
    try:
        server = await asyncio.get_running_loop().create_server(
            bounded(runner.server),
            address.host or None,
            address.port,
            ssl=tls,
            ssl_handshake_timeout=_HANDSHAKE_SECONDS if tls else None,
        )
    except (OSError, UnicodeError) as error:
        await runner.cleanup()
        code = getattr(error, "errno", 0)
        cause = os.strerror(code) if code in errno.errorcode else "no such host"
        raise UserError(
            f"cannot listen on {address}: {cause}; choose another --web.listen-address"
        ) from None
    try:
        yield Address(*server.sockets[0].getsockname()[:2])
    finally:
        server.close()
        await runner.cleanup()
