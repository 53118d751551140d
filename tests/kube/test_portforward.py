"""A mock API server speaks the kubelet's port-forward protocol, in front of real servers."""

import asyncio
import contextlib
import json
import ssl
import time
from http.client import HTTPConnection
from urllib.request import urlopen

import pytest
from aiohttp import web

from tests.support.cluster import make_certificate, write_kubeconfig
from tests.support.daemon import Daemon
from tests.support.programs import free_port
from throttlewatch.kube.client import portforward
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import Cluster, Kubeconfig

POD = "/api/v1/namespaces/monitoring/pods/daemon"
OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n3\r\ncde\r\n"


async def forward(request):
    tunnel = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
    await tunnel.prepare(request)
    port = int(request.query["ports"])
    for channel in (b"\0", b"\1"):
        await tunnel.send_bytes(channel + port.to_bytes(2, "little"))
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        await tunnel.send_bytes(b"\1error forwarding port: connection refused")
        return tunnel

    async def downstream():
        while data := await reader.read(7):  # so that every line is split
            await tunnel.send_bytes(b"\0" + data)
        await tunnel.close()

    pump = asyncio.create_task(downstream())
    with contextlib.closing(writer):
        async for message in tunnel:
            writer.write(message.data[1:])
    pump.cancel()
    return tunnel


@pytest.fixture
async def get(tmp_path):
    app = web.Application()
    app.router.add_get(f"{POD}/portforward", forward)
    runner, api_port = web.AppRunner(app), free_port()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", api_port).start()
    write_kubeconfig(tmp_path / "config", f"http://127.0.0.1:{api_port}", {"token": "t"})
    async with Cluster(Kubeconfig(str(tmp_path / "config"))) as cluster:
        yield lambda port, target="/", tls=False: portforward.forwarded_get(
            cluster, POD, port, target, tls
        )
    await runner.cleanup()


@contextlib.asynccontextmanager
async def listening(handle, context=None):
    async with await asyncio.start_server(handle, "127.0.0.1", 0, ssl=context) as server:
        yield server.sockets[0].getsockname()[1]


def replying(data, context=None):
    async def handle(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(data)
        writer.close()

    return listening(handle, context)


@pytest.mark.parametrize("tls", [False, True])
async def test_a_real_daemon(get, tree, stack, tmp_path, tls):
    certificate, key = make_certificate(tmp_path)
    options = ["--web.tls-cert-file", certificate, "--web.tls-key-file", key] if tls else []
    daemon = Daemon(tmp_path, "--path.cgroup", tree.root, *options)
    if tls:
        trusting = ssl.create_default_context(cafile=certificate)
        url = f"https://127.0.0.1:{daemon.port}/readyz"
        daemon.ready = lambda: urlopen(url, context=trusting).read()
    stack.enter_context(daemon)

    found = await get(daemon.port, "/api/v1/pods", tls)
    missing = await get(daemon.port, "/api/v1/pods/no/such", tls)

    assert (found[0], missing[0]) == (200, 404)
    assert "pods" in json.loads(found[1])


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize(
    "data", [CHUNKED + b"0\r\n\r\n", OK + b"\r\nabcde"], ids=["chunked", "until-closed"]
)
async def test_a_reply_without_a_length(get, tmp_path, data, tls):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*make_certificate(tmp_path))

    async with replying(data, context if tls else None) as port:
        assert await get(port, tls=tls) == (200, b"abcde")


async def test_a_reply_that_ends_before_it_has_been_read(get, monkeypatch):
    read, body = HTTPConnection.getresponse, b"x" * 8000  # in pieces, more than a socket holds
    monkeypatch.setattr(HTTPConnection, "getresponse", lambda self: time.sleep(0.5) or read(self))

    async with replying(OK + b"\r\n" + body) as port:
        assert await get(port) == (200, body)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CHUNKED, "IncompleteRead"),
        (OK + b"Content-Length: 9\r\n\r\nabc", "IncompleteRead"),
        (OK + b"\r\n" + b"x" * 101, "the reply is larger than"),
        (b"SSH-2.0\r\n", "SSH-2.0"),
        (b"", "closed connection"),
    ],
    ids=["chunks-cut", "body-cut", "too-large", "not-http", "empty"],
)
async def test_a_bad_reply_is_an_api_error(get, monkeypatch, data, message):
    monkeypatch.setattr(portforward, "MAX_REPLY_BYTES", 100)

    async with replying(data) as port:
        with pytest.raises(ApiError, match=message):
            await get(port)


@pytest.mark.parametrize("tls", [False, True])
async def test_the_kubelets_error_is_passed_on(get, tls):
    with pytest.raises(ApiError, match="error forwarding port"):
        await get(free_port(), tls=tls)


@pytest.mark.parametrize("tls", [False, True])
async def test_a_request_to_a_silent_pod_can_be_cancelled(get, tls):
    asked = asyncio.Event()

    async def handle(reader, writer):
        while await reader.read(100):
            asked.set()
        writer.close()

    async with listening(handle) as port:
        request = asyncio.create_task(get(port, tls=tls))
        await asked.wait()
        request.cancel()

        with pytest.raises(asyncio.CancelledError):
            await request
