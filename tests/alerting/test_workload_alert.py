"""WorkloadCPUThrottled on the daemon's own metrics, and the route that groups pushed alerts."""

import json
import re

import pytest
import yaml

from tests.alerting.scenarios import (
    HEAVY,
    OWNER,
    lose_the_api,
    one_container,
    restart_without_the_api,
)
from tests.alerting.test_same_verdicts import END, STEP, as_input, promtool_test, run_daemon
from tests.support.alertmanager import Alertmanager, Webhook, render_rules
from tests.support.pods import container_path, raw_pod, resources, write_pods
from tests.support.programs import ROOT, eventually, get
from throttlewatch.demand.profile import Profile, Subject

SLIGHT, CALM = (10, 0.6), (10, 0)  # a new pod takes 150 s to reach the minimum rate with the first
MUTED = {"annotations": {"throttlewatch/alert": "off"}}
LABELS = {"namespace": "shop", "workload": "db", "workload_kind": "StatefulSet"}


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    """Without keep_firing_for, which would hide a gap."""
    path = tmp_path_factory.mktemp("workload") / "rules.yaml"
    values = {"scope": "workload", "keepFiringFor": "0s", "excludeNamespaces": ["ci-.*"]}
    alerting = {f"alerting__{key}": value for key, value in values.items()}
    groups = yaml.safe_load(render_rules(clusterName="prod", **alerting))["groups"]
    path.write_text(json.dumps({"groups": [g for g in groups if g["name"].endswith(".pods")]}))
    return path


def replicas(stages, kind="StatefulSet", **details):
    """`stages` maps a minute to the pods that run from then on, with their rates."""

    def play(scene):
        running = {}

        def change(pods):
            scene.remove(*(running.pop(name) for name in list(running) if name not in pods))
            owner = [OWNER[0] | {"kind": kind}]
            app = {"app": resources(limits="250m")}
            scene.set_pods(
                *(
                    raw_pod(
                        name,
                        app,
                        ownerReferences=owner,
                        **details,
                        **MUTED if "muted" in name else {},
                    )
                    for name in pods
                )
            )
            for name in pods.keys() - running.keys():
                running[name] = scene.add(name, "app", 250, pods[name])

        change(stages[0])
        return {at: lambda pods=pods: change(pods) for at, pods in stages.items() if at}

    return play


def beside(happenings, rates=HEAVY):
    def play(scene):
        return happenings(scene, one_container(scene, rates, ownerReferences=OWNER))

    return play


def without_the_api(scene):
    one_container(scene, HEAVY, ownerReferences=OWNER)
    lose_the_api(scene)


def rolling(at, new):
    old = {"a": HEAVY, "b": HEAVY}
    return {0: old, at: {"b": HEAVY, "c": new}, at + 1: {"c": new, "d": new}}


# What happens, and the first and last minute in which the one alert fires.
WORKLOADS = {
    "three replicas": (replicas({0: dict.fromkeys("abc", HEAVY)}), (10.5, 45)),
    "a rollout while pending": (replicas(rolling(5, SLIGHT)), (10.5, 45)),
    "a rollout while firing": (replicas(rolling(20, SLIGHT)), (10.5, 45)),
    "recreated twice": (
        replicas({0: {"a": HEAVY}, 4: {}, 5: {"b": SLIGHT}, 20: {}, 21: {"c": SLIGHT}}),
        (10.5, 45),
    ),
    "replaced beside a calm replica": (
        replicas({0: {"a": HEAVY, "b": CALM}, 5: {"b": CALM}, 6: {"b": CALM, "c": SLIGHT}}),
        (10.5, 45),
    ),
    "fixed by a rollout": (replicas(rolling(20, CALM)), (10.5, 22.5)),
    "fixed while pending": (replicas(rolling(5, CALM)), None),
    "nearly idle after the rollout": (replicas(rolling(20, (0.6, 0.2))), (10.5, 25.5)),
    "muted by a rollout": (replicas({0: {"a": HEAVY}, 10: {"muted": HEAVY}}), None),
    "deleted": (replicas({0: {"a": HEAVY}, 20: {}}), (10.5, 21.5)),
    "deleted while pending": (replicas({0: {"a": HEAVY}, 7: {}}), None),
    "a job that ends": (replicas({0: {"a": HEAVY}, 10: {}}, kind="Job"), None),
    "only the muted replica": (replicas({0: {"muted": HEAVY, "b": CALM}}), None),
    "below its own threshold": (
        replicas({0: {"a": HEAVY}}, annotations={"throttlewatch/threshold": "0.5"}),
        None,
    ),
    "an excluded namespace": (replicas({0: {"a": HEAVY}}, namespace="ci-1"), None),
    "its daemon restarts": (
        beside(lambda scene, _: dict.fromkeys((8, 20), scene.restart_daemon), SLIGHT),
        (12.5, 45),
    ),
    "the API is away": (beside(lambda scene, _: restart_without_the_api(scene)), (10.5, 45)),
    "no pod has a name": (
        beside(lambda scene, _: restart_without_the_api(scene, links=False)),
        (10.5, 45),
    ),
    "unreadable": (
        beside(lambda _, app: {20: lambda: setattr(app, "readable", False)}),
        (10.5, 45),
    ),
}
PODS = {
    "no owner": (lambda scene: one_container(scene, HEAVY) and None, (10.5, 45)),
    "an unknown workload": (without_the_api, (25, 45)),
}


