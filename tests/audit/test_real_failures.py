"""Each failure happens on a real control plane, is found, and ends with our fix, run as printed."""

import asyncio
import json

import pytest

from tests.audit.world import World
from tests.support import manifests as make
from tests.support.controlplane import ControlPlane
from tests.support.daemon import run
from tests.support.manifests import ZONE, budget, container, deployment, spread
from tests.support.programs import eventually
from throttlewatch.api import schema
from throttlewatch.explain.explanation import explanation
from throttlewatch.explain.surroundings import surroundings
from throttlewatch.kube.client.cluster import Cluster, Kubeconfig


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("plane")) as plane:
        yield plane


@pytest.fixture
def world(plane, request):
    return World(plane, request.node.name.removeprefix("test_").replace("_", "-")[:40].strip("-"))


def test_a_request_too_large(world):
    world.nodes(a="a", b="b")
    world.apply(deployment(app=container("3")))

    pending = world.finding("pod-pending")
    assert "2 nodes: Insufficient cpu" in pending["message"]
    assert world.placed() == {None: 2}
    assert pending["fix"] == world.finding("request-fits-no-node")["fix"]

    world.fix(pending)
    world.rolled_out()
    assert world.is_gone("request-fits-no-node", "pod-pending")


def test_no_room_for_the_surge(world):
    world.nodes(a="a", b="b", c="c")
    world.apply(deployment(replicas=3, app=container("1200m")))
    world.rolled_out()
    finding = world.finding("surge-blocked")
    assert "a surge of 1 and 0 unavailable" in finding["message"]

    world.kubectl("rollout", "restart", "deployment/web")
    assert "3 nodes: Insufficient cpu" in world.finding("pod-pending")["message"]

    world.fix(finding)
    world.rolled_out()
    assert world.is_gone("surge-blocked", "pod-pending")


def test_quota_anti_affinity_and_host_port_stalls(world):
    world.nodes(a="a", b="b")
    term = {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "apart"}}}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    port = container(ports=[{"containerPort": 80, "hostPort": 80}])
    best_effort = make.quota(hard={"pods": 1}, scopes=["BestEffort"])
    world.apply(best_effort, deployment("apart", affinity=apart), deployment("port", app=port))
    eventually(world.quota_used)
    world.apply(deployment("capped", 1, container(resources={})))
    apps = "apart", "capped", "port"
    for app in apps:
        world.rolled_out(app)
    eventually(lambda: world.quota_used() == {"pods": "1"})
    found = world.findings("surge-blocked")
    assert [(each["name"], each["severity"]) for each in found] == [(a, "error") for a in apps]

    world.kubectl("rollout", "restart", "deployment")
    eventually(lambda: world.unschedulable("apart") and world.unschedulable("port"))
    eventually(lambda: "exceeded quota" in world.refusals("capped"))

    for finding in found:
        world.fix(finding)
    for app in apps:
        world.rolled_out(app)


@pytest.mark.parametrize("hard", ["250m", "640m"])
def test_explain_counts_the_surge_in_a_quota(plane, hard):
    """Two pods grow from 100m to 320m. The quota has no room for the result, or for that alone."""
    world = World(plane, f"explain-{hard}")
    world.nodes(a="a")
    world.apply(make.quota(hard={"requests.cpu": hard}))
    eventually(world.quota_used)
    world.apply(deployment(app=container(resources={"limits": {"cpu": "100m", "memory": "1Mi"}})))
    world.rolled_out()
    eventually(lambda: world.quota_used() == {"requests.cpu": "200m"})
    app = schema.Cgroup(name="app", limit_cores=0.1, request_cores=0.1, cause="bursty")
    app.advice = schema.Advice(limit_cores=0.32)
    app.ways_out = [schema.Fix(action="raise_limit", request_cores=0.32, limit_cores=0.32)]
    pod = schema.Pod(
        namespace=world.name,
        pod=world.pods()[0]["metadata"]["name"],
        workload="web",
        workload_kind="Deployment",
        window_seconds=60,
        threshold=0.25,
        containers=[app],
    )

    async def explained():
        async with Cluster(Kubeconfig(str(plane.kubeconfig), None)) as cluster:
            return explanation(pod, [pod], await surroundings(cluster, pod, [pod], True))

    blocked = asyncio.run(explained()).fixes[0]
    [(words, command)] = [each.splitlines() for each in blocked.warnings]
    assert "requests.cpu to 740m" in words
    assert blocked.workload_command is None

    world.paste(command)
    world.paste(eventually(lambda: asyncio.run(explained()).fixes[0].workload_command))

    world.rolled_out()
    assert eventually(lambda: world.quota_used() == {"requests.cpu": "640m"})


