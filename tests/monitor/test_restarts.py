"""What must hold while a container is between two lives, or its name is late."""

import gc

import pytest

from tests.support.pods import id_of, raw_pod
from tests.support.scene import Scene
from throttlewatch.cgroup.readings import Memory
from throttlewatch.monitor.series import Series


def test_the_pods_ratio_holds_while_its_container_waits_to_restart():
    scene = Scene()
    scene.set_pods(raw_pod("web", {"app": {}, "side": {}}))
    app = scene.add("web", "app", 100, (10, 9))
    scene.add("web", "side", 100, (10, 0))
    scene.step(0)
    scene.step(60)

    scene.remove(app)

    (waiting,) = scene.step(30).pods
    assert (waiting.significant_ratio, waiting.bottleneck.container) == (0.9, "app")
    assert [view.container for view in waiting.containers] == ["side"]
    assert scene.step(300).pods[0].ratio == 0


def test_a_kill_seen_before_the_name_counts_once():
    scene = Scene()
    scene.add("web", None)
    app = scene.add("web", "app", 100)
    app.memory = Memory(oom_incidents=1)
    assert scene.step().pods[0].oom_kills == 1

    scene.remove(app)
    scene.step()
    ended = {"terminated": {"reason": "OOMKilled", "containerID": id_of("web")}}
    status = {"containerStatuses": [{"name": "app", "lastState": ended}]}
    scene.set_pods(raw_pod("web", status=status))

    assert scene.step().pods[0].oom_kills == 1


def test_a_late_name_does_not_renew_old_throttling():
    scene = Scene()
    scene.set_pods(raw_pod("web"))
    scene.add("web", None)
    scene.step()
    second = scene.add("web", "app", 100, (10, 10), run=1)
    scene.step(20)
    scene.set_rates(second, (10, 0))
    scene.step(200)

    scene.set_pods(raw_pod("web", run=1))

    assert scene.step().pods[0].ratio == pytest.approx(20 / 221)
    assert scene.step(120).pods[0].ratio == 0


def test_a_nameless_pod_that_is_killed_in_a_loop_keeps_its_count_and_no_old_series():
    scene = Scene()
    scene.add("web", None)
    for run in range(100):
        app = scene.add("web", "app", 100, (10, 1), run=run)
        app.memory = Memory(oom_incidents=1)
        scene.step(30)
        scene.remove(app)

    (pod,) = scene.step(30).pods

    (state,) = scene.monitor._table.pods
    assert pod.oom_kills == 100
    assert len(state.containers) <= 11  # those of the last five minutes


def test_a_removed_pod_is_freed_without_a_garbage_collection():
    scene = Scene(fast_samples=True)
    gc.collect()
    gc.disable()
    try:
        before = sum(isinstance(each, Series) for each in gc.get_objects())
        made = scene.add("web", None, 200, (10, 5)), scene.add("web", "app", 200, (10, 5))
        for _ in range(30):
            scene.step()
        scene.remove(*made)
        for _ in range(10):
            scene.step()

        assert sum(isinstance(each, Series) for each in gc.get_objects()) <= before
    finally:
        gc.enable()
