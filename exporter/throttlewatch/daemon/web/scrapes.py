"""Answers /metrics."""

import asyncio
import gzip
import io
from itertools import chain

from aiohttp import hdrs, web
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder, gzip_accepted

from throttlewatch.daemon.web.connections import send
from throttlewatch.daemon.web.encoder import Encoder
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.runtime.worker import Worker


class Metrics:
    """Encodes off the event loop, and once for all scrapers that ask at the same time."""

    def __init__(
        self, monitor: Monitor, encoder: Encoder, own: CollectorRegistry, worker: Worker
    ) -> None:
        self._monitor = monitor
        self._encoder = encoder
        self._own = own
        self._worker = worker
        self._under_way: dict[tuple[str, bool], asyncio.Future[bytes]] = {}

    async def handle(self, request: web.Request) -> web.StreamResponse:
        encode, content_type = choose_encoder(",".join(request.headers.getall(hdrs.ACCEPT, [])))
        compress = gzip_accepted(request.headers.get(hdrs.ACCEPT_ENCODING, ""))
        wanted = content_type, compress

        def render() -> bytes:
            snapshot, own = self._monitor.snapshot(), encode(self._own)
            openmetrics, body = "openmetrics" in content_type, io.BytesIO()
            pieces = self._encoder.encode(snapshot, openmetrics) if snapshot else ()
            # Piece by piece, so that the text is never in memory twice.
            if compress:
                with gzip.GzipFile(fileobj=body, mode="wb", compresslevel=1, mtime=0) as packed:
                    packed.writelines(chain(pieces, [own]))
            else:
                body.writelines(chain(pieces, [own]))
            return body.getvalue()

        if (work := self._under_way.get(wanted)) is None:
            work = self._under_way[wanted] = self._worker.run(render)
            work.add_done_callback(lambda _: self._under_way.pop(wanted))
        headers = {"Content-Type": content_type, "Vary": "Accept, Accept-Encoding"}
        encoding = {"Content-Encoding": "gzip"} if compress else {}
        return await send(request, await asyncio.shield(work), headers | encoding)
