"""WorkloadCPUThrottled on the daemon's own metrics, and the route that groups pushed alerts."""

import json
import re

import pytest
import yaml

from tests.alerting.scenarios import HEAVY, OWNER, lose_the_api, one_container
from tests.alerting.test_same_verdicts import END, STEP, as_input, promtool_test, run_daemon
from tests.support.alertmanager import Alertmanager, Webhook, render_rules
from tests.support.pods import container_path, raw_pod, resources, write_pods
from tests.support.programs import ROOT, eventually, get
from throttlewatch.demand.profile import Profile, Subject

SLIGHT, CALM = (10, 0.6), (10, 0)  # a new pod takes 150 s to reach the minimum rate with the first
ANNOTATIONS = {
    "muted": {"throttlewatch/alert": "off"},
    "tolerant": {"throttlewatch/threshold": "0.5"},
}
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


def raw_replica(workload, name):
    """The names say what is special about a workload or a pod."""
    owner = {"kind": "Job" if "job" in workload else "StatefulSet", "name": workload}
    return raw_pod(
        f"{workload}-{name}",
        {"app": resources(limits="250m")},
        namespace="ci-1" if workload == "excluded" else "shop",
        ownerReferences=[OWNER[0] | owner] if workload != "bare" else [],
        annotations=ANNOTATIONS.get(name, {}),
    )


def replicas(workloads):
    """Each workload maps a minute to the pods that run from then on, with their rates."""

    def play(scene):
        running = {}

        def change(minute):
            pods = {
                (workload, name): rates
                for workload, stages in workloads.items()
                for name, rates in stages[max(at for at in stages if at <= minute)].items()
            }
            scene.remove(*(running.pop(key) for key in list(running) if key not in pods))
            scene.set_pods(*(raw_replica(*key) for key in pods))
            for key in sorted(pods.keys() - running.keys()):
                running[key] = scene.add("-".join(key), "app", 250, pods[key])

        change(0)
        minutes = {at for stages in workloads.values() for at in stages if at}
        return {at: lambda at=at: change(at) for at in minutes}

    return play


def rolling(at, new):
    return {0: {"a": HEAVY, "b": HEAVY}, at: {"b": HEAVY, "c": new}, at + 1: {"c": new}}


# What happens, and the first and last minute in which the one alert fires.
WORKLOADS = {
    "rolled-while-pending": (rolling(5, SLIGHT), (10.5, 45)),
    "rolled-while-firing": (rolling(20, SLIGHT), (10.5, 45)),
    "recreated": (
        {0: {"a": HEAVY}, 4: {}, 5: {"b": SLIGHT}, 20: {}, 21: {"c": SLIGHT}},
        (10.5, 45),
    ),
    "beside-a-calm-one": (
        {0: {"a": HEAVY, "b": CALM}, 5: {"b": CALM}, 6: {"b": CALM, "c": SLIGHT}},
        (10.5, 45),
    ),
    "same-name": ({0: {"old": HEAVY}, 5: {"new": SLIGHT}}, (10.5, 45)),
    "fixed": (rolling(20, CALM), (10.5, 22.5)),
    "fixed-while-pending": (rolling(5, CALM), None),
    "nearly-idle-afterwards": (rolling(20, (0.6, 0.2)), (10.5, 24.5)),
    "muted-by-a-rollout": ({0: {"a": HEAVY}, 10: {"muted": HEAVY}, 22: {}}, None),
    "deleted": ({0: {"a": HEAVY}, 20: {}}, (10.5, 21.5)),
    "deleted-while-pending": ({0: {"a": HEAVY}, 7: {}}, None),
    "job-that-ends": ({0: {"a": HEAVY}, 10: {}}, None),
    "own-threshold": ({0: {"tolerant": HEAVY}, 12: {}}, None),
    "excluded": ({0: {"a": HEAVY}, 12: {}}, None),
}


def inputs(series):
    used = re.compile(r"up\{|throttlewatch_(pod_|exporter_|container_cpu_(throttle_|recommended))")
    chosen = [as_input(name, values) for name, values in series.items() if used.match(name)]
    return {"interval": f"{STEP}s", "input_series": chosen}


