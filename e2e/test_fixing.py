"""From an alert to the fix, as a user goes: its pod, `explain`, and the command as printed."""

import json
import re
import shlex

import pytest

from e2e.alerts import alerting_prometheus
from e2e.node import output
from e2e.workloads import container, deployment
from tests.support.programs import eventually, get


@pytest.fixture(scope="module")
def prometheus(namespace, release, tmp_path_factory):
    work = container("burst 30 500", cpu="100m", requests={"cpu": "50m"})
    namespace.apply(deployment("rolled", work), deployment("resized", work))
    home = tmp_path_factory.mktemp("prometheus")
    with (
        release.connect() as daemon,
        alerting_prometheus(home, daemon, interval="3s") as server,
    ):
        yield server


def alerts(prometheus, workload):
    query = f'ALERTS{{alertname="PodCPUThrottled",alertstate="firing",workload="{workload}"}}'
    return [labels for labels, _ in prometheus.query(query)]


def printed_command(prometheus, pod):
    """The arguments of the alert's own command."""
    firing = json.loads(get(f"{prometheus.url}/api/v1/alerts")[2])["data"]["alerts"]
    [command] = (
        each["annotations"]["command"]
        for each in firing
        if (each["labels"]["alertname"], each["labels"].get("pod")) == ("PodCPUThrottled", pod)
    )
    program, *arguments = shlex.split(command)
    assert program == "throttlewatch"
    return arguments


def assert_explained_when_gone(node, namespace, prometheus, pod, arguments):
    """The lab's Prometheus has no Service, so as printed the command turns to the present pods."""
    eventually(lambda: pod not in namespace.kubectl("get", "pods", "-o", "name"), 120, every=1)

    present, past = node.cli(*arguments), node.cli(*arguments, "--prometheus", prometheus.url)

    print(present.stdout, past.stdout)
    assert (present.returncode, past.returncode) == (0, 0), present.stderr + past.stderr
    assert "These are the present pods of Deployment rolled" in " ".join(present.stdout.split())
    assert past.stdout.startswith("This pod is gone. This is from Prometheus")
    assert f"{pod} (Deployment rolled" in past.stdout
    assert "The 100m CPU limit of container app was hit" in " ".join(past.stdout.split())


def test_top_reaches_the_node_by_port_forward(node, namespace, prometheus):
    eventually(lambda: alerts(prometheus, "rolled") and alerts(prometheus, "resized"), 180, every=1)

    result = node.cli("top", "--once", "-n", namespace.name, "-l", "app=rolled")

    print(result.stdout)
    assert re.search(r"/rolled-\S+ +[\d.]+% .* 50m +100m ", result.stdout), result.stderr


@pytest.mark.parametrize(
    ("workload", "pick"), [("resized", "patch pod"), ("rolled", "patch deployment")]
)
def test_the_pasted_command_ends_the_alert(node, namespace, prometheus, workload, pick):
    [alert] = eventually(lambda: alerts(prometheus, workload), 180, every=1)
    arguments = printed_command(prometheus, alert["pod"])

    def story():
        text = node.cli(*arguments).stdout
        # In its first two minutes it counts as starting, and gets only a step to try.
        return "Or in place" in text and "next step" not in text and text

    text = eventually(story, 240, every=3)
    print(text)
    assert text.startswith(f"{namespace.name}/{alert['pod']} ")
    command = next(line for line in text.splitlines() if pick in line)

    output("bash", "-c", command)

    namespace.kubectl("rollout", "status", f"deployment/{workload}", "--timeout=180s")
    eventually(lambda: not alerts(prometheus, workload), 120, every=1)

    def calm():
        listing = node.cli("top", "-n", namespace.name, "-l", f"app={workload}", "-o", "json")
        pods = json.loads(listing.stdout)["pods"]
        print([(pod["pod"], pod["throttle_ratio"]) for pod in pods])
        return pods and all((pod["throttle_ratio"] or 0) < 0.05 for pod in pods)

    eventually(calm, 60, every=2)
    if workload == "rolled":  # the rollout has deleted the alert's pod
        assert_explained_when_gone(node, namespace, prometheus, alert["pod"], arguments)
