"""The same history gives the same report from Prometheus and from VictoriaMetrics."""

import base64
import json
import re
from datetime import datetime

import pytest

from tests.history.made_up import History
from tests.support.programs import eventually, free_port
from tests.support.prometheus import Prometheus, VictoriaMetrics, gateway


@pytest.fixture(params=["prometheus", "victoria"])
def url(request):
    return request.getfixturevalue(request.param).url


@pytest.mark.parametrize("since", ["12h", "2h"])
def test_every_way_gives_the_same_rows(report, prometheus, victoria, tmp_path, since):
    def demand_login(request):
        if request.headers["X-Scope-OrgID"] != "shop":
            return 401, b"no org id"
        expected = f"Basic {base64.b64encode(b'sre:open sesame').decode()}"
        return None if request.headers["Authorization"] == expected else (401, b"")

    def rows(*arguments):
        return report(*arguments, "--since", since).json["workloads"]

    (tmp_path / "password").write_text("open sesame\n")
    login = "--username=sre", "--password-file", tmp_path / "password"
    tenant = "--header", "X-Scope-OrgID: shop"
    with gateway(prometheus.url, demand_login) as proxy:

        def while_no_step_ends():
            ways = [prometheus.url], [victoria.url], [proxy, *login, *tenant], [prometheus.url]
            answers = [rows(*way) for way in ways]
            return answers[0] == answers[-1] and answers

        before, from_victoria, through_proxy, _ = eventually(while_no_step_ends, 60)

        assert "401 (no org id)" in report(proxy, *login).err
        assert "--username" in report(proxy, *tenant).err
    assert {"web", "backup", "api", "lost"} <= {row["workload"] for row in before}
    assert from_victoria == before
    assert through_proxy == before


def test_rows_can_be_ranked_by_their_delay(report, url):
    def delays(*options):
        rows = report(url, "--since", "12h", *options).json["workloads"]
        return [row["delay_seconds"] or 0 for row in rows]

    assert delays("--sort", "delay") == sorted(delays(), reverse=True) != delays()


def test_a_store_that_refuses_large_queries_gives_the_same_rows(report, day, victoria, tmp_path):
    with VictoriaMetrics(tmp_path, ["-search.maxPointsPerTimeseries=30"]) as small:
        day.send_to(small)
        before, split, after = (report(each.url).rows for each in (victoria, small, victoria))

        assert "maxPointsPerTimeseries" in small.log.read_text()
    assert split in (before, after)


def test_a_cronjob_that_runs_between_two_steps_is_seen(report, url):
    backup = report(url, "-n", "cron", "--step=15m").rows["backup"]

    assert (backup["peak_ratio"], backup["throttled_seconds"]) == (1, 8 * 900)
    assert backup["limit_cores"] == 0.1  # of its last run


def test_steps_between_two_scrapes_are_not_calm(report, url):
    result = report(url, "-n", "shop", "--since=20m", "--step=10s")

    assert result.rows["web"]["throttled_seconds"] > 17 * 60
    assert result.json["coverage"]["covered_seconds"] > 17 * 60


def test_a_gap_is_stated_with_its_times(report, url, day):
    coverage = report(url, "-n", "outage").json["coverage"]
    text = report(url, "-n", "outage", output="table")

    [gap] = coverage["gaps"]
    ago = [day.now - datetime.fromisoformat(gap[edge]).timestamp() for edge in ("start", "end")]
    assert ago == pytest.approx([8 * 3600, 5 * 3600], abs=61)
    assert coverage["covered_seconds"] == pytest.approx(9 * 3600, abs=300)
    assert not coverage["complete"]
    assert f"of the last 12h. There is none from {gap['start']} to {gap['end']}" in text.err
    assert ("No workload was throttled" in text.out, "incomplete" in text.out) == (False, True)
    assert gap["start"] in report(url, "-n", "outage", "-n", "shop", output="markdown").out


def test_minutes_of_data_do_not_pass_for_a_week(report, url):
    coverage = report(url, "-n", "young", "--since=7d").json["coverage"]

    assert 120 <= coverage["covered_seconds"] <= 900


