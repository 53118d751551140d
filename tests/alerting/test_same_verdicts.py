"""One table of cases, judged by the daemon and, on the daemon's own metrics, by the rules."""

import json
import subprocess
from collections import defaultdict

import pytest

from tests.support.alertmanager import render_rules
from tests.support.pods import raw_pod, resources
from tests.support.programs import ROOT, need
from tests.support.scene import Scene
from throttlewatch.alerting.condition import Condition
from throttlewatch.alerting.state import AlertState
from throttlewatch.demand.policy import Policy
from throttlewatch.monitor.monitor import Monitor

RULES = ROOT / "deploy/prometheus/rules.yaml"
STEP, END = 30, 45 * 60
POLICY = Policy(excluded_namespaces=frozenset({"kube-system"}))
OWNER = [{"kind": "StatefulSet", "name": "db", "controller": True}]
HEAVY = (10, 4)
ALWAYS, NEVER = [(13, 45)], []
CASES = {}


def case(firing, text=""):
    """`firing` lists the minutes, first and last, in which it must fire; it may 3 around them."""

    def register(play):
        CASES[play.__name__] = play, firing, text
        return play

    return register


def one_container(scene, rates, name="web", **details):
    scene.set_pods(raw_pod(name, {"app": resources(limits="250m")}, **details))
    return scene.add(name, "app", 250, rates)


@case(NEVER)
def just_below(scene):
    one_container(scene, (10, 0.49))


@case([(14, 45)], "The 250m CPU limit of container app was hit in 5.1% of its periods")
def just_above(scene):
    one_container(scene, (10, 0.51), ownerReferences=OWNER)


@case(NEVER)
def near_idle_at_a_third(scene):
    one_container(scene, (0.6, 0.2))


@case(NEVER)
def near_idle_sidecar_beside_a_busy_healthy_container(scene):
    scene.set_pods(raw_pod("web", {"app": resources(limits="1"), "side": resources(limits="10m")}))
    scene.add("web", "app", 1000, (10, 0.35))  # above the floor and below the threshold
    scene.add("web", "side", 10, (0.6, 0.2))  # the other way round


@case(ALWAYS, "limit of container app was hit in 8%")
def throttled_beside_a_calm_sidecar(scene):
    scene.set_pods(raw_pod("web", {"app": resources(limits="1"), "side": resources(limits="1")}))
    scene.add("web", "app", 1000, (10, 0.8))
    scene.add("web", "side", 1000, (10, 0))


@case(ALWAYS, "The 300m CPU limit of the pod as a whole was hit in 90%")
def pod_quota_alone(scene):
    scene.set_pods(raw_pod("web", {"a": {}, "b": {}}, spec={"resources": resources(limits="300m")}))
    scene.add("web", None, 300, (10, 9))
    scene.add("web", "a", 300, (10, 0))
    scene.add("web", "b", 300, (10, 0.1))


@case(ALWAYS, "The 250m CPU limit of container app was hit in 60%")
def ordinary_pod_quota_points_at_its_container(scene):
    one_container(scene, HEAVY)
    scene.add("web", None, 250, (10, 6))


@case(NEVER)
def muted(scene):
    one_container(scene, HEAVY, annotations={"throttlewatch/alert": "off"})


@case(NEVER)
def below_its_own_threshold(scene):
    one_container(scene, HEAVY, annotations={"throttlewatch/threshold": "0.5"})


@case([(15, 45)])
def above_its_own_lower_threshold(scene):
    one_container(scene, (10, 0.4), annotations={"throttlewatch/threshold": "0.01"})


@case(ALWAYS)
def with_a_mistyped_threshold(scene):
    one_container(scene, HEAVY, annotations={"throttlewatch/threshold": "50"})


@case(NEVER)
def in_an_excluded_namespace(scene):
    one_container(scene, HEAVY, namespace="kube-system")


@case(NEVER)
def not_yet_delivered_by_the_api(scene):
    scene.add("web", "app", 250, HEAVY)


