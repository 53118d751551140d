"""Too little data, or none, is never an all-clear."""

import pytest

from tests.support.pods import container_path, link_log, pod_path, raw_pod, resources
from tests.support.scene import Scene
from throttlewatch.cgroup.readings import CpuSettings

APP = container_path("web")


def web(rates, millicores=200):
    scene = Scene()
    scene.set_pods(raw_pod("web", {"app": resources("100m", "200m"), "side": {}}))
    app = scene.add("web", "app", millicores, rates)
    scene.step(0)
    return scene, app


def verdict(scene, seconds):
    (pod,) = scene.step(seconds).pods
    return pod.status, pod.bottleneck and pod.bottleneck.cause


@pytest.mark.parametrize(
    ("rates", "after_a_minute", "in_the_end"),
    [
        ((10, 5), ("throttled", "bursty"), ("throttled", "bursty")),
        ((10, 0.6), ("too_early", None), ("throttled", "bursty")),
        ((0.6, 0.2), ("nearly_idle", "negligible"), ("nearly_idle", "negligible")),
        ((10, 0), ("within_threshold", None), ("within_threshold", None)),
    ],
)
def test_a_verdict_waits_for_enough_data(rates, after_a_minute, in_the_end):
    scene, _ = web(rates)

    assert verdict(scene, 5) == ("too_early", None)
    assert verdict(scene, 55) == after_a_minute
    assert verdict(scene, 300) == in_the_end


def test_throttling_at_a_new_limit_is_not_called_negligible():
    scene, app = web((10, 5))
    scene.step(300)

    app.settings = CpuSettings(0.03, 0.1)
    scene.step(1)

    assert verdict(scene, 5) == ("throttled", None)


def test_a_container_that_starts_late_is_measured_from_its_start():
    scene = Scene()
    scene.set_pods(raw_pod("web"))
    scene.add("web", None)
    scene.step(0)
    scene.step(400)

    scene.add("web", "app", 200, (10, 0))
    (pod,) = scene.step(3).pods

    assert (pod.status, pod.containers[0].window.seconds) == ("too_early", 3)


def test_a_calm_sidecar_does_not_stand_in_for_an_unreadable_container():
    scene, app = web((10, 5))
    scene.add("web", "side", 100, (10, 0))
    app.readable = False

    assert verdict(scene, 400) == ("unknown", None)
    scrape = scene.scrape()
    assert scrape.get("pod_cpu_throttle_ratio", "web") is None
    assert scrape.get("pod_cpu_significant_throttle_ratio", "web") is None
    assert scrape.get("exporter_blind", reason="unreadable") == 1


def test_time_before_the_first_readable_counters_is_not_measured():
    scene = Scene()
    scene.set_pods(raw_pod("web"))
    app = scene.add("web", "app", 200, (10, 0))
    app.readable = False
    scene.step(0)
    scene.step(200)

    app.readable = True
    scene.step(1)

    assert scene.step(4).pods[0].containers[0].window.seconds == 4


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({"cpu.max": "max 100000\n", "cpu.stat": "junk"}, "unlimited"),
        ({"cpu.max": "junk", "cpu.stat": "junk"}, "unknown"),
        ({"cpu.max": "junk"}, "unknown"),
        ({"cpu.stat": "junk"}, "unknown"),
        ({"cpu.max": None, "cpu.stat": "usage_usec 5\n"}, "unlimited"),  # the controller is off
    ],
)
def test_unreadable_is_told_from_unlimited(tree, pipeline, files, status):
    tree.add(APP, 100)
    for name, text in files.items():
        tree.write(APP, {name: text}) if text else (tree.root / APP[1:] / name).unlink()
    node = pipeline(tree.root, [raw_pod("web")])

    node.step()

    assert node.monitor.snapshot().pods[0].status == status


OTHERS = [raw_pod(f"other-{n}") for n in range(3)]


@pytest.mark.parametrize(
    ("with_cgroups", "pods", "stale", "linked", "reasons"),
    [
        (["web"], [raw_pod("web")], False, False, []),
        (["web"], None, False, True, []),
        (["web"], [], True, True, []),
        (["web"], [raw_pod("web"), OTHERS[0]], False, False, []),
        ([], [raw_pod("web")], False, False, ["no_pod_cgroups"]),
        ([], None, False, False, ["no_pod_cgroups"]),
        (["web"], [raw_pod("web"), *OTHERS], False, False, ["no_pod_cgroups"]),
        (["web"], [], False, True, ["wrong_node"]),
        (["web"], OTHERS, False, False, ["wrong_node"]),
        (["web"], [], True, False, ["no_pod_names"]),
        (["web"], None, False, False, ["no_pod_names"]),
    ],
)
def test_a_daemon_that_cannot_alert_knows_why(
    tree, pipeline, tmp_path, with_cgroups, pods, stale, linked, reasons
):
    for name in with_cgroups:
        tree.add(pod_path(name))
        tree.add(container_path(name), 100)
    if linked:
        link_log(tmp_path / "links", "web")
    node = pipeline(tree.root, pods, links=tmp_path / "links" if linked else None)
    node.stale = stale

    node.step()

    assert [each.reason for each in node.monitor.snapshot().blindness] == reasons


def test_a_machine_outside_kubernetes_is_not_blind(tree, pipeline):
    tree.add("/system.slice/backup.service", 200)
    node = pipeline(tree.root)

    node.step()

    assert node.monitor.snapshot().blindness == ()


def test_what_was_counted_during_a_long_unreadable_time_is_not_taken_for_the_present():
    scene, app = web((10, 5))
    scene.step(10)
    app.readable = False
    scene.step(1800)
    scene.set_rates(app, (10, 0))
    scene.step(1800)

    app.readable = True
    scene.step(1)

    (pod,) = scene.step(10).pods
    assert (pod.status, pod.ratio, pod.containers[0].window.seconds) == ("too_early", 0, 10)


def test_one_running_pod_that_stays_without_a_cgroup_is_blindness():
    running = {"name": "app", "containerID": "1", "state": {"running": {"startedAt": "2026-01-01"}}}
    scene = Scene()
    scene.set_pods(raw_pod("web"), raw_pod("hidden", status={"containerStatuses": [running]}))
    scene.add("web", "app", 100)

    reasons = [[each.reason for each in scene.step(at).blindness] for at in (0, 100, 30)]

    assert reasons == [[], [], ["no_pod_cgroups"]]
