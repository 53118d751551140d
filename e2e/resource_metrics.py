"""The resource metrics API, which an HPA needs, from the real kubelet's /metrics/resource.

It stands in for metrics-server, which neither Debian nor conda-forge packages, and calculates as
that does: a container's usage is the rate between its last two samples.
"""

import contextlib
import datetime
import http.server
import json
import re
import ssl
import threading
import urllib.parse
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

GROUP, VERSION = "metrics.k8s.io", "v1beta1"
PREFIX = f"/apis/{GROUP}/{VERSION}"
_LEAST_WINDOW_SECONDS = 5


class ResourceMetrics:
    def __init__(self, node):
        self._node = node
        self._samples = {}  # (namespace, pod): {container: [(Unix time, CPU seconds)]}
        self._tls = ssl.create_default_context(cafile=node.directory / "ca.crt")
        self._tls.load_cert_chain(node.directory / "admin.crt", node.directory / "admin.key")

    def scrape(self):
        text = self._get(f"/api/v1/nodes/{self._node.name}/proxy/metrics/resource")
        for family in text_string_to_metric_families(text):
            for name, labels, value, moment, *_ in family.samples:
                if name == "container_cpu_usage_seconds_total":
                    pod = self._samples.setdefault((labels["namespace"], labels["pod"]), {})
                    own = pod.setdefault(labels["container"], [])
                    if not own or moment >= own[-1][0] + _LEAST_WINDOW_SECONDS:
                        own.append((moment, value))

    def answer(self, path, query):
        common = {"apiVersion": f"{GROUP}/{VERSION}"}
        if path == PREFIX:
            pods = {"name": "pods", "kind": "PodMetrics", "namespaced": True, "verbs": ["list"]}
            listing = {"groupVersion": common["apiVersion"], "resources": [pods]}
            return {"apiVersion": "v1", "kind": "APIResourceList"} | listing
        if match := re.fullmatch(f"{PREFIX}(/namespaces/[^/]+/pods)", path):
            pods = json.loads(self._get(f"/api/v1{match[1]}?{query}"))["items"]
            items = [*filter(None, (self._of_pod(pod["metadata"]) for pod in pods))]
            return common | {"kind": "PodMetricsList", "items": items}
        return None

    def _of_pod(self, metadata):
        samples = dict(self._samples.get((metadata["namespace"], metadata["name"]), {}))
        if not samples or any(len(own) < 2 for own in samples.values()):
            return None
        containers = []
        for name, (*_, (start, before), (end, after)) in samples.items():
            nanocores = max(0, round(1e9 * (after - before) / (end - start)))
            containers.append({"name": name, "usage": {"cpu": f"{nanocores}n"}})
        return {
            "metadata": {key: metadata[key] for key in ("name", "namespace")},
            "timestamp": f"{datetime.datetime.fromtimestamp(end, datetime.UTC):%FT%TZ}",
            "window": f"{end - start:.3f}s",
            "containers": containers,
        }

    def _get(self, path):
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self._tls)
        )
        with opener.open(f"https://127.0.0.1:6443{path}", timeout=20) as reply:
            return reply.read().decode()


@contextlib.contextmanager
def resource_metrics_api(node):
    metrics, stop = ResourceMetrics(node), threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            address = urllib.parse.urlsplit(self.path)
            answer = metrics.answer(address.path, address.query)
            self.send_response_only(200 if answer else 404)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer or {}).encode())

    def scrape():
        while not stop.wait(15):
            with contextlib.suppress(OSError):
                metrics.scrape()

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(node.directory / "api.crt", node.directory / "api.key")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        for target in (server.serve_forever, scrape):
            threading.Thread(target=target, daemon=True).start()
        objects = json.dumps(_registration(server.server_port))
        try:
            node.kubectl("apply", "-f", "-", stdin=objects)
            yield
        finally:
            # No namespace can be deleted while an APIService does not answer.
            node.kubectl("delete", "--ignore-not-found", "-f", "-", stdin=objects)
            stop.set()
            server.shutdown()


def _registration(port):
    service = {"namespace": "kube-system", "name": "resource-metrics"}
    items = [
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": service,
            "spec": {"type": "ExternalName", "externalName": "localhost"},
        },
        {
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": f"{VERSION}.{GROUP}"},
            "spec": {
                "group": GROUP,
                "version": VERSION,
                "groupPriorityMinimum": 100,
                "versionPriority": 100,
                "insecureSkipTLSVerify": True,
                "service": service | {"port": port},
            },
        },
    ]
    return {"apiVersion": "v1", "kind": "List", "items": items}
