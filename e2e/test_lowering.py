"""A JVM with a slow start and a liveness probe is given tighter values, and rolls out."""

import json
import time

import yaml

from e2e.node import output
from e2e.workloads import deployment
from tests.support.programs import ROOT, eventually
from tests.support.prometheus import Prometheus

START_CPU_SECONDS, PROBE_ALLOWS = 12, 80
JVM = {
    "name": "app",
    "image": "localhost/jvm:1",
    "imagePullPolicy": "Never",
    "args": ["-Xmx64m", "SlowStart", str(START_CPU_SECONDS)],
    "resources": {"requests": {"cpu": "800m"}, "limits": {"cpu": "1900m"}},
    "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 2},
    "livenessProbe": {"tcpSocket": {"port": 8080}, "initialDelaySeconds": PROBE_ALLOWS - 20},
}


def test_a_jvm_with_a_slow_start_rolls_out_under_tighter_values(
    node, namespace, daemon, tmp_path, stack
):
    output(ROOT / "e2e/lab/machine", "load-jvm")
    manifest = json.loads(json.dumps(deployment("jvm", JVM)))
    manifest["metadata"]["namespace"] = namespace.name
    (file := tmp_path / "jvm.yaml").write_text(yaml.safe_dump(manifest))
    prometheus = stack.enter_context(Prometheus(tmp_path, daemon.port, interval="10s"))

    def roll_out():
        namespace.kubectl("apply", "-f", file)
        namespace.kubectl("rollout", "status", "deployment/jvm", "--timeout=240s")

    def tightened():
        since = f"--since={time.monotonic() - began:.0f}s"
        where = f"--prometheus={prometheus.url}", "-n", namespace.name, "-f", file, since
        # Under emulation, answering one probe takes as long as a real burst of work.
        options = "--downsize", "--limits=tighten", "--max-delay=1s", "-ojson"
        done = node.cli("plan", *where, *options)
        assert done.stdout, done.stderr
        plan = json.loads(done.stdout)
        print(plan["changes"], plan["unchanged"])
        if all(each["limit_cores"] == 1.9 for each in plan["changes"]):
            return None
        return json.loads(node.cli("plan", *where, *options, "--write").stdout)["changes"]

    began = time.monotonic()
    roll_out()
    eventually(lambda: prometheus.query(f'throttlewatch_pod_info{{namespace="{namespace.name}"}}'))
    [change] = eventually(tightened, 300, every=15)
    roll_out()

    pods = namespace.get("pods")["items"]
    [pod] = [each for each in pods if "deletionTimestamp" not in each["metadata"]]
    [status], [container] = pod["status"]["containerStatuses"], pod["spec"]["containers"]
    assert (status["ready"], status["restartCount"]) == (True, 0)
    assert container["resources"]["limits"]["cpu"] == f"{1000 * change['limit_cores']:.0f}m"
    assert START_CPU_SECONDS / (PROBE_ALLOWS / 2) <= change["limit_cores"] < 1
    assert START_CPU_SECONDS / PROBE_ALLOWS <= change["request_cores"] < 0.5
