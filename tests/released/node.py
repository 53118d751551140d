"""A made-up node on which the rare metrics and fields appear, and an API server that knows it."""

import contextlib
import http.server
import json
import time
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

from tests.support.alertmanager import Listener
from tests.support.clock import jump_until, with_jumping_clock
from tests.support.cluster import write_kubeconfig
from tests.support.daemon import Daemon
from tests.support.pods import container_path, pod_path, raw_node, raw_pod, resources
from tests.support.programs import get
from tests.support.threads import repeating
from tests.support.trees import FakeTree

MIB = 2**20
WEB = "web-5d8f-abcde"
_LIMITED = {"app": resources(("100m", "64Mi"), ("200m", "128Mi"))}
_OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d8f", "controller": True}
PODS = [
    raw_pod(
        WEB,
        _LIMITED,
        labels={"app": "web", "pod-template-hash": "5d8f"},
        ownerReferences=[_OWNER],
    ),
    raw_pod("shared", spec={"resources": _LIMITED["app"]}),
    raw_pod("drifted", _LIMITED),
    raw_pod("muted", _LIMITED, annotations={"throttlewatch/alert": "off"}),
    raw_pod("tolerant", _LIMITED, annotations={"throttlewatch/threshold": "0.25"}),
]
# A shell that keeps SIGTERM from its program gives `explain` a finding.
_TEMPLATE = {"name": "app", "image": "none", "command": ["sh", "-c", "prepare; serve"]}
_DEPLOYMENT = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "web", "namespace": "shop"},
    "spec": {
        "selector": {"matchLabels": {"app": "web"}},
        "template": {
            "metadata": {"labels": {"app": "web"}},
            "spec": {"containers": [_TEMPLATE | {"resources": _LIMITED["app"]}]},
        },
    },
}
_DAEMON_POD = raw_pod("daemon", namespace="throttlewatch")
_DAEMON_POD["spec"]["containers"][0]["ports"] = [{"name": "metrics", "containerPort": 19847}]


def pressure(some_us, full_us):
    lines = (("some", some_us), ("full", full_us))
    return "".join(f"{kind} avg10=0.00 avg60=0.00 avg300=0.00 total={us}\n" for kind, us in lines)


def memory_events(high=0, kills=0):
    return f"low 0\nhigh {high}\nmax 0\noom {kills}\noom_kill {kills}\noom_group_kill {kills}\n"


def add_cgroup(tree, path, millicores, weight=4):
    """With every file of cgroup v2 that is read."""
    tree.add(path, millicores)
    files = {
        "cpu.weight": f"{weight}\n",
        "cpu.max.burst": "0\n",
        "cpu.stat.local": "throttled_usec 1000\n",
        "cpu.pressure": pressure(2000, 1000),
        "memory.current": f"{125 * MIB}\n",
        "memory.stat": f"anon {124 * MIB}\ninactive_file {MIB}\n",
        "memory.max": f"{128 * MIB}\n",
        "memory.high": "max\n",
        "memory.min": "0\n",
        "memory.low": "0\n",
        "memory.events": memory_events(),
        "memory.pressure": pressure(4000, 3000),
    }
    tree.write(path, files)


def _cpu_stat(elapsed_ms):
    """What CFS counts for 50 ms of work every 500 ms, under a limit of 200m."""
    cycles, at = divmod(elapsed_ms, 500)
    runs = ((30, 20), (100, 20), (200, 10))
    usage = 50 * cycles + sum(min(length, max(0, at - start)) for start, length in runs)
    throttled = 2 * cycles + (at >= 100) + (at >= 200)
    paused = 130 * cycles + 50 * (at >= 100) + 80 * (at >= 200)
    return (
        f"usage_usec {usage * 1000}\nuser_usec 0\nsystem_usec 0\nnr_periods {elapsed_ms // 100}\n"
        f"nr_throttled {throttled}\nthrottled_usec {paused * 1000}\n"
    )


def bursts(tree, *paths):
    """Finer than FakeTree.bursting, so that fast sampling can tell the bursts apart."""
    started, written = time.monotonic(), None

    def count():
        nonlocal written
        if (text := _cpu_stat(int((time.monotonic() - started) * 1000))) != written:
            written = text
            for path in paths:
                tree.write(path, {"cpu.stat": text})

    return repeating(count, every=0.004)


class ApiServer(Listener):
    """Lists the objects above, keeps watches silent, and proxies to the daemon."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _ApiHandler
        self.daemon_url = None

    def lookup(self, path, query):
        # node-2 has no daemon, which `top` reports.
        nodes = [raw_node(), raw_node("node-2")]
        objects = {"pods": PODS, "nodes": nodes, "deployments": [_DEPLOYMENT]}
        if "throttlewatch" in query.get("labelSelector", [""])[0]:
            objects["pods"] = [_DAEMON_POD]
        *_, parent, last = path.split("/")
        if parent in objects:
            return next(each for each in objects[parent] if each["metadata"]["name"] == last)
        return {"metadata": {"resourceVersion": "1"}, "items": objects.get(last, [])}


class _ApiHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        query = parse_qs(address.query)
        if "/proxy/" in address.path:
            status, _, body = get(self.server.daemon_url + self.path.partition("/proxy")[2])
            self._reply(status, body)
        elif "watch" in query:
            self._reply(200, b"")
            self.rfile.read()  # until the client leaves
        elif found := self.server.lookup(address.path, query):
            self._reply(200, json.dumps(found).encode())
        else:
            self._reply(404, b'{"kind": "Status", "reason": "NotFound", "code": 404}')

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.command, self.headers, json.loads(body)))
        self._reply(201, body)

    def _reply(self, status, body):
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _tree(directory):
    tree = FakeTree(directory / "cgroup")
    add_cgroup(tree, "/kubepods", None)
    add_cgroup(tree, "/kubepods/burstable", None)
    for name in (pod["metadata"]["name"] for pod in PODS):
        millicores = 300 if name == "drifted" else 200
        add_cgroup(tree, pod_path(name), millicores)
        add_cgroup(tree, container_path(name), millicores)
    rare = {
        "cpu.max.burst": "10000\n",
        "memory.high": f"{120 * MIB}\n",
        "memory.min": f"{64 * MIB}\n",
        "memory.low": f"{64 * MIB}\n",
        "memory.events": memory_events(high=3, kills=1),
    }
    tree.write(container_path("drifted"), rare)
    return tree


@contextlib.contextmanager
def busy_node(directory):
    """A daemon that has run for over a minute by its own clock, since drift takes that long."""
    tree = _tree(directory)
    with ApiServer() as api, Listener() as alertmanager:
        kubeconfig = write_kubeconfig(directory / "kubeconfig", api.url, {"token": "none"})
        options = [
            *("--path.cgroup", tree.root, "--kubeconfig", kubeconfig, "--node-name=node-1"),
            "--alert.runbook-url=https://wiki.example",
            *("--sample.window=10s", "--alert.for=0s", "--alertmanager.url", alertmanager.url),
        ]
        with Daemon(directory, *options, env=with_jumping_clock()) as daemon:
            api.daemon_url = daemon.url
            jump_until(lambda: daemon.scrape().find("pod_cgroup_drift"), daemon)
            with bursts(tree, container_path(WEB), pod_path("shared"), container_path("shared")):
                yield SimpleNamespace(
                    daemon=daemon, api=api, alertmanager=alertmanager, kubeconfig=kubeconfig
                )
