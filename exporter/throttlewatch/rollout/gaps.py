"""Objects that apply to no workload that was read, and rollouts that cannot be told."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence

from throttlewatch.manifests.objects import Object
from throttlewatch.manifests.scaling import TargetRef
from throttlewatch.rollout.bounds import bounds_of
from throttlewatch.rollout.controllers import SCALER_KINDS, target_of
from throttlewatch.rollout.workload import WorkloadSpec

_CHECKS = {
    "Service": ("no-readiness-probe", "no-prestop"),
    "PodDisruptionBudget": ("pdb-blocks-eviction",),
    "HorizontalPodAutoscaler": ("pdb-blocks-eviction",),
    "ScaledObject": ("pdb-blocks-eviction",),
    "VerticalPodAutoscaler": ("no-requests", "limit-without-request"),
    "LimitRange": ("admission-refused",),
    "ResourceQuota": ("admission-refused", "surge-blocked"),
}
_MOST_NAMES = 5


def unknown_scalers(lacking: Mapping[str, str]) -> list[tuple[str, str]]:
    """The checks still run, on the replicas and the requests as they are written."""
    return [
        (check, f"in part: {lacking[kind]}")
        for kind in (*SCALER_KINDS, "VerticalPodAutoscaler")
        if kind in lacking
        for check in _CHECKS[kind]
    ]


class Gaps:
    """Collects such objects, with one reason for those of a namespace that are alike."""

    def __init__(self, workloads: Sequence[WorkloadSpec], live: bool) -> None:
        self._live = live
        self._keys = {each.key for each in workloads}
        self._by_name = {(each.kind, each.name): each for each in workloads}
        self._namespaces = {each.namespace for each in workloads}
        self._names: dict[tuple[str, str, str, tuple[str, ...]], list[str]] = defaultdict(list)

    def selects_nothing(self, each: Object, elsewhere: Sequence[WorkloadSpec]) -> None:
        """`elsewhere` has what it would select in other namespaces."""
        self._add(each, "no pod matches the selector", elsewhere[0].namespace if elsewhere else "")

    def lacks_a_selector(self, pdb: Object) -> None:
        self._add(pdb, "it has no selector, so it selects no pod", "")

    def check_rollout(self, workload: WorkloadSpec, claims: Container[str], nodes: bool) -> None:
        """`claims` are those of its namespace that were read."""
        place = workload.namespace, workload.kind
        if not workload.spec.containers:
            why = "it has no containers, so it may be a patch"
            self._names[*place, why, ("all",)].append(workload.name)
        if not (workload.rolls and workload.replicas):
            return
        if nodes and workload.why_not_played:
            self._names[*place, workload.why_not_played, ("surge-blocked",)].append(workload.name)
        unread = [name for name in workload.spec.claim_names if name not in claims]
        alone = workload.replicas == 1 and bounds_of(workload, 1).unavailable
        if unread and not (alone or self._live):
            why = f"its PersistentVolumeClaim {unread[0]} was not read"
            self._names[*place, why, ("surge-blocked",)].append(workload.name)

    def check_reference(self, each: Object, target: TargetRef) -> None:
        # In a cluster, an autoscaler's target that was not read has no pods.
        if target_of(each, target) not in self._keys and (each.kind == "Rollout" or not self._live):
            named = self._by_name.get((target.kind, target.name))
            why = f"its {target.kind} {target.name} was not read"
            self._add(each, why, named.namespace if named else "")

    def check_namespace(self, each: Object) -> None:
        own, others = each.metadata.namespace, self._namespaces
        if not (self._live or others):
            self._add(each, "no workload is read or built together with it", "")
        # Between two named namespaces, -n changes nothing.
        unnamed = own == "default" or "default" in others
        if not self._live and others and own not in others and unnamed:
            self._add(each, "no workload is there", min(others) if own == "default" else "default")

    def reasons(self) -> list[tuple[str, str]]:
        found = []
        for (namespace, kind, why, checks), names in sorted(self._names.items()):
            listed = ", ".join(sorted(names)[:_MOST_NAMES])
            if len(names) > _MOST_NAMES:
                listed += f" and {len(names) - _MOST_NAMES} more"
            found += [(check, f"{kind} {listed} in {namespace}: {why}") for check in checks]
        return found

    def _add(self, each: Object, why: str, likely_namespace: str) -> None:
        if likely_namespace and not self._live:
            # Charts often name the namespace in only some templates, and either may be the one.
            meant = each.metadata.namespace if likely_namespace == "default" else likely_namespace
            why += f"; if the files are meant for {meant}, pass -n {meant}"
        checks = _CHECKS.get(each.kind, ("all",))
        self._names[each.metadata.namespace, each.kind, why, checks].append(each.metadata.name)
