"""Who is sampled fast when, and what the turns add up to."""

import pytest

from tests.support.pods import raw_pod, resources
from tests.support.scene import Scene
from throttlewatch.cgroup.readings import CpuSettings
from throttlewatch.demand.curve import Evidence
from throttlewatch.demand.profile import Profile, Subject, steadied

REQUIRED = "container_cpu_required_limit_cores"


def turns_during(scene, seconds, each_step=lambda: None):
    """The cgroups that were sampled fast, for every 5 seconds in which any was."""
    turns = []
    for _ in range(seconds // 5):
        each_step()
        scene.observe(5)
        if traced := {request.cgroup for request in scene.monitor.profiler.requests}:
            turns.append(traced)
    return turns


def test_the_budget_goes_to_the_worst_first_and_to_all_in_time():
    scene = Scene()
    throttled = [scene.add(f"p{n}", "app", 200, (10, 1 + 0.4 * n)) for n in range(20)]
    scene.add("busy", cores=0.5)

    turns = turns_during(scene, 150)

    assert turns[0] == {each.cgroup for each in throttled[-8:]}
    assert max(map(len, turns)) == 8
    assert set().union(*turns) >= {each.cgroup for each in throttled}


def test_a_removed_pod_gives_up_its_turn():
    scene = Scene()
    app = scene.add("web", "app", 200, (10, 5))
    assert turns_during(scene, 20)

    scene.remove(app)
    turns_during(scene, 10)

    assert not scene.monitor.profiler.requests


def test_each_throttled_container_is_traced_with_its_pod():
    scene = Scene()
    scene.set_pods(raw_pod("web", dict.fromkeys(("a", "b", "idle"), resources("100m", "200m"))))
    own = scene.add("web", None, 600, (10, 5))
    hot = [scene.add("web", name, 200, (10, 4)) for name in "ab"]
    scene.add("web", "idle", 200)

    turns_during(scene, 60)

    asked = {(each.cgroup, each.other) for each in scene.monitor.profiler.requests}
    assert asked == {(each.cgroup, own.cgroup) for each in hot}


@pytest.mark.parametrize("churn", ["resized", "restarted"])
def test_pods_that_keep_changing_do_not_starve_the_others(churn):
    scene = Scene(fast_samples=True)
    restless = {n: scene.add(f"p{n}", "app", 200, (10, 10)) for n in range(12)}
    steady = scene.add("steady", "app", 200, (10, 3))

    def change():
        run = int(scene.now // 15)
        for n, made in restless.items() if scene.now % 15 == 0 and run else ():
            if churn == "resized":
                made.settings = CpuSettings(0.02 + 0.001 * (run % 2), 0.1)
            else:
                scene.remove(made)
                restless[n] = scene.add(f"p{n}", "app", 200, (10, 10), run=run)
        if churn == "restarted":
            scene.set_pods(*(raw_pod(f"p{n}", run=run) for n in restless), raw_pod("steady"))

    turns = turns_during(scene, 120, change)

    assert sum(steady.cgroup in traced for traced in turns) >= 4


@pytest.mark.parametrize("still_throttled", [True, False])
def test_a_resized_container_is_profiled_next_on_a_crowded_node(still_throttled):
    scene = Scene(fast_samples=True)
    for n in range(40):
        scene.add(f"p{n}", "app", 200, (10, 10))
    tried = scene.add("tried", "app", 200, (10, 2 * still_throttled), cores=0.15)
    assert tried.cgroup not in set().union(*turns_during(scene, 20))

    tried.settings = CpuSettings(0.05, 0.1)

    assert all(tried.cgroup in traced for traced in turns_during(scene, 40)[1:])


@pytest.mark.parametrize("draining_seconds", range(8))
def test_a_resize_that_ends_the_throttling_gives_a_number_within_a_minute(draining_seconds):
    scene = Scene(fast_samples=True)
    tried = scene.add("tried", "app", 200, (10, 10))
    turns_during(scene, 45)

    tried.settings = CpuSettings(0.2, 0.1)
    scene.observe(draining_seconds)
    scene.set_rates(tried, (10, 0))
    scene.set_usage(tried, 0.3)
    turns_during(scene, 60)

    profile = scene.monitor.snapshot().pods[0].containers[0].profile
    assert not profile.subject.throttled
    assert profile.required_limit_cores


def test_120_throttled_containers_have_a_number_before_their_alerts_fire():
    scene = Scene(fast_samples=True)
    for n in range(120):
        scene.add(f"p{n}", "app", 200, (10, 10))

    turns_during(scene, int(0.6 * scene.monitor.policy.alert_for))

    assert len(scene.scrape().find("container_cpu_recommended_limit_cores")) == 120


def test_busy_containers_take_turns_in_half_of_the_budget_and_idle_ones_take_none():
    scene = Scene(fast_samples=True)
    busy = [scene.add(f"p{n}", "app", 2000 if n % 2 else None, cores=0.3) for n in range(10)]
    scene.add("idle", cores=0.002)

    turns = turns_during(scene, 240)

    assert max(map(len, turns)) == 4
    assert set().union(*turns) == {each.cgroup for each in busy}
    required = scene.scrape().find(REQUIRED)
    assert len(required) == 10
    assert all(0.3 < each.value < 0.7 for each in required)
    assert not turns_during(scene, 600)


def test_a_throttled_container_takes_a_busy_ones_place():
    scene = Scene(fast_samples=True)
    for n in range(4):
        scene.add(f"busy{n}", cores=0.3)
    turns_during(scene, 15)
    throttled = {scene.add(f"p{n}", "app", 200, (10, 5)).cgroup for n in range(8)}

    assert turns_during(scene, 20)[-1] == throttled


def test_a_new_high_is_profiled_at_once():
    scene = Scene(fast_samples=True)
    scene.set_pods(raw_pod("web"))
    app = scene.add("web", cores=0.2)
    turns_during(scene, 300)
    before = scene.scrape()[REQUIRED, "web", "app"]

    scene.set_usage(app, 0.7)
    turns_during(scene, 150)

    assert before < 0.5 < 0.7 < scene.scrape()[REQUIRED, "web", "app"]


def test_a_turn_that_a_restart_cuts_short_does_not_replace_a_settled_limit():
    settled = Profile(Subject(0.02, 0.1, 0.05), 60, 0.1, 1, 0.1, (), 1.1, limit_cores=0.65)
    settled = settled._replace(evidence=Evidence((), 60, 0.1, 600, 1))
    short = settled._replace(limit_cores=0.81, evidence=settled.evidence._replace(seconds=10))

    assert steadied(settled, short).required_limit_cores == 0.65
    assert steadied(None, short).required_limit_cores is None


def test_evidence_adds_up_over_turns():
    scene = Scene(fast_samples=True)
    scene.add("web", cores=0.3)

    def evidence_after(seconds):
        turns_during(scene, seconds)
        return scene.monitor.snapshot().pods[0].containers[0].profile.evidence.seconds

    assert evidence_after(100) < 65
    assert evidence_after(3700) > 110


def test_a_new_high_whose_turn_is_taken_away_gets_another():
    scene = Scene(fast_samples=True)
    scene.set_pods(raw_pod("web"))
    app = scene.add("web", cores=0.2)
    turns_during(scene, 300)
    scene.set_usage(app, 0.7)
    while not turns_during(scene, 5):
        pass
    crowd = [scene.add(f"p{n}", "app", 200, (10, 10)) for n in range(8)]
    assert app.cgroup not in turns_during(scene, 15)[-1]

    scene.remove(*crowd)
    turns_during(scene, 200)

    assert scene.scrape()[REQUIRED, "web", "app"] > 0.7


def test_an_odd_minute_does_not_stay_in_the_required_limit():
    scene = Scene(fast_samples=True)
    scene.set_pods(raw_pod("web"))
    app = scene.add("web", cores=0.1)

    def required_after(seconds, cores):
        scene.set_usage(app, cores)
        turns_during(scene, seconds)
        return scene.scrape().get(REQUIRED, "web", "app")

    usual = required_after(200, 0.1)
    assert required_after(110, 0.9) > 4 * usual
    assert required_after(450, 0.1) < 1.5 * usual
    assert required_after(310, 0) is None
