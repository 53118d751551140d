"""A fault in any loop shows in a metric and fires a shipped rule, and the other loops go on."""

import contextlib
import json
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.alertmanager import Listener
from tests.support.cluster import write_kubeconfig
from tests.support.daemon import Daemon, run
from tests.support.pods import (
    container_path,
    link_log,
    pod_path,
    raw_pod,
    uid_of,
    write_atomically,
    write_pods,
)
from tests.support.programs import ROOT, eventually, get
from tests.support.prometheus import Prometheus
from tests.support.trees import FakeTree

LOOPS = (
    *("cpu", "tracer", "limits", "memory", "names", "profiles", "worker", "log"),
    *("pods", "node", "alerts", "events", "alertmanager", "alertmanager_resend"),
    "alertmanager_reload",
)
FAILURES, OVERDUE = "exporter_loop_failures_total", "exporter_loop_heartbeat_overdue_seconds"
PERIODS = "container_cpu_periods_total"


def sabotaged(directory, *options):
    daemon = Daemon(directory, *options)
    (directory / "faults").mkdir(exist_ok=True)
    saboteur = Path(__file__).with_name("saboteur.py")
    daemon.command[:3] = [sys.executable, str(saboteur), str(directory / "faults")]
    return daemon


@contextlib.contextmanager
def fault(directory, loop, kind):
    write_atomically(directory / "faults" / loop, kind)
    try:
        yield
    finally:
        (directory / "faults" / loop).unlink()


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """A daemon with every loop, and Prometheus with the shipped rules, less their waiting."""
    directory = tmp_path_factory.mktemp("loops")
    tree, path = FakeTree(directory / "cgroup"), container_path("web")
    tree.add(pod_path("web"))
    tree.add(path, 100)
    link_log(directory / "links", "web")
    rules = directory / "rules.yaml"
    shipped = (ROOT / "deploy/prometheus/rules.yaml").read_text()
    rules.write_text(re.sub(r'for: "?\d+m"?', "for: 0s", shipped))
    with contextlib.ExitStack() as stack:
        api, alertmanager = stack.enter_context(Listener()), stack.enter_context(Listener())
        listing = {"metadata": {"resourceVersion": "1"}, "items": [raw_pod("web")]}
        api.answer = lambda *_: (200, json.dumps(listing).encode())  # and each watch ends at once
        kubeconfig = write_kubeconfig(directory / "config", api.url, {"token": "t"})
        daemon = sabotaged(
            directory,
            *("--path.cgroup", tree.root, "--path.container-logs", directory / "links"),
            *("--kubeconfig", kubeconfig, "--node-name=node-1", "--sample.window=4s"),
            *("--alertmanager.url", alertmanager.url, "--alertmanager.resend-interval=1s"),
        )
        stack.enter_context(daemon)
        stack.enter_context(tree.bursting(path))
        prometheus = Prometheus(directory, daemon.port, interval="250ms", rule_files=[str(rules)])
        stack.enter_context(prometheus)
        eventually(lambda: prometheus.query(f"throttlewatch_{FAILURES}"))

        def firing(alert, loop=""):
            return prometheus.query(f'ALERTS{{alertname="{alert}",loop="{loop}"}}')

        yield SimpleNamespace(
            directory=directory, daemon=daemon, firing=firing, pushes=alertmanager
        )


def by_loop(daemon, metric):
    return {sample.labels["loop"]: sample.value for sample in daemon.scrape().find(metric)}


def the_others_go_on(node, loop):
    scrape, pushes = node.daemon.scrape(), len(node.pushes.requests)
    if loop != "cpu":
        eventually(lambda: node.daemon.scrape()[PERIODS, "web"] > scrape[PERIODS, "web"])
    if loop not in ("alertmanager", "alertmanager_resend"):
        eventually(lambda: len(node.pushes.requests) > pushes)


