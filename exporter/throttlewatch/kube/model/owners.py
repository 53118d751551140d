"""Which workload a pod belongs to. The daemon and `audit` both ask here, so they agree."""

import re
from collections.abc import Mapping
from typing import NamedTuple

VIRTUAL = "VirtualCluster"  # the kind of any workload that lives in a vcluster
JOB_KINDS = ("Job", "CronJob")
_VCLUSTER = "vcluster.loft.sh"
OWNER_ANNOTATIONS = (f"{_VCLUSTER}/", "openshift.io/deployment-config.name")  # how they begin
_TEMPLATE_HASH_OWNERS = {"pod-template-hash": "Deployment", "rollouts-pod-template-hash": "Rollout"}
_REVISION_LABELS = (*_TEMPLATE_HASH_OWNERS, "controller-revision-hash")
_SCHEDULED_JOB = re.compile(r"(?P<cron_job>.+)-(?P<minute>[0-9]{8})")
_PLAUSIBLE_JOB_AGE_SECONDS = 5 * 365 * 86400


class Owner(NamedTuple):
    """The kind and name of what runs pods, such as a Deployment, or of a pod with no owner."""

    kind: str
    name: str

    @property
    def is_job(self) -> bool:
        return self.kind in JOB_KINDS


class WorkloadKey(NamedTuple):
    """What identifies a workload, or an object beside it such as its autoscaler.

    `cluster` is empty unless Prometheus holds several. A pod whose workload is unknown stands for
    itself, with no kind.
    """

    cluster: str
    namespace: str
    kind: str
    name: str

    @property
    def in_its_cluster(self) -> "WorkloadKey":
        """As that cluster's objects and the files have it."""
        return self._replace(cluster="")

    @property
    def is_job(self) -> bool:
        return self.kind in JOB_KINDS

    @property
    def path(self) -> str:
        return "/".join(filter(None, [self.cluster, self.namespace, self.name]))

    @property
    def title(self) -> str:
        return f"{self.kind or 'Pod'} {self.path}"

    def document(self) -> dict[str, str | None]:
        return {
            "cluster": self.cluster or None,
            "namespace": self.namespace,
            "workload_kind": self.kind or None,
            "workload": self.name,
        }


def revision_of(labels: Mapping[str, str]) -> str:
    """What a pod's controller calls its pod template, or an empty text."""
    return next((labels[key] for key in _REVISION_LABELS if key in labels), "")


def workload_of_controller(controller: Owner, owner: Owner | None) -> Owner:
    """A Deployment's ReplicaSet and a CronJob's Job are parts of their owner."""
    return owner if owner and owner.kind in ("Deployment", "CronJob") else controller


def workload_of_pod(
    name: str,
    owner: Owner | None,
    labels: Mapping[str, str],
    created_at: float | None,
    known: Mapping[Owner, Owner] | None = None,
    annotations: Mapping[str, object] | None = None,
) -> Owner:
    """`owner` is the pod's controller, which for a static pod is its Node.

    `known` has the workload of each controller that was read. Any other is inferred from its name,
    since the daemon would need cluster-wide reads to ask the API.
    """
    if virtual := _in_a_virtual_cluster(name, owner, labels, annotations or {}):
        return virtual
    if owner is None:
        return Owner("Pod", name)
    if owner.kind == "Node":
        return Owner("StaticPod", name.removesuffix(f"-{owner.name}"))
    return (
        _by_template_hash(owner, labels)
        or _by_deployment_config(owner, labels, annotations or {})
        or (known or {}).get(owner)
        or _by_schedule(owner, created_at)
        or owner
    )


def _by_template_hash(owner: Owner, labels: Mapping[str, str]) -> Owner | None:
    """A Deployment or a Rollout names each ReplicaSet after the hash of its pod template."""
    if owner.kind == "ReplicaSet":
        for label, kind in _TEMPLATE_HASH_OWNERS.items():
            if label in labels and owner.name.endswith(suffix := f"-{labels[label]}"):
                return Owner(kind, owner.name.removesuffix(suffix))
    return None


def _by_deployment_config(
    owner: Owner, labels: Mapping[str, str], annotations: Mapping[str, object]
) -> Owner | None:
    """OpenShift numbers a DeploymentConfig's ReplicationControllers."""
    name = annotations.get("openshift.io/deployment-config.name") or labels.get("deploymentconfig")
    config, _, version = owner.name.rpartition("-")
    if owner.kind == "ReplicationController" and config == name and version.isdecimal():
        return Owner("DeploymentConfig", config)
    return None


def _in_a_virtual_cluster(
    name: str, owner: Owner | None, labels: Mapping[str, str], annotations: Mapping[str, object]
) -> Owner | None:
    """vcluster copies a pod to the host as NAME-x-NAMESPACE-x-CLUSTER, owned by its own Service.

    The workload is named likewise, so that unrelated pods are never taken for replicas.
    """

    def noted(*keys: str) -> str:
        found = (each.get(f"{_VCLUSTER}/{key}") for key in keys for each in (annotations, labels))
        return str(next(filter(None, found), ""))

    by_service = owner and owner.kind == "Service" and name.endswith(f"-x-{owner.name}")
    cluster = labels.get(f"{_VCLUSTER}/managed-by") or (owner.name if owner and by_service else "")
    if not cluster or (owner and owner.kind != "Service"):
        return None
    copied, _, space = name.removesuffix(f"-x-{cluster}").rpartition("-x-")
    pod = noted("object-name", "name") or copied or name
    namespace = noted("object-namespace", "namespace") or space
    kind, workload = noted("owner-set-kind"), pod
    if kind:
        workload = noted("owner-set-name") or pod.rpartition("-")[0] or pod
    if kind == "ReplicaSet":
        workload = re.sub(r"(?<=.)-[bcdfghjklmnpqrstvwxz2456789]{5,10}$", "", workload)
    elif scheduled := _by_schedule(Owner(kind, workload), None):
        workload = scheduled.name
    return Owner(VIRTUAL, "-x-".join(filter(None, (workload, namespace, cluster))))


def _by_schedule(owner: Owner, created_at: float | None) -> Owner | None:
    """A CronJob names each Job after its scheduled minute. A date like 20260131 is decades off."""
    if owner.kind == "Job" and (match := _SCHEDULED_JOB.fullmatch(owner.name)):
        scheduled = int(match["minute"]) * 60
        if abs((created_at or scheduled) - scheduled) < _PLAUSIBLE_JOB_AGE_SECONDS:
            return Owner("CronJob", match["cron_job"])
    return None
