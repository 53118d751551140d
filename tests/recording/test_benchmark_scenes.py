"""Recordings from the benchmark's tuning set, against what it then measured on a quiet node."""

import functools
import gzip
import json

import pytest

from tests.support.daemon import run
from tests.support.fixes import advised, documents
from tests.support.trees import FIXTURES
from throttlewatch.demand.policy import Policy
from throttlewatch.demand.prediction import Peak
from throttlewatch.recording.files import Recording
from throttlewatch.recording.playback import analyse

# The least millicores that kept the workload under 5% on another seed.
THROTTLED = {"busy-timer": 496, "busy-random": 264, "jvm": 176, "pool-waking": 1046}
HARD = {
    "etcd-closed": 421,
    "etcd-mixed": 503,
    "flicker-pairs": 873,
    "steal-pairs": 882,
    "outside-demo": 800,  # by its 80 ms of work. Its timer is in step with the periods
}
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
    most = 1.8 if name.startswith("busy") else 1.6  # a busy node adds to the margin
    assert least <= 1000 * diagnosis.advice.confident_limit_cores <= most * least


@pytest.mark.parametrize(("name", "least"), HARD.items())
def test_neither_large_requests_nor_a_disturbed_node_make_the_limit_too_low(name, least):
    assert least <= 1000 * workload(name).diagnosis.advice.confident_limit_cores <= 1.5 * least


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


@pytest.mark.parametrize(
    ("name", "rise"), [("busy-timer", 0.151), ("etcd-closed", 0.567), ("node-closed", 0.139)]
)
def test_the_delay_is_near_the_measured_rise_in_latency(name, rise):
    assert workload(name).delay_seconds == pytest.approx(rise, rel=0.35)


def test_a_delay_that_a_few_pauses_decide_is_not_given():
    recording = FIXTURES / "recordings/workloads/etcd-mixed.jsonl.gz"

    told = run("explain", "shop/etcd-mixed", "--recording", recording, "-ojson")

    [app] = json.loads(told.stdout)["pod"]["containers"]
    assert app["advice"]["limit_cores"]
    assert {each["delay_seconds"] for each in (app, *app["profile"]["curve"])} == {None}


def disturbed(tmp_path, change):
    """The advice for a quiet node's recording, with each line changed."""
    text = gzip.decompress((FIXTURES / "recordings/workloads/node-closed.jsonl.gz").read_bytes())
    header, *lines = map(json.loads, text.splitlines())
    for number, line in enumerate(lines):
        change(number, line)
    (file := tmp_path / "disturbed.jsonl").write_text(
        "".join(f"{json.dumps(line)}\n" for line in (header, *lines))
    )
    pods = analyse(Recording(str(file)), Policy()).snapshot().pods
    return next(pod for pod in pods if pod.name == "node-closed").containers[0].diagnosis.advice


def test_steal_time_raises_the_limit_and_then_lowers_the_confidence(tmp_path):
    none, some, much = (
        disturbed(tmp_path, lambda _, line, share=share: line.update(stolen=share))
        for share in (0, 0.15, 0.4)
    )

    assert some.confident_limit_cores > 1.1 * none.confident_limit_cores
    assert "hypervisor" in much.caveats[0]


def test_late_samples_lower_the_confidence(tmp_path):
    def starve(_, line):
        for key in line.keys() & {"ticks", "tick_waits"}:
            line[key] = {n: rows[:6] + rows[6::4] for n, rows in line[key].items()}

    assert "The daemon was late" in disturbed(tmp_path, starve).caveats[0]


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
