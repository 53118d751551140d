"""No name in names.yaml may go: users' scripts, dashboards and values files depend on them.

One module, so that a parallel run starts the node once.
"""

import csv
import json
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest
import yaml

from tests.released.names import RELEASED, assert_kept, json_fields, metrics, parameters
from tests.released.node import WEB
from tests.support.alertmanager import render_rules
from tests.support.daemon import run
from tests.support.programs import ROOT, eventually, get, need
from tests.support.prometheus import Prometheus
from tests.support.trees import Capture
from throttlewatch.cli.main import cli

CHART = ROOT / "deploy/helm/throttlewatch"
WORKLOADS = Path(__file__).with_name("workloads.yaml")


def printed(*arguments):
    result = run(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_commands_keep_their_options():
    context = click.Context(cli, **cli.context_settings)
    commands = {"throttlewatch": parameters(cli, context)}
    for name in cli.list_commands(context):
        command = cli.get_command(context, name)
        commands[f"throttlewatch {name}"] = parameters(command, click.Context(command, context))

    assert_kept(RELEASED["commands"], commands)


def test_console_scripts_stay_and_lead_somewhere():
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    resolve = "import pkgutil, sys; [pkgutil.resolve_name(name) for name in sys.argv[1:]]"

    assert_kept(RELEASED["console_scripts"], scripts)
    subprocess.run([sys.executable, "-c", resolve, *scripts.values()], check=True)


def test_routes_answer(node):
    def answers(route):
        return get(node.daemon.url + route.format(namespace="shop", pod=WEB))[0] == 200

    # The jump of its clock can leave a loop looking late until its next pass.
    eventually(lambda: answers("/healthz"))
    assert_kept(RELEASED["routes"], list(filter(answers, RELEASED["routes"])))


def test_the_pod_list_takes_a_namespace(node):
    def pods(namespace):
        return json.loads(get(f"{node.daemon.url}/api/v1/pods?namespace={namespace}")[2])["pods"]

    assert pods("shop")
    assert not pods("other")


def test_metrics_keep_their_types_and_labels(node, serve, tmp_path):
    v1 = serve("--path.cgroup", Capture("v1-cgroupfs", tmp_path).root)
    eventually(lambda: v1.scrape().find("pod_info"))

    assert_kept(RELEASED["metrics"], metrics(node.scrape.text, v1.scrape().text))


def test_the_pod_list_keeps_its_fields(node):
    assert_kept(RELEASED["json"]["/api/v1/pods"], json_fields(node.listing))


def test_one_pod_keeps_its_fields(node):
    released = RELEASED["json"]["/api/v1/pods/{namespace}/{pod}"]

    assert_kept(released, json_fields(*node.pods.values()))


def test_an_unknown_pod_keeps_its_error_field(node):
    status, _, body = get(f"{node.daemon.url}/api/v1/pods/shop/nobody")

    assert status == 404
    assert_kept(RELEASED["json"]["status 404"], json_fields(json.loads(body)))


def test_top_keeps_its_fields(node):
    text = printed("top", "--once", "-A", "--kubeconfig", node.kubeconfig, "-o", "json")

    assert_kept(RELEASED["json"]["top"], json_fields(json.loads(text)))


def test_explain_keeps_its_fields(node):
    options = "--kubeconfig", node.kubeconfig, "-o", "json"
    texts = (printed("explain", f"shop/{pod}", *options) for pod in (WEB, "shared", "drifted"))

    assert_kept(RELEASED["json"]["explain"], json_fields(*map(json.loads, texts)))


def test_report_keeps_its_fields_and_columns(node, tmp_path):
    with Prometheus(tmp_path, node.daemon.port) as server:
        eventually(lambda: server.query("throttlewatch_pod_cpu_significant_throttle_ratio > 0.05"))
        command = "report", "--prometheus", server.url, "--since=1m", "-o"
        document, table = json.loads(printed(*command, "json")), printed(*command, "csv")

    assert_kept(RELEASED["json"]["report"], json_fields(document))
    # Scripts read columns by position too, so new ones go last.
    columns = next(csv.reader(table.splitlines()))
    assert columns[: len(RELEASED["report_csv_columns"])] == RELEASED["report_csv_columns"]


@pytest.fixture(scope="module")
def audit():
    return json.loads(printed("audit", "-f", WORKLOADS, "--fail-on=never", "-o", "json"))


def test_audit_keeps_its_fields(audit):
    assert_kept(RELEASED["json"]["audit"], json_fields(audit))


def test_audit_keeps_its_check_ids(audit):
    ids = [each["id"] for each in audit["findings"] + audit["not_checked"]]

    assert_kept(RELEASED["audit_checks"], ids)
    ignored = (f"--ignore={each}" for each in RELEASED["audit_checks"])
    printed("audit", "-f", WORKLOADS, "--fail-on=never", *ignored)


def test_pod_annotations_take_effect(node, audit):
    without_requests = {each["name"] for each in audit["findings"] if each["id"] == "no-requests"}
    effects = {
        "throttlewatch/alert": node.pods["muted"].get("muted"),
        "throttlewatch/threshold": node.pods["tolerant"].get("threshold") == 0.25,
        "throttlewatch/audit-ignore": without_requests == {"bare"},
    }

    assert_kept(RELEASED["pod_annotations"], [name for name, works in effects.items() if works])


def test_a_pushed_alert_keeps_its_labels_and_annotations(node):
    def pushed():
        alerts = (alert for _, _, body in node.alertmanager.requests for alert in body or ())
        return {a["labels"]["alertname"]: a for a in alerts if a["labels"].get("pod") == WEB}

    assert_kept(RELEASED["pushed_alerts"], eventually(pushed))


def test_an_event_keeps_its_reason(node):
    reasons = eventually(lambda: [event["reason"] for _, _, event in node.api.requests])

    assert_kept(RELEASED["event_reasons"], reasons)


@pytest.fixture(scope="module")
def rules():
    optional = "oomKill", "memoryNearLimit", "memoryHigh", "cpuContention", "drift"
    return render_rules(
        alerting__runbookUrl="https://wiki.example",
        **{f"alerting__{name}__enabled": True for name in optional},
    )


def test_alerts_keep_their_annotations(rules):
    each = (rule for group in yaml.safe_load(rules)["groups"] for rule in group["rules"])
    released = {name: alert["annotations"] for name, alert in RELEASED["alerts"].items()}

    assert_kept(released, {rule["alert"]: rule["annotations"] for rule in each if "alert" in rule})


def _node_in_trouble(scrape):
    """A real scrape as promtool's input, with values changed so that every alert has a reason."""
    target = {"cluster": "prod", "node": "node-1", "instance": "daemon", "job": "throttlewatch"}
    changed = {"exporter_api_up": 0, "exporter_alertmanager_up": 0}
    changed["exporter_sample_age_seconds"] = 1000

    def series(name, labels, values):
        text = ",".join(f"{key}={json.dumps(value)}" for key, value in (labels | target).items())
        return {"series": f"{name}{{{text}}}", "values": values}

    yield series("up", {}, "0x6")
    waiting = {"namespace": "shop", "pod": "drifted", "container": "app", "cause": "contention"}
    yield series("throttlewatch_container_cpu_throttle_cause", waiting, "1x6")
    for name, labels, value, *_ in scrape.samples:
        values = "0+30x6" if name.endswith("_total") else f"{changed.get(name, value):f}x6"
        yield series(f"throttlewatch_{name}", labels, values)


def test_alerts_and_recording_rules_keep_their_labels(node, rules, tmp_path):
    """Most labels come from the expression, so only evaluating it shows them."""

    def exists(name, label, matcher=""):
        expression = f'group({name}{{{matcher}{label}!=""}})'
        return {"expr": expression, "eval_time": "6m", "exp_samples": [{"value": 1}]}

    checks = {
        name: [exists("ALERTS", label, f'alertname="{name}",') for label in alert["labels"]]
        for name, alert in RELEASED["alerts"].items()
    }
    for name, labels in RELEASED["recording_rules"].items():
        checks[name] = [exists(name, label) for label in labels]
    without_a_target = {"promql_expr_test": checks.pop("ThrottlewatchAbsent")}
    in_trouble = {
        "input_series": list(_node_in_trouble(node.scrape)),
        "promql_expr_test": [check for each in checks.values() for check in each],
    }
    tests = [{"interval": "1m", **each} for each in (without_a_target, in_trouble)]
    (tmp_path / "rules.yaml").write_text(rules)
    (tmp_path / "test.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": tests}))

    command = [need("promtool"), "test", "rules", tmp_path / "test.yaml"]
    result = subprocess.run(command, capture_output=True, text=True)

    assert result.returncode == 0, result.stdout + result.stderr


def _paths(values, prefix=""):
    for key, value in values.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from _paths(value, f"{prefix}{key}.")


def test_chart_values_stay_in_values_yaml():
    values = yaml.safe_load((CHART / "values.yaml").read_text())

    assert_kept(list(RELEASED["chart_values"]), list(_paths(values)))


@pytest.mark.parametrize(
    "values",
    [RELEASED["chart_values"], *RELEASED["chart_also_accepts"]],
    ids=lambda values: next(iter(values)) if len(values) < 20 else "defaults",
)
def test_the_chart_accepts_released_values(values):
    options = [f"--set-json={path}={json.dumps(value)}" for path, value in values.items()]
    command = [need("helm"), "template", CHART, "--kubeconfig=/dev/null", "--kube-version=1.34"]

    result = subprocess.run([*command, *options], capture_output=True, text=True)

    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("folder", ["dashboards/json", "deploy/helm/throttlewatch/dashboards"])
def test_dashboards_keep_their_uids_and_variables(folder):
    boards = (json.loads(path.read_text()) for path in (ROOT / folder).glob("*.json"))
    present = {b["uid"]: [each["name"] for each in b["templating"]["list"]] for b in boards}

    assert_kept(RELEASED["dashboards"], present)
