import json
import urllib.parse

from tests.support.programs import Program, free_port, get, need


class Prometheus(Program):
    def __init__(self, directory, *targets, interval="500ms", labels=None, options=(), **config):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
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
            f"--web.listen-address=127.0.0.1:{port}",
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
