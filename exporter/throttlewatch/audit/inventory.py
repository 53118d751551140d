"""The objects of one audit, indexed so that the work grows with the cluster and no faster."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Generic, TypeVar

from throttlewatch.audit import objects
from throttlewatch.audit.admission import Admission
from throttlewatch.audit.coverage import Coverage, coverage
from throttlewatch.audit.objects import Controller, Object, ObjectKey, Pod
from throttlewatch.audit.scaling import TargetRef
from throttlewatch.audit.work import WorkLimit
from throttlewatch.audit.workload import AuditedWorkload, pod_of
from throttlewatch.edit.kubectl import CUSTOM
from throttlewatch.kube import pods
from throttlewatch.kube.owners import Workload, workload_of_controller, workload_of_pod
from throttlewatch.kube.selectors import Selector, equal_to

T = TypeVar("T")

_KEDA_PAUSED_AT = "autoscaling.keda.sh/paused-replicas"
_SYSTEM_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class LabelIndex(Generic[T]):
    """Items by namespace and label, so that a selector looks at few of them."""

    def __init__(
        self, entries: Iterable[tuple[str, Mapping[str, str], T]], work: WorkLimit
    ) -> None:
        self._work = work
        self._by: dict[tuple[str, ...], list[tuple[Mapping[str, str], T]]] = defaultdict(list)
        for namespace, labels, item in entries:
            for pair in ((), *labels.items()):
                self._by[(namespace, *pair)].append((labels, item))

    def find(self, namespace: str, selector: Selector) -> list[T]:
        candidates = self._by.get((namespace,), [])
        for key, operator, values in selector.requirements:
            if operator == "In":
                groups = [self._by.get((namespace, key, v), []) for v in dict.fromkeys(values)]
                if sum(map(len, groups)) < len(candidates):
                    candidates = [entry for group in groups for entry in group]
        self._work.spend(len(candidates) * (4 + selector.size), "match label selectors")
        return [item for labels, item in candidates if selector.matches(labels)]


class Inventory:
    """The objects that an audit has read, grouped into workloads."""

    def __init__(
        self,
        found: Iterable[Object],
        lacking: Mapping[str, str],
        live: bool,
        namespace: str | None = None,
        work: WorkLimit | None = None,
    ) -> None:
        """`lacking` says, by kind, why its objects are unknown."""
        self.lacking = lacking
        self.live = live
        self.work = work or WorkLimit()
        self._namespace = namespace
        self._by_kind: dict[str, list[Any]] = defaultdict(list)
        self._by_place: dict[tuple[str, str], list[Any]] = defaultdict(list)
        self._similar_class: dict[str, str | None] = {}
        self._admission: dict[str, Admission] = {}
        self.replaced: list[tuple[Object, Object]] = []  # by a later, different one of its name
        unique: dict[ObjectKey, Object] = {}
        for each in found:
            known = unique.get(each.key)
            if known and known.model_copy(update={"file": each.file}) != each:
                self.replaced.append((known, each))
            unique[each.key] = each
        for each in unique.values():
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

    @cached_property
    def not_checked(self) -> list[tuple[str, str]]:
        """A check's id and the reason, for each object that refers to something unknown."""
        return [
            (
                "all",
                f"Rollout {each.metadata.name} takes its pods from {ref.kind} {ref.name}, "
                "which was not read",
            )
            for each in self.of_kind("Rollout")
            if (ref := each.spec.workload_ref) and _target(each, ref) not in self._controllers
        ]

    def admission(self, namespace: str) -> Admission:
        if namespace not in self._admission:
            self._admission[namespace] = Admission(
                self._by_place["LimitRange", namespace], self._by_place["ResourceQuota", namespace]
            )
        return self._admission[namespace]

    def admitted(self, workload: AuditedWorkload) -> pods.Pod:
        """A pod that exists has been admitted already, perhaps before a LimitRange was made."""
        exists = workload.source.status.phase
        admission = Admission((), ()) if exists else self.admission(workload.namespace)
        return admission.defaulted(pod_of(workload.spec))

    @cached_property
    def classes(self) -> dict[str, objects.PriorityClass]:
        built_in = {n: objects.PriorityClass(value=value) for n, value in _SYSTEM_CLASSES.items()}
        return built_in | {each.metadata.name: each for each in self._by_kind["PriorityClass"]}

    def similar_class(self, name: str) -> str | None:
        """The PriorityClass that a misspelt name may mean."""
        if name not in self._similar_class:
            steps = sum(5 + len(name) * len(each) for each in self.classes)
            self.work.spend(steps, "compare the names of PriorityClasses")
            short = len(name) < 64  # difflib takes cubic time at worst
            matches = difflib.get_close_matches(name, self.classes, 1, 0.8) if short else []
            self._similar_class[name] = next(iter(matches), None)
        return self._similar_class[name]

    @cached_property
    def default_class(self) -> objects.PriorityClass:
        defaults = (each for each in self.classes.values() if each.global_default)
        return min(defaults, key=lambda each: each.value, default=objects.PriorityClass())

    @cached_property
    def workloads(self) -> list[AuditedWorkload]:
        found = self._of_controllers()
        for pod in self.pods:
            elsewhere = self._namespace not in (None, pod.metadata.namespace)
            if pod.metadata.deletion_timestamp or elsewhere:
                continue
            key = self._workload_key(pod)
            workload = found.setdefault(key, AuditedWorkload(key.kind, key.name, pod, pod, 0))
            workload.replicas += isinstance(workload.source, Pod)
            if pod.status.phase:
                workload.pods.append(pod)
        return [found[key] for key in sorted(found)]

    @cached_property
    def most_pods_by_class(self) -> Counter[tuple[str, str]]:
        counts: Counter[tuple[str, str]] = Counter()
        for each in self.workloads:
            pods = max(1, each.replicas, each.max_replicas) + each.rollout.surge
            counts[each.namespace, each.spec.priority_class_name] += pods
        return counts

    @cached_property
    def running(self) -> LabelIndex[Pod]:
        """The pods that the scheduler counts in a spread."""
        placed = (p for p in self.pods if p.spec.node_name and not p.metadata.deletion_timestamp)
        return LabelIndex(
            ((pod.metadata.namespace, pod.metadata.labels, pod) for pod in placed), self.work
        )

    @cached_property
    def services(self) -> Mapping[AuditedWorkload, list[objects.Service]]:
        found = defaultdict(list)
        for service in self._by_kind["Service"]:
            if service.spec.selector and service.spec.type != "ExternalName":
                for workload in self._selected(service, equal_to(service.spec.selector)):
                    found[workload].append(service)
        return found

    @cached_property
    def pdbs(self) -> Mapping[AuditedWorkload, list[Coverage]]:
        found = defaultdict(list)
        pods = LabelIndex(
            ((w.namespace, p.metadata.labels, (w, p)) for w in self.workloads for p in w.pods),
            self.work,
        )
        for pdb in self._by_kind["PodDisruptionBudget"]:
            if pdb.spec.selector:
                selector = pdb.spec.selector.selector
                matching = pods.find(pdb.metadata.namespace, selector)
                steps = sum(3 + len(pod.status.conditions) for _, pod in matching)
                self.work.spend(steps, "count the pods of PodDisruptionBudgets")
                covering = coverage(pdb, self._selected(pdb, selector), matching)
                for workload in covering.pods:
                    found[workload].append(covering)
        return found

    @cached_property
    def refusals(self) -> dict[ObjectKey, str]:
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
            key = ObjectKey(each.metadata.namespace, about.kind, about.name)
            found[unfinished.get(key, key)] = each.message
        return found

    def _of_controllers(self) -> dict[ObjectKey, AuditedWorkload]:
        scalers = {
            _target(each, each.spec.scale_target_ref): each
            for kind in ("HorizontalPodAutoscaler", "ScaledObject")  # KEDA owns its HPA
            for each in self.of_kind(kind)
        }
        found = {
            key: _of_controller(each, scalers.get(key))
            for key, each in self._controllers.items()
            if self._workload_key(each) == key
            and not (each.status.condition("Complete") or each.status.condition("Failed"))
        }
        for rollout in self.of_kind("Rollout"):
            if not (ref := rollout.spec.workload_ref) or rollout.key not in found:
                continue
            named = self._controllers.get(_target(rollout, ref))
            if named is None:
                del found[rollout.key]
                continue
            found[rollout.key].template = named.spec.template
            found[rollout.key].template_source = named
            if named.spec.replicas == 0 or ref.scale_down != "never":  # it is only a template
                found.pop(named.key, None)
        for each in self.of_kind("VerticalPodAutoscaler"):
            if workload := found.get(_target(each, each.spec.target_ref)):
                workload.vertical_scaler = each
        return found

    @cached_property
    def _controllers(self) -> dict[ObjectKey, Controller]:
        everything = (each for group in self._by_kind.values() for each in group)
        return {each.key: each for each in everything if isinstance(each, Controller)}

    @cached_property
    def _known_owners(self) -> Mapping[str, Mapping[Workload, Workload]]:
        """By namespace, the workload of each controller."""
        found: dict[str, dict[Workload, Workload]] = defaultdict(dict)
        for each in self._controllers.values():
            own, owner = Workload(each.kind, each.metadata.name), each.metadata.controller
            found[each.metadata.namespace][own] = (
                owner if owner and owner.kind in CUSTOM else workload_of_controller(own, owner)
            )
        return found

    def _workload_key(self, each: Controller | Pod) -> ObjectKey:
        metadata = each.metadata
        known = self._known_owners[metadata.namespace]
        if isinstance(each, Controller):
            workload = known[Workload(each.kind, metadata.name)]
        else:
            created = (
                metadata.creation_timestamp.timestamp() if metadata.creation_timestamp else None
            )
            workload = workload_of_pod(
                metadata.name, metadata.controller, metadata.labels, created, known
            )
        return ObjectKey(metadata.namespace, workload.kind, workload.name)

    def _selected(self, by: Object, selector: Selector) -> list[AuditedWorkload]:
        return self._workload_index.find(by.metadata.namespace, selector)

    @cached_property
    def _workload_index(self) -> LabelIndex[AuditedWorkload]:
        return LabelIndex(
            ((each.namespace, each.labels, each) for each in self.workloads), self.work
        )


def _target(by: Object, target: TargetRef) -> ObjectKey:
    return ObjectKey(by.metadata.namespace, target.kind, target.name)


def _of_controller(each: Controller, scaler: objects.Scaler | None) -> AuditedWorkload:
    spec = each.spec.job_template.spec if each.spec.job_template else each.spec
    replicas = 1 if spec.replicas is None else spec.replicas
    if each.kind == "DaemonSet":
        replicas = each.status.desired_number_scheduled or 1
    most = scaler.spec.max_replicas if scaler else 0
    # An HPA leaves a workload alone that was scaled to zero. KEDA does not.
    if scaler and (replicas or isinstance(scaler, objects.ScaledObject)):
        paused = str(scaler.metadata.annotations.get(_KEDA_PAUSED_AT))
        if re.fullmatch("[0-9]{1,9}", paused):
            replicas, scaler, most = int(paused), None, 0
        else:
            replicas = max(scaler.spec.min_replicas, min(replicas, most or replicas))
    strategy = spec.strategy.as_deployment(each.kind)
    return AuditedWorkload(
        each.kind, each.metadata.name, each, spec.template, replicas, strategy, most, scaler=scaler
    )
