"""Answers /metrics. A scraper that keeps to a schedule finds its series already encoded."""

import asyncio
import gzip
import time
from collections.abc import Callable
from typing import NamedTuple

from aiohttp import hdrs, web
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder, gzip_accepted

from throttlewatch.monitor.monitor import Monitor
from throttlewatch.monitor.snapshot import Snapshot
from throttlewatch.runtime.worker import off_the_loop
from throttlewatch.web.connections import send
from throttlewatch.web.encoder import Encoder

_LONGEST_LEAD_SECONDS = 0.5
_MOST_SCRAPERS = 8
_INTERVALS_SECONDS = (2.0, 300.0)
_JITTER_SECONDS = 0.02


_Format = tuple[str, bool]  # the content type, and whether it is compressed


class _Draft(NamedTuple):
    snapshot: Snapshot | None
    made_at: float
    body: bytes


class _Scraper(NamedTuple):
    last_at: float
    timer: asyncio.TimerHandle | None


class Metrics:
    """Encodes off the event loop, and once for all scrapers that ask at the same time."""

    def __init__(self, monitor: Monitor, encoder: Encoder, own: CollectorRegistry) -> None:
        self._monitor = monitor
        self._encoder = encoder
        self._own = own
        self._under_way: dict[_Format, asyncio.Future[bytes]] = {}
        self._drafts: dict[_Format, _Draft] = {}
        self._draft_seconds = 0.0
        self._scrapers: dict[tuple[str | None, _Format], _Scraper] = {}

    async def handle(self, request: web.Request) -> web.StreamResponse:
        encode, content_type = choose_encoder(",".join(request.headers.getall(hdrs.ACCEPT, [])))
        compress = gzip_accepted(request.headers.get(hdrs.ACCEPT_ENCODING, ""))
        wanted = content_type, compress

        def prepare() -> None:
            started, snapshot = time.monotonic(), self._monitor.snapshot()
            draft = self._drafts.get(wanted)
            # Until the next sample nothing changes but the daemon's own metrics.
            if (
                draft
                and draft.snapshot is snapshot
                and started - draft.made_at < _LONGEST_LEAD_SECONDS
            ):
                return
            pieces = (
                self._encoder.encode(snapshot, "openmetrics" in content_type) if snapshot else []
            )
            body = b"".join([*pieces, encode(self._own)])
            body = gzip.compress(body, 1, mtime=0) if compress else body
            self._drafts = {wanted: _Draft(snapshot, time.monotonic(), body)}
            self._draft_seconds = time.monotonic() - started

        def render() -> bytes:
            prepare()
            return self._drafts.pop(wanted).body

        self._expect_again((request.remote, wanted), prepare)
        if (work := self._under_way.get(wanted)) is None:
            work = self._under_way[wanted] = off_the_loop(render)
            work.add_done_callback(lambda _: self._under_way.pop(wanted))
        headers = {"Content-Type": content_type, "Vary": "Accept, Accept-Encoding"}
        encoding = {"Content-Encoding": "gzip"} if compress else {}
        return await send(request, await asyncio.shield(work), headers | encoding)

    def _expect_again(
        self, scraper: tuple[str | None, _Format], prepare: Callable[[], None]
    ) -> None:
        now, timer = time.monotonic(), None
        if known := self._scrapers.pop(scraper, None):
            if known.timer:
                known.timer.cancel()
            if _INTERVALS_SECONDS[0] <= (interval := now - known.last_at) <= _INTERVALS_SECONDS[1]:
                lead = min(_LONGEST_LEAD_SECONDS, 2 * self._draft_seconds + _JITTER_SECONDS)
                timer = asyncio.get_running_loop().call_later(
                    interval - lead, off_the_loop, prepare
                )
        self._scrapers[scraper] = _Scraper(now, timer)
        if len(self._scrapers) > _MOST_SCRAPERS:
            del self._scrapers[next(iter(self._scrapers))]
