"""A workload: a controller with its template, or a pod that has none."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from throttlewatch.kube.model.owners import Owner, WorkloadKey
from throttlewatch.manifests import objects, podspec
from throttlewatch.manifests.parts import scaled
from throttlewatch.manifests.schedules import shortest_interval
from throttlewatch.manifests.strategies import Strategy, UpdateStrategy
from throttlewatch.patch.change import Path, Value

Values = dict[Path, Value]

_MOST_PLAYED = 2000
_BOUNDS_KEYS = {
    "Deployment": "rollingUpdate",
    "Rollout": "canary",
    "DeploymentConfig": "rollingParams",
}
_DEPLOYER_LABEL = "openshift.io/deployer-pod-for.name"
_REVISION_LABELS = {
    "Deployment": "pod-template-hash",
    "Rollout": "rollouts-pod-template-hash",
    "DeploymentConfig": "deployment",
    "StatefulSet": "controller-revision-hash",
    "DaemonSet": "controller-revision-hash",
}


class Bounds(NamedTuple):
    """How many pods a rollout may add to the replicas, and how many it may take away."""

    surge: int
    unavailable: int


@dataclass(eq=False)
class WorkloadSpec:
    """A workload with its pod template, its replica count and its pods."""

    kind: str
    name: str
    source: objects.Object
    template: objects.Pod
    replicas: int
    strategy: Strategy | None = None  # in a Deployment's terms; its own is in `source`
    max_replicas: int = 0  # its autoscaler's
    pods: list[objects.Pod] = field(default_factory=list)  # those that exist and are not ending
    members: list[objects.Pod] = field(default_factory=list)  # those, and Pods that files define
    scaler: objects.Scaler | None = None
    vertical_scalers: list[objects.VerticalAutoscaler] = field(default_factory=list)
    template_source: objects.Controller | None = None  # what a Rollout's workloadRef names

    @property
    def namespace(self) -> str:
        return self.source.metadata.namespace

    @property
    def key(self) -> WorkloadKey:
        return WorkloadKey("", self.namespace, self.kind, self.name)

    @property
    def spec(self) -> podspec.PodSpec:
        return self.template.spec

    @property
    def labels(self) -> Mapping[str, str]:
        return self.template.metadata.labels

    @property
    def annotations(self) -> dict[str, str]:
        """Those of its pod template, over its own."""
        holders = self.source, self.template
        return {k: str(v) for each in holders for k, v in each.metadata.annotations.items()}

    @property
    def pod_labels(self) -> Mapping[str, str]:
        """With the one that OpenShift adds, by which its Services select."""
        added = {"deploymentconfig": self.name} if self.kind == "DeploymentConfig" else {}
        return {**self.labels, **added}

    @property
    def revision_label(self) -> str:
        """The label that tells the pods of one rollout from those of the next, or an empty one."""
        return _REVISION_LABELS.get(self.kind, "")

    def revision_of(self, pod: objects.Pod) -> str:
        return pod.metadata.labels.get(self.revision_label, "")

    @property
    def current_pods(self) -> list[objects.Pod]:
        """Those that show what webhooks make of the template. One from a file may be newer."""
        return self.pods if self.source.metadata.creation_timestamp else []

    @property
    def tolerations(self) -> list[podspec.Taint]:
        """With those that admission adds, as ExtendedResourceToleration does for a GPU."""
        if self.current_pods:
            return [*self.spec.tolerations, *self.current_pods[-1].spec.tolerations]
        sides = (c.resources for c in (*self.spec.init_containers, *self.spec.containers))
        names = {name for each in sides for name in (*each.requests, *each.limits)}
        extended = sorted(name for name in names if "/" in name and "kubernetes.io/" not in name)
        added = (
            podspec.Taint(key=name, operator="Exists", effect="NoSchedule") for name in extended
        )
        return [*self.spec.tolerations, *added]

    @property
    def is_batch(self) -> bool:
        return self.key.is_job

    @property
    def rolls(self) -> bool:
        """Whether a controller replaces its pods. Jobs wait for room as a matter of course."""
        return self.source.kind != "Pod" and not self.is_batch

    @property
    def why_not_played(self) -> str | None:
        """Why the model does not place its pods on nodes."""
        if self.spec.scheduler_name != "default-scheduler":
            return f"the rules of scheduler {self.spec.scheduler_name} are unknown"
        if self.replicas > _MOST_PLAYED and self.kind != "DaemonSet":
            return f"a rollout of over {_MOST_PLAYED:,} pods is not played on the nodes"
        return None

    @property
    def runs_once(self) -> bool:
        """Also a pod such as a chart's test."""
        return self.is_batch or self.spec.restart_policy != "Always"

    @property
    def has_deadline(self) -> bool:
        """A slow run is killed: by activeDeadlineSeconds, or by a CronJob's next run."""
        if self.is_batch and isinstance(self.source, objects.Controller):
            spec = self.source.spec
            job = spec.job_template.spec if spec.job_template else spec
            if job.active_deadline_seconds or spec.concurrency_policy == "Replace":
                return True
        return bool(self.spec.active_deadline_seconds)

    @property
    def deadline_seconds(self) -> float | None:
        """For each of its pods. A Job's deadline is shared by those that run in turn."""
        found: list[float] = [self.spec.active_deadline_seconds or 0]
        if self.is_batch and isinstance(self.source, objects.Controller):
            spec = self.source.spec
            job = spec.job_template.spec if spec.job_template else spec
            if isinstance(job.active_deadline_seconds, int):
                completions = job.completions if isinstance(job.completions, int) else 1
                turns = max(1, math.ceil(completions / (job.replicas or 1)))
                found.append(job.active_deadline_seconds / turns)
        return min(filter(None, found), default=None)

    @property
    def interval_seconds(self) -> float | None:
        """The least time between two runs of a CronJob."""
        source = self.source
        if isinstance(source, objects.Controller) and isinstance(source.spec.schedule, str):
            return shortest_interval(source.spec.schedule)
        return None

    @property
    def is_hook(self) -> bool:
        """A Job or a pod that a deployment tool runs around a release, such as a chart's test."""
        metadata = self.source.metadata
        marked = any(key in metadata.annotations for key in objects.HOOK_ANNOTATIONS)
        return self.kind in ("Job", "Pod") and (marked or _DEPLOYER_LABEL in metadata.labels)

    @property
    def operator(self) -> Owner | None:
        """The owner that would undo a patch."""
        return self.source.operator

    @property
    def min_replicas(self) -> int:
        """The fewest pods that it runs, unless it runs none."""
        if self.scaler is None:
            return self.replicas
        return min(self.replicas, max(1, self.scaler.spec.min_replicas))

    @property
    def update_strategy(self) -> UpdateStrategy | None:
        """A StatefulSet's or a DaemonSet's."""
        source = self.source
        if self.kind in ("StatefulSet", "DaemonSet") and isinstance(source, objects.Controller):
            return source.spec.update_strategy
        return None

    @property
    def why_no_rollout(self) -> str | None:
        """Why its pods are not replaced when its template changes."""
        if self.update_strategy and self.update_strategy.type == "OnDelete":
            return (
                "Its updateStrategy is OnDelete, so a pod gets new values only once you delete it."
            )
        if isinstance(self.source, objects.Controller) and self.source.spec.paused is True:
            return "It is paused, so its pods get new values only once you resume its rollout."
        return None

    def vertical_scaler_of(
        self, container: str, resource: str
    ) -> objects.VerticalAutoscaler | None:
        """One that sets that request. Several can name a workload, of which some only advise."""
        own = (each for each in self.vertical_scalers if resource in each.spec.controls(container))
        return next(own, None)

    def change_of_bounds(self, bounds: Mapping[str, Value]) -> Values:
        """Sets maxSurge or maxUnavailable. It is empty if its strategy has neither."""
        source = self.source
        if self.update_strategy and self.update_strategy.type == "RollingUpdate":
            base = "spec", "updateStrategy", "rollingUpdate"
        elif (
            self.strategy
            and isinstance(source, objects.Controller)
            and source.spec.strategy.has_bounds
        ):
            base = "spec", "strategy", _BOUNDS_KEYS[self.kind]
        else:
            return {}
        return {(*base, key): value for key, value in bounds.items()}

    @property
    def change_to_recreate(self) -> Values:
        """Stops all old pods first. It is empty if its kind has no such strategy."""
        if self.kind not in ("Deployment", "DeploymentConfig"):
            return {}
        base = "spec", "strategy"
        return {(*base, "type"): "Recreate", (*base, _BOUNDS_KEYS[self.kind]): None}

    @property
    def ignored(self) -> set[str]:
        texts = (
            each.metadata.annotations.get(objects.IGNORE_ANNOTATION, "")
            for each in (self.source, self.template)
        )
        return {word for text in texts for word in str(text).replace(",", " ").split()}

    @property
    def bounds(self) -> Bounds:
        """As a Deployment rounds them. Other controllers remove a pod before they replace it."""
        if self.strategy is None or self.strategy.type == "Recreate":
            return Bounds(surge=0, unavailable=1)
        update = self.strategy.rolling_update
        surge = scaled(update.max_surge, self.replicas, round_up=True)
        unavailable = scaled(update.max_unavailable, self.replicas, round_up=False)
        return Bounds(surge, unavailable if surge else max(1, unavailable))