def test_an_unreadable_pod_is_not_taken_for_a_calm_one(report, url):
    calm = report(url, "-n", "murky", "--since=30m", output="table")
    earlier = report(url, "-n", "murky")

    assert ("No workload was throttled" in calm.out, "incomplete" in calm.out) == (False, True)
    assert "counters of murky/murky-0 could not be read" in calm.err
    assert [each["pod"] for each in earlier.json["coverage"]["unreadable_pods"]] == ["murky-0"]
    assert [earlier.rows["murky"][key] for key in ("present_ratio", "running")] == [None, None]


def test_a_blind_daemon_is_no_all_clear(report, tmp_path):
    history = History()
    history.pod("calm", "calm", 0, history.hours(2, 0))
    for node, blind in ("n1", 0), ("n2", 1):
        labels = {"node": node, "reason": "no_pod_cgroups"}
        history.add("throttlewatch_exporter_blind", labels, blind, history.hours(2, 0))
    history.write_blocks(tmp_path)

    with Prometheus(tmp_path) as server:
        text = report(server.url, "--since=1h", output="table")

    assert ("No workload was throttled" in text.out, "incomplete" in text.out) == (False, True)
    assert "the daemon on n2 could not see" in text.err


def test_clusters_are_told_apart_by_any_label(report, url):
    def peaks(*options):
        rows = report(url, "-n", "twins", *options).json["workloads"]
        return {row["cluster"]: row["peak_ratio"] for row in rows}

    assert peaks() == {"eu": 0.3, "us": 0.6}
    assert peaks("--cluster=us") == {"us": 0.6}
    assert peaks("--cluster-label=site", "--cluster=one") == {"one": 0.3}
    assert "For cluster us, the data covers only 3h" in report(url, "-n", "twins").err
    assert "check --cluster; it has: eu" in report(url, '--cluster=x"}').err
    assert "no such label" in report(url, "--cluster=eu", "--cluster-label=region").err


def test_a_workload_is_not_gone_because_its_daemon_or_cluster_is_silent(report, url):
    rows = report(url).json["workloads"]
    running = {(row["cluster"], row["workload"]): row["running"] for row in rows}

    assert (running["eu", "api"], running[None, "nameless"]) == (True, False)
    assert (running["us", "api"], running[None, "lost"]) == (None, None)
    assert report(url, "-n", "down", output="table").out.split()[-7] == "?"


def test_queries_do_not_grow_with_workloads_and_ask_for_whole_answers(report, prometheus):
    asked = []
    with gateway(prometheus.url, lambda request: asked.append(request.form)) as proxy:
        assert len(report(proxy, "-n", "down").rows) == 1
        for_one = len(asked)
        assert len(report(proxy, "-n", "ci").rows) == 30

    assert len(asked) - for_one < for_one + 29
    assert {(f["partial_response"], f["deny_partial_response"]) for f in asked} == {("false", "1")}
    assert not any("__name__" in form["query"] for form in asked)


def test_a_server_that_refuses_unknown_parameters(report, prometheus):
    def strict(request):
        if set(request.form) - {"query", "time", "start", "end", "step"}:
            return 400, b'{"error": {"code": 400, "message": "unknown name"}}'
        return None

    with gateway(prometheus.url, strict) as proxy:
        assert "web" in report(proxy, "-n", "shop").rows


def test_a_store_that_is_down_is_shown_and_is_no_all_clear(report, day, tmp_path):
    day.write_blocks(tmp_path)
    store = {"url": f"http://127.0.0.1:{free_port()}/eu-1", "read_recent": True}
    with Prometheus(tmp_path, remote_read=[store]) as server:
        calm = "--threshold=1", "-n", "shop"
        text, document = report(server.url, *calm, output="table"), report(server.url, *calm).json

        assert "eu-1" in report(server.url, "-n", "typo").err
    assert (text.err.count("eu-1"), "incomplete" in text.out) == (1, True)
    assert "eu-1" in document["warnings"][0]


