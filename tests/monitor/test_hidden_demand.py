"""A bound or a next step is never reserved, and a doubtful number is in no metric."""

from tests.support.fixes import advised, documents
from tests.support.pods import raw_pod, resources
from tests.support.scene import Scene
from throttlewatch.demand.profile import Profile, Subject

ONE_CORE = resources(("1", "1Gi"), ("1", "1Gi"))


def with_profile(scene, present, **fields):
    for _ in range(14):
        scene.step(5)
    (series,) = scene.monitor._table.pods
    subject = Subject(present / 10, 0.1, 0.05)
    series.containers["app"].profile = Profile(subject, 60, 0.4, 13, 0.8, (), 14.5, **fields)
    return scene.step(1).pods[0]


def test_a_guaranteed_pod_gets_a_step_and_keeps_its_request():
    scene = Scene()
    scene.set_pods(raw_pod("web", {"app": ONE_CORE}))
    scene.add("web", "app", 1000, (10, 10))

    view = with_profile(scene, 1, demand_hidden=True).bottleneck

    assert view.diagnosis.advice.limit_cores == 14.5
    fixes = documents(scene.monitor.snapshot())["web"].bottleneck.ways_out
    assert advised(fixes) == [("raise_limit", 1, 3)]


def test_a_containers_bound_does_not_become_the_pods_request():
    scene = Scene()
    containers = {"app": resources("500m", "500m"), "other": {}}
    scene.set_pods(raw_pod("web", containers, spec={"resources": ONE_CORE}))
    scene.add("web", None, 1000, (10, 9), cores=0.8)
    scene.add("web", "app", 500, (10, 8), cores=0.48)
    scene.add("web", "other", 1000, (10, 0), cores=0.32)

    pod = with_profile(scene, 0.5, demand_hidden=True)

    fixes = [
        f for each in documents(scene.monitor.snapshot())["web"].cgroups for f in each.ways_out
    ]
    assert pod.own_advice == pod.own.diagnosis.advice
    assert pod.own_advice.limit_is_upper_bound
    assert max(fix.pod_limit_cores or fix.limit_cores or 0 for fix in fixes) == 2
    assert max(fix.pod_request_cores or fix.request_cores or 0 for fix in fixes) <= 1


def test_numbers_of_low_confidence_are_in_no_metric():
    scene = Scene()
    scene.set_pods(raw_pod("web", {"app": resources("50m", "200m")}))
    scene.add("web", "app", 200, (10, 5))
    numbers = {"limit_cores": 0.36, "request_cores": 0.17, "delay_seconds": 0.1}

    advice = with_profile(scene, 0.2, caveats=("Busy.",), **numbers).bottleneck.diagnosis.advice

    assert (advice.limit_cores, advice.confidence) == (0.36, "low")
    for name in "recommended_limit_cores", "recommended_request_cores", "required_limit_cores":
        assert not scene.scrape().find(f"container_cpu_{name}")
    assert not scene.scrape().find("pod_cpu_throttle_delay_seconds")
