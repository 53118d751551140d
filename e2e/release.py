"""The chart, installed on the node."""

import json

from tests.support.daemon import Scrape
from tests.support.programs import ROOT, get

VALUES = {
    "sample": {"window": "15s"},
    "alerting": {"for": "5s", "keepFiringFor": "3s"},
    # Under emulation, the default of 8 containers at a time would take half of a CPU.
    "extraArgs": ["--trace.budget=3"],
}


class Release:
    def __init__(self, node, name="throttlewatch"):
        self.node = node
        self.name = self.namespace = name

    def install(self, *options):
        """Install or upgrade, with these helm options on top of VALUES. Does not wait."""
        image = {"registry": "localhost", "tag": self.node.image_tag, "pullPolicy": "Never"}
        self.node.helm(
            *("upgrade", "--install", self.name, ROOT / "deploy/helm/throttlewatch"),
            *("--namespace", self.namespace, "--create-namespace", "--values", "-", *options),
            stdin=json.dumps(VALUES | {"image": image}),
        )

    def pod(self):
        """Wait for the rollout, and return the daemon's pod."""
        self.node.kubectl(
            "-n", self.namespace, "rollout", "status", f"daemonset/{self.name}", "--timeout=300s"
        )
        pods = self.node.get("-n", self.namespace, "pods")["items"]
        [pod] = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
        return pod

    def connect(self):
        return Connection(self.node.forward(self.namespace, self.pod()["metadata"]["name"], 19847))


class Connection:
    """A port-forward to the daemon. It ends with the daemon's pod."""

    def __init__(self, forward):
        self._forward = forward
        self.port, self.url = forward.port, forward.url

    def __enter__(self):
        self._forward.start()
        return self

    def __exit__(self, *_):
        self._forward.kill()

    def scrape(self):
        return Scrape(get(f"{self.url}/metrics")[2].decode())
