"""The JSON routes."""

import asyncio
import gzip
import json
from collections.abc import Callable

from aiohttp import web
from prometheus_client.exposition import gzip_accepted

from throttlewatch.api.builder import node_document, pod_document
from throttlewatch.kube.pods import Json
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.monitor.snapshot import Snapshot
from throttlewatch.runtime.worker import off_the_loop
from throttlewatch.web.connections import send

_HEADERS = {
    "Content-Type": "application/json; charset=utf-8",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def add_api(app: web.Application, monitor: Monitor, node: str | None) -> None:
    one_at_a_time = asyncio.Lock()  # so that a scrape waits behind one of these at most

    async def answer(
        request: web.Request, build: Callable[[Snapshot], Json | None]
    ) -> web.StreamResponse:
        compress = gzip_accepted(request.headers.get("Accept-Encoding", ""))

        def render() -> tuple[int, bytes]:
            status, document = 200, None
            if (snapshot := monitor.snapshot()) is None:
                status, document = 503, {"error": "waiting for the first sample"}
            elif (document := build(snapshot)) is None:
                status, document = 404, {"error": "no such pod has cgroups on this node"}
            body = json.dumps(document, separators=(",", ":")).encode()
            return status, gzip.compress(body, 1, mtime=0) if compress else body

        async with one_at_a_time:
            status, body = await off_the_loop(render)
        encoding = {"Content-Encoding": "gzip"} if compress else {}
        return await send(request, body, _HEADERS | encoding, status)

    async def all_pods(request: web.Request) -> web.StreamResponse:
        only = request.query.get("namespace") or None
        return await answer(
            request, lambda snapshot: node_document(snapshot, monitor.policy, node, only)
        )

    async def one_pod(request: web.Request) -> web.StreamResponse:
        wanted = request.match_info["namespace"], request.match_info["pod"]

        def build(snapshot: Snapshot) -> Json | None:
            pod = next((p for p in snapshot.pods if (p.namespace, p.name) == wanted), None)
            return pod_document(pod, snapshot, monitor.policy, node) if pod else None

        return await answer(request, build)

    app.router.add_get("/api/v1/pods", all_pods)
    app.router.add_get("/api/v1/pods/{namespace}/{pod:.+}", one_pod)  # _host pods are paths
