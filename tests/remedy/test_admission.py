"""Our warnings against what a real API server does with the changed pod."""

import json

import pytest

from tests.support import manifests as make
from tests.support.pods import raw_pod, resources
from tests.support.programs import eventually
from throttlewatch.manifests.objects import KINDS
from throttlewatch.patch.kubectl import Kubectl
from throttlewatch.rollout import verdicts
from throttlewatch.rollout.forecast import Model
from throttlewatch.rollout.inventory import Inventory
from throttlewatch.rollout.subject import Subject

CHANGES = {
    "remove": ((300, None), resources("300m")),
    "raise": ((300, 900), resources("300m", "900m")),
}
HIGH = {"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}
# The policy, and what it does to a removal and to a rise.
CASES = {
    "default": ({"type": "Container", "default": {"cpu": "500m"}}, "back", None),
    "low-default": ({"type": "Container", "default": {"cpu": "200m"}}, "refused", None),
    "max": ({"type": "Container", "max": {"cpu": "800m"}}, "back", "refused"),
    "ratio": ({"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}}, "refused", "refused"),
    "fair-ratio": ({"type": "Container", "maxLimitRequestRatio": {"cpu": "3"}}, "refused", None),
    "pod-max": ({"type": "Pod", "max": {"cpu": "1"}}, "refused", None),
    "min": ({"type": "Pod", "min": {"cpu": "50m"}}, None, None),
    "limits-quota": ({"hard": {"limits.cpu": "2"}}, "refused", None),
    "full-quota": ({"hard": {"requests.cpu": "350m"}}, "refused", "refused"),
    "roomy-quota": ({"hard": {"cpu": "400m"}}, None, None),
    "own-scope": ({"hard": {"cpu": "350m"}, "scopes": ["NotTerminating"]}, "refused", "refused"),
    "deadline-scope": ({"hard": {"cpu": "350m"}, "scopes": ["Terminating"]}, None, None),
    "other-scope": (
        {"hard": {"cpu": "0"}, "scopeSelector": {"matchExpressions": [HIGH]}},
        None,
        None,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_warnings_are_what_admission_does(cluster, case):
    policy, *outcomes = CASES[case]
    namespace = f"admission-{case}"
    cluster.namespace(namespace)
    ranges, resource_quotas, base = [], [], f"/api/v1/namespaces/{namespace}"
    if "hard" in policy:
        cluster.request(
            "POST", f"{base}/resourcequotas", {"metadata": {"name": "q"}, "spec": policy}
        )
        status = {"hard": policy["hard"], "used": dict.fromkeys(policy["hard"], "100m")}
        resource_quotas = [
            cluster.request("PATCH", f"{base}/resourcequotas/q/status", {"status": status})
        ]
    else:
        made = {"metadata": {"name": "r"}, "spec": {"limits": [policy]}}
        ranges = [cluster.request("POST", f"{base}/limitranges", made)]
    before = make.deployment(replicas=1, app=make.container(resources=resources("100m", "100m")))
    before["metadata"]["namespace"] = namespace
    found = [
        KINDS[each["kind"]].model.model_validate(each)
        for each in (before, *ranges, *resource_quotas)
    ]
    model = Model(Inventory(found, {"Pod": "none were read"}, live=False))
    [workload] = model.inventory.workloads
    subject = Subject(workload, model, Kubectl(namespace), {})

    def admitted(amounts):
        pod = json.dumps(raw_pod("new", {"app": amounts}, namespace=namespace))
        result = cluster.kubectl(
            "create", "--dry-run=server", "-ojson", "-f-", stdin=pod, check=False
        )
        if result.returncode:
            return "refused"
        limits = json.loads(result.stdout)["spec"]["containers"][0]["resources"].get("limits", {})
        return None if limits == amounts["limits"] else "back"

    for (change, amounts), outcome in zip(CHANGES.values(), outcomes, strict=True):
        forecast = model.forecast(workload, model.as_written(workload).with_cpu("app", *change))
        said = [*verdicts.refusals(subject, forecast), *verdicts.stalls(subject, forecast)]
        said += (each for each in forecast.effects if each.resource == "cpu")

        eventually(lambda amounts=amounts, outcome=outcome: admitted(amounts) == outcome)
        assert ("back" if said and forecast.finishes() else "refused" if said else None) == outcome


STORAGE, GPU = "ephemeral-storage", "example.com/gpu"


def test_other_resources_are_refused_as_the_server_refuses_them(cluster):
    cluster.namespace("admission-others")
    base = "/api/v1/namespaces/admission-others"
    limit_range = make.limit_range(default={STORAGE: "1Gi"}, max={STORAGE: "4Gi"})
    limit_range = cluster.request("POST", f"{base}/limitranges", limit_range)
    cases = [
        ({STORAGE: "1Gi"}, {}, False),
        ({STORAGE: "2Gi"}, {}, True),
        ({STORAGE: "2Gi"}, {STORAGE: "4Gi"}, False),
        ({STORAGE: "3Gi"}, {STORAGE: "2Gi"}, True),
        ({}, {STORAGE: "5Gi"}, True),
        ({}, {GPU: "1"}, False),
        ({GPU: "1"}, {}, True),
        ({GPU: "1"}, {GPU: "2"}, True),
    ]
    for requests, limits, refused in cases:
        made = make.deployment(
            app=make.container(resources={"requests": requests, "limits": limits})
        )
        made["metadata"]["namespace"] = "admission-others"
        found = [KINDS[each["kind"]].model.model_validate(each) for each in (made, limit_range)]
        model = Model(Inventory(found, {}, live=False))
        pod = {"metadata": {"name": "new"}, "spec": made["spec"]["template"]["spec"]}

        def server_agrees(pod=pod, refused=refused):
            return (cluster._send("POST", f"{base}/pods?dryRun=All", pod)[0] >= 400) == refused

        assert eventually(server_agrees)
        assert model.forecast(*model.inventory.workloads).refused == refused
