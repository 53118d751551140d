"""One replica's delivery. A stand-in shows the faults that the real server cannot be made to."""

import asyncio
import email.utils
import time
from datetime import datetime

import pytest

from tests.support.alertmanager import Alertmanager, Listener, Webhook
from tests.support.cluster import make_certificate
from throttlewatch.daemon.alerting import alertmanager
from throttlewatch.daemon.alerting.alertmanager import DeliveryError, Replica
from throttlewatch.daemon.alerting.condition import identity
from throttlewatch.daemon.alerting.state import Alert
from throttlewatch.runtime.credentials import Credentials
from throttlewatch.runtime.loops import Supervisor


def alert(pod, resolved=False, node="n1"):
    labels = identity({"alertname": "PodCPUThrottled", "pod": pod, "node": node})
    now = time.monotonic()
    return Alert(labels, {"summary": "held"}, now - 30, now if resolved else None)


async def until(check, seconds=20):
    async with asyncio.timeout(seconds):
        while not check():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


@pytest.fixture
async def replica():
    def start(url, resend=1.0, timeout=10.0, **credentials):
        replica = Replica(url, Credentials(**credentials), resend, timeout)
        replica.start(supervisor.task("alertmanager"))
        return replica

    async with Supervisor() as supervisor:
        yield start
        assert not any(loop.failures for loop in supervisor.health())


async def test_alerts_wait_while_the_real_server_is_down(replica, stack, tmp_path):
    server = Alertmanager(tmp_path, stack.enter_context(Webhook()))
    sender = replica(server.url)
    sender.submit([alert("web")])
    await until(lambda: sender.errors)

    stack.enter_context(server)
    await until(lambda: not sender.queue)

    assert [a["labels"]["pod"] for a in server.alerts()] == ["web"]


@pytest.mark.parametrize("fault", [400, 500, 302, "slow"])
async def test_no_firing_alert_is_lost_to_a_fault(replica, stack, fault):
    server = stack.enter_context(Listener())
    server.answer = lambda *_: (time.sleep(1) or 200 if fault == "slow" else fault, b"no")
    sender = replica(server.url, timeout=0.3)
    sender.submit([alert("web")])
    await until(lambda: sender.errors)
    assert (sender.up, len(sender.queue)) == (False, 1)

    accepted = []
    server.answer = lambda _, body: (accepted.extend(body) or 200, b"")
    await until(lambda: sender.up and not sender.queue)

    assert [a["labels"]["pod"] for a in accepted] == ["web"]


async def test_a_full_queue_drops_resolves_first(monkeypatch):
    monkeypatch.setattr(alertmanager, "MAX_QUEUED", 2)
    sender = Replica("http://127.0.0.1:1", Credentials(), 60)

    sender.submit([alert("a"), alert("b", resolved=True), alert("c"), alert("a")])

    assert [dict(labels)["pod"] for labels in sender.queue] == ["a", "c"]
    assert sender.dropped == 1


async def test_times_follow_alertmanagers_clock(replica, stack):
    server = stack.enter_context(Listener())
    server.headers["Date"] = email.utils.formatdate(time.time() + 3600, usegmt=True)
    sender = replica(server.url, resend=60)

    sender.submit([alert("web")])
    await until(lambda: not sender.queue)

    ends_at = datetime.fromisoformat(server.requests[-1][2][0]["endsAt"]).timestamp()
    assert ends_at == pytest.approx(time.time() + 3600 + 240, abs=30)


async def test_only_this_nodes_alerts_are_taken_back(replica, stack, tmp_path):
    server = stack.enter_context(Alertmanager(tmp_path, stack.enter_context(Webhook())))
    sender = replica(server.url, resend=60)
    ours = alert("web", node='n"1,ü')
    sender.submit([ours, alert("other", node="n2"), alert("old", resolved=True, node='n"1,ü')])
    await until(lambda: not sender.queue)

    taken = await sender.active_alerts({"node": 'n"1,ü'})

    assert [(a.labels, a.annotations) for a in taken] == [ours[:2]]
    assert taken[0].fired_at == pytest.approx(ours.fired_at, abs=3)


@pytest.mark.parametrize("body", [b"<html>", b"[1]", b'[{"labels": {}}]', b"[" * 100_000])
async def test_a_strange_reply_is_no_alert(stack, body):
    server = stack.enter_context(Listener())
    server.answer = lambda *_: (200, body)

    with pytest.raises(DeliveryError, match="not a list of alerts"):
        await Replica(server.url, Credentials(), 60).active_alerts({})


async def test_mutual_tls_and_basic_auth(replica, stack, tmp_path):
    certificate, key = map(str, make_certificate(tmp_path))
    web = {
        "tls_server_config": {
            "cert_file": certificate,
            "key_file": key,
            "client_ca_file": certificate,
            "client_auth_type": "RequireAndVerifyClientCert",
        },
        "basic_auth_users": {"tw": "$2b$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW"},
    }
    server = stack.enter_context(Alertmanager(tmp_path, stack.enter_context(Webhook()), web))
    password = tmp_path / "password"
    password.write_text("wrong\n")
    login = {"username": "tw", "password_file": str(password), "key_file": key}
    sender = replica(server.url, ca_file=certificate, cert_file=certificate, **login)
    distrusting = replica(server.url, cert_file=certificate, **login)
    sender.submit([alert("web")])
    await until(lambda: sender.errors)

    password.write_text("secret\n")
    distrusting.submit([alert("web")])

    await until(lambda: sender.up and distrusting.errors)
    assert not distrusting.up


async def test_a_rotated_bearer_token_is_used(replica, stack, tmp_path):
    server, token = stack.enter_context(Listener()), tmp_path / "token"
    token.write_text("first\n")
    sender = replica(server.url, bearer_token_file=str(token))
    for text in ("first", "second"):
        token.write_text(text)
        sender.submit([alert("web")])
        await until(lambda: not sender.queue)

    sent = [headers["Authorization"] for _, headers, _ in server.requests]
    assert sent == ["Bearer first", "Bearer second"]
