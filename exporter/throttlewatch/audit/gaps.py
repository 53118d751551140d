"""Objects that apply to no workload that was read, and so were not checked."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from throttlewatch.audit.controllers import SCALER_KINDS, target_of
from throttlewatch.audit.objects import Object
from throttlewatch.audit.scaling import TargetRef
from throttlewatch.audit.workload import AuditedWorkload

_CHECKS = {
    "Service": ("no-readiness-probe", "no-prestop"),
    "PodDisruptionBudget": ("pdb-blocks-eviction",),
    "HorizontalPodAutoscaler": ("pdb-blocks-eviction",),
    "ScaledObject": ("pdb-blocks-eviction",),
    "VerticalPodAutoscaler": ("no-requests", "limit-without-request"),
    "LimitRange": ("admission-refused",),
    "ResourceQuota": ("admission-refused", "surge-blocked"),
    "Rollout": ("all",),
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

    def __init__(self, workloads: Sequence[AuditedWorkload], live: bool) -> None:
        self._live = live
        self._keys = {each.key for each in workloads}
        self._by_name = {(each.kind, each.name): each for each in workloads}
        self._namespaces = {each.namespace for each in workloads}
        self._names: dict[tuple[str, str, str], list[str]] = defaultdict(list)

    def selects_nothing(self, each: Object, elsewhere: Sequence[AuditedWorkload]) -> None:
        """`elsewhere` has what it would select in other namespaces."""
        self._add(each, "no pod matches the selector", elsewhere[0].namespace if elsewhere else "")

    def check_reference(self, each: Object, target: TargetRef) -> None:
        # In a cluster, an autoscaler's target that was not read has no pods.
        if target_of(each, target) not in self._keys and (each.kind == "Rollout" or not self._live):
            named = self._by_name.get((target.kind, target.name))
            why = f"its {target.kind} {target.name} was not read"
            self._add(each, why, named.namespace if named else "")

    def check_namespace(self, each: Object) -> None:
        if not self._live and self._namespaces and each.metadata.namespace not in self._namespaces:
            self._add(each, "no workload is there", min(self._namespaces))

    def reasons(self) -> list[tuple[str, str]]:
        found = []
        for (namespace, kind, why), names in sorted(self._names.items()):
            listed = ", ".join(sorted(names)[:_MOST_NAMES])
            if len(names) > _MOST_NAMES:
                listed += f" and {len(names) - _MOST_NAMES} more"
            found += [(check, f"{kind} {listed} in {namespace}: {why}") for check in _CHECKS[kind]]
        return found

    def _add(self, each: Object, why: str, likely_namespace: str) -> None:
        if likely_namespace and not self._live:
            # Charts often name the namespace in only some templates, and either may be the one.
            meant = each.metadata.namespace if likely_namespace == "default" else likely_namespace
            why += f"; if the files are meant for {meant}, pass -n {meant}"
        self._names[each.metadata.namespace, each.kind, why].append(each.metadata.name)
