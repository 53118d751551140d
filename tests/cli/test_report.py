"""`report` against a real Prometheus that holds a made-up day."""

import csv
import http.server
import io
import json
import ssl
import subprocess
import threading
import time
from collections import defaultdict

import pytest

from tests.support.cluster import make_certificate
from tests.support.daemon import run
from tests.support.programs import eventually, free_port, get, need
from tests.support.prometheus import Prometheus

ODD = '=SUM(A1)|<b>"x"\x1b[31m'
ODD_NAMESPACE = 'a.b"} or vector(1) #\\'
HOURS = 12


def backfill(directory):
    now, families = int(time.time()), defaultdict(list)

    def series(name, labels, value, start, end):
        """From `start` to `end` hours ago."""
        quoted = {k: v.replace("\\", "\\\\").replace('"', '\\"') for k, v in labels.items()}
        text = ",".join(f'{key}="{value}"' for key, value in quoted.items())
        moments = range(now - start * 3600, now - end * 3600 + (not end), 60)
        families[name] += [f"throttlewatch_{name}{{{text}}} {value} {at}" for at in moments]

    def pod(name, workload, ratio, hours, limit=0.2, advised=None, namespace="shop", **more):
        own = {"namespace": namespace, "pod": name, **more}
        app = own | {"container": "app"}
        kind = "Deployment" if workload else ""
        series("pod_info", own | {"workload": workload, "workload_kind": kind}, 1, *hours)
        series("pod_cpu_significant_throttle_ratio", own, ratio, *hours)
        series("container_cpu_limit_cores", app, limit, *hours)
        series("container_cpu_request_cores", app, 0.1, *hours)
        if advised:
            series("pod_cpu_throttle_cause", own | {"cause": "bursty"}, 1, *hours)
            series(
                "pod_cpu_worst_quota_cores",
                own | {"name": "app", "advice": "upper_bound" * (name == "odd")},
                limit,
                *hours,
            )
            series("container_cpu_recommended_limit_cores", app, advised, *hours)
            series("container_cpu_recommended_request_cores", app, 0.15, *hours)

    pod("web-old-a", "web", 0.3, (10, 6), advised=0.5)
    pod("web-old-b", "web", 0.4, (9, 6), advised=0.6)
    for instance in ("old", "new"):
        pod("web-new-a", "web", 0.2, (6, 0), limit=0.3, advised=0.55, instance=instance)
    pod("fixed-old", "fixed", 0.9, (8, 5), advised=0.8)
    pod("fixed-new", "fixed", 0, (5, 0), limit=0.8)
    pod("calm", "calm", 0.04, (HOURS, 0))
    pod("nameless", "", 0.5, (4, 2), advised=0.4)
    pod("odd", ODD, 0.5, (1, 0), advised=0.4, namespace=ODD_NAMESPACE)
    path = directory / "day.txt"
    path.write_text(
        "\n".join([*(line for lines in families.values() for line in lines), "# EOF\n"])
    )
    tool = [need("promtool"), "tsdb", "create-blocks-from", "openmetrics"]
    subprocess.run([*tool, path, directory / "tsdb"], check=True, capture_output=True)


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    backfill(directory)
    # So few samples that whole slices are refused, as in a very large cluster.
    with Prometheus(directory, options=["--query.max-samples=700"]) as server:
        yield server


def report(url, *options):
    return run("report", "--prometheus", url, "--since", f"{HOURS}h", *options)


def workloads(url, *options):
    result = report(url, "-o", "json", *options)
    assert result.returncode == 0, result.stderr
    return {row["workload"]: row for row in json.loads(result.stdout)["workloads"]}


def test_a_workload_is_followed_across_replicas_rollouts_and_exporters(prometheus):
    rows = workloads(prometheus.url)

    assert list(rows) == ["web", "fixed", "nameless", ODD]
    assert rows["web"] == {
        "cluster": None,
        "namespace": "shop",
        "workload_kind": "Deployment",
        "workload": "web",
        "container": "app",
        "throttled_seconds": pytest.approx(10 * 3600, abs=600),
        "most_pods": pytest.approx(2.5, abs=0.5),  # the old pods linger for Prometheus's lookback
        "peak_ratio": 0.4,
        "present_ratio": 0.2,
        "cause": "bursty",
        "request_cores": 0.1,
        "limit_cores": 0.3,
        "advised_request_cores": 0.15,
        "advised_limit_cores": 0.6,
        "advised_limit_is_upper_bound": False,
    }
    assert (rows["fixed"]["present_ratio"], rows["fixed"]["limit_cores"]) == (0, 0.8)
    assert (rows["nameless"]["present_ratio"], rows["nameless"]["limit_cores"]) == (None, 0.2)
    assert rows["fixed"]["advised_limit_cores"] is None
    assert rows[ODD]["most_pods"] == 1


def test_names_stay_text_in_queries_and_every_format(prometheus):
    only = "-n", ODD_NAMESPACE

    assert list(workloads(prometheus.url, *only)) == [ODD]
    assert "no pods of namespace sh.*" in report(prometheus.url, "-n", "shop", "-n", "sh.*").stderr
    [row] = csv.DictReader(io.StringIO(report(prometheus.url, *only, "-o", "csv").stdout))
    assert row["workload"] == "'" + ODD.replace("\x1b", "\\x1b")
    assert (
        r'=SUM(A1)\|\<b>"x"\\x1b\[31m |' in report(prometheus.url, *only, "-o", "markdown").stdout
    )
    table = report(prometheus.url, *only).stdout
    assert '<b>"x"\\x1b[31m' in table
    assert "200m -> <=400m" in table


def test_no_throttling_is_told_from_no_data(prometheus, tmp_path):
    assert "No workload was throttled" in report(prometheus.url, "--threshold", "0.95").stdout
    with Prometheus(tmp_path) as empty:
        result = report(empty.url)
        assert (result.returncode, "Targets page" in result.stderr) == (1, True)
        assert "does not answer like Prometheus" in report(f"{empty.url}/graph").stderr
    assert "check --prometheus" in report(f"http://127.0.0.1:{free_port()}").stderr


def test_a_live_daemons_advice_arrives(shop, tmp_path):
    with Prometheus(tmp_path, shop.port) as server:
        eventually(lambda: server.query("throttlewatch_container_cpu_recommended_limit_cores"))

        web = workloads(server.url)["web"]

    assert web["advised_limit_cores"] > web["limit_cores"] == 0.2
    assert web["cause"] == "bursty"


def test_a_token_and_a_ca(prometheus, tmp_path):
    """Prometheus checks no bearer token itself, so a proxy stands in front, as in clusters."""
    certificate, key = make_certificate(tmp_path)
    (tmp_path / "token").write_text("sesame\n")

    class Guard(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            form = self.rfile.read(int(self.headers["Content-Length"]))
            status, _, body = get(prometheus.url + self.path, data=form)
            self.send_response_only(
                status if self.headers["Authorization"] == "Bearer sesame" else 401
            )
            self.end_headers()
            self.wfile.write(body)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Guard) as proxy:
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        url, trusting = f"https://127.0.0.1:{proxy.server_port}", ("--ca-file", certificate)

        assert "--ca-file" in report(url).stderr
        assert "--bearer-token-file" in report(url, *trusting).stderr
        assert "web" in workloads(url, *trusting, "--bearer-token-file", tmp_path / "token")
        proxy.shutdown()
