"""Custom kinds and operators' objects on a real API server, with our fixes run as printed."""

import asyncio
import json
import os
import subprocess

import pytest

from tests.audit.setups import custom, instance, inventory, keda, owned, role_budget
from tests.support import manifests as make
from tests.support.daemon import clean_environment
from tests.support.manifests import budget, container, service, spread
from tests.support.programs import eventually, need
from throttlewatch.audit.run import run_checks
from throttlewatch.kube.client.cluster import Cluster, Kubeconfig
from throttlewatch.manifests.objects import KINDS
from throttlewatch.patch.change import ObjectChange
from throttlewatch.patch.kubectl import Kubectl
from throttlewatch.patch.patches import patch_command
from throttlewatch.rollout.live import read_cluster

INSTALLED = ("Rollout", "DeploymentConfig", "ScaledObject")


def definition(kind):
    group, version, plural = KINDS[kind].resource.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module", autouse=True)
def definitions(cluster):
    text = make.as_list(*map(definition, INSTALLED))
    cluster.kubectl("create", "-f-", stdin=text)
    for kind in INSTALLED:
        version = KINDS[kind].resource.rpartition("/")[0]
        eventually(lambda v=version: cluster._send("GET", f"/apis/{v}")[0] == 200)
    yield
    cluster.kubectl("delete", "-f-", stdin=text)


def read(kubeconfig, namespace):
    async def listed():
        async with Cluster(Kubeconfig(str(kubeconfig))) as api:
            return await read_cluster(api, namespace)

    return asyncio.run(listed())


def create(cluster, namespace, *objects):
    cluster.namespace(namespace)
    cluster.kubectl("-n", namespace, "create", "-f-", stdin=make.as_list(*objects))


def paste(cluster, command):
    environment = clean_environment(
        PATH=f"{os.path.dirname(need('kubectl'))}:{os.environ['PATH']}",
        KUBECONFIG=str(cluster.kubeconfig),
        KUBECACHEDIR=str(cluster.directory / "cache"),
    )
    subprocess.run(command, shell=True, check=True, env=environment)


@pytest.mark.parametrize("kind", ["Rollout", "DeploymentConfig"])
def test_the_fixes_change_a_custom_kind_and_nothing_else_in_it(cluster, kind):
    namespace = f"custom-{kind.lower()}"
    sleeps = {"preStop": {"exec": {"command": ["sleep", "5"]}}, "postStart": {"sleep": {}}}
    containers = [
        container(name="log", lifecycle=sleeps),
        container(ports=[{"containerPort": 8080}]),
    ]
    made = custom(
        kind, containers=containers, topologySpreadConstraints=[spread(by_revision=False)]
    )
    create(cluster, namespace, made, service())
    checks = {"no-readiness-probe", "no-prestop", "prestop-needs-shell", "spread-counts-old-pods"}

    def fixes():
        found = run_checks(read(cluster.kubeconfig, namespace)).findings
        return {each.id: each.fix.splitlines()[1] for each in found if each.id in checks}

    commands = fixes()
    assert commands.keys() == checks
    for command in commands.values():
        paste(cluster, command)
    [workload] = read(cluster.kubeconfig, namespace).workloads
    change = ObjectChange(kind, namespace, "web", workload.change_of_bounds({"maxUnavailable": 1}))
    paste(cluster, patch_command(Kubectl(namespace), change))

    assert fixes() == {}
    assert read(cluster.kubeconfig, namespace).workloads[0].bounds == (1, 1)
    stored = json.loads(cluster.kubectl("-n", namespace, "get", kind, "web", "-ojson"))
    log, app = stored["spec"]["template"]["spec"]["containers"]
    assert log["lifecycle"] == sleeps | {"preStop": {"sleep": {"seconds": 5}}}
    assert app.items() >= containers[1].items()


def test_a_spread_that_becomes_a_preference_loses_its_min_domains(cluster, tmp_path):
    namespace = "custom-min-domains"
    made = make.deployment(topologySpreadConstraints=[spread(topologyKey="rack", minDomains=2)])
    create(cluster, namespace, made)
    found = run_checks(inventory(tmp_path, made, make.node("a"), namespace=namespace)).findings
    [fix] = (each.fix for each in found if each.id == "topology-label-missing")

    paste(cluster, fix.splitlines()[1])

    stored = json.loads(cluster.kubectl("-n", namespace, "get", "deployment", "web", "-ojson"))
    [constraint] = stored["spec"]["template"]["spec"]["topologySpreadConstraints"]
    assert constraint["whenUnsatisfiable"] == "ScheduleAnyway"
    assert "minDomains" not in constraint


def test_a_kind_that_is_not_installed_is_no_gap_but_a_forbidden_one_is(cluster):
    namespace = "custom-forbidden"
    scaled = [make.deployment(replicas=1), keda(minReplicaCount=3), budget(minAvailable=2)]
    create(cluster, namespace, *scaled)
    for arguments in (
        "serviceaccount dev",
        "role dev --verb=list --resource=pods,deployments,poddisruptionbudgets",
        f"rolebinding dev --role=dev --serviceaccount={namespace}:dev",
    ):
        cluster.kubectl("-n", namespace, "create", *arguments.split())
    token = cluster.kubectl("-n", namespace, "create", "token", "dev").strip()
    limited = cluster.kubeconfig_for(namespace, {"token": token})

    everything = read(cluster.kubeconfig, namespace)
    assert everything.lacking == {}
    assert "pdb-blocks-eviction" not in [each.id for each in run_checks(everything).findings]

    eventually(lambda: read(limited, namespace).workloads)
    partly = read(limited, namespace)
    assert partly.lacking.keys() & {*INSTALLED, "VerticalPodAutoscaler"} == {*INSTALLED}
    reasons = " ".join(each.reason for each in run_checks(partly).not_checked)
    assert "you may not list rollouts" in reasons
    assert "you may not list scaledobjects" in reasons


def test_the_api_server_agrees_on_which_pod_has_several_budgets(cluster):
    namespace = "custom-roles"
    create(cluster, namespace, owned(role_budget("primary")), owned(role_budget("replica")))
    for number, role in enumerate(["replica", "primary", "replica"]):
        pod = instance(f"db-{number}", role)
        pod["metadata"]["namespace"] = namespace
        cluster.create_pod(pod)

    def eviction():
        path = f"/api/v1/namespaces/{namespace}/pods/db-0/eviction?dryRun=All"
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "db-0"}}
        return cluster._send("POST", path, body)[0]

    def severities():
        found = run_checks(read(cluster.kubeconfig, namespace)).findings
        return [each.severity for each in found if each.id == "pdb-blocks-eviction"]

    assert (eviction(), severities()) == (429, ["info"])  # no controller fills in the status

    create(cluster, namespace, budget("db", minAvailable=1))

    assert (eviction(), severities()) == (500, ["error"])
