import json
import shlex

import pytest

from tests.audit.test_custom_kinds import definition
from tests.gitops.folders import autoscaler, change, cpu, cpus, cpus_with, targets, workload
from tests.support.programs import eventually
from throttlewatch.patch.change import ObjectChange
from throttlewatch.patch.kubectl import Kubectl
from throttlewatch.patch.patches import patch_command

HPA = "HorizontalPodAutoscaler"


def pasted(cluster, each, current=None, **more):
    line = patch_command(Kubectl(each.namespace, ["-ojson"]), each, current)
    return cluster.kubectl(*shlex.split(line)[1:], **more)


@pytest.fixture
def namespace(cluster, request):
    name = request.node.name[-30:].replace("_", "-").strip("-")
    cluster.namespace(name)
    cluster.request("POST", f"/apis/apps/v1/namespaces/{name}/deployments", workload())
    path = f"/apis/autoscaling/v2/namespaces/{name}/horizontalpodautoscalers"
    cluster.request("POST", path, autoscaler())
    return name


def test_the_api_server_takes_the_commands_of_a_change(cluster, namespace):
    values = {cpu("second"): "2", cpu("proxy"): None, cpu("proxy", "requests"): "150m"}
    both = change(values, namespace=namespace, target=40).objects

    deployment, scaler = (json.loads(pasted(cluster, each)) for each in both)

    assert cpus(deployment) == cpus_with(second=("100m", "2"), proxy=("150m", None))
    assert targets(scaler) == [80, 40]


def test_the_old_field_of_an_hpa_is_set_in_its_own_version(cluster, namespace):
    pasted(
        cluster,
        ObjectChange(HPA, namespace, "web", {("spec", "targetCPUUtilizationPercentage"): 35}),
    )

    path = f"/apis/autoscaling/v2/namespaces/{namespace}/horizontalpodautoscalers/web"
    assert targets(cluster.request("GET", path)) == [80, 35]


def test_a_metric_that_has_moved_is_not_overwritten(cluster, namespace):
    moved = autoscaler()
    moved["spec"]["metrics"].reverse()
    scaler = change({}, namespace=namespace, target=40).objects[1]

    assert pasted(cluster, scaler, moved, check=False).returncode == 1
    assert targets(json.loads(pasted(cluster, scaler, autoscaler()))) == [80, 40]


def test_a_custom_kind_needs_the_object_for_its_containers(cluster, namespace, stack):
    crd = json.dumps(definition("Rollout"))
    cluster.kubectl("create", "-f-", stdin=crd)
    stack.callback(cluster.kubectl, "delete", "-f-", stdin=crd)
    path = f"/apis/argoproj.io/v1alpha1/namespaces/{namespace}/rollouts"
    eventually(lambda: cluster._send("POST", path, workload(kind="Rollout"))[0] == 201)
    values = {cpu("proxy"): "2", cpu("second"): None}
    [rollout] = change(values, kind="Rollout", namespace=namespace).objects

    assert patch_command(Kubectl(namespace), rollout) is None
    patched = json.loads(pasted(cluster, rollout, workload(kind="Rollout")))
    assert cpus(patched) == cpus_with(proxy=("100m", "2"), second=("100m", None))
