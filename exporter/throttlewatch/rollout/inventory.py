"""The objects of a cluster or of files, indexed so that work grows with them and no faster."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from throttlewatch.kube.model import pods
from throttlewatch.kube.model.kinds import CUSTOM
from throttlewatch.kube.model.owners import (
    Owner,
    WorkloadKey,
    workload_of_controller,
    workload_of_pod,
)
from throttlewatch.kube.model.selectors import equal_to
from throttlewatch.manifests import objects
from throttlewatch.manifests.objects import Controller, Object, Pod
from throttlewatch.rollout.admission import Admission
from throttlewatch.rollout.controllers import SCALER_KINDS, workloads_of
from throttlewatch.rollout.label_index import LabelIndex
from throttlewatch.rollout.pdbs import Coverage, coverage
from throttlewatch.rollout.workload import WorkloadSpec

# A StatefulSet puts these on each pod, so they are in no template.
_POD_IDENTITY = ("statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index")
# Without any of a kind, files say nothing of it. No ResourceQuota or LimitRange is an answer.
_UNKNOWN_IF_ABSENT = ("Node", "Pod", "Service", "PodDisruptionBudget", "PriorityClass", "Event")
_CLUSTER_AUTOSCALER = re.compile(r"(^|/)cluster-autoscaler(-\w+64)?([:@]|$)")
_SYSTEM_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class Inventory:
    """The objects that were read, grouped into workloads."""

    def __init__(
        self,
        found: Iterable[Object],
        lacking: Mapping[str, str],
        live: bool,
        namespace: str | None = None,
        can_grow: bool | None = None,
    ) -> None:
        """`lacking` says, by kind, why its objects are unknown.

        `can_grow` is what Cluster Autoscaler's status says, where that was read.
        """
        self.can_grow = can_grow
        self.lacking = lacking
        self.live = live
        self._namespace = namespace
        self._by_kind: dict[str, list[Any]] = defaultdict(list)
        self._by_place: dict[tuple[str, str], list[Any]] = defaultdict(list)
        self._admission: dict[str, Admission] = {}
        self.replaced: list[tuple[Object, Object]] = []  # by a later, different one of its name
        self._by_key: dict[WorkloadKey, Any] = {}
        for each in found:
            known = self._by_key.get(each.key)
            if known and known.model_copy(update={"file": each.file}) != each:
                self.replaced.append((known, each))
            self._by_key[each.key] = each
        for each in self._by_key.values():
            self._by_kind[each.kind].append(each)
            self._by_place[each.kind, each.metadata.namespace].append(each)
        self.nodes: list[objects.Node] = self._by_kind["Node"]
        self.pods: list[Pod] = [
            pod for pod in self._by_kind["Pod"] if pod.status.phase not in ("Succeeded", "Failed")
        ]

    def of_kind(self, kind: str, namespace: str | None = None) -> list[Any]:
        """In one namespace, or in all. Each has the model that KINDS gives for the kind."""
        if namespace is None or kind in objects.CLUSTER_WIDE:
            return self._by_kind.get(kind, [])
        return self._by_place.get((kind, namespace), [])

    def namespace_annotations(self, name: str) -> Mapping[str, Any]:
        return self._namespace_annotations.get(name, {})

    @cached_property
    def _namespace_annotations(self) -> dict[str, dict[str, Any]]:
        return {e.metadata.name: e.metadata.annotations for e in self.of_kind("Namespace")}

    def admission(self, namespace: str) -> Admission:
        if namespace not in self._admission:
            self._admission[namespace] = Admission(
                self._by_place["LimitRange", namespace], self._by_place["ResourceQuota", namespace]
            )
        return self._admission[namespace]

    def admitted(self, workload: WorkloadSpec) -> pods.PodResources:
        """A pod that exists has been admitted already, perhaps before a LimitRange was made."""
        exists = workload.source.status.phase
        admission = Admission((), ()) if exists else self.admission(workload.namespace)
        return admission.defaulted(workload.spec.pod_resources)

    def claims_of(self, workload: WorkloadSpec) -> list[objects.PersistentVolumeClaim]:
        """Those that were read, in the order of its volumes."""
        kind, names = "PersistentVolumeClaim", dict.fromkeys(workload.spec.claim_names)
        keys = (WorkloadKey("", workload.namespace, kind, name) for name in names)
        return [self._by_key[key] for key in keys if key in self._by_key]

    @cached_property
    def has_cluster_autoscaler(self) -> bool:
        """One that may still add a node."""
        if self.can_grow is not None:
            return self.can_grow
        own = (each.spec.template for each in self._by_kind["Deployment"])
        images = (each.image for pod in (*self.pods, *own) for each in pod.spec.containers)
        return any(_CLUSTER_AUTOSCALER.search(each) for each in images)

    @cached_property
    def classes(self) -> dict[str, objects.PriorityClass]:
        built_in = {n: objects.PriorityClass(value=value) for n, value in _SYSTEM_CLASSES.items()}
        return built_in | {each.metadata.name: each for each in self._by_kind["PriorityClass"]}

    @cached_property
    def default_class(self) -> objects.PriorityClass:
        defaults = (each for each in self.classes.values() if each.global_default)
        return min(defaults, key=lambda each: each.value, default=objects.PriorityClass())

    @cached_property
    def workloads(self) -> list[WorkloadSpec]:
        found = workloads_of(
            {key: c for key, c in self.controllers.items() if self._workload_key(c) == key},
            (each for kind in SCALER_KINDS for each in self.of_kind(kind)),
            self.of_kind("VerticalPodAutoscaler"),
        )
        for pod in sorted(self.pods, key=lambda each: each.metadata.name):
            elsewhere = self._namespace not in (None, pod.metadata.namespace)
            if pod.metadata.deletion_timestamp or elsewhere:
                continue
            key = self._workload_key(pod)
            workload = found.setdefault(key, WorkloadSpec(key.kind, key.name, pod, pod, 0))
            workload.replicas += isinstance(workload.source, Pod)
            workload.members.append(pod)
            if pod.status.phase:
                workload.pods.append(pod)
        for workload in found.values():
            # How far it has scaled up is known only of one that runs.
            if not (workload.pods or workload.source.metadata.creation_timestamp):
                workload.replicas = workload.min_replicas
        return [found[key] for key in sorted(found)]

    @cached_property
    def most_pods_by_class(self) -> Counter[tuple[str, str]]:
        counts: Counter[tuple[str, str]] = Counter()
        for each in self.workloads:
            pods = max(1, each.replicas, each.max_replicas) + each.bounds.surge
            counts[each.namespace, each.spec.priority_class_name] += pods
        return counts

    @cached_property
    def running(self) -> LabelIndex[Pod]:
        """The pods that the scheduler counts in a spread."""
        placed = (p for p in self.pods if p.spec.node_name and not p.metadata.deletion_timestamp)
        return LabelIndex(
            ((pod.metadata.namespace, pod.metadata.labels, pod) for pod in placed),
        )

    @cached_property
    def services(self) -> Mapping[WorkloadSpec, list[objects.Service]]:
        found = defaultdict(list)
        for service in self.selecting_services:
            for workload in self._behind(service):
                found[workload].append(service)
        return found

    @cached_property
    def pdbs(self) -> Mapping[WorkloadSpec, list[Coverage]]:
        found = defaultdict(list)
        for pdb in self.selecting_pdbs:
            namespace, selector = pdb.metadata.namespace, pdb.spec.selector.selector
            matching = self._pod_index.find(namespace, selector)
            covering = coverage(pdb, self._template_index.find(namespace, selector), matching)
            for workload in covering.pods:
                found[workload].append(covering)
        return found

    @property
    def selecting_services(self) -> list[objects.Service]:
        ordered = sorted(self.of_kind("Service"), key=lambda each: each.key)
        return [each for each in ordered if each.spec.selector and each.spec.type != "ExternalName"]

    @property
    def selecting_pdbs(self) -> list[Any]:
        ordered = sorted(self.of_kind("PodDisruptionBudget"), key=lambda each: each.key)
        return [each for each in ordered if each.spec.selector]

    @cached_property
    def refusals(self) -> dict[WorkloadKey, str]:
        """The latest reason for which a controller could not create a pod."""
        events = (
            e for e in self._by_kind["Event"] if e.reason == "FailedCreate" and e.involved_object
        )
        unfinished = {
            job.key: self._workload_key(job)
            for job in self._by_kind["Job"]
            if not job.status.conditions
        }
        found = {}
        for each in sorted(events, key=lambda each: str(each.last_timestamp)):
            about = each.involved_object
            key = WorkloadKey("", each.metadata.namespace, about.kind, about.name)
            found[unfinished.get(key, key)] = each.message
        return found

    @cached_property
    def controllers(self) -> dict[WorkloadKey, Controller]:
        return {key: each for key, each in self._by_key.items() if isinstance(each, Controller)}

    @cached_property
    def _known_owners(self) -> Mapping[str, Mapping[Owner, Owner]]:
        """By namespace, the workload of each controller."""
        found: dict[str, dict[Owner, Owner]] = defaultdict(dict)
        for each in self.controllers.values():
            own, owner = Owner(each.kind, each.metadata.name), each.metadata.controller
            found[each.metadata.namespace][own] = (
                owner if owner and owner.kind in CUSTOM else workload_of_controller(own, owner)
            )
        return found

    def _workload_key(self, each: Controller | Pod) -> WorkloadKey:
        metadata = each.metadata
        known = self._known_owners[metadata.namespace]
        if isinstance(each, Controller):
            workload = known[Owner(each.kind, metadata.name)]
        else:
            created = (
                metadata.creation_timestamp.timestamp() if metadata.creation_timestamp else None
            )
            workload = workload_of_pod(
                metadata.name,
                metadata.controller,
                metadata.labels,
                created,
                known,
                metadata.annotations,
            )
        return WorkloadKey("", metadata.namespace, workload.kind, workload.name)

    @cached_property
    def _template_index(self) -> LabelIndex[WorkloadSpec]:
        """A pod stands in for a template that was not read, but its labels are only its own."""
        templated = (each for each in self.workloads if not isinstance(each.source, Pod))
        return LabelIndex((w.namespace, w.pod_labels, w) for w in templated)

    @cached_property
    def _pod_index(self) -> LabelIndex[tuple[WorkloadSpec, Pod]]:
        return LabelIndex(
            ((w.namespace, p.metadata.labels, (w, p)) for w in self.workloads for p in w.members),
        )

    def _behind(self, service: objects.Service) -> list[WorkloadSpec]:
        namespace, labels = service.metadata.namespace, service.spec.selector
        pods = self._pod_index.find(namespace, equal_to(labels))
        common = {key: value for key, value in labels.items() if key not in _POD_IDENTITY}
        templates = self._template_index.find(namespace, equal_to(common))
        if common != labels:
            name = labels.get(_POD_IDENTITY[0], "").rpartition("-")[0]
            templates = [w for w in templates if w.kind == "StatefulSet" and name in ("", w.name)]
        return list(dict.fromkeys([*templates, *(workload for workload, _ in pods)]))


def inventory_of(found: Sequence[Object]) -> Inventory:
    # A Pod that someone wrote tells nothing of what runs.
    present = {each.kind for each in found if each.kind != "Pod" or each.status.phase}
    lacking = {
        kind: f"the files hold no {kind}" for kind in _UNKNOWN_IF_ABSENT if kind not in present
    }
    return Inventory(found, lacking, live=False)
