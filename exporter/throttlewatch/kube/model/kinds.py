"""The kinds of workload whose pod template can be patched."""

from typing import NamedTuple


class Patchable(NamedTuple):
    """A kind whose pod template takes a strategic merge patch."""

    resource: str
    pod_spec_path: tuple[str, ...] = ("spec", "template", "spec")


PATCHABLE = {
    "Deployment": Patchable("apps/v1/deployments"),
    "StatefulSet": Patchable("apps/v1/statefulsets"),
    "DaemonSet": Patchable("apps/v1/daemonsets"),
    "ReplicaSet": Patchable("apps/v1/replicasets"),
    "ReplicationController": Patchable("replicationcontrollers"),
    "CronJob": Patchable("batch/v1/cronjobs", ("spec", "jobTemplate", "spec", "template", "spec")),
}
# Kinds from outside Kubernetes, by their full names: other projects have a Rollout too.
CUSTOM = {
    "Rollout": "rollouts.argoproj.io",
    "DeploymentConfig": "deploymentconfigs.apps.openshift.io",
}
