"""The real daemon while its node misbehaves. It must go on, leak nothing and count right."""

import json
import os
import signal
import sys
import time

import pytest

from tests.support.cgroups import SATURATED
from tests.support.daemon import Daemon
from tests.support.pods import container_path, link_log, pod_path, write_atomically
from tests.support.programs import eventually, get, need

RATIO = "pod_cpu_throttle_ratio"
JUMPING_CLOCK = """
import pathlib, sys, time
offset, real = pathlib.Path(sys.argv.pop(1)), time.time
time.time = lambda: real() + float(offset.read_text())
from throttlewatch.cli.main import main
main()
"""


def descriptors(daemon):
    return len(os.listdir(f"/proc/{daemon.process.pid}/fd"))


def unharmed(daemon):
    scrape = daemon.scrape()
    assert scrape["exporter_sample_failures_total"] == 0
    assert [line for line in daemon.logs() if line["level"] == "error"] == []
    assert all(0 <= s.value <= 1 for s in scrape.samples if s.name.endswith("_ratio"))
    assert get(f"{daemon.url}/healthz")[0] == 200
    return scrape


def test_cgroups_vanish_in_the_middle_of_reads(real_node, serve):
    real_node.container("steady", 100, SATURATED)
    daemon = serve(*real_node.options, "--sample.interval=10ms", "--sample.slow-interval=10ms")
    eventually(lambda: daemon.scrape().get("exporter_traced_quotas", state="tracing"))
    before = descriptors(daemon)

    for number in range(600):
        real_node.container(f"brief-{number}", 100, pod_millicores=100)
        time.sleep(0.003)
        real_node.sandbox.remove(pod_path(f"brief-{number - 5}"))
    for number in range(595, 600):
        real_node.sandbox.remove(pod_path(f"brief-{number}"))

    eventually(lambda: daemon.scrape().pods() == {"shop/steady"} and descriptors(daemon) <= before)
    scrape = unharmed(daemon)
    assert scrape[RATIO, "steady"] > 0.8
    assert sum(sample.value for sample in scrape.find("exporter_read_errors_total")) == 0


def test_a_counter_file_blocks_for_eight_seconds(tree, serve, tmp_path):
    path = container_path("web")
    tree.add(path, 100)
    link_log(tmp_path / "links", "web")
    daemon = serve("--path.cgroup", tree.root, "--path.container-logs", tmp_path / "links")
    tree.count(path, 100, 50)
    eventually(lambda: daemon.scrape()[RATIO, "web"] == 0.5)
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    holder = os.open(pipe, os.O_RDWR)
    pipe.rename(tree.root / path[1:] / "cpu.stat")

    eventually(lambda: daemon.scrape().get("exporter_sample_age_seconds", loop="cpu") > 8)
    assert unharmed(daemon)[RATIO, "web"] == 0.5
    tree.count(path, 200, 50)
    os.close(holder)

    eventually(lambda: daemon.scrape()[RATIO, "web"] == 0.25)
    assert unharmed(daemon).get("exporter_sample_age_seconds", loop="cpu") < 8


def test_fewer_descriptors_than_cgroups(real_node, stack, tmp_path):
    for number in range(60):
        real_node.container(f"idle-{number}", 100)
    real_node.container("hot", 100, SATURATED)
    daemon = Daemon(tmp_path, *real_node.options)
    daemon.command[:0] = [need("prlimit"), "--nofile=48"]
    stack.enter_context(daemon)

    eventually(lambda: daemon.scrape()["container_cpu_recommended_limit_cores", "hot", "app"])

    scrape = unharmed(daemon)
    assert len(scrape.find(RATIO)) == 61
    assert scrape[RATIO, "hot"] > 0.8


def test_the_wall_clock_jumps(real_node, stack, tmp_path):
    real_node.container("hot", 100, SATURATED)
    offset = tmp_path / "offset"
    offset.write_text("0")
    daemon = Daemon(tmp_path, *real_node.options, "--sample.window=4s", "--alert.for=1h")
    daemon.command[:3] = [sys.executable, "-c", JUMPING_CLOCK, str(offset)]
    stack.enter_context(daemon)
    eventually(lambda: daemon.scrape().get("exporter_alerts", state="pending"))

    for seconds in (86400, -86400):
        write_atomically(offset, str(seconds))
        time.sleep(1.5)

        scrape = unharmed(daemon)
        assert scrape[RATIO, "hot"] > 0.8
        assert scrape.get("exporter_alerts", state="pending") == 1
        assert 0 <= scrape.get("exporter_sample_age_seconds", loop="cpu") < 60


def test_the_daemon_is_paused_for_a_minute(real_node, serve):
    path = real_node.container("bursty", 100, (0.025, 1.013))
    daemon = serve(*real_node.options, "--sample.window=30s", "--alert.for=0s")
    eventually(lambda: daemon.scrape().get("exporter_alerts", state="firing"))
    before = real_node.cpu_stat(path)

    daemon.process.send_signal(signal.SIGSTOP)
    time.sleep(60)
    daemon.process.send_signal(signal.SIGCONT)
    time.sleep(8)

    after, scrape = real_node.cpu_stat(path), unharmed(daemon)
    throttled, periods = (after[key] - before[key] for key in ("nr_throttled", "nr_periods"))
    assert scrape[RATIO, "bursty"] == pytest.approx(throttled / periods, abs=0.1)
    assert scrape.get("container_cpu_throttle_cause", "bursty", "app", cause="bursty")
    assert "alert resolved" not in [line["event"] for line in daemon.logs()]


def test_the_daemon_is_throttled_itself(real_node, serve):
    path = real_node.container("bursty", 200, (0.05, 0.613))
    daemon = serve(*real_node.options, "--sample.interval=1s", "--sample.window=1m")
    before = real_node.cpu_stat(path)
    own = real_node.container("daemon", 10)

    real_node.sandbox.join(own, daemon.process.pid)
    time.sleep(20)

    after, scrape = real_node.cpu_stat(path), unharmed(daemon)
    throttled, periods = (after[key] - before[key] for key in ("nr_throttled", "nr_periods"))
    assert real_node.cpu_stat(own)["nr_throttled"] > 5
    assert scrape[RATIO, "bursty"] == pytest.approx(throttled / periods, abs=0.08)
    pod = json.loads(get(f"{daemon.url}/api/v1/pods/shop/bursty")[2])
    assert 0.4 <= pod["containers"][0]["advice"]["limit_cores"] <= 1.1
