"""No name in names.yaml may go: users' scripts, dashboards and values files depend on them.

One module, so that a parallel run starts the node once.
"""

import base64
import csv
import json
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest
import yaml

from tests.released.names import RELEASED, assert_kept, json_fields, metrics, parameters, recorded
from tests.released.node import WEB
from tests.support.alertmanager import render_rules
from tests.support.daemon import Daemon, run
from tests.support.inprocess import scrape
from tests.support.pods import container_path, raw_pod, write_pods
from tests.support.programs import ROOT, eventually, get, need
from tests.support.prometheus import Prometheus, gateway
from tests.support.trees import FIXTURES, Capture, FakeTree
from throttlewatch.cli.main import cli
from throttlewatch.demand.policy import Policy
from throttlewatch.recording.files import Recording
from throttlewatch.recording.playback import analyse

CHART = ROOT / "deploy/helm/throttlewatch"
WORKLOADS = Path(__file__).with_name("workloads.yaml")
ONLY_FOR_WORKLOADS = (
    "WorkloadCPUThrottled",
    "namespace_workload_pod:throttlewatch_throttled_replica:ratio",
)


def printed(*arguments):
    result = run(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    """A daemon that cannot read the counters of its pod, shop/web, and so has a problem to tell."""
    directory = tmp_path_factory.mktemp("blind")
    tree = FakeTree(directory / "cgroup")
    tree.add(container_path("web"), 200)
    tree.write(container_path("web"), {"cpu.stat": "junk"})
    pods = write_pods(directory / "pods.json", raw_pod("web"))
    with Daemon(directory, "--path.cgroup", tree.root, "--path.pods", pods) as daemon:
        eventually(lambda: answer(daemon, "/api/v1/pods")["problems"])
        yield daemon


def answer(daemon, route):
    return json.loads(get(daemon.url + route)[2])


def assert_fields_kept(name, *documents):
    assert_kept(RELEASED["json"][name], json_fields(*documents))


def test_commands_keep_their_options():
    context = click.Context(cli, **cli.context_settings)
    commands = {"throttlewatch": parameters(cli, context)}
    for name in cli.list_commands(context):
        command = cli.get_command(context, name)
        commands[f"throttlewatch {name}"] = parameters(command, click.Context(command, context))

    assert_kept(RELEASED["commands"], commands)


def test_secrets_for_prometheus_keep_their_variables():
    def sent(variable, value, *options):
        headers = {}

        def refuse(request):
            headers.update(request.headers)
            return 401, b""

        with gateway(None, refuse) as url:
            run("report", "--prometheus", url, *options, env={variable: value})
        return headers.values()

    basic = "Basic " + base64.b64encode(b"me:secret").decode()
    trials = {
        "THROTTLEWATCH_PROMETHEUS_BEARER_TOKEN": ("Bearer secret", "secret"),
        "THROTTLEWATCH_PROMETHEUS_HEADERS": ("secret", "X-Api-Key: secret"),
        "THROTTLEWATCH_PROMETHEUS_PASSWORD": (basic, "secret", "--username=me"),
    }
    read = [name for name, (header, *given) in trials.items() if header in sent(name, *given)]

    assert_kept(RELEASED["secret_variables"], read)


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


def test_metrics_keep_their_types_and_labels(node, blind, serve, tmp_path):
    v1 = serve("--path.cgroup", Capture("v1-cgroupfs", tmp_path).root)
    eventually(lambda: v1.scrape().find("pod_info"))
    paths = (
        FIXTURES / f"recordings/{name}.jsonl.gz" for name in ("neighbors/two-hogs", "workloads/jvm")
    )
    replayed = (scrape(analyse(Recording(str(path)), Policy())) for path in paths)
    scrapes = node.scrape, v1.scrape(), blind.scrape(), *replayed

    assert_kept(RELEASED["metrics"], metrics(*(each.text for each in scrapes)))


def test_the_pod_list_keeps_its_fields(node, blind):
    route = "/api/v1/pods"

    assert_fields_kept(route, node.listing, answer(blind, route), *recorded("routes/pods"))


def test_one_pod_keeps_its_fields(node, blind):
    pods = *node.pods.values(), answer(blind, "/api/v1/pods/shop/web"), *recorded("routes/pod-*")

    assert_fields_kept("/api/v1/pods/{namespace}/{pod}", *pods)


def test_an_unknown_pod_keeps_its_error_field(blind):
    status, _, body = get(f"{blind.url}/api/v1/pods/shop/nobody")

    assert status == 404
    assert_fields_kept("status 404", json.loads(body))


def test_top_keeps_its_fields(node, blind):
    text = printed("top", "--once", "-A", "--kubeconfig", node.kubeconfig, "-o", "json")
    with_problems = printed("top", "--url", blind.url, "-o", "json")

    assert_fields_kept("top", json.loads(text), json.loads(with_problems), *recorded("top/*"))


def test_explain_keeps_its_fields(node):
    options = "--kubeconfig", node.kubeconfig, "-o", "json"
    texts = (printed("explain", f"shop/{pod}", *options) for pod in (WEB, "shared", "drifted"))

    assert_fields_kept("explain", *map(json.loads, texts), *recorded("explain/*"))


def test_plan_keeps_its_fields():
    assert_fields_kept("plan", *recorded("plan/*"))


def test_report_keeps_its_fields_and_columns(node, tmp_path):
    with Prometheus(tmp_path, node.daemon.port) as server:
        eventually(lambda: server.query("throttlewatch_pod_cpu_significant_throttle_ratio > 0.05"))
        command = "report", "--prometheus", server.url, "--since=1m", "-o"
        document, table = json.loads(printed(*command, "json")), printed(*command, "csv")

    assert_fields_kept("report", document, *recorded("report/*"))
    # Scripts read columns by position too, so new ones go last.
    columns = next(csv.reader(table.splitlines()))
    assert columns[: len(RELEASED["report_csv_columns"])] == RELEASED["report_csv_columns"]


@pytest.fixture(scope="module")
def audit():
    return json.loads(printed("audit", "-f", WORKLOADS, "--fail-on=never", "-o", "json"))


def test_audit_keeps_its_fields(audit):
    assert_fields_kept("audit", audit, *recorded("audit/*"))


def test_audit_keeps_its_check_ids(audit):
    documents = audit, *recorded("audit/*")
    ids = [each["id"] for found in documents for each in found["findings"] + found["not_checked"]]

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
    """For each value of alerting.scope."""
    optional = "oomKill", "memoryNearLimit", "memoryHigh", "cpuContention", "drift"
    values = {f"alerting__{name}__enabled": True for name in optional}
    values["alerting__runbookUrl"] = "https://wiki.example"
    return {scope: render_rules(alerting__scope=scope, **values) for scope in ("pod", "workload")}


def test_alerts_keep_their_annotations(rules):
    groups = (group for text in rules.values() for group in yaml.safe_load(text)["groups"])
    each = (rule for group in groups for rule in group["rules"])
    released = {name: alert["annotations"] for name, alert in RELEASED["alerts"].items()}

    assert_kept(released, {rule["alert"]: rule["annotations"] for rule in each if "alert" in rule})


def _node_in_trouble(scrape):
    """A real scrape as promtool's input, with values changed so that every alert has a reason."""
    target = {"cluster": "prod", "node": "node-1", "instance": "daemon", "job": "throttlewatch"}
    changed = {"exporter_api_up": 0, "exporter_alertmanager_up": 0, "exporter_blind": 1}
    changed["exporter_sample_age_seconds"] = 1000

    def series(name, labels, values):
        text = ",".join(f"{key}={json.dumps(value)}" for key, value in (labels | target).items())
        return {"series": f"{name}{{{text}}}", "values": values}

    yield series("up", {}, "0x6")
    waiting = {"namespace": "shop", "pod": "drifted", "container": "app", "cause": "contention"}
    yield series("throttlewatch_container_cpu_throttle_cause", waiting, "1x6")
    for name, labels, value, *_ in scrape.samples:
        rises = name.endswith(("_total", "exporter_start_time_seconds"))
        values = "0+30x6" if rises else f"{changed.get(name, value):f}x6"
        yield series(f"throttlewatch_{name}", labels, values)


@pytest.mark.parametrize("scope", ["pod", "workload"])
def test_alerts_and_recording_rules_keep_their_labels(scope, node, rules, tmp_path):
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
    if scope == "pod":
        checks = {name: each for name, each in checks.items() if name not in ONLY_FOR_WORKLOADS}
    without_a_target = {"promql_expr_test": checks.pop("ThrottlewatchAbsent")}
    in_trouble = {
        "input_series": list(_node_in_trouble(node.scrape)),
        "promql_expr_test": [check for each in checks.values() for check in each],
    }
    tests = [{"interval": "1m", **each} for each in (without_a_target, in_trouble)]
    (tmp_path / "rules.yaml").write_text(rules[scope])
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