def test_a_partial_answer_of_a_victoria_metrics_cluster_is_shown(report, prometheus):
    def partial(request):
        empty = {"status": "success", "isPartial": True, "data": {"result": []}}
        return (200, json.dumps(empty).encode()) if "ratio" in request.form["query"] else None

    with gateway(prometheus.url, partial) as proxy:
        result = report(proxy, "-n", "shop", output="table")

    assert ("partial" in result.err, "incomplete" in result.out) == (True, True)


def test_a_busy_server_is_asked_again(report, prometheus):
    refusals = [(429, b"too many outstanding requests")]
    with gateway(prometheus.url, lambda _: refusals and refusals.pop()) as proxy:
        assert "web" in report(proxy, "-n", "shop").rows


def test_a_failed_scrape_ends_no_workload_but_a_pod_that_left_is_gone(report, tmp_path):
    def page(*pods):
        lines = ["throttlewatch_exporter_build_info 1"]
        for pod in pods:
            own = f'namespace="shop",pod="{pod}-0"'
            lines += [
                f'throttlewatch_pod_info{{{own},workload="{pod}"}} 1',
                f"throttlewatch_pod_cpu_significant_throttle_ratio{{{own}}} 0.5",
            ]
        return 200, "\n".join([*lines, ""]).encode()

    def now_after(answer, pods):
        answers.append(answer)
        eventually(lambda: len(server.query("throttlewatch_pod_info")) == pods)
        rows = report(server.url, "--since=1m").rows
        return {name: row["present_ratio"] for name, row in rows.items()}

    answers = [(500, b"")]
    with (
        gateway("", lambda _: answers[-1]) as target,
        Prometheus(tmp_path, target.rpartition(":")[2]) as server,
    ):
        assert now_after(page("web", "job"), 2) == {"web": 0.5, "job": 0.5}
        assert now_after((500, b""), 0) == {"web": 0.5, "job": 0.5}
        assert now_after(page("web"), 1) == {"web": 0.5, "job": None}


def test_a_large_fleet_gets_the_same_rows_from_shorter_scans(report, prometheus, monkeypatch):
    def run():
        asked = []
        with gateway(prometheus.url, lambda request: asked.append(request.form["query"])) as proxy:
            rows = report(proxy, "--since=7d", "--step=1h").rows
        scans = [each for each in asked if re.search(r"sum_over_time.*ratio\[\d+s\]\) != 0", each)]
        peaks = {name: row["peak_ratio"] for name, row in rows.items()}
        return peaks, len(scans), len(asked) - len(scans)

    usual = run()
    monkeypatch.setattr("throttlewatch.prometheus.sizes._POD_STEPS_A_QUERY", 1)
    large = run()

    assert large[0] == usual[0] != {}
    assert large[1] > usual[1] > 0
    assert large[2] <= usual[2] + 4  # pods without a heartbeat are counted in pieces


def test_an_install_younger_than_the_range_has_no_pods_samples_counted(report, tmp_path):
    history, asked = History(), []
    history.pod("web-0", "web", 0.3, history.hours(2, 0))
    history.add("throttlewatch_exporter_build_info", {"instance": "n1"}, 1, history.hours(2, 0))
    history.write_blocks(tmp_path)
    with (
        Prometheus(tmp_path) as server,
        gateway(server.url, lambda request: asked.append(request.form)) as proxy,
    ):
        [gap] = report(proxy).json["coverage"]["gaps"]

    assert datetime.fromisoformat(gap["end"]).timestamp() == pytest.approx(
        history.now - 7200, abs=300
    )
    ranges = [form["query"] for form in asked if "start" in form]
    [count] = (each for each in ranges if "count_over_time(throttlewatch_pod_info" in each)
    assert 'cluster!~""' in count


def test_a_clock_on_the_edge_of_a_step_loses_no_step(report, day, prometheus):
    def seconds_at(moment):
        def clock(request):
            if request.form["query"] == "vector(time())":
                result = {"result": [{"value": [moment, str(moment)]}]}
                return 200, json.dumps({"status": "success", "data": result}).encode()
            return None

        with gateway(prometheus.url, clock) as proxy:
            return report(proxy, "--since=2h", "-n", "twins").json["workloads"][0][
                "throttled_seconds"
            ]

    edge = day.now // 120 * 120
    assert seconds_at(edge) == seconds_at(edge + 1) == 7200
