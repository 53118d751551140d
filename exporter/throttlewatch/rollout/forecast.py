"""Whether a workload will roll out, as it is or with other requests and limits.

`audit`, `explain` and `plan` all ask here. verdicts.py puts the answers into words.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from throttlewatch.kube.model.pods import PodResources
from throttlewatch.manifests import objects
from throttlewatch.manifests.podspec import HOSTNAME
from throttlewatch.rollout.admission import AnyEffect
from throttlewatch.rollout.bounds import bounds_of
from throttlewatch.rollout.filters import Filters, exclusive_claims
from throttlewatch.rollout.footprint import Footprint
from throttlewatch.rollout.inventory import Inventory
from throttlewatch.rollout.neighbors import Neighbors
from throttlewatch.rollout.other_resources import review_others
from throttlewatch.rollout.placement import Placement
from throttlewatch.rollout.quotas import Pods, Quotas, QuotaUsage
from throttlewatch.rollout.simulation import Placed, Run, Simulation, Stall
from throttlewatch.rollout.workload import Bounds, WorkloadSpec

# What changes add: by node and resource, or by namespace, ResourceQuota and key.
Growth = Counter[tuple[str, ...]]


class Shortfall(NamedTuple):
    """A key of a ResourceQuota that is too low for a rollout."""

    usage: QuotaUsage
    after: int  # what it needs once the rollout is done
    during: int

    @property
    def for_good(self) -> bool:
        return self.after > self.usage.hard


class Model:
    """Admission and the scheduler, for the workloads of one inventory."""

    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.placement = Placement(inventory)
        self._last: Forecast | None = None

    @cached_property
    def quotas(self) -> Quotas:
        return Quotas(self.inventory, lambda each: Forecast(self, each).present_pods)

    @cached_property
    def neighbors(self) -> Neighbors:
        return Neighbors(self.inventory)

    def as_written(self, workload: WorkloadSpec) -> PodResources:
        """Its template before admission, with what webhooks have added to its running pods."""
        pod = workload.spec.pod_resources
        default = self.inventory.default_class.metadata.name
        pod = replace(pod, priority_class=pod.priority_class or default or None)
        if not (self.inventory.live and workload.pods):
            return pod
        running = workload.pods[-1].spec.pod_resources
        declared = {each.name for each in pod.containers}
        injected = (each for each in running.containers if each.name not in declared)
        return replace(pod, containers=(*injected, *pod.containers), overhead=running.overhead)

    def forecast(
        self,
        workload: WorkloadSpec,
        changed: PodResources | None = None,
        beside: Mapping[tuple[str, ...], int] | None = None,
    ) -> "Forecast":
        """`changed` is `as_written` with other values. `beside` is other changes' growth."""
        if changed or beside:
            return Forecast(self, workload, changed, beside or {})
        if not self._last or self._last.workload is not workload:  # several checks ask in a row
            self._last = Forecast(self, workload)
        return self._last


