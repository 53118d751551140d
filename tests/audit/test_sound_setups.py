"""A sound setup gets no error, and no fix is printed that would harm or be undone."""

import itertools

import pytest

from tests.audit.setups import (
    PROBE,
    custom,
    findings,
    hpa,
    instance,
    inventory,
    keda,
    owned,
    referring,
    role_budget,
    verdicts,
    vpa,
    with_metadata,
)
from tests.support import manifests as make
from tests.support.manifests import budget, container, deployment, running, service, spread
from throttlewatch.audit.gaps import gaps_of
from throttlewatch.audit.run import run_checks

PDB = "pdb-blocks-eviction"
DATABASE = [instance("db-1", "replica"), instance("db-2", "primary"), instance("db-3", "replica")]
DYNAMIC_CANARY = {
    "trafficRouting": {"nginx": {}},
    "dynamicStableScale": True,
    "steps": [{"setWeight": 25}, {"pause": {}}],
}
NO_REQUESTS = container(resources=None)


def test_budgets_for_two_roles_get_one_verdict_in_any_order(tmp_path):
    budgets = [owned(role_budget("primary")), owned(role_budget("replica"))]
    for pods in itertools.permutations(DATABASE):
        for step in (1, -1):
            [finding] = findings(tmp_path, *budgets[::step], *pods)

            assert (finding.id, finding.severity) == (PDB, "info")
            assert "(db-2)" in finding.message
            assert "Cluster db" in finding.fix
            assert "kubectl" not in finding.fix


def test_a_primarys_budget_is_never_loosened_even_without_an_owner(tmp_path):
    pods = [
        with_metadata(running(role, "a"), labels={"pod-template-hash": "1", "role": role})
        for role in ("primary", "replica")
    ]

    [finding] = findings(tmp_path, deployment(), *pods, role_budget("primary"))

    assert finding.severity == "warning"
    assert "kubectl" not in finding.fix


def test_two_budgets_on_one_pod_keep_the_operators(tmp_path):
    mine = budget("mine", selector={"matchLabels": {"app": "db"}}, minAvailable=1)

    [finding] = findings(tmp_path, *DATABASE, mine, owned(role_budget("replica")))

    assert finding.severity == "error"
    assert finding.fix.startswith("Keep only replica, which Cluster db owns")


def test_an_operators_only_instance_does_block_a_drain(tmp_path):
    [finding] = findings(tmp_path, instance("db-1", "primary"), owned(role_budget("primary")))

    assert finding.severity == "error"
    assert "Cluster db" in finding.fix
    assert "kubectl" not in finding.fix


def test_ones_own_budget_on_an_operators_workload_is_patched(tmp_path):
    [finding] = findings(tmp_path, owned(deployment()), budget(minAvailable=2))

    assert "patch pdb web" in finding.fix


@pytest.mark.parametrize("controller", [True, False])
def test_an_operators_workload_names_the_owner_in_every_fix(tmp_path, controller):
    workload = deployment(topologySpreadConstraints=[spread(by_revision=False)])

    found = findings(tmp_path, owned(workload, "Prometheus", "main", controller), service())

    assert len(found) == 3
    assert all("Prometheus main" in f.fix and "kubectl" not in f.fix for f in found)


def test_an_owner_that_only_collects_garbage_is_no_operator(tmp_path):
    workload = owned(deployment(app=container(**PROBE)), "ConfigMap", controller=False)

    [finding] = findings(tmp_path, workload, service())

    assert "patch deployment web" in finding.fix


