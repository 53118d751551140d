"""Real throttling, a real daemon and a real Prometheus, and the three ways to change a limit."""

import contextlib
import time

from tests.support.cgroups import SATURATED, RealNode
from tests.support.daemon import Daemon
from tests.support.pods import pod_path, raw_pod, resources, write_pods
from tests.support.programs import eventually
from tests.support.prometheus import Prometheus

BURSTS = (0.015, 0.5)


def test_a_rollout_a_resize_and_a_removed_limit_are_fixes(report, tmp_path):
    pods, changes = {}, {}

    def declare(name, limit):
        owner = {"kind": "DaemonSet", "name": name.partition("-")[0], "controller": True}
        amounts = resources("20m" if limit == 50 else "100m", limit and f"{limit}m")
        pods[name] = raw_pod(name, {"app": amounts}, ownerReferences=[owner])
        write_pods(tmp_path / "pods.json", *pods.values())

    def start(name, limit, load=BURSTS):
        declare(name, limit)
        return node.container(name, limit, load)

    def outcomes():
        found = report(server.url, "--since=3m", "--step=2s").json
        changes.update({each["workload"]: each for each in found["fixed"] + found["changed"]})
        return {name: each["outcome"] for name, each in changes.items()}

    expected = dict.fromkeys(["rolled", "unlimited", "resized"], "fixed") | {"idle": "load_fell"}
    with RealNode(tmp_path / "node") as node:
        paths = {name: start(f"{name}-old", 50) for name in expected}
        options = "--path.pods", tmp_path / "pods.json", "--sample.window=4s"
        with (
            Daemon(tmp_path, *node.options, *options, "--sample.interval=500ms") as daemon,
            Prometheus(tmp_path, daemon.port, interval="1s") as server,
        ):
            throttled = "count_over_time(throttlewatch_pod_cpu_worst_quota_cores[1m]) > 9"
            eventually(lambda: len(server.by_pod(throttled)) == len(expected), 60, every=1)

            node.sandbox.limit(paths["resized"], 1000)
            declare("resized-old", 1000)
            for name, limit in ("rolled", 1000), ("unlimited", None), ("idle", 1000):
                node.sandbox.remove(pod_path(f"{name}-old"))
                del pods[f"{name}-old"]
                start(f"{name}-new", limit, None if name == "idle" else BURSTS)

            # The newest step looks back 30 s, and counts the old pods until then.
            raised = "throttlewatch_container_cpu_limit_cores offset 28s == 1"
            eventually(lambda: len(server.query(raised)) == 3, 90, every=1)
            with contextlib.suppress(AssertionError):  # the next line says what differs
                eventually(lambda: outcomes() == expected, 60, every=3)
            assert outcomes() == expected

    for name, limit in ("rolled", 1), ("resized", 1), ("unlimited", None):
        before, after = changes[name]["before"], changes[name]["after"]
        assert (before["limit_cores"], after["limit_cores"]) == (0.05, limit)
        assert (before["requested_cores"], after["requested_cores"]) == (0.02, 0.1)
        assert before["ratio"] > 0.05 >= after["ratio"]


def test_a_cronjob_whose_throttled_runs_became_short_is_not_fixed(report, tmp_path):
    def run(minute, limit, periods):
        job = f"backup-{minute}"
        owner = {"kind": "Job", "name": job, "controller": True}
        pod = raw_pod(f"{job}-x", {"app": resources("20m", f"{limit}m")}, ownerReferences=[owner])
        write_pods(tmp_path / "pods.json", pod)
        node.container(f"{job}-x", limit, SATURATED)
        enough = f"throttlewatch_container_cpu_usage_seconds_total > {periods * limit / 10_000}"
        eventually(lambda: server.query(enough), 60, every=0.2)
        node.sandbox.remove(pod_path(f"{job}-x"))
        write_pods(tmp_path / "pods.json")
        eventually(lambda: not server.query("throttlewatch_pod_info"))

    minute = int(time.time()) // 60
    old = f'throttlewatch_pod_info{{pod="backup-{minute - 1}-x"}}'
    with RealNode(tmp_path / "node") as node:
        write_pods(tmp_path / "pods.json")
        options = "--path.pods", tmp_path / "pods.json", "--sample.interval=500ms"
        with (
            Daemon(tmp_path, *node.options, *options, "--metrics.lean") as daemon,
            Prometheus(tmp_path, daemon.port) as server,
        ):
            run(minute - 1, 50, 120)
            run(minute, 200, 40)
            short = f'{{pod="backup-{minute}-x"}}[1m]'
            for_alerts = f"max_over_time(throttlewatch_pod_cpu_significant_throttle_ratio{short})"
            assert [value for _, value in server.query(for_alerts)] == [0]

            # The newest step looks back 30 s, and counts the old run until then.
            eventually(lambda: not server.query(f"last_over_time({old}[31s])"), 60, every=1)
            found = report(server.url, "--since=2m", "--step=1s").json

    [change] = found["fixed"] + found["changed"]
    assert (change["outcome"], change["after"]["limit_cores"]) == ("still_throttled", 0.2)
    assert change["after"]["ratio"] > 0.5
