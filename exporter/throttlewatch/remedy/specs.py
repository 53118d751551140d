"""The objects of a cluster and of the user's files, as `recommend` takes them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from throttlewatch.demand.policy import NAMESPACE_ANNOTATIONS, strictest
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import PodResources, Resources
from throttlewatch.manifests.objects import KINDS, Object
from throttlewatch.patch.kubectl import Kubectl
from throttlewatch.patch.managers import Manager, manager_of
from throttlewatch.remedy.cluster import MODEL, Cluster, NotChecked, Obstacle, UnknownScaler
from throttlewatch.remedy.room import Room
from throttlewatch.remedy.workload import Workload
from throttlewatch.resources.change import Change
from throttlewatch.rollout import admission
from throttlewatch.rollout.effects import sentence
from throttlewatch.rollout.forecast import Model
from throttlewatch.rollout.inventory import Inventory, inventory_of
from throttlewatch.rollout.subject import Subject

NO_SPEC = NotChecked(MODEL, "the spec was not found")
_SHOWN_BY = {
    "Node": "room on the nodes",
    "Pod": "room beside the pods that run",
    "room": "room beside other namespaces' pods",
    "Namespace": "the namespaces' annotations",
    "LimitRange": "LimitRanges",
    "ResourceQuota": "ResourceQuotas",
    "HorizontalPodAutoscaler": "HPAs",
    "ScaledObject": "KEDA",
    "VerticalPodAutoscaler": "VPAs",
}


class Specs:
    """An object in the files replaces the cluster's. With neither, nothing is known."""

    def __init__(
        self,
        live: Inventory | None = None,
        written: Sequence[Object] | None = None,
        kubectl_options: Sequence[str] = (),
        unknown_scaler: Callable[[WorkloadKey], UnknownScaler | None] = lambda key: None,
        sees_scalers: bool = False,
    ) -> None:
        """`sees_scalers` says that the HPAs that run are known without the cluster."""
        running = [each for kind in KINDS for each in live.of_kind(kind)] if live else []
        self.inventory = self._live = live
        if live and written:
            self.inventory = Inventory(
                [*running, *written], live.lacking, True, can_grow=live.can_grow
            )
        elif written is not None and not live:
            self.inventory = inventory_of(written)
        self.kubectl_options = kubectl_options
        self._unknown_scaler, self._sees_scalers = unknown_scaler, sees_scalers
        self._managers = _managers([*(written or ()), *running])
        self._subjects: dict[WorkloadKey, Subject] = {}
        if self.inventory:
            model = Model(self.inventory)
            for spec in self.inventory.workloads:
                # Of a workload whose pods alone are known, the template is not.
                if spec.source.kind != "Pod" or spec.kind == "Pod":
                    kubectl = Kubectl(spec.namespace, kubectl_options)
                    self._subjects[spec.key] = Subject(spec, model, kubectl, {})

    def subject(self, key: WorkloadKey) -> Subject | None:
        return self._subjects.get(key.in_its_cluster)

    def completed(self, workload: Workload) -> Workload:
        """With its spec and its manager, where they are known."""
        manager = self._managers.get(workload.key.in_its_cluster, workload.manager)
        # An annotation that was set with kubectl counts too, where the files hold the Namespace.
        workload = _in_its_namespace(_in_its_namespace(workload, self._live), self.inventory)
        workload = workload._replace(kubectl_options=self.kubectl_options)
        if (subject := self.subject(workload.key)) is None:
            return workload._replace(manager=manager)
        spec, replicas = subject.workload, workload.replicas
        if spec.scaler:  # its minimum is not what runs
            spec.replicas = max(spec.replicas, len(spec.pods) or replicas)
        if spec.kind != "DaemonSet":
            replicas = max(1, spec.replicas)
        return with_spec(workload, subject)._replace(replicas=replicas, manager=manager)

    def cluster(self, key: WorkloadKey, node_load: float | None, room: Room) -> Cluster:
        if self.inventory is None:
            return Cluster(node_load)
        gaps, unknown = [*_gaps(self.inventory, self._sees_scalers)], self._unknown_scaler(key)
        if subject := self.subject(key):
            return ModelledCluster(node_load, unknown, gaps, subject=subject, room=room)
        return Cluster(node_load, unknown, [NO_SPEC, *gaps])


def with_spec(workload: Workload, subject: Subject) -> Workload:
    """Its values include the containers that a webhook adds, since an HPA counts them too."""
    written = subject.model.as_written(subject.workload)
    pod = subject.inventory.admission(subject.workload.namespace).defaulted(written)
    # The metrics have no memory request, and a guess would change the QoS class.
    first = pod.containers[0].desired if pod.containers else Resources()
    injected = [
        replace(each, desired=first.with_cpu(*(side.millicores for side in each.desired)))
        for each in workload.running.containers
        if each.name not in pod.values_by_name
    ]
    values = replace(pod, containers=(*pod.containers, *injected))
    guessed = tuple(each.name for each in injected)
    workload = _in_its_namespace(workload, subject.inventory)
    return workload._replace(values=values, spec=subject.workload, written=written, guessed=guessed)


def _in_its_namespace(workload: Workload, inventory: Inventory | None) -> Workload:
    own = inventory.namespace_annotations(workload.key.namespace) if inventory else {}
    defaults = {key: str(own[key]) for key in NAMESPACE_ANNOTATIONS if key in own}
    return workload._replace(inherited=strictest(workload.inherited, defaults))


@dataclass(kw_only=True)
class ModelledCluster(Cluster):
    """Answers by the model of admission and rollouts."""

    subject: Subject
    room: Room

    def why_a_limit_is_needed(self, change: Change) -> str | None:
        forecast = self.subject.model.forecast(self.subject.workload, change.rewritten)
        for effect in forecast.effects:
            needs_one = isinstance(effect, admission.LimitDefaulted | admission.LimitRequired) or (
                isinstance(effect, admission.ValueRequired) and effect.key.startswith("limits.")
            )
            if needs_one and effect.resource == "cpu":
                return sentence(effect)
        return None

    def within_ratio(self, values: PodResources) -> PodResources:
        written = self.subject.model.as_written(self.subject.workload).values_by_name
        policies = self.subject.inventory.admission(self.subject.workload.namespace)
        for effect in policies.review(values):
            if isinstance(effect, admission.RatioExceeded) and effect.resource == "cpu":
                limit = values.values_by_name[effect.container].limits.millicores
                if effect.container in written and (effect.container or limit):
                    values = values.with_cpu(effect.container, effect.sufficient_request, limit)
        return values

    def obstacles(self, change: Change) -> list[Obstacle]:
        return self.room.obstacles(self.subject, change)


def _gaps(inventory: Inventory, sees_scalers: bool) -> Iterator[NotChecked]:
    for kind, what in _SHOWN_BY.items():
        if kind in inventory.lacking:
            yield NotChecked(what, inventory.lacking[kind])
    if not inventory.live:
        scalers = "VPAs" if sees_scalers else "autoscalers"
        what = f"Namespaces, LimitRanges, ResourceQuotas and {scalers} outside the files"
        yield NotChecked(what, "give --context")


def _managers(objects: Iterable[Object]) -> dict[WorkloadKey, Manager]:
    found = {}
    for each in (each for each in objects if each.kind != "Pod"):
        if each.operator:
            found[each.key] = Manager(*each.operator)
        elif manager := manager_of(each.metadata.labels, each.metadata.annotations):
            found[each.key] = manager
    return found
