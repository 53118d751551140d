"""A history keeps the peak of what is exported, so no first estimate may be among it."""

import functools
from collections import defaultdict

import pytest

from tests.support.inprocess import scrape
from tests.support.trees import FIXTURES
from throttlewatch.demand.policy import Policy
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.monitor.profiling import ProfilingBudget
from throttlewatch.recording.files import Recording

REQUIRED = "container_cpu_required_limit_cores"
ADVISED = "container_cpu_recommended_limit_cores"


@functools.cache
def played(name):
    """By metric and pod, the exported values at each second. "live" is what the JSON shows."""
    recording = Recording(str(FIXTURES / f"recordings/{name}.jsonl.gz"))
    monitor, times = Monitor(Policy(window=15), ProfilingBudget(100)), recording.times()
    found = defaultdict(dict)
    for frame, names in recording:
        monitor.observe(frame, names, last=frame.time == times[-1])
        second = frame.time - times[0]
        for sample in scrape(monitor).samples:
            found[sample.name, sample.labels.get("pod")][second] = sample.value
        for pod in monitor.snapshot().pods:
            for view in pod.cgroups():
                if view.profile and view.profile.limit_cores:
                    found["live", pod.name][second] = view.profile.limit_cores
    return found


@pytest.mark.parametrize(
    ("recording", "pod", "metric"),
    [
        ("workloads/calm-timer", "calm-timer", REQUIRED),
        ("workloads/busy-random", "busy-random", REQUIRED),
        ("workloads/busy-random", "busy-random", ADVISED),
        ("workloads/jvm", "jvm", ADVISED),
        ("tuning-b", "random-spikes", ADVISED),
        ("tuning-b", "pod-level", "pod_cpu_recommended_limit_cores"),
    ],
)
def test_the_exported_peak_is_near_the_settled_limit(recording, pod, metric):
    live, exported = played(recording)["live", pod], played(recording)[metric, pod]
    settled = live[max(live)]

    assert max(live.values()) > 1.2 * settled
    assert max(exported.values()) <= 1.2 * settled
    assert min(live) < 15
    assert min(exported) < 45


def test_a_first_estimate_of_the_request_is_not_exported_either():
    found = played("workloads/busy-random")
    estimating = set(found["live", "busy-random"]) - set(found[ADVISED, "busy-random"])

    assert estimating
    assert not estimating & set(found["container_cpu_recommended_request_cores", "busy-random"])
