"""The order of causes."""

from datetime import UTC, datetime

import pytest

from tests.alerting.scenarios import with_a_busier_replica
from tests.support.fixes import documents
from tests.support.pods import id_of, raw_pod, resources
from tests.support.scene import EPOCH, Scene
from throttlewatch.cgroup.readings import CpuSettings, CpuWaits

LIMITED = {"app": resources("100m", "200m")}


def run(scene, seconds, each_step=lambda: None):
    for _ in range(seconds // 5):
        each_step()
        scene.step(5)
    return scene.scrape()


def cause(scrape, *identity):
    level = "container" if len(identity) > 1 else "pod"
    labels = dict(zip(("pod", "container"), identity, strict=False))
    found = scrape.find(f"{level}_cpu_throttle_cause", **labels)
    assert len(found) <= 1
    return found[0].labels["cause"] if found else None


def web(rates, **details):
    scene = Scene()
    scene.set_pods(raw_pod("web", LIMITED, **details))
    return scene, scene.add("web", "app", 200, rates)


@pytest.mark.parametrize(
    ("rates", "expected"),
    [((10, 0.4), None), ((0.6, 0.2), "negligible"), ((10, 10), "saturated"), ((10, 3), "bursty")],
)
def test_the_cause_follows_the_counters(rates, expected):
    scrape = run(web(rates)[0], 300)

    assert cause(scrape, "web") == cause(scrape, "web", "app") == expected
    assert not scrape.find("container_cpu_recommended_limit_cores")  # nothing was traced
    if expected == "bursty":  # it uses 130m
        assert scrape["container_cpu_recommended_request_cores", "web", "app"] == 0.16


@pytest.mark.parametrize(("goes_on", "expected"), [(False, "startup"), (True, "saturated")])
def test_throttling_is_startup_only_if_it_ends_with_the_start(goes_on, expected):
    running = {"running": {"startedAt": datetime.fromtimestamp(EPOCH, UTC).isoformat()}}
    status = {"containerStatuses": [{"name": "app", "containerID": id_of("web"), "state": running}]}
    scene, app = web((10, 10), status=status)
    assert cause(run(scene, 100), "web") == "startup"

    scene.set_rates(app, (10, 10 if goes_on else 0))

    assert cause(run(scene, 150), "web") == expected


def test_a_pods_own_limit_is_the_cause_for_its_containers_too():
    scene = Scene()
    scene.set_pods(raw_pod("web", spec={"resources": resources(limits="200m")}))
    scene.add("web", None, 200, (10, 9))
    scene.add("web", "app", 200, (10, 0))

    scrape = run(scene, 60)

    assert cause(scrape, "web") == cause(scrape, "web", "app") == "pod_quota"


def test_an_ordinary_pods_quota_points_at_the_container():
    scene, _ = web((10, 0.2))
    scene.add("web", None, 200, (10, 3))

    scrape = run(scene, 60)

    assert cause(scrape, "web") == cause(scrape, "web", "app") == "bursty"


@pytest.mark.parametrize(
    ("throttled", "pressure", "expected"),
    [(0, 0.3, "contention"), (0, 0.05, None), (0.4, 0.11, None)],
)
def test_contention_is_pressure_beyond_throttling(throttled, pressure, expected):
    scene, app = web((10, throttled))

    def press():
        app.waits = CpuWaits(None, pressure * scene.now, pressure * scene.now)

    scrape = run(scene, 200, press)

    assert cause(scrape, "web") == expected
    assert bool(scrape.find("container_cpu_recommended_request_cores")) is bool(expected)


def test_a_new_quota_is_judged_afresh():
    scene, app = web((10, 5))
    run(scene, 120)

    app.settings = CpuSettings(0.08, 0.1)
    scene.set_rates(app, (10, 0))
    scrape = run(scene, 20)

    assert scrape["pod_cpu_throttle_ratio", "web"] > 0.3
    assert cause(scrape, "web") is None


def test_a_new_limit_is_not_blamed_for_the_old_ones_throttling():
    scene, app = web((10, 10))
    assert run(scene, 100)["pod_cpu_worst_quota_cores", "web"] == 0.2

    app.settings = CpuSettings(0.1, 0.1)
    scene.set_rates(app, (10, 0))
    scrape = run(scene, 30)

    assert scrape["pod_cpu_throttle_ratio", "web"] > 0.5
    assert scrape.get("pod_cpu_worst_quota_cores", "web") is None


def test_the_replicas_on_a_node_get_one_change():
    scene = Scene()
    happenings = with_a_busier_replica(scene)
    scene.step(1)
    scene.step(300)
    happenings[5]()

    replicas = [p.containers[0] for p in documents(scene.step(1)).values() if p.workload]

    assert sorted(each.advice.limit_cores for each in replicas) == [0.6, 0.9]
    assert [each.ways_out[0].limit_cores for each in replicas] == [0.9, 0.9]