def test_a_budget_that_allows_nothing(world):
    first, _ = world.nodes(a="a", b="b")
    world.apply(deployment(app=container("600m")), budget(minAvailable="51%"))
    world.rolled_out()
    assert not world.drains(first, 2)

    world.fix(world.finding("pdb-blocks-eviction"))

    assert world.drains(first, 60)
    assert world.is_gone("pdb-blocks-eviction")


def test_unready_pods_use_a_budget_up(world):
    [only] = world.nodes(a="a")
    world.apply(deployment(app=container(image="broken")), budget(maxUnavailable=1))
    finding = world.finding("pdb-blocks-eviction")
    assert not world.drains(only, 2)

    world.fix(finding)

    assert world.is_gone("pdb-blocks-eviction")
    assert world.drains(only, 60)


def test_a_label_that_no_node_has(world):
    world.nodes(a=None, b=None)
    world.apply(deployment(topologySpreadConstraints=[spread()]))
    assert "2 nodes: didn't match pod topology spread" in world.finding("pod-pending")["message"]

    world.fix(world.finding("topology-label-missing"))

    world.rolled_out()
    assert world.is_gone("topology-label-missing", "pod-pending")


def test_a_label_that_some_nodes_lack(world):
    world.nodes(a="a", b=None)
    world.apply(deployment(replicas=3, app=container("900m"), topologySpreadConstraints=[spread()]))
    eventually(lambda: world.placed() == {"a": 2, None: 1})

    world.fix(world.finding("topology-label-missing"))

    world.rolled_out()
    assert world.is_gone("topology-label-missing", "pod-pending")


def test_the_drain_deadlock(world):
    first, _ = world.nodes(a="a", b="b")
    world.apply(
        deployment(replicas=4, topologySpreadConstraints=[spread()]), budget(maxUnavailable=1)
    )
    world.rolled_out()
    assert world.finding("drain-deadlock")["severity"] == "warning"

    assert not world.drains(first, 7)
    assert world.placed() == {"a": 1, "b": 2, None: 1}
    finding = world.finding("drain-deadlock")
    assert finding["severity"] == "error"

    world.fix(finding)
    assert world.drains(first, 90)
    world.rolled_out()
    assert world.placed() == {"b": 4}
    assert world.is_gone("drain-deadlock", "pod-pending")


def test_a_rollout_that_counts_old_pods(world):
    world.nodes(a="a", b="b")
    # Ties go to one zone, as they can by chance.
    term = {
        "weight": 100,
        "preference": {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["a"]}]},
    }
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}
    world.apply(
        deployment(affinity=affinity, topologySpreadConstraints=[spread(by_revision=False)])
    )
    world.rolled_out()
    assert world.placed() == {"a": 1, "b": 1}
    finding = world.finding("spread-counts-old-pods")

    world.kubectl("rollout", "restart", "deployment/web")
    world.rolled_out()
    assert world.placed() == {"a": 2}

    world.fix(finding)
    world.rolled_out()
    assert world.placed() == {"a": 1, "b": 1}
    assert world.is_gone("spread-counts-old-pods", "spread-skewed")


def test_zones_labelled_one_by_one(world):
    _, second = world.nodes(a="a", b=None)
    world.apply(deployment(replicas=4, topologySpreadConstraints=[spread()]))
    world.rolled_out()
    world.kubectl("label", "node", second, f"{ZONE}=b")
    finding = world.finding("spread-skewed")
    assert world.placed() == {"a": 4}

    world.fix(finding)

    world.rolled_out()
    assert world.placed() == {"a": 2, "b": 2}
    assert world.is_gone("spread-skewed")


