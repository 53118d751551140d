"""The choice between proxy and port-forward, against a stand-in for the API server."""

import asyncio

import pytest
from aiohttp import web

from tests.kube.test_portforward import OK, forward, replying
from tests.support.cluster import write_kubeconfig
from tests.support.programs import free_port
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import Cluster, Kubeconfig
from throttlewatch.kube.client.tunnel import Target, Tunnel

PODS = "/api/v1/namespaces/a/pods"
STATUS = {"kind": "Status", "message": "no"}


def answering(status, document):
    async def handle(_):
        return web.json_response(document, status=status)

    return handle


async def hanging(_):
    await asyncio.Event().wait()


@pytest.fixture
def ask(tmp_path):
    async def run(proxy, port_forward, seconds=60, head_start=60):
        app = web.Application()
        app.router.add_get(PODS + "/{pod}/proxy/x", proxy)
        app.router.add_get(PODS + "/{pod}/portforward", port_forward)
        runner, api_port = web.AppRunner(app, handler_cancellation=True), free_port()
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", api_port).start()
        config = write_kubeconfig(tmp_path / "config", f"http://127.0.0.1:{api_port}", {})
        try:
            async with (
                replying(OK + b'\r\n{"by": "forward"}') as port,
                Cluster(Kubeconfig(str(config))) as cluster,
            ):
                tunnel = Tunnel(cluster, Target("a", "pod", port, False), {})
                try:
                    reply = await tunnel.find_way("/x", {}, seconds, head_start)
                except ApiError as error:
                    return error
                return reply.status, reply.document, tunnel.is_forwarded
        finally:
            await runner.cleanup()

    return run


@pytest.mark.parametrize("status", [200, 404])
async def test_an_answer_by_proxy_opens_no_port_forward(ask, status):
    opened = []

    async def watched(request):
        opened.append(request)
        return await forward(request)

    assert await ask(answering(status, {"by": "proxy"}), watched) == (
        status,
        {"by": "proxy"},
        False,
    )
    assert not opened


@pytest.mark.parametrize(
    ("proxy", "head_start"),
    [(answering(403, STATUS), 60), (answering(503, {"from": "a sidecar"}), 60), (hanging, 0)],
    ids=["forbidden", "sidecar", "hanging"],
)
async def test_port_forward_takes_over(ask, proxy, head_start):
    assert await ask(proxy, forward, head_start=head_start) == (200, {"by": "forward"}, True)


async def test_the_targets_own_refusal_is_kept_where_port_forward_fails(ask):
    refusal = {"error": "no org id"}

    assert await ask(answering(401, refusal), answering(403, STATUS)) == (401, refusal, False)


@pytest.mark.parametrize(("by_proxy", "status"), [(403, 403), (503, 0), (404, 0)])
async def test_only_two_refusals_are_a_missing_permission(ask, by_proxy, status):
    failure = await ask(answering(by_proxy, STATUS), answering(403, STATUS))

    assert failure.status == status


async def test_two_silent_ways_end_at_the_deadline(ask):
    failure = await ask(hanging, hanging, seconds=0.2, head_start=0)

    assert failure.message.count("no answer in time") == 2
