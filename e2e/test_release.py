"""A release that uses more CPU is named and taken back, and a job's run is measured to its end."""

import json
import time

import pytest

from e2e.alerts import alerting_prometheus
from e2e.node import output
from e2e.workloads import container, deployment, pod
from tests.support.programs import eventually


@pytest.fixture(scope="module")
def prometheus(daemon, tmp_path_factory):
    with alerting_prometheus(
        tmp_path_factory.mktemp("prometheus"), daemon, interval="5s"
    ) as server:
        yield server


def is_firing(prometheus):
    return prometheus.query(
        'ALERTS{alertname="PodCPUThrottled",alertstate="firing",workload="web"}'
    )


def test_the_printed_way_back_ends_the_alert(node, namespace, prometheus):
    def roll_out(steps, image):
        work = container(steps, cpu="300m", requests={"cpu": "100m"}) | {"image": image}
        namespace.apply(deployment("web", work, replicas=2))
        namespace.kubectl("rollout", "status", "deployment/web", "--timeout=240s")
        pods = namespace.get("pods", "--sort-by=.metadata.creationTimestamp")["items"]
        return pods[-1]["metadata"]["labels"]["pod-template-hash"]

    def explain(*options):
        words = "explain", "deploy/web", "-n", namespace.name, f"--prometheus={prometheus.url}"
        result = node.cli(*words, "--since=15m", *options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def with_both_fixes():
        found = json.loads(explain("-o", "json"))
        print(found["onset"])
        actions = [each["action"] for each in found["ways_out"] if each["advised"]]
        return actions[:2] == ["roll_back", "raise_limit"] and found

    node.shell("ctr -n k8s.io images tag --force localhost/work:1 localhost/work:2")
    old = roll_out("burst 15 300", "localhost/work:1")
    time.sleep(90)  # the history from before the release
    assert not is_firing(prometheus)
    new = roll_out("burst 45 300", "localhost/work:2")
    eventually(lambda: is_firing(prometheus), 120, every=2)

    onset = eventually(with_both_fixes, 360, every=15)["onset"]
    print(text := explain())
    assert (onset["because"], onset["revision"], onset["previous_revision"]) == (
        "release",
        new,
        old,
    )
    assert onset["usage_after_cores"] / onset["usage_before_cores"] == pytest.approx(3, rel=0.25)
    assert "localhost/work:1 -> localhost/work:2" in text

    output("bash", "-c", next(line for line in text.splitlines() if "rollout undo" in line))

    namespace.kubectl("rollout", "status", "deployment/web", "--timeout=240s")
    eventually(lambda: not is_firing(prometheus), 120, every=2)
    [work] = namespace.get("deployment", "web")["spec"]["template"]["spec"]["containers"]
    assert (work["image"], work["resources"]["limits"]["cpu"]) == ("localhost/work:1", "300m")


def test_a_run_is_measured_to_its_end(node, namespace, prometheus):
    template = pod("batch", container("end 30 spin", cpu="200m"), restartPolicy="Never")
    spec = {"template": {"spec": template["spec"]}}
    namespace.apply(
        {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "batch"}, "spec": spec}
    )

    eventually(
        lambda: prometheus.query('throttlewatch_run_duration_seconds{workload="batch"}'), 180
    )

    words = "report", "-n", namespace.name, f"--prometheus={prometheus.url}", "--since=5m", "-ojson"
    rows = json.loads(node.cli(*words).stdout)["workloads"]
    [runs] = (each["runs"] for each in rows if each["workload"] == "batch")
    print(runs)
    assert runs["count"] == 1
    assert 29 < runs["seconds"] < 42  # the runtime's own start is in the container's cgroup
    assert runs["throttled_seconds"] == pytest.approx(0.8 * runs["seconds"], rel=0.25)
