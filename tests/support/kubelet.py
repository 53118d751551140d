"""A real API server whose pods have real cgroups. A thread plays the kubelet's part in a resize."""

import contextlib
import json
import subprocess
import threading

from tests.support.daemon import COMMAND, Daemon, clean_environment
from tests.support.pods import container_path, id_of, link_log, pod_path, raw_node, raw_pod
from tests.support.programs import eventually, get
from throttlewatch.kube.model.pods import parse_pod
from throttlewatch.resources.totals import enforced

_STATUSES = {"containers": "containerStatuses", "initContainers": "initContainerStatuses"}


class Kubelet:
    """`answers[pod]` is a reason to leave its resize pending. `limits[pod]` has all it applied."""

    def __init__(self, cluster, real, namespace, cpus=4):
        self.cluster, self.real, self.namespace = cluster, real, namespace
        self.node = f"node-{namespace}"
        self.answers, self.limits, self._uids = {}, {}, {}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._follow)
        cluster.namespace(namespace)
        cluster.request("POST", "/api/v1/nodes", raw_node(self.node, str(cpus)))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def path(self, name=""):
        return f"/api/v1/namespaces/{self.namespace}/pods/{name}".removesuffix("/")

    def get(self, name):
        return self.cluster.request("GET", self.path(name))

    def run(self, workload, number, containers, spec=None, **metadata):
        """Start a replica of a Deployment. Returns its name, and its containers' cgroups."""
        name = f"{workload}-5d9f8c7b6d-{number}"
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "uid": "1", "controller": True}
        metadata = {
            "labels": {"pod-template-hash": "5d9f8c7b6d"},
            "ownerReferences": [owner | {"name": f"{workload}-5d9f8c7b6d"}],
        } | metadata
        pod = raw_pod(name, containers, namespace=self.namespace, **metadata)
        pod["spec"] |= {"nodeName": self.node, **(spec or {})}
        pod["status"] = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        self.cluster.create_pod(pod)
        created, paths = self.get(name), {}
        uid = parse_pod(created).cgroup_uid
        for container in parse_pod(created).containers:
            link_log(self.real.links, name, container.name, namespace=self.namespace, uid=uid)
            paths[container.name] = container_path(name, container.name, uid=uid)
            self.real.sandbox.create(paths[container.name])
        self._apply(created)
        self._uids[name] = uid
        return name, paths

    def set_ready(self, name, is_ready):
        status = {"conditions": [{"type": "Ready", "status": str(is_ready)}]}
        self.cluster.request("PATCH", f"{self.path(name)}/status", {"status": status})

    def _follow(self):
        while not self._stop.wait(0.4):
            with contextlib.suppress(OSError):  # a test may stop the API server
                for pod in json.loads(self.cluster._send("GET", self.path())[1]).get("items", ()):
                    if pod["metadata"]["name"] in self._uids:
                        self._sync(pod)

    def _sync(self, pod):
        name = pod["metadata"]["name"]
        is_due = any(each.desired != each.in_force for each in parse_pod(pod).containers)
        was_pending = any(
            each["type"] == "PodResizePending" for each in pod["status"]["conditions"]
        )
        condition = {"type": "PodResizePending", "$patch": "delete"}
        if is_due and name in self.answers:
            pending = {"status": "True", "reason": self.answers[name], "message": "no room"}
            condition = {"type": "PodResizePending", **pending}
        elif is_due:
            self._apply(pod)
        if was_pending != ("status" in condition):
            body = {"status": {"conditions": [condition]}}
            self.cluster._send("PATCH", f"{self.path(name)}/status", body)

    def _apply(self, raw):
        """cgroup v1 wants the outer limit no lower than the inner ones at any time."""
        pod, limit = parse_pod(raw), self.real.sandbox.limit
        outer = pod_path(pod.name, pod.cgroup_uid)
        limit(outer, None)
        for each in pod.containers:
            limit(
                container_path(pod.name, each.name, uid=pod.cgroup_uid),
                each.desired.limits.millicores,
            )
        limit(outer, enforced(pod).limits.millicores)
        self.limits.setdefault(pod.name, []).append(pod.containers[0].desired.limits.millicores)
        status = {
            key: [
                {
                    "name": each["name"],
                    "containerID": f"containerd://{id_of(pod.name, each['name'])}",
                    "state": {"running": {"startedAt": "2020-01-01T00:00:00Z"}},
                    "resources": each["resources"],
                }
                for each in raw["spec"].get(kind, ())
            ]
            for kind, key in _STATUSES.items()
        }
        self.cluster._send("PATCH", f"{self.path(pod.name)}/status", {"status": status})

    def daemon(self, directory, *options):
        node = f"--node-name={self.node}", f"--kubeconfig={self.cluster.kubeconfig}"
        return Daemon(directory, *self.real.options, *node, *options)

    def seen(self, daemon, name):
        return json.loads(get(f"{daemon.url}/api/v1/pods/{self.namespace}/{name}")[2])

    def wait_until_throttled(self, daemon, name, seconds=60):
        eventually(lambda: self.seen(daemon, name)["workload"])
        eventually(lambda: self.seen(daemon, name)["status"] == "throttled", seconds)

    def command(self, daemon, *arguments, kubeconfig=None):
        where = f"--kubeconfig={kubeconfig or self.cluster.kubeconfig}", f"--url={daemon.url}"
        return ["try", *arguments, "-n", self.namespace, *where]

    def start(self, daemon, *arguments, kubeconfig=None, **more):
        """`try` in a process of its own."""
        command = self.command(daemon, *arguments, "--yes", "-ojson", kubeconfig=kubeconfig)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*COMMAND, *command], env=clean_environment(), **pipes | more)
