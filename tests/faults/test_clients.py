"""Scrapers that are many, stuck or rude."""

import contextlib
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.daemon import Daemon
from tests.support.pods import container_path
from tests.support.programs import eventually, get
from tests.support.trees import FakeTree
from throttlewatch.daemon.web.connections import MAX_CONNECTIONS

PODS = 150


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clients")
    tree = FakeTree(directory / "cgroup")
    for number in range(PODS):
        tree.add(container_path(f"pod-{number}"), 100)
    with Daemon(directory, "--path.cgroup", tree.root, "--sample.interval=1s") as daemon:
        yield daemon


def sockets(daemon):
    folder = f"/proc/{daemon.process.pid}/fd"
    return sum("socket:" in os.path.realpath(f"{folder}/{name}") for name in os.listdir(folder))


def test_fifty_scrapers_at_once_get_whole_answers(daemon):
    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(get, [f"{daemon.url}/metrics", f"{daemon.url}/api/v1/pods"] * 75))

    assert {status for status, _, _ in replies} == {200}
    assert {body.count(b"throttlewatch_pod_info{") for _, _, body in replies[::2]} == {PODS}


@pytest.mark.parametrize(
    "sent", [b"", b"GET /met", b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n" * 40]
)
def test_stuck_clients_are_bounded_and_keep_nobody_out(daemon, sent):
    before = sockets(daemon)
    with contextlib.ExitStack() as stack:
        for _ in range(2 * MAX_CONNECTIONS):
            client = stack.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            client.connect(("127.0.0.1", daemon.port))
            client.sendall(sent)

        assert len(daemon.scrape().pods()) == PODS
        eventually(lambda: sockets(daemon) <= before + MAX_CONNECTIONS + 1)

    eventually(lambda: sockets(daemon) <= before)
    assert [line["event"] for line in daemon.logs()] == ["serving"]


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"GET /" + b"a" * 20_000 + b" HTTP/1.1\r\n\r\n", b"400"),
        (b"GET /metrics HTTP/1.1\r\n" + b"X: y\r\n" * 5000 + b"\r\n", b"400"),
        (
            b"POST /metrics HTTP/1.1\r\nHost: x\r\nContent-Length: 9999999999\r\n\r\n"
            + b"a" * 9999,
            b"405",
        ),
        (b"\x16\x03\x01 not HTTP\r\n\r\n", b"400"),
    ],
    ids=["line", "headers", "body", "noise"],
)
def test_an_oversized_request_is_refused_and_fills_no_log(daemon, sent, status):
    with socket.create_connection(("127.0.0.1", daemon.port), 20) as client:
        client.sendall(sent)

        assert client.recv(100).split()[1] == status
    assert len(daemon.scrape().pods()) == PODS
    assert [line["event"] for line in daemon.logs()] == ["serving"]
