"""The optional alerts, which are off by default."""

import json
import subprocess

import pytest
import yaml

from tests.support.alertmanager import render_rules
from tests.support.programs import ROOT, need

VALUES = ("oomKill", "memoryNearLimit", "memoryHigh", "cpuContention", "drift")
POD = 'namespace="shop",pod="web",node="n1"'
APP = f'{POD},container="app"'
KILLS = f"pod_oom_kills_total{{{POD}}}"
EXPORTER = {'exporter_build_info{node="n1"}': "1x40"}
HIGH = f"container_memory_high_events_total{{{APP}}}"
PRESSURE = f"container_memory_pressure_waiting_seconds_total{{{APP}}}"


def memory(level, labels, used):
    return {
        f"{level}_memory_working_set_bytes{{{labels}}}": f"{used}x40",
        f"{level}_memory_limit_bytes{{{labels}}}": "100x40",
    }


def cause(name):
    return {f'container_cpu_throttle_cause{{{APP},cause="{name}"}}': "1x40"}


CASES = {
    "a kill": ({KILLS: "0x30 1x9"}, "PodOOMKilled"),
    "an old kill": ({KILLS: "0x5 1x34", **EXPORTER}, None),
    "killed before the first scrape": ({KILLS: "_x30 1x9", **EXPORTER}, "PodOOMKilled"),
    "old kills at installation": ({KILLS: "_x30 4x9"}, None),
    "the exporter forgets kills": ({KILLS: "5x30 2x9", **EXPORTER}, None),
    "91%": (memory("container", APP, 91) | memory("pod", POD, 91), "PodMemoryNearLimit"),
    "89%": (memory("container", APP, 89), None),
    "the pod's limit": (
        memory("container", APP, 50) | memory("pod", POD, 95),
        "PodMemoryNearLimit",
    ),
    "stalled at high": ({HIGH: "0+100x40", PRESSURE: "0+20x40"}, "PodMemoryThrottled"),
    "at high with no PSI": ({HIGH: "0+100x40"}, "PodMemoryThrottled"),
    "only dropping cache": ({HIGH: "0+100x40", PRESSURE: "0+0.1x40"}, None),
    "contention": (cause("contention"), "PodCPUContention"),
    "another cause": (cause("bursty"), None),
    "drift": ({f'container_cgroup_drift{{{APP},setting="cpu.max"}}': "1x40"}, "PodCgroupDrift"),
    "pod drift": ({f'pod_cgroup_drift{{{POD},setting="memory.min"}}': "1x40"}, "PodCgroupDrift"),
}


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "rules.yaml"
    path.write_text(
        render_rules(
            alerting__runbookUrl=f"{ROOT}/docs/runbooks",
            alerting__excludeNamespaces=["ci-.*"],
            alerting__severity="info",
            alerting__labels={"cluster": "prod"},
            **{f"alerting__{name}__enabled": True for name in VALUES},
        )
    )
    return path


def resource_alerts(text):
    groups = yaml.safe_load(text)["groups"]
    return [rule for g in groups if g["name"] == "throttlewatch.resources" for rule in g["rules"]]


def check_rules(rules, directory, series, **expected):
    inputs = [{"series": f"throttlewatch_{k}", "values": v} for k, v in series.items()]
    test = {"interval": "1m", "input_series": inputs, **expected}
    path = directory / "test.yml"
    path.write_text(json.dumps({"rule_files": [str(rules)], "tests": [test]}))
    result = subprocess.run([need("promtool"), "test", "rules", path], capture_output=True)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()


@pytest.mark.parametrize("muted", [None, "by the daemon", "by a pattern"])
@pytest.mark.parametrize("case", CASES)
def test_verdicts(rules, tmp_path, case, muted):
    series, alert = CASES[case]
    if muted == "by a pattern":
        series = {key.replace('"shop"', '"ci-7"'): values for key, values in series.items()}
    elif muted:
        series = series | {f"pod_cpu_throttle_threshold_ratio{{{POD}}}": "1x40"}
    firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert and not muted else []
    labelled = "" if muted or not alert else ',severity="info",cluster="prod"'
    query = f'count by (alertname) (ALERTS{{alertstate="firing",pod="web"{labelled}}})'
    expected = {"expr": query, "eval_time": "39m", "exp_samples": firing}

    check_rules(rules, tmp_path, series, promql_expr_test=[expected])


def test_the_contention_alert_names_the_neighbors_worst_first(rules, tmp_path):
    named = f'container_cpu_noisy_neighbor_cores{{{APP},neighbor_namespace="ci",neighbor_pod='
    series = cause("contention") | {named + '"a"}': "0.3x40", named + '"b"}': "1.2x40"}
    labels = {"namespace": "shop", "pod": "web", "node": "n1", "severity": "info"}
    annotations = {
        "summary": "Pod shop/web waits for a CPU because its node is busy.",
        "description": "The wait is not caused by a CPU limit. "
        "Pod ci/b used 1200m more than its request meanwhile. "
        "Pod ci/a used 300m more than its request meanwhile. "
        "Change ci/b first: raise its CPU request to what it uses, or limit it.",
        "command": "throttlewatch explain 'shop/web' --cluster 'prod'",
        "runbook_url": f"{ROOT}/docs/runbooks/PodCPUContention.md",
    }
    alert = {"exp_labels": labels | {"cluster": "prod"}, "exp_annotations": annotations}
    expected = {"eval_time": "39m", "alertname": "PodCPUContention", "exp_alerts": [alert]}

    check_rules(rules, tmp_path, series, alert_rule_test=[expected])


def test_they_are_off_by_default_and_each_has_a_runbook(rules):
    alerts = resource_alerts(rules.read_text())

    assert resource_alerts(render_rules()) == []
    assert len(alerts) == len(VALUES)
    for rule in alerts:
        assert rule["alert"] in (ROOT / rule["annotations"]["runbook_url"]).read_text()