@dataclass(eq=False)
class Forecast:
    """The next rollout of one workload."""

    model: Model
    workload: WorkloadSpec
    changed: PodResources | None = None
    beside: Mapping[tuple[str, ...], int] = field(default_factory=dict)

    @cached_property
    def effects(self) -> list[AnyEffect]:
        """Of admission on each new pod. A pod that exists has passed it."""
        inventory, workload = self.model.inventory, self.workload
        if workload.source.status.phase and workload.source.kind == "Pod" and not self.changed:
            return []
        admission = inventory.admission(workload.namespace)
        ranges = inventory.of_kind("LimitRange", workload.namespace)
        return [
            *admission.review(self._written, self.new.across_namespaces),
            *review_others(workload.spec, ranges),
        ]

    @property
    def refused(self) -> bool:
        return any(each.refuses for each in self.effects)

    @cached_property
    def replicas(self) -> int:
        """How many new pods are still to come."""
        if self.workload.kind == "DaemonSet" and self._placeable:
            return len(self._old_on_nodes)
        return max(0, self.workload.replicas - len(self._staying))

    @property
    def total(self) -> int:
        """How many pods it has once it has rolled out."""
        return self.replicas + len(self._staying)

    @property
    def present_pods(self) -> Pods:
        """Those that it has, or would have as written."""
        found = {Footprint.of(pod): 1 for pod in self.workload.pods}
        return found or {self._present: self.replicas}

    @property
    def bounds(self) -> Bounds:
        return bounds_of(self.workload, self.total)

    @property
    def rolls(self) -> bool:
        return self.workload.rolls

    def shortfalls(self, bounds: Bounds | None = None) -> list[Shortfall]:
        found = []
        for each in self._usages if self.replicas else ():
            if self.rolls:
                after = each.needed_after(self.replicas)
                during = each.needed_during(self.replicas, bounds or self.bounds)
            else:
                may_fit_later = each.new <= each.hard and (self.workload.pods or not each.lasting)
                after = during = 0 if may_fit_later else each.others + each.new
            if during > each.hard:
                found.append(Shortfall(each, after, during))
        return found

    def stall(self, bounds: Bounds | None = None) -> Stall | None:
        """On the nodes. There is none where they are unknown."""
        return (self._play(bounds) if bounds else self._run).stall

    def finishes(self, bounds: Bounds | None = None) -> bool:
        return not (
            self.refused
            or self.shortfalls(bounds)
            or self.stall(bounds)
            or self.claims_at_risk(bounds)
        )

    def claims_at_risk(self, bounds: Bounds | None = None) -> list[tuple[str, bool]]:
        """Those that one pod holds when another starts, and whether for itself alone.

        The scheduler does not keep a ReadWriteOnce claim's pods on one node.
        """
        workload, model = self.workload, self.model
        overlaps = workload.strategy and (bounds or self.bounds).unavailable < self.replicas
        if not self.rolls or not (overlaps or self.total > 1):
            return []
        together = (
            workload.spec.pinned
            or any(term.topology_key == HOSTNAME for term in workload.spec.affinity.attracting)
            or (self._placeable and model.placement.eligible(workload).bit_count() == 1)
        )
        claims = exclusive_claims(workload, model.inventory, model.neighbors)
        return [
            (claim.metadata.name, one_pod)
            for claim, one_pod in claims
            if one_pod or not (together or _is_local(claim))
        ]

    @cached_property
    def growth(self) -> Growth:
        """What the workload takes beyond today once it has rolled out. Nothing freed counts."""
        found: Growth = Counter()
        for each in self._usages if self.rolls else ():
            more = self.replicas * each.new - each.before
            found[self.workload.namespace, each.resource_quota, each.key] = more
        for node in self._run.nodes:
            found.update({(node, name): amount for name, amount in self.new.requests.items()})
        for node, pod in self._old_on_nodes if self._run.nodes and self._old else ():
            found.subtract({(node, name): amount for name, amount in pod.requests.items()})
        return +found

    @cached_property
    def new(self) -> Footprint:
        revision = self.workload.revision_of(self._done[0]) if self._done else "new"
        return self._footprint(self._written, revision)

    @cached_property
    def _written(self) -> PodResources:
        return self.changed or self.model.as_written(self.workload)

    def _footprint(self, written: PodResources, revision: str) -> Footprint:
        workload = self.workload
        admitted = self.model.inventory.admission(workload.namespace).defaulted(written)
        labels = dict(workload.labels)
        if workload.revision_label:
            labels[workload.revision_label] = revision
        return Footprint(admitted, workload.spec, labels)

    @cached_property
    def _present(self) -> Footprint:
        """Stands in for old pods where none is known."""
        return self._footprint(self.model.as_written(self.workload), "old")

    @cached_property
    def _running(self) -> list[objects.Pod]:
        placed = (pod for pod in self.workload.pods if pod.spec.node_name)
        return sorted(placed, key=lambda pod: (len(pod.metadata.name), pod.metadata.name))

    @cached_property
    def _done(self) -> list[objects.Pod]:
        """The new pods of a rollout that is under way."""
        revision_of = self.workload.revision_of
        if self.changed or len(set(map(revision_of, self._running))) < 2:
            return []
        fitting = [p for p in self._running if Footprint.of(p).charges == self._present.charges]
        if not fitting:
            return []
        newest = max(fitting, key=lambda pod: str(pod.metadata.creation_timestamp))
        return [pod for pod in fitting if revision_of(pod) == revision_of(newest)]

    @cached_property
    def _staying(self) -> list[objects.Pod]:
        update = self.workload.update_strategy
        partition = update.rolling_update.partition if update and not self._done else 0
        return self._done or self._running[:partition]

    @cached_property
    def _old(self) -> dict[int, objects.Pod]:
        staying = {id(pod) for pod in self._staying}
        return {id(pod): pod for pod in self._running if id(pod) not in staying}

    @cached_property
    def _usages(self) -> list[QuotaUsage]:
        workload, model = self.workload, self.model
        exists = workload.source.kind == "Pod" and workload.pods
        if exists or not model.inventory.admission(workload.namespace).resource_quotas:
            return []
        old = {Footprint.of(pod): 1 for pod in self._old.values()}
        pending = {Footprint.of(pod): 1 for pod in workload.pods if not pod.spec.node_name}
        if not workload.pods:
            old = {self._present: self.replicas}
        return [
            each._replace(
                others=each.others
                + self.beside.get((workload.namespace, each.resource_quota, each.key), 0)
            )
            for each in model.quotas.usages(workload, old, pending, self.new)
        ]

    @cached_property
    def _placeable(self) -> bool:
        return bool(
            self.rolls
            and not self.workload.spec.node_name
            and not self.workload.why_not_played
            and self.model.placement.eligible(self.workload)
        )

    def _simulation(self, new: Footprint, old: Sequence[Placed]) -> Simulation:
        model = self.model
        filters = Filters(
            self.workload, new, model.inventory, model.placement, model.neighbors, self._old
        )
        rules = [*filters.between_pods({pod for _, pod in old}), *filters.room(self.beside)]
        nodes = model.placement.open_nodes(self.workload)
        return Simulation(nodes, rules, new)

    @cached_property
    def _old_on_nodes(self) -> list[Placed]:
        if self.workload.kind == "DaemonSet":
            nodes = dict.fromkeys(self.model.placement.open_nodes(self.workload).names)
            if not self._running:
                return [Placed(node, self._present) for node in nodes]
            return [
                Placed(pod.spec.node_name, Footprint.of(pod))
                for pod in self._old.values()
                if pod.spec.node_name in nodes
            ]
        if self._running:
            return [Placed(pod.spec.node_name, Footprint.of(pod)) for pod in self._old.values()]
        all_at_once = Bounds(0, self.replicas)
        first = self._simulation(self._present, ()).play((), self.replicas, all_at_once, False)
        return [Placed(node, self._present) for node in first.nodes]

    @cached_property
    def _run(self) -> Run:
        return self._play(self.bounds)

    @cached_property
    def _new_pods(self) -> Simulation:
        return self._simulation(self.new, self._old_on_nodes)

    def _play(self, bounds: Bounds) -> Run:
        if not self._placeable:
            return Run([], None, False)
        simulation, old = self._new_pods, self._old_on_nodes
        if self.workload.kind == "DaemonSet":
            return simulation.on_each_node(old, surge=not bounds.unavailable)
        return simulation.outcome(old, self.replicas, bounds, self.workload.kind == "StatefulSet")


def _is_local(claim: objects.PersistentVolumeClaim) -> bool:
    """Such a volume's node affinity draws every pod to its node."""
    provisioner = claim.metadata.annotations.get("volume.kubernetes.io/storage-provisioner", "")
    names = f"{claim.spec.storage_class_name} {provisioner}".lower()
    return any(word in names for word in ("local", "hostpath", "lvm"))
