"""The daemon measures a job's run to its end."""

from datetime import UTC, datetime

import pytest

from tests.support.pods import raw_pod, resources
from tests.support.scene import EPOCH, Scene

METRICS = ("duration_seconds", "cpu_usage_seconds", "cpu_limited_seconds", "cpu_limit_cores")


def pod_of(kind, **more):
    owner = {"kind": kind, "name": "backup", "controller": True}
    pod = raw_pod("backup-x", {"app": resources("100m", "200m")}, ownerReferences=[owner], **more)
    started = datetime.fromtimestamp(EPOCH + 1, UTC).isoformat()
    pod["status"]["containerStatuses"][0]["state"] = {"running": {"startedAt": started}}
    return pod


def started(kind, **more):
    scene = Scene()
    scene.bystander("other")
    scene.step()
    scene.set_pods(pod_of(kind, **more))
    return scene, scene.add("backup-x", millicores=200, rates=(10, 10))


def play(scene, seconds):
    for _ in range(seconds):
        scene.observe(1)


def exported(scene):
    scrape = scene.scrape()
    return [scrape.get(f"run_{name}", "backup-x", "app", workload="backup") for name in METRICS]


@pytest.mark.parametrize("restarts_meanwhile", [False, True])
def test_a_run_is_exported_for_five_minutes_after_its_end(restarts_meanwhile):
    scene, cgroup = started("Job")
    play(scene, 10)
    if restarts_meanwhile:
        scene.restart_daemon()
    play(scene, 10)
    assert exported(scene) == [None] * 4

    scene.remove(cgroup)
    scene.set_pods()
    play(scene, 290)
    assert exported(scene) == pytest.approx([20.5, 4.1, 20.5, 0.2])

    play(scene, 20)
    assert exported(scene) == [None] * 4


@pytest.mark.parametrize(("kind", "cause"), [("Job", "saturated"), ("StatefulSet", "startup")])
def test_the_beginning_of_a_run_is_no_start(kind, cause):
    scene, _ = started(kind)

    play(scene, 20)

    [sample] = scene.scrape().find("pod_cpu_throttle_cause")
    assert sample.labels["cause"] == cause


@pytest.mark.parametrize(
    "label", ["pod-template-hash", "controller-revision-hash", "rollouts-pod-template-hash"]
)
def test_a_pod_has_the_revision_that_its_controller_gave_it(label):
    scene, _ = started("StatefulSet", labels={label: "7c9f"})

    play(scene, 1)

    assert scene.scrape().get("pod_info", "backup-x", revision="7c9f") == 1
