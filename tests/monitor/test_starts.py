"""Throttling at a container's start, across restarts."""

from datetime import UTC, datetime

from tests.support.fixes import advised, documents
from tests.support.pods import id_of, raw_pod, resources
from tests.support.scene import EPOCH, Scene


def pod(run, started_at, **container):
    when = datetime.fromtimestamp(EPOCH + started_at, UTC).isoformat()
    status = {
        "name": "app",
        "containerID": f"containerd://{id_of('web', run=run)}",
        "restartCount": run,
        "state": {"running": {"startedAt": when}},
    }
    raw = raw_pod("web", {"app": resources("100m", "200m")}, status={"containerStatuses": [status]})
    raw["spec"]["containers"][0] |= container
    return raw


def test_a_start_that_its_probe_keeps_killing_has_one_cause():
    scene, causes = Scene(fast_samples=True), set()
    scene.add("web", None, 200)
    scene.step(5)
    for run in range(6):
        scene.set_pods(pod(run, scene.now, livenessProbe={"exec": {"command": ["true"]}}))
        app = scene.add("web", "app", 200, (10, 10), run=run)
        for _ in range(7):
            view = scene.step(5).pods[0].bottleneck
            causes.add(view and view.cause)
        evidence = " ".join(view.diagnosis.evidence)
        scene.remove(app)
        for _ in range(2 * run):  # the back-off
            view = scene.step(5).pods[0].bottleneck
            causes.add(view and view.cause)

    assert causes - {None} == {"startup"}
    assert "at least 35s at 200m. It would take at least 12s at 600m" in evidence
    assert "its livenessProbe allows only about" in evidence
    assert "Add a startupProbe" in evidence


def test_a_start_that_ends_is_timed_at_other_limits():
    scene = Scene()
    scene.step(5)
    scene.set_pods(pod(0, scene.now))
    app = scene.add("web", "app", 200, (10, 10))
    for _ in range(12):
        scene.step(5)
    scene.set_rates(app, (0, 0))
    for _ in range(12):
        view = scene.step(5).pods[0].bottleneck

    assert "takes 1m at 200m. It would take 20s at 600m and 12s at 1" in view.diagnosis.evidence[2]
    fixes = documents(scene.monitor.snapshot())["web"].bottleneck.ways_out
    assert [limit for _, _, limit in advised(fixes)] == [0.6]


def test_a_container_that_is_being_created_gets_no_advice():
    scene = Scene(fast_samples=True)
    waiting = {"name": "app", "state": {"waiting": {"reason": "ContainerCreating"}}}
    status = {"phase": "Pending", "containerStatuses": [waiting]}
    scene.set_pods(raw_pod("web", {"app": resources("100m", "200m")}, status=status))
    scene.add("web", None, 200, (10, 10))
    for _ in range(12):
        views = list(scene.step(5).pods[0].cgroups())

    assert {view.cause for view in views} - {None} == {"startup"}
    assert not any(each.ways_out for each in documents(scene.monitor.snapshot())["web"].cgroups)
    assert not scene.scrape().find("pod_cpu_recommended_limit_cores")


def test_a_generous_probe_does_not_make_later_throttling_a_start():
    scene = Scene()
    scene.step(5)
    probe = {"exec": {"command": ["true"]}, "failureThreshold": 180}
    scene.set_pods(pod(0, scene.now, startupProbe=probe))
    app = scene.add("web", "app", 200, (10, 0))
    for _ in range(72):
        scene.step(5)
    scene.set_rates(app, (10, 3))
    for _ in range(40):
        view = scene.step(5).pods[0].bottleneck

    assert view.cause == "bursty"
