import http.server
import json
import subprocess
import threading

import yaml

from tests.support.programs import ROOT, Program, free_port, get, need


def render_rules(**values):
    """The chart's rules, with `alerting__for="2s"` for the value alerting.for."""
    need("helm")
    options = [f"--set-json={k.replace('__', '.')}={json.dumps(v)}" for k, v in values.items()]
    command = [ROOT / "deploy/prometheus/render", *options]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


class Listener(http.server.ThreadingHTTPServer):
    """Answers with `answer(method, body)`, which gives a status and a body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.headers = {}
        self.requests = []

    def answer(self, method, body):
        return 200, b"[]"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients that give up are part of the tests."""


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(data) if data else None
        self.server.requests.append((self.command, self.headers, body))
        status, reply = self.server.answer(self.command, body)
        self.send_response_only(status)
        for name, value in {"Content-Length": len(reply), **self.server.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST  # noqa: N815

    def log_message(self, *_):
        pass


class Webhook(Listener):
    def told(self, pod):
        """The notifications about a pod, in order."""
        alerts = (alert for _, _, body in self.requests for alert in body["alerts"])
        return [alert for alert in alerts if alert["labels"].get("pod") == pod]

    def statuses(self, pod):
        return [alert["status"] for alert in self.told(pod)]


class Alertmanager(Program):
    def __init__(self, directory, webhook, web_config=None, port=None, route=None, receivers=()):
        self.port = port or free_port()
        self.url = f"http{'s' if web_config else ''}://127.0.0.1:{self.port}"
        home = directory / f"alertmanager-{self.port}"
        home.mkdir()
        timing = {"group_wait": "0s", "group_interval": "500ms", "repeat_interval": "1h"}
        config = {
            "route": {"receiver": "hook", "group_by": ["..."], **timing, **(route or {})},
            "receivers": [
                {"name": name, "webhook_configs": [{"url": each.url}]}
                for name, each in {"hook": webhook, **dict(receivers)}.items()
            ],
        }
        (home / "config.yml").write_text(yaml.safe_dump(config))
        (home / "web.yml").write_text(yaml.safe_dump(web_config or {}))
        command = [
            need("prometheus-alertmanager"),
            f"--config.file={home}/config.yml",
            f"--web.config.file={home}/web.yml",
            f"--storage.path={home}",
            f"--web.listen-address=127.0.0.1:{self.port}",
            "--cluster.listen-address=",
        ]
        super().__init__(command, home / "log")

    def ready(self):
        return get(f"http://127.0.0.1:{self.port}/-/ready")[0] in (200, 400)  # 400: it wants TLS

    def alerts(self):
        return json.loads(get(f"{self.url}/api/v2/alerts")[2])

    @property
    def in_prometheus(self):
        return {"alertmanagers": [{"static_configs": [{"targets": [f"127.0.0.1:{self.port}"]}]}]}
