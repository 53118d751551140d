"""labels.allow, from a pod or its namespace to a team's receiver."""

import json
import re

import pytest
import yaml

from tests.alerting.scenarios import HEAVY, OWNER, one_container, profiled
from tests.alerting.test_same_verdicts import (
    END,
    STEP,
    as_input,
    assert_the_rules_give,
    promtool_test,
    run_daemon,
)
from tests.support.alertmanager import Alertmanager, Webhook, render_rules
from tests.support.daemon import run
from tests.support.pods import container_path, raw_pod, resources
from tests.support.programs import ROOT, eventually
from tests.support.prometheus import Prometheus
from throttlewatch.daemon.builder import Builder
from throttlewatch.demand.policy import Policy

ALLOWED = ("team", "app.kubernetes.io/part-of")


def documented_route():
    text = (ROOT / "docs/teams.md").read_text()
    return yaml.safe_load(re.search(r"```yaml\n(route:.*?)```", text, re.DOTALL)[1])["route"]


@pytest.mark.parametrize("mode", ["rules", "push"])
def test_alertmanager_routes_two_teams_to_two_receivers(
    mode, cluster, tree, serve, stack, tmp_path
):
    hooks = {name: stack.enter_context(Webhook()) for name in ("shop", "bank", "hook")}
    server = Alertmanager(tmp_path, hooks["hook"], route=documented_route(), receivers=hooks)
    stack.enter_context(server)
    node, paths = f"teams-{mode}", []
    for name, namespace, labels in [
        ("own", f"{node}-labelled", {"team": "shop"}),
        ("inherits", f"{node}-labelled", {"a": "b"}),
        ("nobodys", f"{node}-bare", {"a": "b"}),
    ]:
        pod = raw_pod(name, namespace=namespace, spec={"nodeName": node}, labels=labels)
        paths.append(container_path(name, uid=cluster.create_pod(pod)))
        tree.add(paths[-1], 100)
    cluster.kubectl("label", "namespace", f"{node}-labelled", "team=bank", "secret=x")
    daemon = serve(
        *("--path.cgroup", tree.root, "--kubeconfig", cluster.kubeconfig, "--node-name", node),
        *("--sample.window=2s", "--alert.for=0", "--alert.keep-firing-for=0", "--no-events"),
        f"--labels.allow={','.join(ALLOWED)}",
        *([f"--alertmanager.url={server.url}"] if mode == "push" else []),
    )
    if mode == "rules":
        quick = {"alerting__for": "0s", "alerting__keepFiringFor": "0s"}
        (tmp_path / "rules").write_text(render_rules(labels__allow=ALLOWED, **quick))
        config = {"rule_files": ["rules"], "alerting": server.in_prometheus}
        stack.enter_context(Prometheus(tmp_path, daemon.port, **config))
    eventually(lambda: daemon.scrape().find("pod_info", label_team="bank"))
    stack.enter_context(tree.bursting(*paths))

    def told():
        pods = "own", "inherits", "nobodys"
        return {name: [pod for pod in pods if hook.told(pod)] for name, hook in hooks.items()}

    eventually(lambda: told() == {"shop": ["own"], "bank": ["inherits"], "hook": ["nobodys"]})
    assert "secret" not in daemon.scrape().text

    cluster.kubectl("label", "--overwrite", "namespace", f"{node}-labelled", "team=shop")
    cluster.kubectl("annotate", "namespace", f"{node}-labelled", "throttlewatch/max-limit=2")

    eventually(lambda: hooks["shop"].statuses("inherits") == ["firing"])
    eventually(lambda: hooks["bank"].statuses("inherits")[-1] == "resolved")
    eventually(lambda: daemon.scrape().get("pod_cpu_max_limit_cores", "own") == 2)


def relabelled(minute, before="shop"):
    def play(scene):
        one_container(scene, HEAVY, ownerReferences=OWNER, labels={"team": before})
        app = {"app": resources(limits="250m")}
        after = raw_pod("web", app, ownerReferences=OWNER, labels={"team": "bank"})
        return {minute: lambda: scene.set_pods(after), 40: scene.restart_daemon}

    return play


