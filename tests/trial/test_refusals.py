"""Each refusal, on a real API server. None may change the pod."""

import contextlib

import pytest

from tests.support.daemon import run
from tests.support.pods import resources
from tests.support.programs import eventually
from tests.trial.relay import Relay

RESTARTS = [{"resourceName": "cpu", "restartPolicy": "RestartContainer"}]
GUARANTEED = resources(("50m", "64Mi"), ("50m", "64Mi"))
VPA_CRD = {
    "metadata": {
        "name": "verticalpodautoscalers.autoscaling.k8s.io",
        "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
    },
    "spec": {
        "group": "autoscaling.k8s.io",
        "scope": "Namespaced",
        "names": {"plural": "verticalpodautoscalers", "kind": "VerticalPodAutoscaler"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {
                        "type": "object",
                        "x-kubernetes-preserve-unknown-fields": True,
                    }
                },
            }
        ],
    },
}


@pytest.fixture(scope="module")
def pods(lab):
    app = {"name": "app", "image": "none", "resources": resources("20m", "50m")}
    mirror = {"kubernetes.io/config.mirror": "0" * 32}
    found = {
        "web": lab.deploy("web"),
        "restarts": lab.deploy("restarts", spec={"containers": [app | {"resizePolicy": RESTARTS}]}),
        "guaranteed": lab.deploy("guaranteed", GUARANTEED, replicas=3),
        "nearly": lab.deploy("nearly", resources(("20m", "64Mi"), ("50m", "64Mi"))),
        "capped": lab.deploy("capped", annotations={"throttlewatch/max-limit": "60m"}),
    }
    lab.wait(*(name for names in found.values() for name in names))
    found["calm"] = lab.deploy("calm", load=None)
    found["static"] = lab.deploy("static", annotations=mirror, ownerReferences=[])
    return found


@pytest.fixture
def refused(lab, pods):
    """Returns the message, having checked that no pod was written to."""

    def versions():
        listed = lab.kubelet.cluster.request("GET", lab.kubelet.path())["items"]
        return [pod["metadata"]["resourceVersion"] for pod in listed]

    def attempt(target, *options, **more):
        before = versions()
        done = lab.run(target if "/" in target else f"deploy/{target}", "--yes", *options, **more)
        assert (done.returncode, done.stdout) == (1, ""), done.stderr
        assert versions() == before
        return done.stderr

    return attempt


@pytest.fixture
def intent(lab, pods, tmp_path):
    """What it would do. The relay refuses its first write."""

    def attempt(workload, *options):
        with Relay(lab.kubelet.cluster, tmp_path) as relay:
            relay.intercept = lambda request: (500, b"{}") if request.is_write else None
            done = lab.run(f"deploy/{workload}", "--yes", *options, kubeconfig=relay.kubeconfig)
        return " ".join(done.stderr.split())

    return attempt


@pytest.fixture
def create(lab, stack):
    def make(path, body, status=None):
        cluster, path = lab.kubelet.cluster, path.format(f"namespaces/{lab.kubelet.namespace}")
        made = cluster.request("POST", path, {"metadata": {"name": "one"}} | body)
        own = f"{path}/{made['metadata']['name']}"
        stack.callback(cluster.request, "DELETE", own)
        if status:
            cluster.request("PATCH", f"{own}/status", {"status": status})

    return make


@contextlib.contextmanager
def node_status(lab, status):
    cluster, path = lab.kubelet.cluster, f"/api/v1/nodes/{lab.kubelet.node}"
    before = cluster.request("GET", path)["status"]
    cluster.request("PATCH", f"{path}/status", {"status": status})
    try:
        yield
    finally:
        cluster.request("PATCH", f"{path}/status", {"status": before})


def hpa(percent, least=1):
    target = {"type": "Utilization", "averageUtilization": percent}
    return {
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "guaranteed"},
            "minReplicas": least,
            "maxReplicas": 3,
            "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
        }
    }


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["restarts"], "RestartContainer"),
        (["nearly", "--limit=20m"], "cannot change the QoS class"),
        (["capped"], "throttlewatch/max-limit"),
        (["calm"], "is throttled"),
        (["missing"], "found no pod of deploy/missing"),
        (["web", "-c", "other"], "has no container other"),
        (["web", "--limit=50m"], "has that limit already"),
        (["web", "--limit=5"], "4 allocatable cores"),
        (["guaranteed", "--limit=3990m"], "unrequested"),
        (["web", "--cluster=prod"], "cluster prod"),
        (["web", "--restore", "--cluster=prod"], "cluster prod"),
    ],
)
def test_it_refuses_with_the_reason(refused, arguments, reason):
    assert reason in refused(*arguments)


def test_a_static_pod(refused, pods):
    assert "static pod" in refused(f"pod/{pods['static'][0]}", "--limit=1")


def test_without_a_terminal_it_needs_yes(lab, pods):
    before = lab.state(pods["web"][0])
    done = run(*lab.kubelet.command(lab.daemon, "deploy/web"), input="y\n")
    assert done.returncode == 2
    assert "--yes" in done.stderr
    assert lab.state(pods["web"][0]) == before


