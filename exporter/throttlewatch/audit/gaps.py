"""What the checks cannot tell, such as of kinds not read, or objects that apply to nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from throttlewatch.audit.finding import Check, NotChecked
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.selectors import equal_to
from throttlewatch.manifests.objects import KINDS, Controller, Object
from throttlewatch.rollout.bounds import bounds_of
from throttlewatch.rollout.controllers import SCALER_KINDS, target_of
from throttlewatch.rollout.inventory import Inventory
from throttlewatch.rollout.label_index import LabelIndex
from throttlewatch.rollout.workload import WorkloadSpec
from throttlewatch.text import some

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


class _Gap(NamedTuple):
    key: WorkloadKey
    why: str
    checks: tuple[str, ...]


def unread(inventory: Inventory, checks: Sequence[Check]) -> Iterator[NotChecked]:
    """For the kinds that could not be read, and the objects that a namesake replaced."""
    lacking = inventory.lacking
    for kind, described in KINDS.items():
        if described.model is Controller and kind in lacking:
            yield NotChecked("all", f"for each {kind} without pods: {lacking[kind]}")
    for old, new in inventory.replaced:
        reason = (
            f"{old.kind} {old.metadata.name} of {old.file} is replaced by that of {new.file}; "
            "audit one environment at a time"
        )
        yield NotChecked("all", reason)
    for check in checks:
        if reasons := [lacking[kind] for kind in check.needs if kind in lacking]:
            yield NotChecked(check.id, reasons[0])
        elif reasons := [lacking[kind] for kind in check.uses if kind in lacking]:
            yield NotChecked(check.id, f"in part: {reasons[0]}")


def gaps_of(inventory: Inventory, only: WorkloadKey | None = None) -> Iterator[NotChecked]:
    """What applies to no workload says nothing of the `only` one."""
    # The checks still run, on the replicas and the requests as they are written.
    for kind in (*SCALER_KINDS, "VerticalPodAutoscaler"):
        if reason := inventory.lacking.get(kind):
            yield from (NotChecked(check, f"in part: {reason}") for check in _CHECKS[kind])
    workloads = [each for each in inventory.workloads if only in (None, each.key)]
    yield from _grouped([gap for each in workloads for gap in _of_rollout(inventory, each)])
    if only is None:
        yield from _grouped(
            [
                *_unused_selectors(inventory),
                *_unread_targets(inventory),
                *_unused_policies(inventory),
            ]
        )


def _grouped(gaps: Sequence[_Gap]) -> Iterator[NotChecked]:
    """One reason for the objects of a namespace that are alike."""
    alike = defaultdict(list)
    for key, why, checks in gaps:
        alike[key.namespace, key.kind, why, checks].append(key.name)
    for (namespace, kind, why, checks), names in sorted(alike.items()):
        reason = f"{kind} {some(sorted(names), _MOST_NAMES)} in {namespace}: {why}"
        yield from (NotChecked(check, reason) for check in checks)


def _of_rollout(inventory: Inventory, workload: WorkloadSpec) -> Iterator[_Gap]:
    if not workload.spec.containers:
        yield _Gap(workload.key, "it has no containers, so it may be a patch", ("all",))
    if not (workload.rolls and workload.replicas):
        return
    if inventory.nodes and workload.why_not_played:
        yield _Gap(workload.key, workload.why_not_played, ("surge-blocked",))
    read = {each.metadata.name for each in inventory.claims_of(workload)}
    missing = [name for name in workload.spec.claim_names if name not in read]
    alone = workload.replicas == 1 and bounds_of(workload, 1).unavailable
    if missing and not (alone or inventory.live):
        why = f"its PersistentVolumeClaim {missing[0]} was not read"
        yield _Gap(workload.key, why, ("surge-blocked",))


def _unused_selectors(inventory: Inventory) -> Iterator[_Gap]:
    used = {each.key for group in inventory.services.values() for each in group}
    used |= {each.pdb.key for group in inventory.pdbs.values() for each in group}
    written = [] if inventory.live else inventory.workloads
    namespaces = LabelIndex(("", each.pod_labels, each.namespace) for each in written)
    for each, selector in (
        *((each, equal_to(each.spec.selector)) for each in inventory.selecting_services),
        *((each, each.spec.selector.selector) for each in inventory.selecting_pdbs),
    ):
        if each.key not in used:
            elsewhere = next(iter(namespaces.find("", selector)), None)
            yield _unused(each, "no pod matches the selector", elsewhere)
    for each in inventory.of_kind("PodDisruptionBudget"):
        if not each.spec.selector:
            yield _unused(each, "it has no selector, so it selects no pod")


def _unread_targets(inventory: Inventory) -> Iterator[_Gap]:
    references = [
        (each, ref)
        for each in inventory.of_kind("Rollout")
        if (ref := each.spec.workload_ref) and target_of(each, ref) not in inventory.controllers
    ]
    namespaces = {}
    if not inventory.live:  # in a cluster, an autoscaler's target that was not read has no pods
        scalers = (each for kind in SCALER_KINDS for each in inventory.of_kind(kind))
        references += [(each, each.spec.scale_target_ref) for each in scalers]
        namespaces = {(each.kind, each.name): each.namespace for each in inventory.workloads}
    keys = {each.key for each in inventory.workloads}
    for each, target in references:
        if target_of(each, target) not in keys:
            why = f"its {target.kind} {target.name} was not read"
            yield _unused(each, why, namespaces.get((target.kind, target.name)))


def _unused_policies(inventory: Inventory) -> Iterator[_Gap]:
    if inventory.live:
        return
    used = {each.namespace for each in inventory.workloads}
    for each in (*inventory.of_kind("LimitRange"), *inventory.of_kind("ResourceQuota")):
        own = each.metadata.namespace
        if not used:
            yield _unused(each, "no workload is read or built together with it")
        # Between two named namespaces, -n changes nothing.
        elif own not in used and (own == "default" or "default" in used):
            yield _unused(
                each, "no workload is there", min(used) if own == "default" else "default"
            )


def _unused(each: Object, why: str, likely_namespace: str | None = None) -> _Gap:
    if likely_namespace:
        # Charts often name the namespace in only some templates, and either may be the one.
        meant = each.metadata.namespace if likely_namespace == "default" else likely_namespace
        why += f"; if the files are meant for {meant}, pass -n {meant}"
    return _Gap(each.key, why, _CHECKS.get(each.kind, ("all",)))
