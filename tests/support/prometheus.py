import contextlib
import http.server
import json
import threading
import urllib.parse

from tests.support.programs import Program, free_port, get, need


class Prometheus(Program):
    def __init__(
        self,
        directory,
        *targets,
        interval="500ms",
        labels=None,
        options=(),
        host="127.0.0.1",
        **config,
    ):
        self.port = port = free_port()
        self.url = f"http://{host}:{port}"
        job = {
            "job_name": "throttlewatch",
            "honor_labels": True,
            "static_configs": [
                {"targets": [f"127.0.0.1:{target}" for target in targets], "labels": labels or {}}
            ],
        }
        timing = {"scrape_interval": interval, "evaluation_interval": interval}
        path = directory / "prometheus.yml"
        path.write_text(json.dumps({"global": timing, "scrape_configs": [job], **config}))
        command = [
            need("prometheus"),
            f"--config.file={path}",
            f"--storage.tsdb.path={directory}/tsdb",
            f"--web.listen-address={host}:{port}",
            "--rules.alert.resend-delay=1s",
            *options,
        ]
        super().__init__(command, directory / "prometheus.log")

    def ready(self):
        return get(f"{self.url}/-/ready")[0] == 200

    def query(self, expression):
        """Return (labels, value) pairs."""
        form = urllib.parse.urlencode({"query": expression}).encode()
        reply = json.loads(get(f"{self.url}/api/v1/query", data=form)[2])
        assert reply["status"] == "success", (expression, reply)
        return [(row["metric"], float(row["value"][1])) for row in reply["data"]["result"]]

    def by_pod(self, expression):
        return {labels["pod"]: value for labels, value in self.query(expression)}


class VictoriaMetrics(Program):
    def __init__(self, directory, options=(), host="127.0.0.1"):
        self.port = free_port()
        self.url = f"http://{host}:{self.port}"
        command = [
            need("victoria-metrics"),
            f"-storageDataPath={directory}/victoria",
            f"-httpListenAddr={host}:{self.port}",
            *options,
        ]
        super().__init__(command, directory / "victoria.log")

    query = Prometheus.query

    def ready(self):
        return get(f"{self.url}/health")[0] == 200


@contextlib.contextmanager
def gateway(upstream, intercept=lambda request: None, tls=None, host="127.0.0.1"):
    """A proxy, as it stands before Prometheus in clusters. `intercept` may give (status, body)."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            data = data or urllib.parse.urlsplit(self.path).query.encode()
            self.form = dict(urllib.parse.parse_qsl(data.decode()))
            path = urllib.parse.urlsplit(self.path).path
            status, body = intercept(self) or get(upstream + path, data=data or None)[::2]
            self.send_response_only(status)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST  # noqa: N815

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 256

    with Server((host, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://{host}:{server.server_port}"
        finally:
            server.shutdown()