def test_an_old_kubelet(lab, refused):
    with node_status(lab, {"nodeInfo": {"kubeletVersion": "v1.32.4"}}):
        assert "Kubernetes 1.33" in refused("web")


def test_an_api_server_without_the_subresource(lab, refused, tmp_path):
    with Relay(lab.kubelet.cluster, tmp_path) as relay:
        relay.intercept = lambda request: (404, b"{}") if "/resize" in request.path else None
        assert "Kubernetes 1.33" in refused("web", kubeconfig=relay.kubeconfig)


def test_a_pod_that_is_not_ready(lab, refused, pods, stack):
    lab.kubelet.set_ready(pods["web"][0], False)
    stack.callback(lab.kubelet.set_ready, pods["web"][0], True)
    assert "is ready" in refused("web")


def test_pinned_cpus(lab, refused, stack):
    """Under the static policy, a Guaranteed container with whole cores has no CFS quota."""
    whole = resources(("1", "64Mi"), ("1", "64Mi"))
    name, paths = lab.kubelet.run("pinned", 0, {"app": whole})
    lab.kubelet.real.sandbox.limit(paths["app"], None)
    stack.callback(
        eventually, lambda: not lab.kubelet.seen(lab.daemon, name)["node_room"]["pins_cpus"]
    )
    stack.callback(lab.kubelet.real.sandbox.limit, paths["app"], 1000)
    eventually(lambda: lab.kubelet.seen(lab.daemon, name)["node_room"]["pins_cpus"])

    assert "pinned CPUs" in refused("pinned", "--limit=2")
    assert "pins CPUs" in refused("guaranteed")


@pytest.mark.parametrize(("room", "allowed"), [("10m", None), ("400m", "450m")])
def test_a_quota_bounds_the_trial_or_refuses_it(refused, intent, create, room, allowed):
    hard = {"hard": {"limits.cpu": room}}
    create("/api/v1/{}/resourcequotas", {"spec": hard}, hard | {"used": {"limits.cpu": "0"}})
    if allowed:
        eventually(lambda: f"at most {allowed}." in intent("web"))
    else:
        assert "exceeded quota: one" in refused("web")


def test_a_limit_range_that_would_refuse_the_old_values(refused, create):
    create(
        "/api/v1/{}/limitranges",
        {"spec": {"limits": [{"type": "Container", "min": {"cpu": "30m"}}]}},
    )
    assert "could not be put back" in refused("web")


@pytest.mark.parametrize("all_are_ready", [True, False])
def test_an_hpa_that_could_remove_replicas(lab, pods, refused, create, stack, all_are_ready):
    create("/apis/autoscaling/v2/{}/horizontalpodautoscalers", hpa(80, least=2))
    lab.kubelet.set_ready(pods["guaranteed"][2], all_are_ready)
    stack.callback(lab.kubelet.set_ready, pods["guaranteed"][2], True)
    assert "removes replicas" in refused("guaranteed")


@pytest.mark.parametrize("scaler", [hpa(80, least=3), hpa(5)])
def test_an_hpa_that_could_not(intent, create, scaler):
    create("/apis/autoscaling/v2/{}/horizontalpodautoscalers", scaler)
    said = intent("guaranteed")
    assert "to stay Guaranteed" in said
    assert "HorizontalPodAutoscaler one may add replicas" in said


def test_a_vpa_that_would_undo_it(lab, refused, intent, create):
    create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", VPA_CRD)
    path = "/apis/autoscaling.k8s.io/v1/{}/verticalpodautoscalers"
    eventually(lambda: lab.kubelet.cluster._send("GET", path.format("namespaces/a"))[0] == 200)
    for name, mode in ("web", "InPlaceOrRecreate"), ("nearly", "Initial"):
        policy = {"containerName": "*", "controlledValues": "RequestsOnly"}
        spec = {
            "targetRef": {"kind": "Deployment", "name": name},
            "updatePolicy": {"updateMode": mode},
            "resourcePolicy": {"containerPolicies": [policy]},
        }
        kind = {"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler"}
        create(path, kind | {"metadata": {"name": name}, "spec": spec})

    assert "VerticalPodAutoscaler web would undo" in refused("web")
    assert "It will:" in intent("nearly")


@pytest.mark.parametrize("missing", ["pods", "pods/resize"])
def test_a_missing_permission(lab, refused, create, missing):
    cluster, rbac = lab.kubelet.cluster, "rbac.authorization.k8s.io"
    rules = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
        {
            "apiGroups": [""],
            "resources": [*{"pods", "pods/resize"} - {missing}],
            "verbs": ["patch"],
        },
    ]
    role = {"apiGroup": rbac, "kind": "Role", "name": "one"}
    create(f"/apis/{rbac}/v1/{{}}/roles", {"rules": rules})
    create(
        f"/apis/{rbac}/v1/{{}}/rolebindings",
        {"roleRef": role, "subjects": [{"kind": "User", "name": "dev"}]},
    )
    kubeconfig = cluster.kubeconfig_for("dev", {"token": cluster._token, "as": "dev"})

    eventually(
        lambda: f'cannot patch resource "{missing}"' in refused("web", kubeconfig=kubeconfig)
    )
