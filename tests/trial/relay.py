"""Stands between the command and the real API server, to act at a chosen request."""

import contextlib
import http.server
import json
import threading
from typing import NamedTuple

from tests.support.cluster import write_kubeconfig


class Request(NamedTuple):
    method: str
    path: str

    @property
    def is_write(self):
        return self.method != "GET" and "dryRun" not in self.path


class Relay(http.server.ThreadingHTTPServer):
    """`intercept` may answer in the server's place, and `passed` once the server has acted.

    Each returns a status and a body, or None to stay out, or raises ConnectionError to hang up.
    """

    def __init__(self, cluster, directory):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.cluster = cluster
        self.intercept = self.passed = lambda request: None
        url = f"http://127.0.0.1:{self.server_port}"
        self.kubeconfig = write_kubeconfig(directory / f"relay-{self.server_port}", url, {})

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.1]).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        relay, request = self.server, Request(self.command, self.path)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        with contextlib.suppress(ConnectionError):
            if not (reply := relay.intercept(request)):
                real = relay.cluster._send(*request, body)
                reply = relay.passed(request) or real
            self.send_response(reply[0])
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(reply[1])))
            self.end_headers()
            self.wfile.write(reply[1])

    def do_PATCH(self):
        self.do_GET()

    def log_message(self, *_):
        pass
