"""The objects of one audit, indexed so that the work grows with the cluster and no faster."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Generic, TypeVar

from throttlewatch.audit import objects
from throttlewatch.audit.coverage import Coverage, coverage
from throttlewatch.audit.objects import Controller, Object, Pod
from throttlewatch.audit.workload import Workload, admitted
from throttlewatch.kube import pods
from throttlewatch.kube.selectors import Selector, equal_to

T = TypeVar("T")
Key = tuple[str, str, str]  # namespace, kind, name

_SYSTEM_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class LabelIndex(Generic[T]):
    def __init__(self, entries: Iterable[tuple[str, Mapping[str, str], T]]) -> None:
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
        return [item for labels, item in candidates if selector.matches(labels)]


class Inventory:
    def __init__(
        self,
        found: Iterable[Object],
        lacking: Mapping[str, str],
        live: bool,
        namespace: str | None = None,
    ) -> None:
        """`lacking` says, by kind, why its objects are unknown."""
        self.lacking = lacking
        self.live = live
        self._namespace = namespace
        self._by_kind: dict[str, list[Any]] = defaultdict(list)
        self._by_place: dict[tuple[str, str], list[Any]] = defaultdict(list)
        self.replaced: list[tuple[Object, Object]] = []  # by a later, different one of its name
        unique: dict[Key, Object] = {}
        for each in found:
            known = unique.get(_key(each))
            if known and known.model_copy(update={"file": each.file}) != each:
                self.replaced.append((known, each))
            unique[_key(each)] = each
        for each in unique.values():
            self._by_kind[each.kind].append(each)
            self._by_place[each.kind, each.metadata.namespace].append(each)
        self.nodes: list[objects.Node] = self._by_kind["Node"]
        self.pods: list[Pod] = [
            pod for pod in self._by_kind["Pod"] if pod.status.phase not in ("Succeeded", "Failed")
        ]

    def quotas(self, namespace: str) -> list[objects.Quota]:
        return self._by_place["ResourceQuota", namespace]

    def admitted(self, workload: Workload) -> pods.Pod:
        ranges: list[objects.LimitRange] = self._by_place["LimitRange", workload.namespace]
        rules = [rule for each in ranges for rule in each.spec.limits if rule.type == "Container"]
        return admitted(workload.spec, () if workload.source.status.phase else rules)

    @cached_property
    def classes(self) -> dict[str, objects.PriorityClass]:
        built_in = {n: objects.PriorityClass(value=value) for n, value in _SYSTEM_CLASSES.items()}
        return built_in | {each.metadata.name: each for each in self._by_kind["PriorityClass"]}

    @cached_property
    def default_class(self) -> objects.PriorityClass:
        defaults = (each for each in self.classes.values() if each.global_default)
        return min(defaults, key=lambda each: each.value, default=objects.PriorityClass())

    @cached_property
    def workloads(self) -> list[Workload]:
        scalers = {
            (
                each.metadata.namespace,
                each.spec.scale_target_ref.kind,
                each.spec.scale_target_ref.name,
            ): each.spec
            for each in self._by_kind["HorizontalPodAutoscaler"]
        }
        controllers = (
            each
            for group in self._by_kind.values()
            for each in group
            if isinstance(each, Controller)
        )
        found: dict[Key, Workload] = {}
        parents: dict[Key, Key] = {}
        for each in controllers:
            owner = _controller(each)
            if owner and owner.kind in ("Deployment", "CronJob"):
                parents[_key(each)] = each.metadata.namespace, owner.kind, owner.name
            elif not (each.status.condition("Complete") or each.status.condition("Failed")):
                found[_key(each)] = _of_controller(each, scalers.get(_key(each)))
        for pod in self.pods:
            if pod.metadata.deletion_timestamp or self._namespace not in (
                None,
                pod.metadata.namespace,
            ):
                continue
            key = _owner_of(pod)
            key = parents.get(key, key)
            workload = found.setdefault(key, Workload(key[1], key[2], pod, pod, 0))
            workload.replicas += isinstance(workload.source, Pod)
            if pod.status.phase:
                workload.pods.append(pod)
        return [found[key] for key in sorted(found)]

    @cached_property
    def most_pods_by_class(self) -> Counter[tuple[str, str]]:
        counts: Counter[tuple[str, str]] = Counter()
        for each in self.workloads:
            pods = max(1, each.replicas, each.most_replicas) + each.surge_and_unavailable[0]
            counts[each.namespace, each.spec.priority_class_name] += pods
        return counts

    @cached_property
    def running(self) -> LabelIndex[Pod]:
        """The pods that the scheduler counts in a spread."""
        placed = (p for p in self.pods if p.spec.node_name and not p.metadata.deletion_timestamp)
        return LabelIndex((pod.metadata.namespace, pod.metadata.labels, pod) for pod in placed)

    @cached_property
    def services(self) -> Mapping[Workload, list[objects.Service]]:
        found = defaultdict(list)
        for service in self._by_kind["Service"]:
            if service.spec.selector and service.spec.type != "ExternalName":
                for workload in self._selected(service, equal_to(service.spec.selector)):
                    found[workload].append(service)
        return found

    @cached_property
    def budgets(self) -> Mapping[Workload, list[Coverage]]:
        found = defaultdict(list)
        pods = LabelIndex(
            (w.namespace, p.metadata.labels, (w, p)) for w in self.workloads for p in w.pods
        )
        for budget in self._by_kind["PodDisruptionBudget"]:
            if budget.spec.selector:
                selector = budget.spec.selector.selector
                matching = pods.find(budget.metadata.namespace, selector)
                covering = coverage(budget, self._selected(budget, selector), matching)
                for workload in covering.pods:
                    found[workload].append(covering)
        return found

    @cached_property
    def refusals(self) -> dict[Key, str]:
        """The latest reason for which a controller could not create a pod."""
        events = (
            e for e in self._by_kind["Event"] if e.reason == "FailedCreate" and e.involved_object
        )
        cron_jobs = {
            _key(job): (job.metadata.namespace, owner.kind, owner.name)
            for job in self._by_kind["Job"]
            if (owner := _controller(job)) and owner.kind == "CronJob" and not job.status.conditions
        }
        found = {}
        for each in sorted(events, key=lambda each: str(each.last_timestamp)):
            key = each.metadata.namespace, each.involved_object.kind, each.involved_object.name
            found[cron_jobs.get(key, key)] = each.message
        return found

    def _selected(self, by: Object, selector: Selector) -> list[Workload]:
        return self._workload_index.find(by.metadata.namespace, selector)

    @cached_property
    def _workload_index(self) -> LabelIndex[Workload]:
        return LabelIndex((each.namespace, each.labels, each) for each in self.workloads)


def _key(each: Object) -> Key:
    return each.metadata.namespace, each.kind, each.metadata.name


def _controller(each: Object) -> objects.Owner | None:
    return next((owner for owner in each.metadata.owner_references if owner.controller), None)


def _owner_of(pod: Pod) -> Key:
    namespace, owner = pod.metadata.namespace, _controller(pod)
    if owner is None:
        return namespace, "Pod", pod.metadata.name
    if owner.kind == "Node":
        return namespace, "StaticPod", pod.metadata.name.removesuffix(f"-{owner.name}")
    return namespace, *pods.owning_workload(owner.kind, owner.name, pod.metadata.labels)


def _of_controller(each: Controller, scaler: objects.AutoscalerSpec | None) -> Workload:
    spec = each.spec.job_template.spec if each.spec.job_template else each.spec
    least, most = (scaler.min_replicas, scaler.max_replicas) if scaler else (1, 0)
    replicas = least if spec.replicas is None else spec.replicas
    if each.kind == "DaemonSet":
        replicas = each.status.desired_number_scheduled or 1
    strategy = spec.strategy if each.kind == "Deployment" else None
    return Workload(each.kind, each.metadata.name, each, spec.template, replicas, strategy, most)
