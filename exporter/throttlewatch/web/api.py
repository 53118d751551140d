"""The JSON routes."""

import asyncio
import json
from collections.abc import Callable

from aiohttp import web

from throttlewatch.kube.pods import Json
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.monitor.snapshot import Snapshot
from throttlewatch.web.documents import node_document, pod_document


def add_api(app: web.Application, monitor: Monitor, node: str | None) -> None:
    one_at_a_time = asyncio.Lock()  # however many ask, sampling keeps its share of the interpreter

    async def answer(build: Callable[[Snapshot], Json | None]) -> web.Response:
        def render() -> tuple[int, str]:
            if (snapshot := monitor.snapshot()) is None:
                return 503, json.dumps({"error": "waiting for the first sample"})
            if (document := build(snapshot)) is None:
                return 404, json.dumps({"error": "no such pod has cgroups on this node"})
            return 200, json.dumps(document, separators=(",", ":"))

        async with one_at_a_time:
            status, text = await asyncio.to_thread(render)
        headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
        response = web.json_response(text=text, status=status, headers=headers)
        response.enable_compression()
        return response

    async def all_pods(request: web.Request) -> web.Response:
        only = request.query.get("namespace") or None
        return await answer(lambda snapshot: node_document(snapshot, monitor.policy, node, only))

    async def one_pod(request: web.Request) -> web.Response:
        wanted = request.match_info["namespace"], request.match_info["pod"]

        def build(snapshot: Snapshot) -> Json | None:
            pod = next((p for p in snapshot.pods if (p.namespace, p.name) == wanted), None)
            return pod_document(pod, snapshot, monitor.policy, node) if pod else None

        return await answer(build)

    app.router.add_get("/api/v1/pods", all_pods)
    app.router.add_get("/api/v1/pods/{namespace}/{pod:.+}", one_pod)  # _host pods are paths
