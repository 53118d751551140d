"""Always-throttled workloads get their limit from one trial, and one rollout ends their alerts."""

import json
import subprocess
import time

import pytest
import yaml

from e2e.alerts import alerting_prometheus
from e2e.workloads import container, deployment
from tests.support.daemon import COMMAND, clean_environment
from tests.support.programs import eventually

WORK = "burst 50 370"
SIDECAR = container(WORK, "proxy", cpu="20m") | {"restartPolicy": "Always"}
WORKLOADS = {
    "web": deployment("web", container(WORK, cpu="20m"), replicas=3),
    "guaranteed": deployment("guaranteed", container(WORK, cpu="20m", memory="32Mi")),
    "meshed": deployment("meshed", container(), initContainers=[SIDECAR]),
}


def firing(prometheus, namespace):
    own = f'alertname="PodCPUThrottled",alertstate="firing",namespace="{namespace.name}"'
    return {labels["workload"] for labels, _ in prometheus.query(f"ALERTS{{{own}}}")}


def states(namespace):
    """By pod: what a trial must leave as it was."""
    found = {}
    for pod in namespace.get("pods")["items"]:
        status = pod["status"]
        own = status["containerStatuses"] + status.get("initContainerStatuses", [])
        running = [(each["containerID"], each["restartCount"], each["resources"]) for each in own]
        found[pod["metadata"]["name"]] = pod["spec"], pod["metadata"].get("annotations"), running
    return found


@pytest.fixture(scope="module")
def folder(tmp_path_factory, namespace):
    folder = tmp_path_factory.mktemp("git")
    for name, document in WORKLOADS.items():
        named = document | {"metadata": {"name": name, "namespace": namespace.name}}
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(json.loads(json.dumps(named))))
    namespace.kubectl("apply", "-f", folder)
    namespace.kubectl("rollout", "status", "deployments", "--timeout=300s")
    return folder


@pytest.fixture(scope="module")
def prometheus(folder, daemon, tmp_path_factory):
    home = tmp_path_factory.mktemp("prometheus")
    with alerting_prometheus(home, daemon, interval="10s") as server:
        yield server


@pytest.fixture(scope="module")
def tried(node, namespace, prometheus):
    """The JSON of each trial, and its length."""
    eventually(lambda: firing(prometheus, namespace) == WORKLOADS.keys(), 300, every=2)
    before, found = states(namespace), {}
    env = clean_environment(KUBECONFIG=str(node.kubeconfig))
    for name in WORKLOADS:  # the daemon here has too small a profiling budget for two at once
        began = time.monotonic()
        command = [*COMMAND, "try", f"deploy/{name}", "-n", namespace.name, "--yes", "-ojson"]
        done = subprocess.run(command, env=env, stdout=subprocess.PIPE, timeout=420)
        found[name] = json.loads(done.stdout) | {"seconds": time.monotonic() - began}
        print(name, found[name])
    assert states(namespace) == before
    return found


@pytest.mark.parametrize("name", WORKLOADS)
def test_one_trial_finds_a_limit(tried, name):
    found = tried[name]

    assert (found["verdict"], found["recorded"], found["restored"]) == ("enough", True, True), found
    assert found["before"]["throttle_ratio"] > 0.8
    assert found["seconds"] < 300


def test_the_other_replicas_stayed_throttled(tried):
    assert len(tried["web"]["siblings"]["pods"]) == 2
    assert tried["web"]["siblings"]["throttle_ratio"] > 0.8


@pytest.fixture(scope="module")
def rolled_out(node, namespace, prometheus, folder, tried):
    options = f"--prometheus={prometheus.url}", "-n", namespace.name, "--since=15m", "-ojson"
    options += "-f", folder, f"--kubeconfig={node.kubeconfig}"
    query = f'throttlewatch_container_cpu_tried_limit_cores{{namespace="{namespace.name}"}}'
    eventually(lambda: len(prometheus.query(f"last_over_time({query}[15m] offset 30s)")) == 3, 90)
    done = node.cli("plan", *options, "--write")
    assert done.returncode == 0, done.stderr
    namespace.kubectl("apply", "-f", folder)
    namespace.kubectl("rollout", "status", "deployments", "--timeout=300s")
    return {each["workload"]: each for each in json.loads(done.stdout)["changes"]}


def test_plan_writes_the_tried_limits_and_one_rollout_ends_the_alerts(
    namespace, prometheus, tried, rolled_out
):
    planned = {name: each["limit_cores"] for name, each in rolled_out.items()}

    assert planned == {name: each["limit_cores"] for name, each in tried.items()}
    assert rolled_out["guaranteed"]["qos"] == "Guaranteed"
    eventually(lambda: not firing(prometheus, namespace), 240, every=2)


def test_a_limit_lower_by_a_factor_of_1_4_is_too_low(node, namespace, tried, rolled_out):
    """This kernel lets a burst pass its limit by a few milliseconds, which advice does not use."""
    for name, found in tried.items():
        lower = f"--limit={1000 * found['limit_cores'] / 1.4:.0f}m"
        options = "-n", namespace.name, "-c", found["container"], lower, "--for=90s"

        done = node.cli("try", f"deploy/{name}", *options, "--yes", "-ojson")

        assert json.loads(done.stdout)["verdict"] == "not_enough", done.stdout