def test_a_class_that_does_not_exist(world):
    world.nodes(a="a")
    world.apply(deployment(priorityClassName="gold"))
    assert (
        "never created: no PriorityClass with name gold" in world.finding("pod-pending")["message"]
    )
    assert world.pods() == []

    world.fix(world.finding("priority-class-missing"))

    world.rolled_out()
    assert world.is_gone("priority-class-missing", "pod-pending", "priority-unfenced")


def test_a_high_class_preempts_a_guaranteed_pod(world):
    world.nodes(a="a")
    guaranteed = container(resources={"limits": {"cpu": "500m", "memory": "64Mi"}})
    world.apply(
        make.priority_class("urgent", 1_000_000),
        deployment("victim", replicas=1, app=guaranteed),
        budget("victim", minAvailable=1),
        deployment(replicas=1, app=container("500m"), priorityClassName="urgent"),
    )
    world.rolled_out("victim")
    finding = world.finding("priority-unfenced")
    world.kubectl("scale", "deployment/web", "--replicas=4")
    eventually(lambda: world.placed("victim") == {None: 1})
    world.kubectl("scale", "deployment/web", "--replicas=1")
    world.rolled_out("victim")

    world.fix(finding)
    eventually(lambda: world.kubectl("get", "quota", "-o=jsonpath={..used.pods}") == "1")
    world.kubectl("scale", "deployment/web", "--replicas=4")

    eventually(
        lambda: any("exceeded quota" in each["message"] for each in world.findings("pod-pending"))
    )
    assert (world.placed("victim"), world.placed()) == ({"a": 1}, {"a": 2})
    assert world.is_gone("priority-unfenced")


def test_a_scheduler_that_does_not_run(world):
    world.nodes(a="a")
    world.apply(deployment(schedulerName="nobody"))
    world.unchecked = ["surge-blocked"]
    finding = world.finding("pod-pending")
    assert "No scheduler has looked at 2 pods" in finding["message"]

    world.fix(finding)

    world.rolled_out()
    assert world.is_gone("pod-pending")


def test_a_quota_that_is_used_up(world):
    world.nodes(a="a")
    world.apply(make.quota(hard={"requests.cpu": "250m"}))
    eventually(lambda: world.kubectl("get", "quota", "-o=jsonpath={..used}"))
    world.apply(deployment(replicas=4))
    eventually(lambda: len(world.pods()) == 2)
    finding = world.finding("pod-pending")
    assert "never created: exceeded quota: cap" in finding["message"]

    world.fix(finding)

    world.rolled_out()
    assert world.is_gone("pod-pending")


def test_a_missing_permission_is_not_a_pass(world, plane):
    world.apply(deployment(replicas=0, app=container(resources={})))
    world.kubectl("create", "serviceaccount", "dev")
    world.kubectl("create", "role", "dev", "--verb=list", "--resource=pods,deployments")
    world.kubectl(
        "create", "rolebinding", "dev", "--role=dev", f"--serviceaccount={world.name}:dev"
    )
    kubeconfig = plane.kubeconfig_for(
        "dev", {"token": world.kubectl("create", "token", "dev").strip()}
    )

    assert "name a namespace with -n" in run("audit", "--kubeconfig", kubeconfig).stderr
    document = json.loads(
        run("audit", "--kubeconfig", kubeconfig, "-n", world.name, "-ojson").stdout
    )

    assert [finding["id"] for finding in document["findings"]] == ["no-requests"]
    reason = "you may not list nodes in the whole cluster"
    assert {"id": "drain-deadlock", "reason": reason} in document["not_checked"]


def test_the_server_takes_the_lifecycle_fixes(world):
    slow = {"preStop": {"exec": {"command": ["sleep", "40"]}}}
    world.apply(
        deployment(replicas=0), make.service(), deployment("slow", 0, container(lifecycle=slow))
    )

    for check in (
        "no-readiness-probe",
        "no-prestop",
        "prestop-exceeds-grace",
        "prestop-needs-shell",
    ):
        world.fix(world.finding(check))

        assert world.findings(check) == []