def fires(series, of_workloads, of_pods=()):
    """Each workload has one alert in its minutes, and there is no other alert."""
    query = 'count by (alertname, workload) (ALERTS{alertstate="firing"})'
    spans = {"WorkloadCPUThrottled": of_workloads, "PodCPUThrottled": dict(of_pods)}

    def expected(minute):
        return [
            {"labels": f'{{alertname="{alert}"{f",workload={name!r}" * bool(name)}}}', "value": 1}
            for alert, by_name in spans.items()
            for name, (first, last) in by_name.items()
            if first <= minute <= last
        ]

    checks = [
        {"expr": query, "eval_time": f"{at}s", "exp_samples": expected(at / 60)}
        for at in range(0, END + 1, STEP)
        if at != 22 * 60  # Prometheus 3 leaves out the sample at the start of a range
    ]
    return inputs(series) | {"promql_expr_test": checks}


def test_one_alert_for_each_workload_through_its_rollout(rules, tmp_path):
    stages = {name: each for name, (each, _) in WORKLOADS.items()}
    _, made = run_daemon(replicas(stages | {"bare": {0: {"a": HEAVY}, 12: {}}}))
    series = {}
    for name, values in made.items():
        series.setdefault(re.sub("same-name-(old|new)", "same-name-0", name), {}).update(values)
    spans = {name: minutes for name, (_, minutes) in WORKLOADS.items() if minutes}

    promtool_test(tmp_path, [fires(series, spans, {"bare-a": (10.5, 11.5)})], rules)


def test_it_does_not_end_for_lack_of_data(rules, tmp_path):
    def play(scene):
        app, names = one_container(scene, HEAVY, ownerReferences=OWNER), scene.names
        return {
            6: scene.restart_daemon,
            13: lambda: (scene.restart_daemon(), lose_the_api(scene)),
            21: lambda: setattr(scene, "names", names),
            22: lambda: (scene.restart_daemon(), lose_the_api(scene, links=False)),
            32: lambda: setattr(scene, "names", names),
            36: lambda: setattr(app, "readable", False),
        }

    promtool_test(tmp_path, [fires(run_daemon(play)[1], {"db": (10.5, 45)})], rules)


def test_a_pod_whose_workload_is_unknown_alerts_by_itself(rules, tmp_path):
    def play(scene):
        one_container(scene, HEAVY, ownerReferences=OWNER)
        lose_the_api(scene)

    promtool_test(tmp_path, [fires(run_daemon(play)[1], {}, {"": (25, 45)})], rules)


def says(at, description):
    annotations = {
        "summary": "StatefulSet shop/db is throttled by its CPU limit.",
        "description": description,
        "command": "throttlewatch explain 'statefulset/db' -n 'shop' --cluster 'prod'",
    }
    alert = {"exp_labels": LABELS | {"severity": "warning"}, "exp_annotations": annotations}
    return {"eval_time": at, "alertname": "WorkloadCPUThrottled", "exp_alerts": [alert]}


def test_it_counts_the_replicas_and_gives_the_one_limit_for_all(rules, tmp_path):
    def play(scene):
        stages = {0: {"0": (10, 6), "1": HEAVY, "2": CALM}, 21: {"3": SLIGHT}, 23: {}}
        happenings = replicas({"db": stages})(scene)

        def give_profiles():
            for pod in scene.monitor._table.pods:
                if limit := {"db-0": 0.6, "db-1": 0.9}.get(pod.named.name):
                    profile = Profile(Subject(0.025, 0.1, 0.05), 60, 0.2, 4, 0.3, (), 4.4)
                    pod.containers["app"].profile = profile._replace(limit_cores=limit)

        return happenings | {5: give_profiles}

    measured = (
        "Throttled replicas: 2 of 3. The worst is db-0. The 250m CPU limit of container app was "
        "hit in 60% of its periods over the last 5m. Cause: bursty. Raise the limit: 900m should "
        "suffice. throttlewatch plan checks that against the cluster, "
        "for all replicas and their peaks."
    )
    replaced = (
        "It was throttled when last measured. Its pods are being replaced, or throttlewatch "
        "cannot measure them now."
    )
    _, series = run_daemon(play)
    checks = [says("20m", measured), says("22m", replaced)]

    promtool_test(tmp_path, [inputs(series) | {"alert_rule_test": checks}], rules)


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
