"""From the last release's chart and image to this checkout's, while an alert fires."""

import contextlib
import json
import signal
import subprocess
import threading

import pytest
import yaml

from e2e.node import Namespace, output
from e2e.release import Release
from e2e.workloads import container, deployment
from tests.chart.helm import CHART
from tests.support.alertmanager import Alertmanager, Webhook
from tests.support.programs import ROOT, eventually, free_port, need
from tests.support.prometheus import Prometheus
from tests.support.released import released

VALUES = {
    "image": {"registry": "localhost", "tag": "released", "pullPolicy": "Never"},
    "sample": {"window": "15s"},
    # Shorter than the time without a daemon, so that it alone cannot keep the alert.
    "alerting": {"mode": "push", "for": "5s", "keepFiringFor": "5s"},
    "alertmanager": {"urls": ["http://10.0.2.15:9093"], "labels": {"cluster": "lab"}},
    "events": {"enabled": False},
}


@contextlib.contextmanager
def following_the_daemon(node, release):
    """A port that leads to whichever pod the DaemonSet has, as a Prometheus target does."""
    port, stop = free_port(), threading.Event()
    command = [need("kubectl"), f"--kubeconfig={node.kubeconfig}", "-n", release.namespace]
    command += ["port-forward", "--address=127.0.0.1", f"daemonset/{release.name}", f"{port}:19847"]

    def forward():
        while not stop.wait(0.5):
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                while process.poll() is None and not stop.wait(0.2):
                    pass
                process.kill()

    thread = threading.Thread(target=forward)
    thread.start()
    try:
        yield port
    finally:
        stop.set()
        thread.join()


def rules_of(node, chart, values):
    """What that chart would give Prometheus if these values chose the rules mode."""
    options = "--set=alerting.mode=rules,prometheusRule.enabled=true"
    options = options, "--set-json=alertmanager.urls=[]", "-s", "templates/prometheusrule.yaml"
    text = node.helm("template", chart, "--values=-", *options, stdin=json.dumps(values))
    return json.dumps(yaml.safe_load(text)["spec"])


@pytest.fixture
def old_chart(tmp_path):
    return released(tmp_path, "deploy/helm/throttlewatch")


def test_a_firing_alert_stays_firing_in_both_delivery_modes(node, old_chart, stack, tmp_path):
    output(ROOT / "e2e/lab/machine", "load-released")
    pushed, evaluated = hooks = [stack.enter_context(Webhook()) for _ in range(2)]
    for_push = stack.enter_context(Alertmanager(tmp_path, pushed, port=9093))
    for_rules = stack.enter_context(Alertmanager(tmp_path, evaluated))
    release = Release(node, "throttlewatch-upgraded")
    where = "--namespace", release.namespace
    node.helm(
        *("install", release.name, old_chart, *where, "--create-namespace", "--values=-"),
        stdin=json.dumps(VALUES),
    )
    stack.callback(node.helm, "uninstall", release.name, *where)
    namespace = stack.enter_context(Namespace(node, f"upgrade-{free_port()}"))
    namespace.apply(deployment("starved", container("spin", cpu="50m")))
    release.pod()
    namespace.wait_ready()
    [pod] = [item["metadata"]["name"] for item in namespace.get("pods")["items"]]
    rules = tmp_path / "rules.yaml"
    rules.write_text(rules_of(node, old_chart, VALUES))
    config = {"rule_files": [str(rules)], "alerting": for_rules.in_prometheus}
    port = stack.enter_context(following_the_daemon(node, release))
    prometheus = Prometheus(tmp_path, port, interval="2s", labels={"node": node.name}, **config)
    stack.enter_context(prometheus)

    def alerts():
        servers = for_push, for_rules
        return [a for each in servers for a in each.alerts() if a["labels"].get("pod") == pod]

    def ends():
        return [alert["endsAt"] for alert in alerts()]

    eventually(lambda: all(hook.told(pod) for hook in hooks), 180, every=1)
    before = alerts()
    # Between releases both images have the same version, so the start tells the daemons apart.
    [(_, started)] = prometheus.query("process_start_time_seconds")
    new_daemon = f"process_start_time_seconds > {started + 1}"
    rules.write_text(rules_of(node, CHART, VALUES))

    prometheus.process.send_signal(signal.SIGHUP)
    node.helm(
        *("upgrade", release.name, CHART, *where, "--reset-then-reuse-values"),
        f"--set-string=image.tag={node.image_tag}",
    )

    daemon = release.pod()
    eventually(lambda: prometheus.query(new_daemon), 120, every=1)
    # Once its window has been full for a while, the alerts rest on the new daemon's own data.
    full = f"throttlewatch_exporter_measured_seconds == 15 and on () {new_daemon}"
    eventually(lambda: prometheus.query(f"count_over_time(({full})[1m:1s]) > 20"), 120, every=1)
    # Each is sent again within a minute, by the new daemon and from the new rules.
    sent = ends()
    eventually(lambda: not set(ends()) & set(sent), 90, every=1)
    after = alerts()
    [(_, failed_scrapes)] = prometheus.query("count_over_time(up[10m]) - sum_over_time(up[10m])")
    print("failed scrapes, 2 s apart:", failed_scrapes, "before:", before, "after:", after)

    assert [hook.statuses(pod) for hook in hooks] == [["firing"], ["firing"]]
    assert len(after) == 2
    for old, new in zip(before, after, strict=True):
        assert (new["labels"], new["startsAt"][:19]) == (old["labels"], old["startsAt"][:19])
        assert new["endsAt"] > old["endsAt"]
        assert "The 50m CPU limit of container app" in new["annotations"]["description"]
    assert "reloaded firing alerts" in node.kubectl("logs", *where, daemon["metadata"]["name"])
