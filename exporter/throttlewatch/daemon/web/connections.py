"""Keeps clients that are stuck, or too many, from using up the daemon's memory and descriptors."""

import asyncio
import logging
import resource
from collections.abc import Callable, Mapping

from aiohttp import web
from aiohttp.http import HttpProcessingError

MAX_CONNECTIONS = 100
SEND_SECONDS = 30.0
_PIECE_BYTES = 65536


def bounded(server: web.Server) -> Callable[[], asyncio.Protocol]:
    """The oldest connection makes way: a scraper reconnects, and a probe always gets in."""
    allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    most = MAX_CONNECTIONS if allowed < 0 else min(MAX_CONNECTIONS, allowed // 4)

    def trim() -> None:
        open_ones = [each.transport for each in server.connections if each.transport]
        for transport in open_ones[: max(0, len(open_ones) - most)]:
            transport.abort()

    def accept() -> asyncio.Protocol:
        asyncio.get_running_loop().call_later(0.01, trim)  # by then it counts as open
        return server()

    return accept


async def send(
    request: web.Request, body: bytes, headers: Mapping[str, str], status: int = 200
) -> web.StreamResponse:
    """In pieces, so that a client that does not read holds one piece and not a copy of it all."""
    response = web.StreamResponse(status=status, headers=headers)
    response.content_length = len(body)
    try:
        async with asyncio.timeout(SEND_SECONDS):
            await response.prepare(request)
            for start in range(0, 0 if request.method == "HEAD" else len(body), _PIECE_BYTES):
                await response.write(memoryview(body)[start : start + _PIECE_BYTES])
            await response.write_eof()
    except (TimeoutError, ConnectionError):
        if request.transport:
            request.transport.abort()
    return response


def is_our_fault(record: logging.LogRecord) -> bool:
    """A bad request gets its 400. Logging each would let anyone fill the log."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
