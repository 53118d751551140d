"""Real throttling, a real daemon and a real Prometheus, and the three ways to change a limit."""

from tests.support.cgroups import RealNode
from tests.support.daemon import Daemon
from tests.support.pods import pod_path, raw_pod, resources, write_pods
from tests.support.programs import eventually
from tests.support.prometheus import Prometheus

BURSTS = (0.015, 0.5)


def test_a_rollout_a_resize_and_a_removed_limit_are_fixes(report, tmp_path):
    pods = {}

    def declare(name, limit):
        owner = {"kind": "DaemonSet", "name": name.partition("-")[0], "controller": True}
        amounts = resources("20m" if limit == 50 else "100m", limit and f"{limit}m")
        pods[name] = raw_pod(name, {"app": amounts}, ownerReferences=[owner])
        write_pods(tmp_path / "pods.json", *pods.values())

    def start(name, limit, load=BURSTS):
        declare(name, limit)
        return node.container(name, limit, load)

    def fixes():
        found = report(server.url, "--since=3m", "--step=2s").json
        changes = {each["workload"]: each for each in found["fixed"] + found["changed"]}
        return {name: each["outcome"] for name, each in changes.items()} == expected and changes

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
            changes = eventually(fixes, 60, every=3)

    for name, limit in ("rolled", 1), ("resized", 1), ("unlimited", None):
        before, after = changes[name]["before"], changes[name]["after"]
        assert (before["limit_cores"], after["limit_cores"]) == (0.05, limit)
        assert (before["requested_cores"], after["requested_cores"]) == (0.02, 0.1)
        assert before["ratio"] > 0.05 >= after["ratio"]
