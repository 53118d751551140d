"""Real throttling, from the kernel through a real Alertmanager to a webhook."""

import time

import pytest

from tests.support.alertmanager import Alertmanager, Webhook, render_rules
from tests.support.cgroups import SATURATED
from tests.support.pods import raw_pod, resources, write_pods
from tests.support.programs import eventually, free_port
from tests.support.prometheus import Prometheus

LABELS = {
    "alertname": "PodCPUThrottled",
    "namespace": "shop",
    "pod": "db-0",
    "workload": "db",
    "workload_kind": "StatefulSet",
    "node": "node-1",
    "severity": "warning",
}


@pytest.fixture
def webhook(stack):
    return stack.enter_context(Webhook())


@pytest.fixture
def alertmanager(stack, tmp_path, webhook):
    return stack.enter_context(Alertmanager(tmp_path, webhook))


@pytest.fixture
def node(real_node, tmp_path):
    owner = [{"kind": "StatefulSet", "name": "db", "controller": True}]
    pods = write_pods(
        tmp_path / "pods.json",
        raw_pod("db-0", {"app": resources(limits="50m")}, ownerReferences=owner),
        raw_pod("calm", {"app": resources(limits="500m")}),
    )
    real_node.load_of_db = real_node.load(real_node.container("db-0", 50), SATURATED)
    real_node.container("calm", 500, (0.002, 0.05))
    real_node.options += ("--path.pods", pods, "--node-name=node-1", "--sample.window=3s")
    return real_node


def push_options(*urls):
    timing = ("--alert.for=1s", "--alert.keep-firing-for=1s", "--alertmanager.resend-interval=5s")
    return *timing, *(f"--alertmanager.url={url}" for url in urls)


def fires_and_resolves(node, webhook, labels):
    alert = eventually(lambda: webhook.told("db-0"))[0]
    assert alert["labels"] == labels
    assert "The 50m CPU limit of container app was hit in" in alert["annotations"]["description"]

    node.load_of_db.kill()

    # Within 15 s, or Alertmanager could have let it expire without being told.
    eventually(lambda: webhook.statuses("db-0") == ["firing", "resolved"], 15)
    assert not webhook.told("calm")


def test_rules_fire_and_resolve(node, serve, stack, tmp_path, webhook, alertmanager):
    rules = tmp_path / "rules.yaml"
    rules.write_text(render_rules(alerting__for="1s", alerting__keepFiringFor="1s"))
    config = {"rule_files": [str(rules)], "alerting": alertmanager.in_prometheus}
    daemon = serve(*node.options)
    stack.enter_context(Prometheus(tmp_path, daemon.port, labels={"node": "node-1"}, **config))

    fires_and_resolves(node, webhook, LABELS)


def test_push_fires_and_resolves_with_one_replica_down(node, serve, webhook, alertmanager):
    dead = f"http://127.0.0.1:{free_port()}"
    options = push_options(dead, alertmanager.url)
    daemon = serve(*node.options, *options, "--alertmanager.label=cluster=prod")

    fires_and_resolves(node, webhook, LABELS | {"cluster": "prod"})

    scrape = daemon.scrape()
    assert scrape.get("exporter_alertmanager_up", alertmanager=dead) == 0
    assert scrape.get("exporter_alertmanager_up", alertmanager=alertmanager.url) == 1
    assert scrape.get("exporter_alertmanager_queued_alerts", alertmanager=dead) == 1


def test_a_restart_neither_resolves_nor_fires_again(node, serve, webhook, alertmanager):
    first = serve(*node.options, *push_options(alertmanager.url))
    eventually(lambda: webhook.told("db-0"))
    before = alertmanager.alerts()[0]

    assert first.stop() == 0
    # This one could never fire by itself, so what it sends is what it took back.
    second = serve(*node.options, *push_options(alertmanager.url), "--alert.for=1h")
    eventually(lambda: alertmanager.alerts()[0]["endsAt"] > before["endsAt"])
    time.sleep(4)  # past the window, in which an inherited alert is not judged

    assert second.scrape().get("exporter_alerts", state="firing") == 1
    assert alertmanager.alerts()[0]["startsAt"][:19] <= before["startsAt"][:19]
    assert webhook.statuses("db-0") == ["firing"]
    fires_and_resolves(node, webhook, LABELS)


@pytest.mark.parametrize(
    ("option", "label"),
    [("--alert.severity=page", {"severity": "page"}), ("--alertmanager.label=a=b", {"a": "b"})],
)
def test_changed_labels_never_give_two_alerts_at_once(node, serve, alertmanager, option, label):
    options = *node.options, *push_options(alertmanager.url), "--alertmanager.resend-interval=2s"
    options += "--alert.for=0s", "--alert.min-rate=0"
    first = serve(*options)
    eventually(alertmanager.alerts)
    first.stop()
    serve(*options, option)

    def replaced():
        active = [alert["labels"] for alert in alertmanager.alerts()]
        assert len(active) <= 1
        return active == [LABELS | label]

    eventually(replaced, every=0.1)
