"""The JSON routes."""

import asyncio
import gzip
import time
from collections.abc import Callable
from typing import Any

from aiohttp import web
from prometheus_client.exposition import gzip_accepted

from throttlewatch.api import words
from throttlewatch.api.listing import Wanted
from throttlewatch.api.schema import Document, Failure, to_json
from throttlewatch.daemon.builder import Builder
from throttlewatch.daemon.web.connections import send
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.runtime.loops import Supervisor
from throttlewatch.runtime.worker import Worker

_Body = Document | dict[str, Any]
_Build = Callable[[Builder], _Body]

_HEADERS = {
    "Content-Type": "application/json; charset=utf-8",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def add_api(
    app: web.Application,
    monitor: Monitor,
    node: str | None,
    cluster: str | None,
    supervisor: Supervisor,
    worker: Worker,
) -> None:
    one_at_a_time = asyncio.Lock()  # so that a scrape waits behind one of these at most
    # By this an open page tells a restart from a lost connection.
    headers = _HEADERS | {"Throttlewatch-Started-At": f"{time.time():.3f}"}

    def built(build: _Build) -> tuple[int, _Body]:
        if (snapshot := monitor.snapshot()) is None:
            return 503, Failure(error="waiting for the first sample")
        builder = Builder(snapshot, monitor.policy, node, supervisor.health(), cluster)
        document = build(builder)
        return 404 if isinstance(document, Failure) else 200, document

    async def answer(request: web.Request, build: _Build) -> web.StreamResponse:
        compress = gzip_accepted(request.headers.get("Accept-Encoding", ""))

        def render() -> tuple[int, bytes]:
            status, document = built(build)
            body = to_json(document, separators=(",", ":")).encode()
            return status, gzip.compress(body, 1, mtime=0) if compress else body

        async with one_at_a_time:
            status, body = await worker.run(render)
        encoding = {"Content-Encoding": "gzip"} if compress else {}
        return await send(request, body, headers | encoding, status)

    async def all_pods(request: web.Request) -> web.StreamResponse:
        try:
            wanted = Wanted.from_query(request.query)
        except ValueError as error:
            return await send(request, to_json(Failure(error=str(error))).encode(), _HEADERS, 400)
        return await answer(request, lambda builder: wanted.answer(builder.node(wanted.namespace)))

    async def one_pod(request: web.Request) -> web.StreamResponse:
        namespace, name = request.match_info["namespace"], request.match_info["pod"]
        worded = request.query.get("words") == "true"

        def build(builder: Builder) -> Document:
            if (pod := builder.pod(namespace, name, worded)) is None:
                error = words.no_such_pod(f"{namespace}/{name}", node)
                return Failure(error=error, problems=builder.problems())
            return pod

        return await answer(request, build)

    app.router.add_get("/api/v1/pods", all_pods)
    app.router.add_get("/api/v1/pods/{namespace}/{pod:.+}", one_pod)  # _host pods are paths
