"""--metrics.lean: few series, on which the alert, report, plan and the Cluster dashboard work."""

import json
import re
import time

from tests.dashboards.boards import BOARDS, targets
from tests.dashboards.viewer import Viewer
from tests.support.alertmanager import render_rules
from tests.support.daemon import run
from tests.support.programs import eventually
from tests.support.prometheus import Prometheus
from tests.support.shop import shop
from throttlewatch.daemon.web.catalogue import (
    CONTAINER_METRICS,
    OPTIONAL_GROUPS,
    POD_METRICS,
    groups_left_out,
)

LEVELS = {"pod": POD_METRICS, "container": CONTAINER_METRICS}


def left_out(disabled=(), lean=False):
    groups = groups_left_out(disabled, lean, interval=1.0)
    return {
        f"throttlewatch_{level}_{metric.name}"
        for level, metrics in LEVELS.items()
        for metric in metrics
        if metric.group in groups
    }


def test_it_has_all_that_the_alerts_and_the_cluster_dashboard_name():
    rules = render_rules(alerting__oomKill__enabled=True, alerting__cpuContention__enabled=True)

    named = set(re.findall(r"throttlewatch_\w+", rules + json.dumps(BOARDS["cluster"])))

    assert "throttlewatch_pod_oom_kills_total" in named
    assert not named & left_out(lean=True)


def test_the_default_set_is_whole_and_a_disabled_group_goes_whole():
    assert left_out() == set()
    assert "throttlewatch_container_cpu_request_cores" in left_out(["resources"], lean=True)
    assert "throttlewatch_pod_oom_kills_total" in left_out(["memory"])
    assert "throttlewatch_pod_cpu_periods_total" not in left_out(OPTIONAL_GROUPS)


def test_from_a_lean_daemon_to_a_plan(tmp_path):
    def command(*words):
        options = "--prometheus", server.url, "--since=10s", "-n", "shop", "-o", "json"
        result = run(*words, *options, env={"HOME": str(tmp_path)})
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    rules = tmp_path / "rules.yaml"
    rules.write_text(render_rules(alerting__for="1s").replace("interval: 5m", "interval: 1s"))
    with (
        shop(tmp_path, "--metrics.lean") as daemon,
        Prometheus(
            tmp_path, daemon.port, interval="1s", labels={"node": "n1"}, rule_files=[str(rules)]
        ) as server,
    ):
        advised = "count_over_time(throttlewatch_container_cpu_recommended_limit_cores[1m]) > 11"
        eventually(lambda: len(server.query(advised)) == 2, 120)

        def series(selector):
            return len(server.query(f'{{pod="healthy",job="throttlewatch",{selector}}}'))

        assert 0 < series('container=""') + 2 * series('container="app"') <= 22
        assert "web-5d8f-abcde" in server.by_pod(
            'ALERTS{alertstate="firing"} and on (pod) throttlewatch_pod_info'
        )
        assert "web-5d8f-abcde" in server.by_pod('{__name__=~"pod:.*",pod!=""}')
        viewer = Viewer(server, time.time())
        values = viewer.choose("cluster")
        panels = {
            p["title"] for p, target in targets(BOARDS["cluster"]) if viewer.run(target, values)
        }
        empty = {panel["title"] for panel, _ in targets(BOARDS["cluster"])} - panels
        # The shop has no memory cgroups, and no such pod.
        assert [title for title in empty if "OOM" not in title] == ["High ratio, nearly idle"]

        [row] = (each for each in command("report")["workloads"] if each["workload"] == "web")
        plan = command("plan", "--downsize")

    [change] = (each for each in plan["changes"] if each["workload"] == "web")
    assert (row["cause"], row["request_cores"], row["limit_cores"]) == ("bursty", 0.1, 0.2)
    assert min(row["advised_limit_cores"], change["limit_cores"]) > 0.2
    assert any("memory of" in each and "--metrics.lean" in each for each in plan["not_checked"])
