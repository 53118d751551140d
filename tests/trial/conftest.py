import contextlib
import json
import secrets
from typing import NamedTuple

import pytest

from tests.support.cgroups import RealNode, run_ahead_of_other_programs
from tests.support.cluster import Cluster
from tests.support.daemon import Daemon, run
from tests.support.kubelet import Kubelet
from tests.support.pods import resources
from tests.support.priority import high_priority


class Lab(NamedTuple):
    """A namespace on a node of four cores, and that node's daemon."""

    kubelet: Kubelet
    daemon: Daemon

    def deploy(self, workload, values=None, load=(0.5, 0), replicas=1, **more):
        """By default it spins under 50m. Returns the names of its pods."""
        names = []
        for number in range(replicas):
            containers = {"app": values or resources("20m", "50m")}
            name, paths = self.kubelet.run(workload, number, containers, **more)
            names.append(name)
            if load:
                self.kubelet.real.load(paths["app"], load)
        return names

    def wait(self, *names):
        for name in names:
            self.kubelet.wait_until_throttled(self.daemon, name)

    def run(self, *arguments, **more):
        return run(*self.kubelet.command(self.daemon, *arguments, **more))

    def start(self, *arguments, **more):
        return self.kubelet.start(self.daemon, *arguments, **more)

    def state(self, name):
        """All that a trial may touch."""
        pod = self.kubelet.get(name)
        return pod["spec"], pod["metadata"].get("annotations"), pod["metadata"]["labels"]

    def limit(self, name):
        return self.kubelet.get(name)["spec"]["containers"][0]["resources"]["limits"]["cpu"]

    def resize(self, name, values):
        body = {"spec": {"containers": [{"name": "app", "resources": values}]}}
        self.kubelet.cluster.request("PATCH", f"{self.kubelet.path(name)}/resize", body)

    @staticmethod
    def ended(process):
        out, errors = process.communicate(timeout=200)
        assert out, errors
        return json.loads(out) | {"status": process.returncode, "errors": errors}


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """A trial stops if its API server is slow, so this one runs ahead of other tests."""
    with contextlib.ExitStack() as stack:
        with high_priority():
            cluster = stack.enter_context(Cluster(tmp_path_factory.mktemp("cluster")))
        yield cluster


@pytest.fixture(scope="module")
def lab(cluster, tmp_path_factory):
    home = tmp_path_factory.mktemp("lab")
    with contextlib.ExitStack() as stack:
        real = stack.enter_context(RealNode(home / "node"))
        stack.enter_context(high_priority())
        run_ahead_of_other_programs(real.sandbox.mounts.cpu)
        kubelet = stack.enter_context(Kubelet(cluster, real, f"try-{secrets.token_hex(3)}"))
        options = "--sample.window=10s", "--sample.interval=250ms", "--sample.slow-interval=500ms"
        yield Lab(kubelet, stack.enter_context(kubelet.daemon(home, *options)))