@pytest.mark.parametrize(
    ("replicas", "scalers", "expected"),
    [
        (1, [hpa(3)], 3),
        (None, [keda(minReplicaCount=3)], 3),
        (5, [hpa(3)], 3),
        (5, [keda()], 1),
        (1, [with_metadata(hpa(3), name="other"), hpa(2)], 3),
        (1, [hpa(2), with_metadata(hpa(3), name="other")], 3),
        (5, [hpa(3), running("p", "a")], 5),
        (20, [hpa(3), running("p", "a")], 10),
        (0, [hpa(3)], 0),
        (0, [keda(minReplicaCount=3)], 3),
        (0, [keda(), hpa(1)], 0),
        (5, [with_metadata(keda(), annotations={"autoscaling.keda.sh/paused-replicas": "2"})], 2),
    ],
)
def test_replicas_after_the_autoscaler(tmp_path, replicas, scalers, expected):
    [workload] = inventory(tmp_path, deployment(replicas=replicas), *scalers).workloads

    assert workload.replicas == expected


@pytest.mark.parametrize("scaler", [hpa(3), keda(minReplicaCount=3)])
def test_the_minimum_wins_over_replicas_both_ways(tmp_path, scaler):
    assert verdicts(tmp_path, deployment(replicas=1), scaler, budget(minAvailable=2)) == []

    [finding] = findings(tmp_path, deployment(replicas=8), scaler, budget(minAvailable=3))
    assert finding.severity == "error"
    assert finding.fix.startswith(f"Raise the minimum of {scaler['kind']} scaler")


def test_a_budget_that_blocks_only_after_scaling_down_is_a_warning_while_pods_run(tmp_path):
    pods = [running("p", "a"), running("q", "a")]

    found = verdicts(tmp_path, deployment(), *pods, hpa(1), budget(minAvailable=1))

    assert found == [(PDB, "warning")]


def test_the_resource_targets_of_autoscalers(tmp_path):
    def targets(scaler):
        [workload] = inventory(tmp_path, deployment(), scaler).workloads
        return [each[:4] for each in workload.scaler.spec.resource_targets]

    own = {"name": "memory", "container": "app", "target": {"averageValue": "1Gi"}}
    metrics = [
        {"type": "External"},
        {"type": "Resource", "resource": {"name": "cpu", "target": {"averageUtilization": 60}}},
        {"type": "ContainerResource", "containerResource": own},
    ]
    triggers = [
        {"type": "cron", "metadata": {"value": "1"}},
        {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "60"}},
        {
            "type": "memory",
            "metadata": {"type": "AverageValue", "value": "1Gi", "containerName": "app"},
        },
    ]
    both = [("cpu", None, "Utilization", "60"), ("memory", "app", "AverageValue", "1Gi")]

    assert targets(hpa(metrics=metrics)) == targets(keda(triggers=triggers)) == both
    assert targets(hpa(targetCPUUtilizationPercentage=60)) == both[:1]
    assert targets(hpa()) == [("cpu", None, "Utilization", "80")]


@pytest.mark.parametrize(
    ("scaler", "reported"),
    [
        (vpa("Initial"), False),
        (vpa("Off"), True),
        (vpa("Auto", resourcePolicy={"containerPolicies": [{"mode": "Off"}]}), True),
    ],
)
def test_a_vertical_autoscaler_supplies_requests(tmp_path, scaler, reported):
    for app in (NO_REQUESTS, container(resources={"limits": {"cpu": 1}})):
        assert bool(verdicts(tmp_path, deployment(app=app), scaler)) == reported


@pytest.mark.parametrize("kind", ["Rollout", "DeploymentConfig"])
def test_a_custom_kind_is_checked_like_a_deployment(tmp_path, kind):
    others = [service(), budget(minAvailable=2)]

    found = verdicts(tmp_path, custom(kind, app=NO_REQUESTS), *others)

    assert found == verdicts(tmp_path, deployment(app=NO_REQUESTS), *others)
    assert len(found) == 4
    assert verdicts(tmp_path, custom(kind), hpa(3, kind=kind), budget(minAvailable=2)) == []


