"""One table of cases, judged by the daemon and, on the daemon's own metrics, by the rules."""

import json
import subprocess
from collections import defaultdict

import pytest

from tests.alerting.scenarios import (
    CASES,
    HEAVY,
    OWNER,
    exporter_replaced_while_firing,
    one_container,
    restarted_without_any_names,
    with_a_busier_replica,
)
from tests.support.alertmanager import render_rules
from tests.support.pods import raw_pod
from tests.support.programs import ROOT, need
from tests.support.scene import Scene
from throttlewatch.daemon.alerting.alerter import Alerter
from throttlewatch.daemon.alerting.condition import Condition
from throttlewatch.daemon.alerting.state import AlertState
from throttlewatch.demand.policy import Policy

RULES = ROOT / "deploy/prometheus/rules.yaml"
STEP, END = 30, 45 * 60
POLICY = Policy(excluded_namespaces=frozenset({"kube-system"}))


def test_a_pod_that_a_blind_daemon_has_lost_keeps_its_pushed_alert_for_an_hour():
    scene, alerter = Scene(POLICY), Alerter(Condition(POLICY, {}, ""), AlertState(0, 0))
    app = one_container(scene, HEAVY)
    for seconds in (0, 300, 60):
        alerter.judge(scene.step(seconds))
    scene.remove(app)

    def firing_after(seconds):
        alerter.judge(scene.step(seconds))
        return len(alerter.state.firing())

    assert [firing_after(3500), firing_after(200)] == [1, 0]


