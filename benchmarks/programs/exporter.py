"""/work/N serves N hundred series through prometheus-client; anything else is a health check."""

import functools
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CollectorRegistry, Gauge, generate_latest


@functools.cache
def registry(size: int) -> CollectorRegistry:
    result = CollectorRegistry()
    gauge = Gauge("example", "An example.", ["item"], registry=result)
    for item in range(100 * size):
        gauge.labels(item).set(item)
    return result


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        size = self.path.partition("/work/")[2]
        body = generate_latest(registry(int(size))) if size else b"ok"
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