@pytest.mark.parametrize(
    ("kind", "strategy", "expected"),
    [
        ("Rollout", {"canary": {}}, (2, 2)),
        ("Rollout", {"canary": {"maxSurge": 1, "maxUnavailable": 0}}, (1, 0)),
        ("Rollout", {"canary": {"trafficRouting": {"nginx": {}}}}, (8, 0)),
        ("Rollout", {"canary": DYNAMIC_CANARY}, (6, 0)),
        ("Rollout", {"blueGreen": {"activeService": "web"}}, (8, 0)),
        ("DeploymentConfig", {"type": "Rolling", "rollingParams": {"maxSurge": "50%"}}, (4, 2)),
        ("DeploymentConfig", {"type": "Recreate"}, (0, 1)),
    ],
)
def test_a_custom_kinds_surge(tmp_path, kind, strategy, expected):
    [workload] = inventory(tmp_path, custom(kind, strategy, replicas=8)).workloads

    assert workload.bounds == expected


@pytest.mark.parametrize("strategy", [{"canary": DYNAMIC_CANARY}, {"blueGreen": {}}])
def test_bounds_that_a_rollout_would_ignore_are_not_advised(tmp_path, strategy):
    rollout = custom("Rollout", strategy, replicas=4)

    [finding] = findings(tmp_path, rollout, make.quota(hard={"pods": 4}))

    assert finding.id == "surge-blocked"
    assert "patch resourcequota" in finding.fix
    assert "maxUnavailable" not in finding.fix


def test_a_rollout_with_a_workload_ref_is_patched_in_its_deployment(tmp_path):
    template = deployment("template", 0, container(**PROBE))

    [finding] = findings(tmp_path, referring(), template, service("template"))

    assert (finding.kind, finding.name) == ("Rollout", "web")
    assert "patch deployment template" in finding.fix


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (budget("x", minAvailable=1), "PodDisruptionBudget x in shop: no pod matches the selector"),
        (budget("x", selector=None), "x in shop: it has no selector, so it selects no pod"),
        (deployment("x", containers=[]), "x in shop: it has no containers, so it may be a patch"),
        (service("x"), "Service x in shop: no pod matches the selector"),
        (referring(), "Rollout web in shop: its Deployment template was not read"),
        (hpa(kind="StatefulSet"), "scaler in shop: its StatefulSet web was not read"),
    ],
)
def test_what_applies_to_nothing_is_not_checked(tmp_path, other, reason):
    result = run_checks(inventory(tmp_path, deployment(), other))

    assert any(each.reason.endswith(reason) for each in result.not_checked)


@pytest.mark.parametrize(
    "other", [budget(minAvailable=2), service(), hpa(3), make.quota(hard={"pods": 9})]
)
def test_a_namespace_on_only_some_objects_asks_for_the_option(tmp_path, other):
    objects = [with_metadata(deployment(), namespace="shop"), other]

    gaps = list(gaps_of(inventory(tmp_path, *objects, namespace="default")))

    assert gaps
    assert all(reason.endswith("pass -n shop") for _, reason in gaps)
    assert list(gaps_of(inventory(tmp_path, *objects, namespace="shop"))) == []


def test_a_quota_without_any_workload_is_not_checked(tmp_path):
    [(_, reason), _] = list(gaps_of(inventory(tmp_path, make.quota(hard={"pods": 1}))))

    assert reason.endswith("no workload is read or built together with it")


def test_a_namespace_on_the_quota_alone_asks_for_the_option(tmp_path):
    objects = [deployment(), with_metadata(make.quota(hard={"pods": 1}), namespace="shop")]

    [(_, reason), _] = list(gaps_of(inventory(tmp_path, *objects, namespace="default")))

    assert reason.endswith("pass -n shop")


@pytest.mark.parametrize(
    "spec", [{"maxUnavailable": 0}, {"maxUnavailable": "0%"}, {"minAvailable": "100%"}]
)
def test_a_primarys_budget_is_never_loosened_however_it_is_written(tmp_path, spec):
    pods = [instance("db-1", "primary"), instance("db-2", "replica")]
    primary = budget(selector={"matchLabels": {"role": "primary"}}, **spec)

    [finding] = findings(tmp_path, *pods, primary)

    assert finding.severity == "info"
    assert "kubectl" not in finding.fix


