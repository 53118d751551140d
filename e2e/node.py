"""The node that e2e/run started, seen from inside its network namespace."""

import json
import subprocess
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support import daemon
from tests.support.programs import ROOT, Program, eventually, free_port, need

MIB = 1 << 20
_WORKLOADS = "cronjobs,jobs,deployments,statefulsets,pods"
EVICTION_THRESHOLD_MIB = 1024  # evictionHard in lab/node/kubernetes/kubelet.yaml


def output(*command, stdin=""):
    words = [str(word) for word in command]
    result = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, f"{' '.join(words)}: {result.stderr}"
    return result.stdout


class PortForward(Program):
    def __init__(self, directory, namespace, target, remote_port):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        options = ["--address=127.0.0.1", "-n", namespace, target, f"{self.port}:{remote_port}"]
        log = directory / f"forward-{self.port}.log"
        super().__init__([need("kubectl"), "port-forward", *options], log)

    def ready(self):
        return "Forwarding from" in self.log.read_text()


class Node:
    name = "lab-node"

    def __init__(self, directory):
        self.directory = Path(directory)
        self.kubeconfig = self.directory / "admin.conf"
        self.cgroup_version = int((self.directory / "ready").read_text()[1])
        self.image_tag = (self.directory / "loaded").read_text().split()[0]

    def kubectl(self, *arguments, stdin=""):
        return output(need("kubectl"), f"--kubeconfig={self.kubeconfig}", *arguments, stdin=stdin)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", "-o", "json", *arguments))

    def helm(self, *arguments, stdin=""):
        return output(need("helm"), f"--kubeconfig={self.kubeconfig}", *arguments, stdin=stdin)

    def cli(self, *arguments):
        """Run the checkout's `throttlewatch` on the host, as the cluster's admin."""
        return daemon.run(*arguments, env={"KUBECONFIG": str(self.kubeconfig)})

    def shell(self, command):
        """Run it as root in the guest."""
        return output(ROOT / "e2e/lab/in-guest", command)

    def processes(self, container_id):
        """Their folders in /proc. grep fails if any process of the node ends while it reads."""
        files = self.shell(f"grep -sl {container_id} /proc/[0-9]*/cgroup || true").split()
        return [each.removesuffix("/cgroup") for each in files]

    def forward(self, namespace, target, port):
        return PortForward(self.directory, namespace, target, port)

    def kubelet(self, path):
        return self.kubectl("get", "--raw", f"/api/v1/nodes/{self.name}/proxy{path}")

    def cadvisor(self, namespace):
        """Values by (metric, pod, container). The container is "" for the pod's own cgroup."""
        return {
            (sample.name, sample.labels["pod"], sample.labels["container"]): sample.value
            for family in text_string_to_metric_families(self.kubelet("/metrics/cadvisor"))
            for sample in family.samples
            if sample.labels.get("namespace") == namespace
            # A sandbox has no container name either, but it has an image.
            and (sample.labels["container"] or not sample.labels.get("image"))
        }

    def memory_headroom_mib(self):
        """How much more the pods may hold before the kubelet starts to evict."""
        summary = json.loads(self.kubelet("/stats/summary?only_cpu_and_memory=true"))
        return summary["node"]["memory"]["availableBytes"] // MIB - EVICTION_THRESHOLD_MIB


class Namespace:
    def __init__(self, node, name):
        self.node = node
        self.name = name

    def __enter__(self):
        self.node.kubectl("create", "namespace", self.name)
        # No pod is admitted before the controller has made this account.
        eventually(lambda: self.get("serviceaccounts")["items"], every=0.3)
        return self

    def __exit__(self, *_):
        # The next module needs the node's CPUs and memory, but not an empty list of namespaces.
        self.kubectl("delete", _WORKLOADS, "--all", "--now", "--timeout=480s")
        self.node.kubectl("delete", "namespace", self.name, "--wait=false")

    def kubectl(self, *arguments, stdin=""):
        return self.node.kubectl("-n", self.name, *arguments, stdin=stdin)

    def get(self, *arguments):
        return self.node.get("-n", self.name, *arguments)

    def apply(self, *objects):
        items = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("apply", "-f", "-", stdin=json.dumps(items))

    def wait_ready(self, *pods):
        self.kubectl("wait", "--for=condition=Ready", "--timeout=240s", "pod", *pods or ["--all"])

    def events(self, reason):
        return self.get("events.events.k8s.io", f"--field-selector=reason={reason}")["items"]

    def container_ids(self, pod):
        statuses = self.get("pod", pod)["status"]["containerStatuses"]
        return {status["name"]: status["containerID"].partition("://")[2] for status in statuses}

    def signal(self, name, *pods):
        """Signal every process of their containers: STOP stills a pod, and CONT resumes it."""
        ids = "|".join(each for pod in pods for each in self.container_ids(pod).values())
        self.node.shell(
            f"kill -{name} $(grep -slE '{ids}' /proc/[0-9]*/cgroup | cut -d/ -f3)",
        )