def rules_in(folder, **values):
    (folder / "rules.yaml").write_text(render_rules(labels__allow=ALLOWED, **values))
    return folder / "rules.yaml"


@pytest.mark.parametrize("before", ["shop", ""])
def test_a_firing_alert_moves_to_its_new_team_without_a_gap(tmp_path, before):
    verdicts, series = run_daemon(relabelled(20, before), allowed=ALLOWED)

    teams = [{dict(a.labels).get("label_team", "") for a in alerts} for alerts in verdicts]
    assert all(teams[11 * 2 :])
    assert (teams[29 * 2], teams[31 * 2], teams[36 * 2]) == ({before}, {before, "bank"}, {"bank"})
    assert_the_rules_give(verdicts, series, tmp_path, rules_in(tmp_path))


def test_a_pending_alert_goes_only_to_the_new_team(tmp_path):
    verdicts, series = run_daemon(relabelled(5), allowed=ALLOWED)

    assert {dict(a.labels)["label_team"] for alerts in verdicts for a in alerts} == {"bank"}
    assert_the_rules_give(verdicts, series, tmp_path, rules_in(tmp_path))


@pytest.mark.parametrize(
    ("scope", "alert"),
    [("pod", "PodCPUThrottled"), ("workload", "WorkloadCPUThrottled"), ("pod", "PodOOMKilled")],
)
def test_no_join_fails_while_both_labels_are_in_sight(tmp_path, scope, alert):
    _, series = run_daemon(relabelled(20), allowed=ALLOWED)
    pod = 'namespace="shop",pod="web",node="node-1"'
    series[f"throttlewatch_pod_oom_kills_total{{{pod}}}"] = {n: n for n in range(END // STEP + 1)}
    firing = f'ALERTS{{alertname="{alert}",alertstate="firing",label_team=~"%s"}}'
    checks = [
        {"expr": f"group({firing % '.+'})", "eval_time": f"{at}s", "exp_samples": [{"value": 1}]}
        for at in range(11 * 60, END + 1, STEP)
    ]
    if alert != "PodOOMKilled":  # that one keeps its team until it ends
        checks.append({"expr": firing % "shop", "eval_time": f"{END}s", "exp_samples": []})
    inputs = [as_input(name, values, overlap=4) for name, values in series.items()]
    rules = rules_in(tmp_path, alerting__scope=scope, alerting__oomKill={"enabled": True})

    promtool_test(
        tmp_path,
        [{"interval": f"{STEP}s", "input_series": inputs, "promql_expr_test": checks}],
        rules,
    )


def test_a_max_limit_caps_the_fix_and_not_what_the_alert_says_is_needed():
    def play(scene):
        happenings = profiled(scene, HEAVY, limit_cores=0.6)
        app, most = {"app": resources(limits="250m")}, {"throttlewatch/max-limit": "400m"}
        scene.set_pods(raw_pod("web", app, annotations=most))
        scenes.append(scene)
        return happenings

    scenes = []
    verdicts, _ = run_daemon(play)

    pod = Builder(scenes[0].monitor.snapshot(), Policy()).pod("shop", "web")
    assert [fix.limit_cores for fix in pod.containers[0].ways_out if fix.advised] == [0.4]
    assert "600m should suffice" in verdicts[-1][0].annotations["description"]


def test_the_alert_is_a_few_lines_over_rules_that_say_what_they_are():
    groups = yaml.safe_load(render_rules(alerting__scope="workload"))["groups"]
    [rules] = (each["rules"] for each in groups if each["name"] == "throttlewatch.pods")

    for rule in rules:
        assert "# " in rule["expr"], json.dumps(rule)
        assert len(rule["expr"].splitlines()) <= (6 if "alert" in rule else 12), rule


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (['--labels.allow=a"b'], "not the key of a label"),
        (["--labels.allow=a.b,a/b"], "both become label_a_b"),
        (["--labels.allow=team", "--alertmanager.label=label_team=x"], "both set label_team"),
    ],
)
def test_keys_that_would_break_a_scrape_are_refused(options, message):
    done = run("serve", *options)

    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
