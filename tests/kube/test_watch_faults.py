"""Faults that a real API server cannot be made to show on demand."""

import asyncio
import json
import time

import pytest
from aiohttp import web

from tests.support.cluster import write_kubeconfig
from tests.support.pods import raw_pod
from throttlewatch.kube.client import api as client
from throttlewatch.kube.client.api import Api
from throttlewatch.kube.client.watch import PodWatch
from throttlewatch.runtime.backoff import Backoff
from throttlewatch.runtime.loops import TaskLoop


def listing(version, *names):
    async def answer(_):
        items = [raw_pod(name) for name in names]
        return web.json_response({"metadata": {"resourceVersion": version}, "items": items})

    return answer


def events(*pairs, then_silence=False):
    async def answer(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for kind, body in pairs:
            line = json.dumps({"type": kind, "object": body}).encode() + b"\n"
            await response.write(line[:20])
            await response.write(line[20:])
        if then_silence:
            await asyncio.Event().wait()
        return response

    return answer


def refusal(status, **headers):
    async def answer(_):
        return web.Response(status=status, text="no", headers=headers)

    return answer


@pytest.fixture
def play(tmp_path):
    """Answers one request after another from a script; returns the watch and the requests."""

    async def play(*script):
        requests, done = [], asyncio.Event()

        async def handle(request):
            requests.append({**request.query, "at": time.monotonic()})
            if len(requests) > len(script):
                done.set()
                await asyncio.Event().wait()
            return await script[len(requests) - 1](request)

        runner = web.ServerRunner(web.Server(handle, handler_cancellation=True))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        api = Api(str(write_kubeconfig(tmp_path / "config", url, {"token": "t"})))
        await api.load_credentials()
        loop = TaskLoop("pods")
        watch = PodWatch(loop, api, "node-1", silence=1.0, backoff=Backoff(0.01, 0.02))
        try:
            await asyncio.wait_for(done.wait(), 20)
        finally:
            loop.stop()
            await api.close()
            await runner.cleanup()
        return watch, requests

    return play


def names(watch):
    return [pod.name for pod in watch.pods]


async def test_a_watch_resumes_from_the_last_bookmark(play):
    added = "ADDED", raw_pod("b", resourceVersion="6")
    bookmark = "BOOKMARK", {"metadata": {"resourceVersion": "9"}}

    watch, requests = await play(listing("5", "a"), events(added, bookmark))

    assert [request["resourceVersion"] for request in requests] == ["0", "5", "9"]
    assert {r["fieldSelector"].partition(",")[0] for r in requests} == {"spec.nodeName=node-1"}
    assert names(watch) == ["a", "b"]


FROM_THE_FUTURE = {"code": 504, "details": {"causes": [{"reason": "ResourceVersionTooLarge"}]}}


@pytest.mark.parametrize(
    "gone",
    [
        refusal(410),
        events(("ERROR", {"code": 410, "message": "old"})),
        events(("ERROR", FROM_THE_FUTURE)),
    ],
)
async def test_a_version_that_is_gone_replaces_the_cache(play, gone):
    watch, requests = await play(listing("5", "a"), gone, listing("8", "b"))

    assert [request.get("resourceVersion") for request in requests] == ["0", "5", None, "8"]
    assert names(watch) == ["b"]


async def test_429_waits_as_told_and_does_not_list_again(play):
    watch, requests = await play(listing("5", "a"), refusal(429, **{"Retry-After": "1"}))

    assert requests[2]["at"] - requests[1]["at"] >= 1
    assert (requests[2]["watch"], requests[2]["resourceVersion"]) == ("true", "5")
    assert (names(watch), watch.up, watch.errors) == (["a"], False, {"429": 1})


async def test_a_silent_watch_is_opened_again_and_a_silent_server_is_down(play):
    watch, _ = await play(listing("5", "a"), events(then_silence=True), lambda _: asyncio.sleep(9))

    assert (names(watch), watch.up, watch.errors) == (["a"], False, {"connection": 1})


async def test_nonsense_and_oversized_replies_are_survived(play, monkeypatch):
    monkeypatch.setattr(client, "MAX_EVENT_BYTES", 2000)

    watch, _ = await play(
        refusal(200), listing("4", "a" * 500_000), listing("5", "a"), events(("ADDED", None))
    )

    assert (names(watch), watch.errors) == (["a"], {"connection": 3})


async def test_finished_pods_are_left_out_but_a_known_ones_last_status_arrives(play, monkeypatch):
    def finished(name):
        return "MODIFIED", raw_pod(name, resourceVersion="6", status={"phase": "Failed"})

    watch, requests = await play(listing("5", "a"), events(finished("a"), finished("old")))
    assert "status.phase!=Succeeded,status.phase!=Failed" in requests[0]["fieldSelector"]
    assert [(pod.name, pod.finished) for pod in watch.pods] == [("a", True)]

    monkeypatch.setattr("throttlewatch.kube.client.watch._KEEP_FINISHED_SECONDS", 0)
    watch, _ = await play(listing("5", "a"), events(finished("a"), finished("old")))
    assert names(watch) == []


def test_backoff_doubles_with_jitter_up_to_its_bound():
    backoff = Backoff(1, 8)

    delays = [backoff.delay() for _ in range(6)]

    assert all(top / 2 <= d <= top for d, top in zip(delays, [1, 2, 4, 8, 8, 8], strict=True))
    assert len(set(delays[3:])) == 3