def inputs(series):
    used = re.compile(r"up\{|throttlewatch_(pod_|exporter_|container_cpu_(throttle|recommended))")
    chosen = [as_input(name, values) for name, values in series.items() if used.match(name)]
    return {"interval": f"{STEP}s", "input_series": chosen}


def fires(series, alert, minutes):
    """That alert fires once in those minutes, and neither alert at any other time."""
    first, last = minutes or (0, -1)
    query = 'count by (alertname) (ALERTS{alertname=~".*CPUThrottled",alertstate="firing"})'
    one = [{"labels": f'{{alertname="{alert}"}}', "value": 1}]
    checks = [
        {"expr": query, "eval_time": f"{at}s", "exp_samples": one * (first <= at / 60 <= last)}
        for at in range(0, END + 1, STEP)
        if at / 60 != last + 0.5  # Prometheus 3 leaves out the sample at the start of a range
    ]
    return inputs(series) | {"promql_expr_test": checks}


@pytest.mark.parametrize("name", WORKLOADS | PODS)
def test_when_it_fires(rules, tmp_path, name):
    play, minutes = (WORKLOADS | PODS)[name]
    alert = "PodCPUThrottled" if name in PODS else "WorkloadCPUThrottled"

    promtool_test(tmp_path, [fires(run_daemon(play)[1], alert, minutes)], rules)


def test_a_new_pod_with_the_old_name_does_not_reset_it(rules, tmp_path):
    _, made = run_daemon(replicas({0: {"old": HEAVY}, 5: {"new": SLIGHT}}))
    series = {}
    for name, values in made.items():
        series.setdefault(re.sub('pod="(old|new)"', 'pod="db-0"', name), {}).update(values)

    promtool_test(tmp_path, [fires(series, "WorkloadCPUThrottled", (10.5, 45))], rules)


def says(series, description, at="20m"):
    annotations = {
        "summary": "StatefulSet shop/db is throttled by its CPU limit.",
        "description": description,
        "command": "throttlewatch explain 'statefulset/db' -n 'shop' --cluster 'prod'",
    }
    alert = {"exp_labels": LABELS | {"severity": "warning"}, "exp_annotations": annotations}
    check = {"eval_time": at, "alertname": "WorkloadCPUThrottled", "exp_alerts": [alert]}
    return inputs(series) | {"alert_rule_test": [check]}


def test_it_counts_the_replicas_and_gives_the_one_limit_for_all(rules, tmp_path):
    def play(scene):
        replicas({0: {"db-0": (10, 6), "db-1": HEAVY, "db-2": CALM}})(scene)

        def give_profiles():
            for pod in scene.monitor._table.pods:
                if limit := {"db-0": 0.6, "db-1": 0.9}.get(pod.named.name):
                    profile = Profile(Subject(0.025, 0.1, 0.05), 60, 0.2, 4, 0.3, (), 4.4)
                    pod.containers["app"].profile = profile._replace(limit_cores=limit)

        return {5: give_profiles}

    measured = (
        "Throttled replicas: 2 of 3. The worst is db-0. The 250m CPU limit of container app was "
        "hit in 60% of its periods over the last 5m. Cause: bursty. Raise the limit: 900m should "
        "suffice. throttlewatch plan gives one change for all replicas and their peaks."
    )
    replaced = (
        "It was throttled when last measured. Its pods are being replaced, or throttlewatch "
        "cannot measure them now."
    )
    _, rollout = run_daemon(replicas({0: {"a": HEAVY}, 19: {"b": SLIGHT}}))

    promtool_test(tmp_path, [says(run_daemon(play)[1], measured), says(rollout, replaced)], rules)


def test_the_documented_route_groups_pushed_alerts_by_workload(tree, serve, stack, tmp_path):
    section = (ROOT / "docs/alerts.md").read_text().partition("### Grouping pushed alerts")[2]
    printed = yaml.safe_load(re.search(r"```yaml\n(.*?)```", section, re.DOTALL)[1])
    webhook = stack.enter_context(Webhook())
    alertmanager = stack.enter_context(Alertmanager(tmp_path, webhook, route=printed["route"]))
    owners = {"db-0": "db", "db-1": "db", "cache-0": "cache"}
    pods = [raw_pod(pod, ownerReferences=[OWNER[0] | {"name": to}]) for pod, to in owners.items()]
    for name in owners:
        tree.add(container_path(name), 100)
    serve(
        *("--path.cgroup", tree.root, "--path.pods", write_pods(tmp_path / "pods.json", *pods)),
        *("--sample.window=2s", "--alert.for=0", f"--alertmanager.url={alertmanager.url}"),
        "--alertmanager.label=cluster=prod",
    )
    for name in owners:
        stack.enter_context(tree.bursting(container_path(name)))
    ours = eventually(lambda: webhook.told("db-0"))[0]["labels"]
    # What daemons push on another node, in another cluster, and without the API.
    unknown = {"workload": "", "workload_kind": ""}
    others = [{"pod": "db-2", "node": "other"}, {"pod": "db-3", "cluster": "test"}]
    others += [unknown | {"pod": "x"}, unknown | {"pod": "y"}]
    body = json.dumps([{"labels": ours | each} for each in others]).encode()
    get(
        f"{alertmanager.url}/api/v2/alerts", data=body, headers={"Content-Type": "application/json"}
    )

    def notified():
        latest = {body["groupKey"]: body["alerts"] for _, _, body in webhook.requests}
        return sorted(sorted(a["labels"]["pod"] for a in alerts) for alerts in latest.values())

    eventually(
        lambda: notified() == [["cache-0"], ["db-0", "db-1", "db-2"], ["db-3"], ["x"], ["y"]]
    )
