"""Which of the objects that the audit has no model for deserve a word."""

import difflib
from typing import Any

from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.objects import KINDS

# Real kinds of Kubernetes' own groups that are spelt nearly like one of KINDS, or hold a pod spec.
_REAL = ("PersistentVolume", "PersistentVolumeClaim", "PodTemplate", "ControllerRevision")
_WITHOUT_PODS = ("ConfigMap", "Secret", "CustomResourceDefinition", "Kustomization", "Component")
_SIGNS_IN_SPEC = {"replicas", "instances", "image", "podTemplate", "nodeSets", "chart", "chartRef"}
# kubectl takes these, but a manifest does not.
_SHORT_NAMES = {
    "pdb": "PodDisruptionBudget", "hpa": "HorizontalPodAutoscaler", "quota": "ResourceQuota",
    "limits": "LimitRange", "svc": "Service", "pvc": "PersistentVolumeClaim",
    "deploy": "Deployment", "sts": "StatefulSet", "ds": "DaemonSet",
}  # fmt: skip
_NOT_CONTENT = ("metadata", "status")
# These may leave every sign to a default.
_MAKE_PODS = {
    "monitoring.coreos.com": ("Prometheus", "PrometheusAgent", "Alertmanager", "ThanosRuler"),
    "argoproj.io": ("Application", "ApplicationSet", "Workflow", "CronWorkflow"),
    "kafka.strimzi.io": ("Kafka",),
    "install.istio.io": ("IstioOperator",),
    "kubevirt.io": ("VirtualMachine", "VirtualMachineInstance"),
}


def group_of(raw: dict[str, Any]) -> str | None:
    version = raw.get("apiVersion")
    return version.rpartition("/")[0] if isinstance(version, str) else None


def is_known(manifest: Manifest) -> bool:
    """Others reuse the names, such as Knative's Service."""
    kind = manifest.kind
    return kind in KINDS and group_of(manifest.raw) in (None, _group(kind), "extensions")


def why_not_checked(manifest: Manifest) -> str | None:
    """None for an object that has no bearing on a rollout."""
    kind, group = manifest.kind, group_of(manifest.raw) or ""
    subject = f"{kind[:63]} {manifest.name[:253]}".strip() or "this object"
    own = "." not in group  # a custom resource's group has a dot
    if not kind:
        return f"{subject} has no kind"
    if kind in KINDS and own:
        right = KINDS[kind].resource.rpartition("/")[0] or "v1"
        given = manifest.raw["apiVersion"][:63]
        return f"{subject} has the apiVersion {given}; did you mean {right}?"
    if kind in _WITHOUT_PODS or (own and kind in _REAL):
        return None
    names = {each.lower(): each for each in KINDS if own or _group(each) == group}
    if own and kind.lower() in _SHORT_NAMES:
        return f"{subject} is of an unknown kind; did you mean {_SHORT_NAMES[kind.lower()]}?"
    if near := difflib.get_close_matches(kind[:63].lower(), names, 1, 0.8 if own else 0.85):
        return f"{subject} is of an unknown kind; did you mean {names[near[0]]}?"
    if kind in _MAKE_PODS.get(group, ()) or _looks_like_pods(manifest):
        where = f" of {group[:253]}" if group else ""
        return f"{subject} seems to make pods, but audit does not know this kind{where}"
    return None


def _group(kind: str) -> str:
    return KINDS[kind].resource.rpartition("/")[0].partition("/")[0]


def _looks_like_pods(manifest: Manifest) -> bool:
    if manifest.kind.endswith("Policy"):  # its patterns are shaped like pods
        return False
    spec = manifest.raw.get("spec")
    if isinstance(spec, dict) and not _SIGNS_IN_SPEC.isdisjoint(spec):
        return True
    pending = [value for key, value in manifest.raw.items() if key not in _NOT_CONTENT]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            if _describes_containers(value):
                return True
            pending += value.values()
    return False


def _describes_containers(value: dict[Any, Any]) -> bool:
    resources = value.get("resources")
    sizes = resources.values() if isinstance(resources, dict) else ()
    return (
        isinstance(value.get("containers"), list)
        or isinstance(value.get("image"), str)
        or any(isinstance(each, dict) and each.keys() & {"cpu", "memory"} for each in sizes)
    )