@case(ALWAYS, "container app")
def with_a_hostile_name(scene):
    one_container(scene, HEAVY, name='a"} or {{ .x }} \\ <b>')


@case(NEVER)
def shorter_than_the_hold(scene):
    app = one_container(scene, HEAVY)
    return {4: lambda: scene.set_rates(app, (10, 0))}


@case([(13, 45)])
def wavering_around_the_threshold(scene):
    app = one_container(scene, (10, 0.6))
    rates = {minute: 0.4 if minute % 2 else 0.6 for minute in range(15, 45, 3)}
    return {at: lambda r=rate: scene.set_rates(app, (10, r)) for at, rate in rates.items()}


@case([(13, 27)])
def fixed(scene):
    app = one_container(scene, HEAVY)
    return {20: lambda: scene.set_rates(app, (10, 0))}


@case(ALWAYS)
def restarted(scene):
    scene.add("web", None)
    app = one_container(scene, HEAVY)

    def start_again():
        scene.set_pods(raw_pod("web", {"app": resources(limits="250m")}, run=1))
        scene.add("web", "app", 250, HEAVY, run=1)

    return {7: lambda: scene.remove(app), 8: start_again}  # while the alert is pending


@case([(13, 24)])
def deleted(scene):
    app = one_container(scene, HEAVY)
    return {20: lambda: (scene.remove(app), scene.set_pods())}


@case([(14, 45)])
def exporter_replaced_while_firing(scene):
    one_container(scene, (10, 0.6), ownerReferences=OWNER)  # takes 150 s to pass the floor again
    return {20: lambda: setattr(scene, "monitor", Monitor(POLICY))}


def run_daemon(play):
    """Return the alerts that fire at each step, and each series' values by step."""
    scene = Scene(POLICY)
    happenings = play(scene) or {}
    condition = Condition(POLICY, {"node": "node-1"}, "docs/runbooks")
    state, monitor, instance = AlertState(600, 300), scene.monitor, "first"
    verdicts, series = [], defaultdict(dict)
    for step in range(END // STEP + 1):
        happenings.get(step * STEP / 60, lambda: None)()
        if scene.monitor is not monitor:
            inherited, state = state.firing(), AlertState(600, 300)
            monitor, instance = scene.monitor, "second"
            for alert in inherited:
                state.adopt(alert, scene.now + POLICY.window)
        snapshot = scene.step(STEP if step else 0)
        state.update(scene.now, condition.met_by(snapshot))
        verdicts.append(state.firing())
        for sample in scene.scrape().samples:
            labels = {**sample.labels, "node": "node-1", "job": "tw", "instance": instance}
            text = ",".join(f"{key}={json.dumps(value)}" for key, value in labels.items() if value)
            series[f"throttlewatch_{sample.name}{{{text}}}"][step] = sample.value
    return verdicts, series


def as_input(name, values, overlap):
    """A replaced exporter's series go stale late, so they overlap with its successor's."""

    def at(step):
        if step in values:
            return repr(values[step])
        return "stale" if step - 1 - overlap in values else "_"

    return {"series": name, "values": " ".join(map(at, range(END // STEP + 1)))}


def promtool_test(tmp_path, tests):
    path = tmp_path / "test.yml"
    path.write_text(
        json.dumps({"rule_files": [str(RULES)], "evaluation_interval": f"{STEP}s", "tests": tests})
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
    overlap = 2 if any('instance="second"' in key for key in series) else 0
    inputs = [as_input(key, values, overlap) for key, values in series.items()]
    test = {"interval": f"{STEP}s", "input_series": inputs, "alert_rule_test": expected}
    promtool_test(tmp_path, [test])


def test_the_committed_rules_are_current():
    assert RULES.read_text() == render_rules(), "run 'make rules'"


def test_push_mode_leaves_the_pod_alert_to_the_daemon():
    rules = render_rules(alerting__mode="push", alertmanager__urls=["http://am:9093"])

    assert "alert: PodCPUThrottled" not in rules
    assert "alert: ThrottlewatchAlertsNotDelivered" in rules