def test_a_service_for_one_pod_of_a_stateful_set_selects_it(tmp_path):
    def gaps(pod):
        selector = {"statefulset.kubernetes.io/pod-name": pod}
        workload = deployment() | {"kind": "StatefulSet"}
        return list(gaps_of(inventory(tmp_path, workload, service(selector=selector))))

    assert gaps("web-0") == []
    assert gaps("other-0")


@pytest.mark.parametrize(
    ("annotations", "seconds", "severity"),
    [
        ({"helm.sh/hook": "pre-install"}, None, "info"),
        ({"argocd.argoproj.io/hook": "PreSync"}, None, "info"),
        ({}, 0, "info"),
        ({}, 600, "warning"),
    ],
)
def test_a_hook_job_is_a_note(tmp_path, annotations, seconds, severity):
    job = deployment(app=NO_REQUESTS, annotations=annotations, restartPolicy="Never")
    job["spec"]["ttlSecondsAfterFinished"] = seconds
    job |= {"apiVersion": "batch/v1", "kind": "Job"}

    assert verdicts(tmp_path, job) == [("no-requests", severity)]


def test_a_test_pod_is_a_note_in_every_check(tmp_path):
    pod = {
        "kind": "Pod",
        "metadata": {"name": "test", "annotations": {"helm.sh/hook": "test"}},
        "spec": {"containers": [container("3")], "restartPolicy": "Never"},
    }

    assert verdicts(tmp_path, pod, make.node("a")) == [("request-fits-no-node", "info")]


def ports(*names):
    return service(ports=[{"name": name, "port": 80 + n} for n, name in enumerate(names)])


@pytest.mark.parametrize(
    ("objects", "probe", "prestop"),
    [
        ([deployment(), ports("http-metrics")], "info", None),
        ([deployment(), with_metadata(ports("https"), name="web-metrics")], "info", None),
        (
            [
                deployment(app=container(ports=[{"name": "metrics", "containerPort": 80}])),
                ports(""),
            ],
            "info",
            None,
        ),
        ([deployment(), ports("metrics", "http")], "warning", "warning"),
        ([deployment(app=container(image="kube-rbac-proxy:1")), ports("https")], "info", None),
        ([deployment(replicas=1), ports("tcp-redis")], "info", "info"),
        ([deployment(replicas=1) | {"kind": "StatefulSet"}, service()], "info", "info"),
        ([deployment(), ports("promotions")], "warning", "warning"),
        ([deployment(), ports("tcp-redis")], "warning", "info"),
        ([deployment(app=container(image="auto", resources=None)), service()], None, None),
        ([deployment(app=container(args=["--shutdown-delay=5s"])), service()], "warning", None),
        ([deployment(app=container(args=["--shutdown-delay=0s"])), service()], *["warning"] * 2),
        ([deployment(replicas=1), service()], "warning", "info"),
        ([deployment(replicas=1, app=container(**PROBE)), service()], None, "warning"),
        (
            [deployment("web", 1, container(**PROBE), {"type": "Recreate"}), service()],
            None,
            "info",
        ),
    ],
)
def test_severity_follows_what_a_port_is_for(tmp_path, objects, probe, prestop):
    expected = {"no-readiness-probe": probe, "no-prestop": prestop}

    assert dict(verdicts(tmp_path, *objects)) == {k: v for k, v in expected.items() if v}


def test_running_pods_show_what_a_webhook_adds_but_not_to_a_new_template(tmp_path):
    filled = container(lifecycle={"preStop": {"sleep": {"seconds": 5}}}, **PROBE)
    new, pod = deployment(app=NO_REQUESTS), running("p", "a", containers=[filled])
    stored = with_metadata(new, creationTimestamp="2020-01-01T00:00:00Z")

    assert verdicts(tmp_path, stored, pod, service()) == []
    assert len(verdicts(tmp_path, new, pod, service())) == 3
