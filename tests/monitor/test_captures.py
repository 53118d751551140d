"""Against what a real kubelet, kernel and cAdvisor wrote."""

import json
from collections import Counter

import pytest

from tests.support.trees import CAPTURES, Capture, keyed


@pytest.fixture(params=CAPTURES)
def capture(request, tmp_path):
    return Capture(request.param, tmp_path)


def identities(scrape):
    pods = {f"{pod}/" for pod in scrape.pods()}
    rows = (sample.labels for sample in scrape.find("container_info"))
    return pods | {f"{row['namespace']}/{row['pod']}/{row['container']}" for row in rows}


def replay(capture, pipeline):
    node = pipeline(capture.root, json.loads(capture.pods.read_text())["items"])
    first = node.step()
    capture.show(1)
    return first, node.step(25)


@pytest.mark.parametrize("source", ["pods", "links"])
def test_names_are_cadvisors(capture, pipeline, source):
    names = {"pods": json.loads(capture.pods.read_text())["items"], "links": capture.links}
    node = pipeline(capture.root, **{source: names[source]})

    assert identities(node.step()) == set(capture.moments[0]["cadvisor"])
    assert node.kernel.health().read_errors == {}


def test_counters_equal_the_files_and_bracket_cadvisor(capture, pipeline):
    first, second = replay(capture, pipeline)

    limited = 0
    for identity, row in capture.moments[1]["cadvisor"].items():
        _, pod, container = identity.split("/")
        level, key = ("container", (pod, container)) if container else ("pod", (pod,))

        def ours(scrape, name, level=level, key=key):
            return scrape.get(f"{level}_{name}", *key)

        assert (ours(second, "memory_limit_bytes") or 0) == row["spec_memory_limit_bytes"]
        assert (ours(second, "cpu_limit_cores") or 0) == row.get("spec_cpu_quota", 0) / 100_000
        if "cpu_cfs_periods_total" not in row:
            assert ours(second, "cpu_periods_total") is None
            continue
        limited += 1
        stat = capture.cpu_stat(row["id"])
        seconds = stat["throttled_time"] / 1e9 if capture.v1 else stat["throttled_usec"] / 1e6
        in_files = {
            "periods_total": stat["nr_periods"],
            "throttled_periods_total": stat["nr_throttled"],
            "throttled_seconds_total": seconds,
        }
        for name, value in in_files.items():
            assert ours(second, f"cpu_{name}") == value
            # cAdvisor may refresh a row during its scrape, up to 2 s after the files were read.
            slack = 4 if "seconds" in name else 20
            assert ours(first, f"cpu_{name}") - 1e-6 <= row[f"cpu_cfs_{name}"] <= value + slack
    assert limited == 30


def test_ratios(capture, pipeline):
    _, scrape = replay(capture, pipeline)

    first, second = (moment["files"] for moment in capture.moments)
    path = capture.moments[0]["cadvisor"]["lab/pod-level/"]["id"].lstrip("/")
    path = f"cpu,cpuacct/{path}" if capture.v1 else path
    before, after = keyed(first[path]["cpu.stat"]), keyed(second[path]["cpu.stat"])
    throttled, periods = (after[key] - before[key] for key in ("nr_throttled", "nr_periods"))
    assert scrape["pod_cpu_throttle_ratio", "pod-level"] == throttled / periods > 0.89
    assert scrape["pod_cpu_throttle_ratio", "two-limited"] > 0.9
    assert scrape["pod_cpu_throttle_ratio", "idle"] == 0
    assert scrape.get("pod_cpu_throttle_ratio", "besteffort") is None


def test_requests_memory_and_the_one_oom_kill(capture, pipeline):
    _, scrape = replay(capture, pipeline)

    assert scrape["container_cpu_request_cores", "burstable"] == 0.25
    assert scrape["container_cpu_request_cores", "resized"] == 0.1
    theirs = capture.moments[1]["cadvisor"]["lab/burstable/app"]["memory_working_set_bytes"]
    assert scrape["container_memory_working_set_bytes", "burstable"] == pytest.approx(theirs, 0.01)
    killed = {s.labels["pod"]: s.value for s in scrape.find("pod_oom_kills_total") if s.value}
    assert killed == {"oom-once": 1}


def test_the_series_budget(capture, pipeline):
    _, scrape = replay(capture, pipeline)

    counts = Counter((s.labels.get("pod"), s.labels.get("container")) for s in scrape.samples)
    assert max(count for (_, container), count in counts.items() if container) <= 35
    assert max(count for (pod, container), count in counts.items() if pod and not container) <= 21
