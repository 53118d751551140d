"""What the daemon keeps for lowering: each container's busiest second, and its start."""

from datetime import UTC, datetime

import pytest

from tests.support.pods import raw_pod
from tests.support.scene import EPOCH, Scene
from throttlewatch.demand.profile import build_profile

PROBE = {"tcpSocket": {"port": 80}}
PEAK, START = "container_cpu_peak_usage_cores", "container_cpu_startup_seconds"


def stamp(moment):
    return datetime.fromtimestamp(EPOCH + moment, UTC).isoformat()


def pod(started, ready=None, run=0, **probes):
    made = raw_pod("web", run=run)
    made["spec"]["containers"][0] |= probes
    made["status"]["containerStatuses"][0]["state"] = {"running": {"startedAt": stamp(started)}}
    condition = {"status": str(ready is not None), "lastTransitionTime": stamp(ready or started)}
    made["status"]["conditions"] = [{"type": "Ready", **condition}]
    return made


def run(scene, made, cores, seconds):
    scene.set_usage(made, cores)
    for _ in range(seconds):
        scene.observe(1)


def value(scene, name, **labels):
    return scene.scrape().get(name, "web", "app", **labels)


@pytest.fixture
def scene():
    scene = Scene()
    scene.bystander("other")
    scene.observe(1)
    return scene


def test_one_busy_second_stays_for_a_window(scene):
    scene.set_pods(pod(1, 1))
    app = scene.add("web")
    run(scene, app, 0.02, 20)

    run(scene, app, 0.9, 1)
    run(scene, app, 0.3, 1)
    run(scene, app, 0.02, 298)
    assert value(scene, PEAK) == 0.9
    run(scene, app, 0.02, 1)
    assert value(scene, PEAK) == 0.3
    run(scene, app, 0, 301)
    assert value(scene, PEAK) == 0


def test_a_start_behind_a_probe_is_measured_and_is_no_peak(scene):
    app = scene.add("web", millicores=2000)
    run(scene, app, 1.5, 2)  # before its pod is known
    scene.set_pods(pod(1, readinessProbe=PROBE))
    run(scene, app, 1, 5)
    assert (value(scene, START), value(scene, PEAK)) == (None, 0)

    scene.set_pods(pod(1, 8, readinessProbe=PROBE))
    run(scene, app, 0.1, 60)

    assert value(scene, START) == pytest.approx(8.1)
    assert value(scene, "container_start_duration_seconds", observed="true") == 7
    assert value(scene, PEAK) == 0.1


def test_without_a_probe_the_start_is_work_like_any_other(scene):
    scene.set_pods(pod(1, 1))

    run(scene, scene.add("web", millicores=2000), 1, 5)

    assert (value(scene, PEAK), value(scene, START)) == (1, pytest.approx(3, abs=2))


def test_without_a_probe_the_first_two_minutes_bound_a_start_that_was_not_seen(scene):
    scene.add("web", millicores=1000, cores=0.5)
    scene.observe(3600)
    scene.set_pods(pod(1, 1))

    scene.restart_daemon()
    scene.observe(1)

    assert value(scene, START) == 121


def test_ready_says_nothing_without_a_readiness_probe(scene):
    scene.set_pods(pod(1, 1, livenessProbe=PROBE))
    app = scene.add("web", millicores=2000)

    run(scene, app, 0, 15)  # it waits for a database
    run(scene, app, 1, 8)
    run(scene, app, 0, 40)

    assert value(scene, START) == 8
    assert value(scene, "container_start_duration_seconds", in_time="false") == 23


@pytest.mark.parametrize(("cores", "bound"), [(0.5, 1.9 * 10), (0.001, 3.6)])
def test_a_start_that_was_not_seen_is_bounded_by_its_limit_or_its_usage(scene, cores, bound):
    scene.add("web", millicores=1900, cores=cores)
    scene.observe(3600)
    scene.set_pods(pod(1, 10, readinessProbe=PROBE, livenessProbe=PROBE))

    scene.restart_daemon()
    scene.observe(1)

    assert value(scene, START) == pytest.approx(bound, abs=0.01)
    assert value(scene, "container_start_duration_seconds", observed="false") == 9


def test_a_start_that_its_probe_ended_is_not_in_time(scene):
    probes = {"readinessProbe": PROBE, "livenessProbe": PROBE}
    scene.set_pods(pod(1, **probes))
    app = scene.add("web", millicores=200)
    run(scene, app, 0.2, 22)

    scene.remove(app)
    scene.set_pods(pod(scene.now, run=1, **probes))
    run(scene, scene.add("web", millicores=200, run=1), 0.2, 6)

    assert value(scene, "container_start_duration_seconds", in_time="false") == 30
    assert value(scene, START) == pytest.approx(4, abs=0.5)


def test_losing_readiness_later_is_no_start_but_a_restart_is(scene):
    scene.set_pods(pod(1, readinessProbe=PROBE))
    app = scene.add("web", millicores=2000)
    run(scene, app, 1, 3)
    scene.set_pods(pod(1, 4, readinessProbe=PROBE))
    run(scene, app, 0, 10)

    scene.set_pods(pod(1, readinessProbe=PROBE))
    run(scene, app, 0.7, 6)
    assert (value(scene, START), value(scene, PEAK)) == (3, 0.7)

    scene.remove(app)
    again, began = scene.add("web", millicores=2000, run=1), scene.now
    scene.set_pods(pod(began, run=1, readinessProbe=PROBE))
    run(scene, again, 1, 5)
    scene.set_pods(pod(began, scene.now, run=1, readinessProbe=PROBE))
    run(scene, again, 0, 1)
    assert (value(scene, START), value(scene, PEAK)) == (5, 0.7)


def test_a_profile_of_a_start_stays_one_although_the_next_turn_has_begun():
    scene = Scene(fast_samples=True)
    scene.bystander("other")
    scene.observe(1)
    scene.set_pods(pod(1, readinessProbe=PROBE))
    app = scene.add("web", millicores=200, rates=(10, 10))
    run(scene, app, 0.2, 20)
    scene.set_pods(pod(1, scene.now, readinessProbe=PROBE))
    run(scene, app, 0.2, 2)
    [job] = scene.monitor.profiler.take_jobs(open_turns_too=True)

    job.series.turns.began_at = scene.now  # the fit takes its time on a thread
    scene.monitor.profiler.accept(job, build_profile(job.trace, job.subject))

    assert job.series.profile.of_a_start
