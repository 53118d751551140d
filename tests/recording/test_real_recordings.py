"""The analysis on recordings of the real kernel, against limits that were then measured."""

import statistics

import pytest

from tests.support.trees import FIXTURES
from throttlewatch.demand.policy import Policy
from throttlewatch.recording.files import Recording
from throttlewatch.recording.playback import analyse

# The cause, and the least millicores that kept the workload under 5% on another seed.
MEASURED = {
    "heavy-tail": ("bursty", 375),
    "nginx": ("bursty", 155),
    "node": ("bursty", 165),
    "overload": ("saturated", 154),
    "period-50ms": ("bursty", 283),
    "pod-level": ("pod_quota", 269),
    "random-large": ("bursty", 563),
    "random-medium": ("bursty", 283),
    "random-small": ("bursty", 185),
    "random-spikes": ("bursty", 424),
    "random-two-threads": ("bursty", 338),
    "regular": ("bursty", 498),
    "regular-long": ("bursty", 951),
    "regular-two-threads": ("bursty", 712),
    "spikes-over-base": ("bursty", 451),
}


@pytest.fixture(scope="module")
def diagnoses():
    recordings = (Recording(str(path)) for path in FIXTURES.glob("recordings/*.gz"))
    pods = (pod for each in recordings for pod in analyse(each, Policy()).snapshot().pods)
    return {pod.name: pod.bottleneck.diagnosis for pod in pods}


@pytest.mark.parametrize("name", MEASURED)
def test_the_cause_and_a_limit_near_what_suffices(diagnoses, name):
    cause, least = MEASURED[name]
    advice = diagnoses[name].advice

    assert diagnoses[name].cause == cause
    assert advice.limit_is_upper_bound is (cause == "saturated")
    assert advice.limit_cores * 1000 >= 0.9 * least
    assert advice.limit_is_upper_bound or advice.limit_cores * 1000 <= 2 * least


def test_the_advice_is_frugal(diagnoses):
    excess = [diagnoses[n].advice.limit_cores * 1000 / least for n, (_, least) in MEASURED.items()]

    assert statistics.median(excess) <= 1.5


@pytest.mark.parametrize(
    ("name", "work", "threads"),
    [("regular", 0.05, 1), ("regular-long", 0.18, 1), ("regular-two-threads", 0.07, 2)],
)
def test_a_known_burst_is_measured(diagnoses, name, work, threads):
    profile = diagnoses[name].profile

    assert profile.bursts.regular
    assert profile.bursts.typical_seconds == pytest.approx(work, rel=0.1)
    assert round(profile.parallelism) == threads


def test_the_picture_agrees_with_the_counters_and_the_quota(diagnoses):
    periods = diagnoses["regular"].profile.periods

    held = [used for used, throttled in periods if throttled]
    # 50 ms every 613 ms stall once or twice under a quota of 20 ms.
    assert len(held) / len(periods) == pytest.approx(1.65 / 6.13, abs=0.05)
    assert statistics.median(held) == pytest.approx(0.2, rel=0.02)