def run_daemon(
    play, same_instance=True, node="node-1", policy=POLICY, labels=(), runbook_url=None, allowed=()
):
    """Return the alerts that fire at each step, and each series' values by step."""
    scene = Scene(policy)
    scene.bystander("daemon")
    happenings = play(scene) or {}
    labels = {"node": "node-1", **dict(labels)}
    condition = Condition(policy, labels, runbook_url, labels.get("cluster"), allowed)
    alerter, monitor, instance = Alerter(condition, AlertState(600, 300)), scene.monitor, 0
    verdicts, series = [], defaultdict(dict)
    for step in range(END // STEP + 1):
        happenings.get(step * STEP / 60, lambda: None)()
        if scene.monitor is not monitor:
            inherited, alerter = alerter.state.firing(), Alerter(condition, AlertState(600, 300))
            monitor, instance = scene.monitor, instance + (not same_instance)
            for alert in inherited:
                alerter.state.adopt(alert)
        alerter.judge(scene.step(STEP if step else 0))
        verdicts.append(alerter.state.firing())
        target = {"node": node, "job": "throttlewatch", "instance": str(instance)}
        scraped = scene.scrape(allowed).samples
        samples = [(f"throttlewatch_{s.name}", s.labels, s.value) for s in scraped]
        samples += [("throttlewatch_exporter_api_up", {}, int(not scene.names.stale))]
        for name, own, value in [*samples, ("up", {}, 1)]:
            pairs = (f"{key}={json.dumps(text)}" for key, text in (own | target).items() if text)
            series[f"{name}{{{','.join(pairs)}}}"][step] = value
    return verdicts, series


def as_input(name, values, overlap=0):
    """A replaced exporter's series can go stale late, and overlap with its successor's."""

    def at(step):
        if step in values:
            return repr(values[step])
        return "stale" if step - 1 - overlap in values else "_"

    return {"series": name, "values": " ".join(map(at, range(END // STEP + 1)))}


def promtool_test(tmp_path, tests, rules=RULES):
    path = tmp_path / "test.yml"
    path.write_text(
        json.dumps({"rule_files": [str(rules)], "evaluation_interval": f"{STEP}s", "tests": tests})
    )
    result = subprocess.run([need("promtool"), "test", "rules", path], capture_output=True)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()[:3000]


@pytest.mark.parametrize("name", CASES)
def test_the_daemon_and_the_rules_agree(name, tmp_path):
    play, firing, text = CASES[name]
    verdicts, series = run_daemon(play)

    for step, alerts in enumerate(verdicts):
        minute = step * STEP / 60
        if any(first <= minute <= last for first, last in firing):
            assert len(alerts) == 1, minute
        elif not any(first - 3 <= minute <= last + 3 for first, last in firing):
            assert not alerts, minute
    if text:
        assert text in verdicts[-1][0].annotations["description"]
    assert_the_rules_give(verdicts, series, tmp_path)


def test_the_replicas_of_a_workload_are_told_one_limit(tmp_path):
    verdicts, series = run_daemon(with_a_busier_replica)

    told = ["900m should suffice" in alert.annotations["description"] for alert in verdicts[-1]]
    assert told == [True, True]
    assert_the_rules_give(verdicts, series, tmp_path)


def assert_the_rules_give(verdicts, series, tmp_path, rules=RULES):
    expected = [
        {
            "eval_time": f"{step * STEP}s",
            "alertname": "PodCPUThrottled",
            "exp_alerts": [
                {"exp_labels": dict(a.labels), "exp_annotations": a.annotations} for a in alerts
            ],
        }
        for step, alerts in enumerate(verdicts)
    ]
    inputs = [as_input(key, values) for key, values in series.items()]
    test = {"interval": f"{STEP}s", "input_series": inputs, "alert_rule_test": expected}
    promtool_test(tmp_path, [test], rules)


def firing_from(minute, series, overlap=0):
    """A promtool test: one alert fires from then on, and none at minute 9."""
    query = 'count(ALERTS{alertname="PodCPUThrottled",alertstate="firing"})'
    firing = [] if minute is None else range(minute * 60, END + 1, STEP)
    quiet = range(0, END + 1, STEP) if minute is None else [9 * 60]
    expected = {at: [] for at in quiet} | {at: [{"labels": "{}", "value": 1}] for at in firing}
    return {
        "interval": f"{STEP}s",
        "input_series": [as_input(key, values, overlap) for key, values in series.items()],
        "promql_expr_test": [
            {"expr": query, "eval_time": f"{at}s", "exp_samples": samples}
            for at, samples in expected.items()
        ],
    }


def take_down(series, first_minute, last_minute):
    for name, values in series.items():
        for step in [step for step in values if first_minute <= step * STEP / 60 < last_minute]:
            values.update({step: 0}) if name.startswith("up{") else values.pop(step)


def test_the_rule_fires_through_the_long_waits_of_a_crash_loop(tmp_path):
    def play(scene):
        one_container(scene, HEAVY)
        return dict.fromkeys((2, 13, 26, 39), scene.restart_daemon)

    _, series = run_daemon(play)
    for at in (13, 26, 39):
        take_down(series, at - 5, at)

    promtool_test(tmp_path, [firing_from(12, series)])


def test_the_rule_stays_one_alert_while_two_exporters_report_the_pod(tmp_path):
    _, series = run_daemon(exporter_replaced_while_firing, same_instance=False)

    promtool_test(tmp_path, [firing_from(14, series, overlap=2)])


@pytest.mark.parametrize(("down_minutes", "node"), [(0, "node-1"), (1, "node-1"), (1, "")])
@pytest.mark.parametrize(("rates", "fires"), [((10, 0.6), 14), (HEAVY, 12), ((0.6, 0.2), None)])
def test_the_rule_fires_though_its_daemon_keeps_restarting(
    tmp_path, rates, fires, down_minutes, node
):
    restarts = [minute * (8 + down_minutes) for minute in range(1, 6)]

    def play(scene):
        one_container(scene, rates, ownerReferences=OWNER)
        return dict.fromkeys(restarts, scene.restart_daemon)

    verdicts, series = run_daemon(play, node=node)
    for at in restarts:
        take_down(series, at - down_minutes, at)
    series["throttlewatch_exporter_build_info{instance='another'}"] = dict.fromkeys(range(99), 1)

    if not down_minutes:
        assert not any(verdicts)  # a daemon's own pending alert does not outlive it
    promtool_test(tmp_path, [firing_from(fires, series)])


@pytest.mark.parametrize("ending", ["node deleted", "node down", "fixed during the restart"])
def test_a_pending_alert_is_not_carried_to_firing_without_a_reason(tmp_path, ending):
    def play(scene):
        app = one_container(scene, HEAVY)
        return {6: lambda: (scene.set_rates(app, (10, 0)), scene.restart_daemon())}

    _, series = run_daemon(play, same_instance=ending != "node deleted")
    if ending == "node deleted":
        series = {key: values for key, values in series.items() if 'instance="0"' in key}
    elif ending == "node down":
        take_down(series, 6, 99)

    promtool_test(tmp_path, [firing_from(None, series)])


LABELS = {"cluster": "prod", "team": 'a "b" {{ $value }} \\'}
RUNBOOKS = "https://wiki.example/runbooks/"


@pytest.fixture(scope="module")
def tuned_rules(tmp_path_factory):
    path = tmp_path_factory.mktemp("tuned") / "rules.yaml"
    values = {"severity": "critical", "labels": LABELS, "runbookUrl": RUNBOOKS}
    values["excludeNamespaces"] = ["ci-.*", r"pr-\d+|x"]
    path.write_text(render_rules(**{f"alerting__{key}": value for key, value in values.items()}))
    return path


@pytest.mark.parametrize("on_the_series", ["", 'cluster="prod",', 'cluster="other",'])
@pytest.mark.parametrize("play", [exporter_replaced_while_firing, restarted_without_any_names])
def test_they_agree_with_a_severity_and_more_labels(tuned_rules, tmp_path, play, on_the_series):
    labels = LABELS | {"severity": "critical"}
    verdicts, series = run_daemon(play, labels=labels, runbook_url=RUNBOOKS)
    series = {name.replace("{", "{" + on_the_series, 1): each for name, each in series.items()}

    assert all(len(alerts) == 1 for alerts in verdicts[14 * 60 // STEP :])
    assert labels.items() <= set(verdicts[-1][0].labels)
    assert verdicts[-1][0].annotations["runbook_url"] == f"{RUNBOOKS}PodCPUThrottled.md"
    assert_the_rules_give(verdicts, series, tmp_path, tuned_rules)


def test_each_alone_leaves_out_the_same_namespaces(tuned_rules, tmp_path):
    def play(scene):
        names = "ci-1", "ci-", "pr-12", "x", "ci", "my-ci-1", "pr-12a", "xx"
        scene.set_pods(*(raw_pod(name, namespace=name) for name in names))
        for name in names:
            scene.add(name, "app", 250, HEAVY)

    policy = Policy(excluded_namespaces=frozenset({"ci-.*", r"pr-\d+|x"}))
    verdicts, _ = run_daemon(
        play, policy=policy, labels=LABELS | {"severity": "critical"}, runbook_url=RUNBOOKS
    )
    _, unfiltered = run_daemon(play)

    assert {dict(a.labels)["namespace"] for a in verdicts[-1]} == {"ci", "my-ci-1", "pr-12a", "xx"}
    assert_the_rules_give(verdicts, unfiltered, tmp_path, tuned_rules)


@pytest.mark.parametrize("tuned", [False, True])
def test_an_alert_from_before_a_change_of_labels_is_not_doubled(tuned_rules, tmp_path, tuned):
    """After a restart of Prometheus, the old rule's series stay in sight for five minutes."""
    _, series = run_daemon(exporter_replaced_while_firing)
    old = 'alertname="PodCPUThrottled",alertstate="firing",severity="old",namespace="shop"'
    old += ',pod="web",node="node-1",workload="db",workload_kind="StatefulSet"'
    for more in ("", ',cluster="old",team="old"'):
        series[f"ALERTS{{{old}{more}}}"] = dict.fromkeys(range(15 * 2, 30 * 2), 1)
    test = firing_from(14, series)
    for check in test["promql_expr_test"]:
        check["expr"] = check["expr"].replace("{", '{severity!="old",')

    promtool_test(tmp_path, [test], tuned_rules if tuned else RULES)


def test_the_committed_rules_are_current():
    assert RULES.read_text() == render_rules(), "run 'make rules'"


def test_push_mode_leaves_the_pod_alert_to_the_daemon():
    rules = render_rules(alerting__mode="push", alertmanager__urls=["http://am:9093"])

    assert "alert: PodCPUThrottled" not in rules
    assert "alert: ThrottlewatchAlertsNotDelivered" in rules
