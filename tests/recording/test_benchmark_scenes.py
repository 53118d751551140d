"""Recordings from the benchmark's tuning set, against what it then measured on a quiet node."""

import functools

import pytest

from tests.support.fixes import advised, documents
from tests.support.trees import FIXTURES
from throttlewatch.demand.policy import Policy
from throttlewatch.demand.prediction import Peak
from throttlewatch.recording.files import Recording
from throttlewatch.recording.playback import analyse

# The least millicores that kept the workload under 5% on another seed.
THROTTLED = {"busy-timer": 496, "busy-random": 264, "jvm": 176, "pool-waking": 1046}
NOT_THROTTLED = {"calm-timer": 440, "calm-spikes": 428, "pool-unlimited": 3086}


@functools.cache
def snapshot(folder, name):
    recording = Recording(str(FIXTURES / "recordings" / folder / f"{name}.jsonl.gz"))
    return analyse(recording, Policy()).snapshot()


def containers(folder, name):
    pods = snapshot(folder, name).pods
    return {pod.name: pod.containers[0] for pod in pods if pod.containers}


def workload(name):
    return containers("workloads", name)[name]


@pytest.mark.parametrize(("name", "least"), THROTTLED.items())
def test_a_confident_limit_suffices(name, least):
    diagnosis = workload(name).diagnosis

    assert diagnosis.cause == "bursty"
    assert least <= 1000 * diagnosis.advice.confident_limit_cores <= 1.6 * least


@pytest.mark.parametrize(("name", "least"), NOT_THROTTLED.items())
def test_the_required_limit_suffices(name, least):
    assert least <= 1000 * workload(name).profile.required_limit_cores <= 1.6 * least


def test_waiting_for_a_cpu_is_not_taken_for_time_without_work():
    advice = workload("busy-loop").diagnosis.advice

    assert advice.limit_is_upper_bound
    assert (advice.limit_cores, advice.next_limit_cores) == (1.1, 0.3)


def test_a_busy_node_without_psi_gives_low_confidence():
    view = workload("busy-no-psi")

    assert "without PSI" in view.diagnosis.advice.caveats[0]
    assert view.diagnosis.advice.confident_limit_cores is None
    assert view.profile.required_limit_cores is None


def test_an_overloaded_pool_gets_a_step_that_is_near_its_need():
    view = workload("pool-overload")  # it needs 4438m

    assert view.diagnosis.advice.limit_cores > 10
    pod = documents(snapshot("workloads", "pool-overload"))["pool-overload"]
    assert advised(pod.bottleneck.ways_out) == [("raise_limit", 1.5, 4.5)]


def test_the_delay_is_near_the_measured_rise_in_latency():
    assert workload("busy-timer").delay_seconds == pytest.approx(0.151, rel=0.35)


@pytest.mark.parametrize(
    ("scene", "hogs"),
    [
        ("two-hogs", ["hog", "lesser-hog"]),
        ("periodic-hog", ["hog"]),
        ("large-pod-within-request", ["hog"]),
        ("calm-and-throttled", []),
        ("calm-beside-a-loop", []),
    ],
)
def test_only_the_victim_names_only_the_hogs(scene, hogs):
    views = dict(containers("neighbors", scene))

    assert [each.pod for each in views.pop("victim").neighbors] == hogs
    assert not any(views[hog].neighbors for hog in hogs)


@pytest.mark.parametrize("name", ["busy-timer", "busy-random", "jvm", "pool-waking"])
def test_the_few_figures_in_prometheus_give_the_curve_roughly(name):
    profile = workload(name).profile
    seen = profile.evidence.at(profile.subject.limit_cores)
    peak = Peak(profile.limit_cores, profile.mean_cores, seen)

    curve = [point for point in profile.curve if point.limit_cores >= seen.limit_cores]
    errors = [abs(peak.at(point.limit_cores).ratio - point.ratio) for point in curve]

    print(name, sum(errors) / len(errors))
    assert sum(errors) / len(errors) < 0.08
