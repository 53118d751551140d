"""What requests and limits do on a real kubelet. The eviction comes last: it disturbs the node."""

import json
import time

import pytest

from e2e.workloads import container, pod
from tests.support.describe import described_totals, our_totals
from tests.support.programs import eventually, get


def killed_once():
    # On v1, containerd misses a kill that comes before its start of the container has returned.
    killed = container("once /data/ran sleep 6 hold 100", memory="32Mi")
    killed["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    return pod("killed", killed, volumes=[{"name": "data", "emptyDir": {}}])


@pytest.fixture(scope="module")
def started(node, namespace, release):
    """When the pods were ready."""
    priority = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1000}
    namespace.apply(
        priority | {"metadata": {"name": "important"}},
        killed_once(),
        pod("guaranteed", container("hold 20", cpu="255m", memory="64Mi")),
        pod("best-effort", container("hold 20")),
        pod("above", container("hold 200", requests={"cpu": "50m", "memory": "16Mi"})),
        pod("below", container("hold 220", requests={"memory": "300Mi"})),
    )
    namespace.wait_ready()
    release.pod()
    return time.monotonic()


def test_an_oom_kill_is_counted_once_across_the_restart(started, node, namespace, daemon):
    def restarted():
        [status] = namespace.get("pod", "killed")["status"]["containerStatuses"]
        if not (status["restartCount"] == 1 and status["ready"]):
            return False
        if status["lastState"]["terminated"]["reason"] == "OOMKilled" or node.cgroup_version == 2:
            return True
        # containerd lost the race for the cgroup too, and on v1 nothing else knows of the kill.
        namespace.kubectl("delete", "pod", "killed")
        namespace.apply(killed_once())
        namespace.wait_ready("killed")
        return False

    eventually(restarted, 240, every=1)
    eventually(lambda: daemon.scrape()["container_oom_kills_total", "killed", "app"], every=1)

    scrape = daemon.scrape()
    kills = scrape.find("pod_oom_kills_total", namespace=namespace.name)
    assert {s.labels["pod"]: s.value for s in kills if s.value} == {"killed": 1}
    assert scrape["container_oom_kills_total", "killed", "app"] == 1


def test_the_totals_equal_kubectls(started, node, daemon):
    theirs = described_totals(node.kubectl("describe", "node", node.name))

    assert our_totals(daemon.scrape()) == theirs
    assert daemon.scrape()["node_cpu_allocatable_cores"] == 2


@pytest.mark.parametrize("name", ["guaranteed", "best-effort", "above", "below"])
def test_oom_scores_are_the_processes(started, node, namespace, daemon, name):
    [identifier] = namespace.container_ids(name).values()
    process = node.processes(identifier)[0]

    real = node.shell(f"cat {process}/oom_score_adj")

    assert daemon.scrape()["container_oom_score_adj", name, "app"] == int(real)


def test_nothing_drifts(started, daemon):
    time.sleep(max(0, started + 75 - time.monotonic()))

    pods = json.loads(get(f"{daemon.url}/api/v1/pods")[2])["pods"]

    cgroups = [each for item in pods for each in (item["pod_cgroup"], *item["containers"])]
    assert len(cgroups) >= 12
    assert [each["drift"] for each in cgroups if each["drift"]] == []


def test_the_kubelet_evicts_the_pod_ranked_first(started, node, namespace, daemon):
    """Not the BestEffort pod, nor the largest, nor the one that causes the pressure."""
    hog = container(f"hold {node.memory_headroom_mib() + 60}")
    [first] = [s for s in daemon.scrape().find("pod_eviction_rank") if s.value == 1]

    namespace.apply(pod("hog", hog, priorityClassName="important"))

    events = eventually(lambda: namespace.events("Evicted"), 180, every=1)
    earliest = min(events, key=lambda event: event["deprecatedFirstTimestamp"])
    assert earliest["regarding"]["name"] == first.labels["pod"] == "above"
    namespace.kubectl("delete", "pod", "hog", "--now")
    eventually(lambda: not node.get("node", node.name)["spec"].get("taints"), 90, every=1)
