"""Two nodes with a stock monitoring stack. Only the kubelets and the operator are stand-ins."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

from tests.support.alertmanager import Alertmanager, Webhook
from tests.support.controlplane import ControlPlane
from tests.support.daemon import Daemon, run
from tests.support.network import ADDRESS, private_network
from tests.support.operator import CRDS, Operator, stock_prometheus
from tests.support.pods import container_path, raw_node, raw_pod, resources
from tests.support.programs import ROOT, eventually, need
from tests.support.trees import FakeTree

NODES = {"node-1": "10.77.0.11", "node-2": "10.77.0.12"}
REGISTRY = "registry.example.com"
SIDECAR = {"LABEL": "grafana_dashboard", "LABEL_VALUE": "1", "NAMESPACE": "ALL"}


class Site(ControlPlane):
    """Its kubelets run the real daemon with each pod's own arguments, account and host path."""

    def __init__(self, directory):
        super().__init__(directory)
        self._daemons = {}
        self.trees, self.paths = {}, {}
        self.is_broken = False

    def _start_controllers(self):
        self.stack.callback(lambda: [each.kill() for each in self._daemons.values()])
        super()._start_controllers()

    def _play_kubelet(self, change, pod):
        metadata = pod["metadata"]
        if metadata["labels"].get("app.kubernetes.io/name") != "throttlewatch":
            return
        path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**metadata)
        if change == "DELETED" or "deletionTimestamp" in metadata:
            if daemon := self._daemons.pop(metadata["uid"], None):
                daemon.kill()
            self._send("DELETE", path, {"gracePeriodSeconds": 0})
        elif not pod["status"].get("containerStatuses"):
            own, status = {"name": "throttlewatch"}, {"phase": "Pending"}
            if pod["spec"]["containers"][0]["image"].startswith(f"{REGISTRY}/"):
                ip = self.start_daemon(pod)
                status = {"phase": "Running", "podIP": ip, "podIPs": [{"ip": ip}]}
            else:
                own["state"] = {"waiting": {"reason": "ImagePullBackOff", "message": "not found"}}
            ready = {"type": "Ready", "status": str(status["phase"] == "Running")}
            status |= {"conditions": [ready], "containerStatuses": [own]}
            self._send("PATCH", f"{path}/status", {"status": status})

    def start_daemon(self, pod):
        spec, node = pod["spec"], pod["spec"]["nodeName"]
        account = f"/api/v1/namespaces/{pod['metadata']['namespace']}/serviceaccounts"
        status, reply = self.send(
            "POST", f"{account}/{spec['serviceAccountName']}/token", {"spec": {}}
        )
        token = reply["status"]["token"] if status == 201 else "none"
        [mounted] = (
            each["hostPath"]["path"] for each in spec["volumes"] if each["name"] == "cgroup"
        )
        daemon = Daemon(
            self.directory,
            *spec["containers"][0]["args"][1:],
            f"--web.listen-address={NODES[node]}:19847",
            f"--path.cgroup={self.directory / node}{mounted}",
            f"--path.container-logs={self.directory}/no-links",
            f"--kubeconfig={self.kubeconfig_for(node, {'token': token})}",
            f"--node-name={node}",
        )
        daemon.url = f"http://{NODES[node]}:19847"
        self._daemons[pod["metadata"]["uid"]] = daemon.start()
        return NODES[node]

    def add_node(self, name, team):
        subprocess.run([need("ip"), "address", "add", f"{NODES[name]}/32", "dev", "lo"], check=True)
        node = raw_node(name, labels={"kubernetes.io/os": "linux", "pool": name})
        node["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
        self.request("POST", "/api/v1/nodes", node)
        self.request("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": None}})
        self.trees[name] = tree = FakeTree(self.directory / name / "sys/fs/cgroup")
        FakeTree(tree.root / "system.slice")
        limited = {"app": resources("100m", "200m")}
        pod = raw_pod(
            f"web-{team}", limited, namespace=team, spec={"nodeName": name}, labels={"a": "b"}
        )
        self.paths[name] = container_path(f"web-{team}", uid=self.create_pod(pod))
        tree.add(self.paths[name], 200)

    def add_stack(self, **pace):
        self.kubectl("apply", "-f", CRDS)
        self.kubectl("wait", "--for=condition=Established", "-f", CRDS)
        self.kubectl("delete", "crd", "securitycontextconstraints.security.openshift.io")
        self.namespace("monitoring")
        receiver = stock_prometheus() | {
            "kind": "Alertmanager",
            "spec": {"replicas": 1, "portName": "http-web"},
        }
        self.apply(stock_prometheus(), receiver)
        self.webhook = self.stack.enter_context(Webhook())
        self.alertmanager = self.stack.enter_context(Alertmanager(self.directory, self.webhook))
        operator = Operator(
            self.read, self.directory, _address_of, self.alertmanager, host=ADDRESS, **pace
        )
        self.prometheus = self.stack.enter_context(operator).prometheus
        labels = {"app.kubernetes.io/name": "grafana"}
        own = {"podIP": ADDRESS, "podIPs": [{"ip": ADDRESS}]}
        place = {"nodeName": "elsewhere"}
        pod = raw_pod("stack", namespace="monitoring", spec=place, labels=labels, status=own)
        env = [{"name": name, "value": value} for name, value in SIDECAR.items()]
        pod["spec"]["containers"].append({"name": "grafana-sc-dashboard", "image": "a", "env": env})
        self.create_pod(pod)
        base = "/api/v1/namespaces/monitoring"
        metadata = {"name": "prometheus-operated"}
        self.request(
            "POST",
            f"{base}/services",
            {"metadata": metadata, "spec": {"ports": [{"name": "web", "port": 9090}]}},
        )
        target = {
            "ip": ADDRESS,
            "targetRef": {"kind": "Pod", "namespace": "monitoring", "name": "stack"},
        }
        subset = {"addresses": [target], "ports": [{"name": "web", "port": self.prometheus.port}]}
        self.request("POST", f"{base}/endpoints", {"metadata": metadata, "subsets": [subset]})

    def read(self, path):
        return self.request("GET", path)

    def apply(self, *objects):
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("apply", "-f", "-", stdin=json.dumps(listed))

    @property
    def environment(self):
        path = os.pathsep.join([str(Path(need("helm")).parent), os.environ["PATH"]])
        # There is no registry here, so the builder is one that does nothing.
        image = {"REGISTRY": REGISTRY, "BUILDER": "true", "ALERTMANAGER": self.alertmanager.url}
        home = {"HOME": str(self.directory), "KUBECONFIG": str(self.kubeconfig)}
        return {"PATH": path, **home, **image}

    def paste(self, script):
        command = [need("bash"), "-eo", "pipefail", "-c", script]
        done = subprocess.run(
            command, cwd=ROOT, env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def doctor(self, *options):
        """Its checks by id."""
        done = run("doctor", "-ojson", *options, env=self.environment)
        assert done.stdout, done.stderr
        checks = {each["id"]: each for each in json.loads(done.stdout)["checks"]}
        assert done.returncode == 3 * any(each["status"] == "failed" for each in checks.values())
        return checks

    def wait_for(self, wanted, *options):
        """Until its checks are as wanted. Prometheus takes some seconds to follow a change."""
        last = {}

        def look():
            last.update(self.doctor(*options))
            return wanted(last) and last

        try:
            return eventually(look, 45, every=1)
        except AssertionError as error:
            raise AssertionError(
                [each for each in last.values() if each["status"] != "ok"]
            ) from error


def _address_of(pod):
    return (ip := pod["status"].get("podIP")) and f"{ip}:19847"


@contextlib.contextmanager
def site_in(directory):
    with private_network(), Site(directory) as site:
        for name, team in zip(NODES, ("shop", "bank"), strict=True):
            site.add_node(name, team)
        site.add_stack()
        yield site
