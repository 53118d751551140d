"""The daemon on real cgroups with real load, and a real Prometheus scraping it."""

import signal
import subprocess
import time

import pytest

from tests.support.cgroups import SATURATED
from tests.support.pods import container_path, link_log, pod_path
from tests.support.programs import eventually, need
from tests.support.prometheus import Prometheus

USUAL_QUERY = (
    "sum by (namespace, pod) (rate(throttlewatch_container_cpu_throttled_periods_total[5m]))"
    " / sum by (namespace, pod) (rate(throttlewatch_container_cpu_periods_total[5m]))"
)


def test_gauges_and_the_usual_query_agree_with_the_kernel(real_node, serve, stack, tmp_path):
    loads = {
        real_node.container("saturated", 100, pod_millicores=100): SATURATED,
        real_node.container("bursty", 200): (0.05, 0.6),
        real_node.container("healthy", 500): (0.002, 0.05),
        real_node.container("sidecar", 50, pod_millicores=350): SATURATED,
        real_node.container("sidecar", 300, name="proxy"): (0.001, 0.05),
        real_node.container("pod-level", 100, pod_millicores=100): SATURATED,
        real_node.container("pod-level", 100, name="b"): SATURATED,
    }
    pods = ["saturated", "bursty", "healthy", "sidecar", "pod-level"]
    paths = [*loads, *map(pod_path, pods)]
    daemon = serve(*real_node.options, "--sample.interval", "1s")
    # rate() extrapolates each counter by up to one scrape interval, which a short run would show.
    prometheus = stack.enter_context(Prometheus(tmp_path, daemon.port, interval="150ms"))
    eventually(lambda: prometheus.query(USUAL_QUERY))
    before = {path: real_node.cpu_stat(path) for path in paths}

    workers = [real_node.load(path, load) for path, load in loads.items()]
    time.sleep(8)
    for worker in workers:
        worker.send_signal(signal.SIGSTOP)
    time.sleep(3)  # so that the kernel, the daemon and Prometheus have all seen the same periods

    def ratio(*paths):
        throttled, periods = (
            sum(real_node.cpu_stat(path)[key] - before[path][key] for path in paths)
            for key in ("nr_throttled", "nr_periods")
        )
        return throttled / periods if periods else 0

    scrape, usual = daemon.scrape(), prometheus.by_pod(USUAL_QUERY)
    for pod in pods:
        containers = [path for path in loads if path.startswith(pod_path(pod))]
        expected = max(map(ratio, [pod_path(pod), *containers]))
        ours = scrape["pod_cpu_throttle_ratio", pod]
        print(f"{pod}: gauge {ours:.4f}, kernel {expected:.4f};", end=" ")
        print(f"query {usual[pod]:.4f}, kernel {ratio(*containers):.4f}")
        assert ours == pytest.approx(expected, abs=0.02)
        assert usual[pod] == pytest.approx(ratio(*containers), abs=0.02)
    assert scrape["pod_cpu_throttle_ratio", "saturated"] > 0.6
    assert scrape["pod_cpu_throttle_ratio", "healthy"] < 0.05
    lint = [need("promtool"), "check", "metrics"]
    result = subprocess.run(lint, input=scrape.text, capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_a_container_comes_is_resized_is_made_again_and_goes(real_node, serve):
    daemon = serve(*real_node.options, "--host-cgroups", "never")
    path = real_node.container("web", 100, SATURATED)
    eventually(lambda: daemon.scrape()["container_cpu_throttled_periods_total", "web"] > 20)

    real_node.sandbox.limit(path, 150, period_us=50_000)
    eventually(lambda: daemon.scrape()["container_cpu_limit_cores", "web"] == 0.15)

    real_node.sandbox.remove(path)
    real_node.sandbox.create(container_path("web"))
    real_node.sandbox.limit(path, 300)
    eventually(lambda: daemon.scrape()["container_cpu_limit_cores", "web"] == 0.3)
    scrape = daemon.scrape()
    assert scrape["container_cpu_throttled_periods_total", "web"] == 0
    assert 0.3 < scrape["pod_cpu_throttle_ratio", "web"] <= 1

    real_node.sandbox.remove(pod_path("web"))
    eventually(lambda: not daemon.scrape().pods())
    assert not [s for s in daemon.scrape().find("exporter_read_errors_total") if s.value]


def test_a_late_quota_and_a_late_name_do_not_wait_for_the_slow_loop(real_node, serve):
    daemon = serve(*real_node.options, "--sample.interval=1s", "--sample.slow-interval=10m")
    path = container_path("late")
    real_node.sandbox.create(path)
    eventually(lambda: daemon.scrape().find("pod_info"))

    real_node.sandbox.limit(path, 100)
    link_log(real_node.links, "late")
    eventually(lambda: daemon.scrape()["container_cpu_limit_cores", "late", "app"] == 0.1, 10)

    busy = real_node.container("busy", None, SATURATED)
    time.sleep(4.5)  # no longer new
    real_node.sandbox.limit(busy, 100)
    eventually(lambda: daemon.scrape()["container_cpu_limit_cores", "busy", "app"] == 0.1, 10)
