"""What lowering and sizing for latency rest on, from the real kernel."""

import functools
import json
import re
import subprocess
import time

import pytest

from tests.support.pods import container_path, raw_pod, resources, write_pods
from tests.support.programs import eventually, get, need

PEAK = "container_cpu_peak_usage_cores"


def test_a_resting_pods_rare_job_is_its_peak_in_the_lean_set(real_node, serve):
    path = real_node.container("calm", None)
    real_node.load(path, (0.3, 3600))
    eventually(lambda: real_node.usage_seconds(path) >= 0.3)
    daemon = serve(*real_node.options, "--metrics.lean", "--sample.interval=1s")
    eventually(lambda: daemon.scrape()["exporter_measured_seconds"] > 8)  # by now it rests
    before = daemon.scrape()

    real_node.load(path, (0.2, 3600))

    assert before[PEAK, "calm"] < 0.01
    assert 0.3 <= before["container_cpu_startup_seconds", "calm"] < 0.4
    # It may fall into two samples, or more on a busy machine.
    assert 0.04 < eventually(lambda: (peak := daemon.scrape()[PEAK, "calm"]) > 0.04 and peak) < 0.3


def test_a_max_delay_sets_the_aim_of_the_advice(real_node, serve, tmp_path):
    aims = {"strict": "10ms", "lax": "160ms", "met": "5s"}
    pods = []
    for name, delay in aims.items():
        real_node.container(name, 100, (0.035, 0.83))
        annotations = {"throttlewatch/max-delay": delay}
        pods.append(raw_pod(name, {"app": resources("20m", "100m")}, annotations=annotations))
    daemon = serve(*real_node.options, "--path.pods", write_pods(tmp_path / "p.json", *pods))

    def advised(name):
        app = json.loads(get(f"{daemon.url}/api/v1/pods/shop/{name}")[2])["containers"][0]
        return app["profile"] and app["profile"]["seconds"] > 9 and app["profile"]["limit_cores"]

    strict, lax, met = (eventually(functools.partial(advised, name), 90) for name in aims)

    # 35 ms of work needs 350m for no pause, and 175m for only one.
    assert strict > 0.3 > lax > 0.11
    assert met == 0.1
    assert daemon.scrape()["pod_cpu_max_delay_seconds", "lax"] == 0.16

    # This is also the limit that `plan` gives for a stricter threshold.
    unthrottled = eventually(
        lambda: daemon.scrape()["container_cpu_unthrottled_limit_cores", "lax"], 120
    )
    limits = {container_path("strict"): strict, container_path("lax"): unthrottled}
    for path, cores in limits.items():
        real_node.sandbox.limit(path, round(1000 * cores))
    before = {path: real_node.cpu_stat(path)["nr_throttled"] for path in limits}
    time.sleep(5)

    # One may have been under way. Under 100m, each burst is throttled.
    assert all(real_node.cpu_stat(path)["nr_throttled"] <= before[path] + 1 for path in limits)


@pytest.mark.parametrize(("millicores", "cpus", "serial"), [(1000, 1, True), (1050, 2, False)])
def test_a_jvm_counts_its_cpus_by_rounding_the_limit_up(real_node, millicores, cpus, serial):
    path = real_node.container("jvm", millicores)
    flags = "-XX:MaxRAM=4g", "-Xlog:gc,os+container=trace", "-version"
    command = ["sh", "-c", 'read _; exec "$@"', "-", need("java"), *flags]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as java:
        real_node.sandbox.join(path, java.pid)
        log, _ = java.communicate("\n")

    assert re.search(r"active_processor_count: (\d+)", log)[1] == str(cpus)
    assert ("Using Serial" in log) == serial
