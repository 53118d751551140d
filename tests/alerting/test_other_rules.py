"""The recording rules, the alerts on the exporter itself, and the runbooks."""

import json
import subprocess

import pytest
import yaml

from tests.support.alertmanager import render_rules
from tests.support.programs import ROOT, need

RULES = ROOT / "deploy/prometheus/rules.yaml"
RATIO = "throttlewatch_pod_cpu_significant_throttle_ratio"
TARGET = 'job="throttlewatch",instance="n1",node="n1"'
AGE = "throttlewatch_exporter_sample_age_seconds"
LOOP = "throttlewatch_exporter_loop"
OWN_START, THREE_RESTARTS = "throttlewatch_exporter_start_time_seconds", "1+0x3 2+0x3 3+0x3 4+0x20"
START = "process_start_time_seconds"
REPLICA = "throttlewatch_exporter_alertmanager_up"


def _values(value):
    return value if isinstance(value, str) else f"{value}+0x30"


def check(tmp_path, series, answers):
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": _values(v)} for name, v in series.items()],
        "promql_expr_test": [
            {
                "expr": query,
                "eval_time": "20m",
                "exp_samples": [{"labels": labels, "value": v} for labels, v in rows.items()],
            }
            for query, rows in answers.items()
        ],
    }
    path = tmp_path / "test.yml"
    path.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    result = subprocess.run([need("promtool"), "test", "rules", path], capture_output=True)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()


def replaced(pods):
    names = (f'{START}{{job="throttlewatch",instance="{n}",node="n1"}}' for n in range(pods))
    return {name: "_ " * (2 * n) + "1 1 stale" for n, name in enumerate(names)}


@pytest.mark.parametrize(
    ("series", "alert"),
    [
        ({}, None),
        ({f"up{{{TARGET}}}": 0}, "ThrottlewatchDown"),
        ({f'{AGE}{{{TARGET},loop="cpu"}}': 100}, "ThrottlewatchStale"),
        ({f'{AGE}{{{TARGET},loop="memory"}}': 100}, None),
        ({f'{AGE}{{{TARGET},loop="memory"}}': 1000}, "ThrottlewatchStale"),
        ({f'{LOOP}_heartbeat_overdue_seconds{{{TARGET},loop="names"}}': 100}, "ThrottlewatchStale"),
        (
            {f'{LOOP}_failures_total{{{TARGET},loop="profiles"}}': "0+1x30"},
            "ThrottlewatchFailing",
        ),
        ({f'{LOOP}_failures_total{{{TARGET},loop="profiles"}}': "0 0 1+0x7 2+0x30"}, None),
        (
            {f'throttlewatch_exporter_blind{{{TARGET},reason="wrong_node"}}': 1},
            "ThrottlewatchBlind",
        ),
        ({f'throttlewatch_exporter_blind{{{TARGET},reason="wrong_node"}}': 0}, None),
        ({f'{OWN_START}{{{TARGET},host="a"}}': THREE_RESTARTS}, "ThrottlewatchRestarting"),
        ({f'{OWN_START}{{{TARGET},host="a"}}': "1+0x3 2+0x3 3+0x25"}, None),
        ({f"{START}{{{TARGET}}}": THREE_RESTARTS}, None),  # three upgrades
        ({f"{START}{{{TARGET}}}": "1+1x5 6+0x25"}, "ThrottlewatchRestarting"),
        (replaced(6), "ThrottlewatchRestarting"),
        (replaced(4), None),
        ({f"throttlewatch_exporter_api_up{{{TARGET}}}": 0}, "ThrottlewatchAPIUnreachable"),
        ({f'{REPLICA}{{{TARGET},alertmanager="a"}}': 0}, "ThrottlewatchAlertsNotDelivered"),
        ({f'{REPLICA}{{{TARGET},alertmanager="{up}"}}': up for up in (0, 1)}, None),
    ],
)
def test_exporter_alerts(tmp_path, series, alert):
    firing = {f'{{alertname="{alert}"}}': 1} if alert else {}

    check(
        tmp_path,
        {f"up{{{TARGET}}}": 1, **series},
        {'count by (alertname) (ALERTS{alertstate="firing"})': firing},
    )


def test_no_target_at_all_alerts(tmp_path):
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'

    check(tmp_path, {'up{job="other"}': 1}, {query: {'{alertname="ThrottlewatchAbsent"}': 1}})


def test_records_count_a_pod_once_while_two_exporters_report_it(tmp_path):
    series = {}
    for instance in ("old", "new"):
        for pod, ratio in (("a", 0.5), ("b", 0.25), ("c", 0)):
            labels = f'namespace="shop",pod="{pod}",node="n1",instance="{instance}"'
            series[f"{RATIO}{{{labels}}}"] = ratio
            series[f'throttlewatch_pod_info{{{labels},workload="web",workload_kind="Job"}}'] = 1
    workload = '{namespace="shop",workload="web",workload_kind="Job"}'

    check(
        tmp_path,
        series,
        {
            f"namespace_workload:{RATIO}:max + 0": {workload: 0.5},
            "namespace_workload:throttlewatch_throttled_pods:count + 0": {workload: 2},
            f"namespace:{RATIO}:max + 0": {'{namespace="shop"}': 0.5},
            "namespace:throttlewatch_throttled_pods:count + 0": {'{namespace="shop"}': 2},
        },
    )


def test_every_alert_links_a_runbook_that_names_it():
    text = render_rules(alerting__runbookUrl=f"{ROOT}/docs/runbooks/", alerting__scope="workload")
    groups = yaml.safe_load(text)["groups"]
    alerts = [rule for group in groups for rule in group["rules"] if "alert" in rule]

    assert alerts
    for rule in alerts:
        assert rule["alert"] in (ROOT / rule["annotations"]["runbook_url"]).read_text()


def test_by_default_no_alert_has_a_link():
    assert "runbook_url" not in RULES.read_text()
