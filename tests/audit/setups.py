"""Operators, autoscalers and custom kinds, for the audit's tests."""

from tests.support import manifests as make
from tests.support.inventory import read_manifests
from tests.support.manifests import container, deployment, running
from throttlewatch.audit.run import run_checks

PROBE = {"readinessProbe": {"tcpSocket": {"port": 8080}}}
VERSIONS = {"Rollout": "argoproj.io/v1alpha1", "DeploymentConfig": "apps.openshift.io/v1"}


def inventory(tmp_path, *objects, namespace="shop"):
    (tmp_path / "all.json").write_text(make.as_list(*objects))
    return read_manifests([str(tmp_path / "all.json")], namespace)


def findings(tmp_path, *objects):
    return run_checks(inventory(tmp_path, *objects)).findings


def verdicts(tmp_path, *objects):
    return [(each.id, each.severity) for each in findings(tmp_path, *objects)]


def with_metadata(made, **metadata):
    return made | {"metadata": made["metadata"] | metadata}


def owned(made, kind="Cluster", name="db", controller=True):
    owner = {"apiVersion": "example.com/v1", "kind": kind, "name": name, "uid": "1"}
    return with_metadata(made, ownerReferences=[owner | {"controller": controller}])


def instance(name, role):
    """A database's pod, as its operator makes it."""
    return owned(with_metadata(running(name, "a"), labels={"app": "db", "role": role}))


def role_budget(role):
    return make.budget(role, minAvailable=1, selector={"matchLabels": {"role": role}})


def custom(kind, strategy=None, app=None, **more):
    strategy = strategy or ({"canary": {}} if kind == "Rollout" else {"type": "Rolling"})
    made = deployment(strategy=strategy, app=app or container(), **more)
    return made | {"apiVersion": VERSIONS[kind], "kind": kind}


def referring(name="template", **more):
    made = custom("Rollout")
    del made["spec"]["template"]
    made["spec"]["workloadRef"] = {"kind": "Deployment", "name": name, **more}
    return made


def _scaler(version, kind, spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "scaler"}, "spec": spec}


def hpa(least=1, most=10, kind="Deployment", **spec):
    spec |= {"minReplicas": least, "maxReplicas": most}
    target = {"scaleTargetRef": {"kind": kind, "name": "web"}}
    return _scaler("autoscaling/v2", "HorizontalPodAutoscaler", spec | target)


def keda(**spec):
    return _scaler("keda.sh/v1alpha1", "ScaledObject", {"scaleTargetRef": {"name": "web"}, **spec})


def vpa(mode, **spec):
    spec |= {"targetRef": {"kind": "Deployment", "name": "web"}}
    spec |= {"updatePolicy": {"updateMode": mode}}
    return _scaler("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", spec)