def test_these_are_all_the_loops_and_nothing_else_starts_a_thread_or_a_task(node):
    assert set(by_loop(node.daemon, FAILURES)) == set(LOOPS)
    starting = re.compile(r"threading\.Thread\(|Executor\(|create_task\(|TaskGroup\(")
    script = "import sys, throttlewatch.daemon.serve; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    ours = [name for name in modules if name.startswith("throttlewatch.")]
    found = [name for name in ours if starting.search(Path(find_spec(name).origin).read_text())]
    # A login is one shared request, whose failure reaches the loops that await it.
    assert sorted(found) == ["throttlewatch.runtime.login", "throttlewatch.runtime.loops"]


@pytest.mark.parametrize("loop", [loop for loop in LOOPS if loop != "worker"])
def test_a_loop_that_raises(node, loop):
    before = by_loop(node.daemon, FAILURES)
    assert not node.firing("ThrottlewatchFailing", loop)

    with fault(node.directory, loop, "raise"):
        eventually(lambda: node.firing("ThrottlewatchFailing", loop))
        assert f"{loop}: " in get(f"{node.daemon.url}/healthz")[2].decode()
        the_others_go_on(node, loop)

    after = by_loop(node.daemon, FAILURES)
    assert {name for name in LOOPS if after[name] > before[name]} == {loop}
    eventually(lambda: get(f"{node.daemon.url}/healthz")[2] == b"ok\n")


@pytest.mark.parametrize("loop", [loop for loop in LOOPS if loop != "worker"])
def test_a_loop_that_hangs(node, loop):
    assert not node.firing("ThrottlewatchStale", loop)

    with fault(node.directory, loop, "hang"):
        eventually(lambda: node.firing("ThrottlewatchStale", loop))
        assert {name for name, late in by_loop(node.daemon, OVERDUE).items() if late > 90} == {loop}
        assert get(f"{node.daemon.url}/healthz")[0] == (200 if loop == "log" else 503)
        if loop == "cpu":
            assert "these figures are old" in run("top", "--url", node.daemon.url).stderr
        the_others_go_on(node, loop)

    eventually(lambda: get(f"{node.daemon.url}/healthz")[2] == b"ok\n")


def test_without_the_worker_no_scrape_is_answered_and_sampling_goes_on(node):
    with fault(node.directory, "worker", "hang"):
        eventually(lambda: node.firing("ThrottlewatchDown"))
        status, _, body = get(f"{node.daemon.url}/healthz")

    assert (status, re.findall(r"^(\w+):", body.decode(), re.MULTILINE)) == (503, ["worker"])
    assert node.daemon.scrape().get("exporter_sample_age_seconds", loop="cpu") < 2


@pytest.mark.parametrize(
    ("loop", "victim"),
    [
        *((loop, uid_of("victim")) for loop in ("limits", "memory", "tracer", "alerts")),
        ("profiles", "quota=0.01"),
    ],
    ids=lambda value: value[:8],
)
def test_a_fault_with_one_container_spares_the_others(tree, stack, tmp_path, loop, victim):
    paths = {name: container_path(name) for name in ("victim", "bystander")}
    for (name, path), millicores in zip(paths.items(), (100, 200), strict=True):
        tree.add(pod_path(name))
        tree.add(path, millicores)
    pods = write_pods(tmp_path / "pods.json", *map(raw_pod, paths))
    options = "--path.cgroup", tree.root, "--path.pods", pods, "--sample.window=10s"
    daemon = sabotaged(tmp_path, *options, "--alert.for=0s")
    stack.enter_context(fault(tmp_path, loop, f"path:{victim}"))
    stack.enter_context(daemon)
    stack.enter_context(tree.bursting(*paths.values()))

    eventually(
        lambda: daemon.scrape().find("container_cpu_throttle_delay_seconds", pod="bystander")
    )
    eventually(lambda: daemon.scrape().get(FAILURES, loop=loop))

    scrape = daemon.scrape()
    assert scrape.get("exporter_alerts", state="firing") == 2
    assert {s.labels["loop"] for s in scrape.find(FAILURES) if s.value} == {loop}
    if loop in ("limits", "memory"):
        assert scrape.get("exporter_sample_age_seconds", loop=loop) > 3
    assert any(
        line.get("loop") == loop and "sabotage" in line["exception"] for line in daemon.logs()
    )
