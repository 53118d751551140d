"""`report` against a real Prometheus that holds a made-up day."""

import csv
import io
import json

import pytest

from tests.history.made_up import HOURS, ODD, ODD_NAMESPACE, shop_day
from tests.support.daemon import run
from tests.support.programs import eventually, free_port
from tests.support.prometheus import Prometheus


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    shop_day().write_blocks(directory)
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
        "most_pods": 1,
        "peak_ratio": 0.2,  # under its present limit
        "present_ratio": 0.2,
        "present_below_min_rate": False,
        "cause": "bursty",
        "request_cores": 0.1,
        "limit_cores": 0.3,
        "advised_request_cores": 0.15,
        "advised_limit_cores": 0.6,
        "advised_limit_is_upper_bound": False,
        "advised_limit_is_next_step": False,
        "not_advised_because": None,
        "running": True,
        "delay_seconds": pytest.approx(0.055),
        "fixed": False,
        "would_alert": None,
        "cpu_throttling_high_would_alert": None,
        "revision": None,
        "revision_is_present": True,
        "revision_throttled_seconds": pytest.approx(6 * 3600, abs=600),
        "onset": rows["web"]["onset"] | {"because": "unknown"},
        "runs": None,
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
        assert (result.returncode, "throttlewatch doctor" in result.stderr) == (1, True)
        assert "does not answer like Prometheus" in report(f"{empty.url}/graph").stderr
    assert "check --prometheus" in report(f"http://127.0.0.1:{free_port()}").stderr


def test_a_live_daemons_advice_arrives(shop, tmp_path):
    with Prometheus(tmp_path, shop.port) as server:
        advice = "throttlewatch_container_cpu_recommended_limit_cores"
        eventually(lambda: server.query(f'{advice}{{pod="web-5d8f-abcde"}}'), 90)

        def advised():
            """A limit is advised only once the history covers most of --since."""
            web = workloads(server.url, "--since=10s").get("web")
            return web and web["advised_limit_cores"] and web

        web = eventually(advised, 60, every=2)

    assert web["advised_limit_cores"] > web["limit_cores"] == 0.2
    assert web["cause"] == "bursty"
