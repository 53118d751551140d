"""Audits each kustomization and chart by itself, and the plain files together."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from throttlewatch.audit.checks.demand import Histories
from throttlewatch.audit.files import Manifests, Written
from throttlewatch.audit.finding import SEVERITIES, Finding, NotChecked
from throttlewatch.audit.gate import Pods, with_a_limit
from throttlewatch.audit.run import Result, run_checks
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.selectors import Selector, equal_to
from throttlewatch.manifests.objects import Controller, Object, Pod, PodDisruptionBudget, Service
from throttlewatch.rollout.inventory import inventory_of
from throttlewatch.rollout.label_index import LabelIndex
from throttlewatch.text import some

_PLAIN = "the plain files"


class _Environment(NamedTuple):
    name: str | None  # None for the plain files
    written: Sequence[Written]
    own: Collection[WorkloadKey] | None = None  # its workloads, where others are only context


def audit_manifests(
    manifests: Manifests, ignored: Collection[str] = (), histories: Histories | None = None
) -> Result:
    """What several environments have in common is reported once."""
    findings: dict[Finding, list[str]] = defaultdict(list)
    lacking: dict[NotChecked, list[str]] = defaultdict(list)
    environments, workloads = list(_environments(manifests)), 0
    for name, written, own in environments:
        lines = {each.object.key: each.line for each in written}
        result = run_checks(
            inventory_of([each.object for each in written]),
            ignored,
            among=own,
            lines=lines,
            histories=histories,
        )
        workloads += result.workloads
        for finding in dict.fromkeys(result.findings):
            findings[finding] += [name] if name else []
        for each in dict.fromkeys(result.not_checked):
            lacking[each].append(name or _PLAIN)
    merged = (each._replace(built_from=tuple(names)) for each, names in findings.items())
    not_checked = [
        each if len(names) == len(environments) else _only_in(each, names)
        for each, names in lacking.items()
    ]
    ordered = sorted(merged, key=lambda finding: SEVERITIES.index(finding.severity))
    return Result(ordered, not_checked, workloads, manifests.skipped)


def limited_workloads(manifests: Manifests) -> Pods:
    inventories = (
        inventory_of([e.object for e in own.written]) for own in _environments(manifests)
    )
    return [pod for each in inventories for pod in with_a_limit(each)]


def _only_in(each: NotChecked, names: Sequence[str]) -> NotChecked:
    return each._replace(reason=f"{each.reason}, for {some(names)}")


def _environments(manifests: Manifests) -> Iterator[_Environment]:
    """Plain files describe the cluster of every build: its nodes, its ResourceQuotas and so on."""
    plain = manifests.plain
    if not manifests.builds:
        yield from [_Environment(None, plain)] if plain or not manifests.skipped else []
        return
    selects_plain = _Workloads(plain).selected_by
    shared = [
        each for each in plain if not (_makes_pods(each.object) or selects_plain(each.object))
    ]
    adopted: set[WorkloadKey] = set()
    for source, own in manifests.builds:
        workloads, keys = _Workloads(own), {each.object.key for each in own}
        context = [
            each
            for each in shared
            if each.object.key not in keys
            and (workloads.keys or each.object.kind not in ("ResourceQuota", "LimitRange"))
            and (_selector(each.object) is None or workloads.selected_by(each.object))
        ]
        adopted |= {each.object.key for each in context if _selector(each.object) is not None}
        if own:
            yield _Environment(source.path, [*context, *own], workloads.keys)
    rest = [each for each in plain if each.object.key not in adopted]
    if any(isinstance(o, Controller | Pod) or _selector(o) is not None for o, _ in rest):
        yield _Environment(None, rest)


class _Workloads:
    def __init__(self, written: Sequence[Written]) -> None:
        found = inventory_of([e.object for e in written if _makes_pods(e.object)]).workloads
        self.keys = {each.key for each in found}
        self._index = LabelIndex((each.namespace, each.labels, each) for each in found)

    def selected_by(self, each: Object) -> bool:
        selector = _selector(each)
        return selector is not None and bool(self._index.find(each.metadata.namespace, selector))


def _makes_pods(each: Object) -> bool:
    """A pod that runs is a fact about the cluster."""
    return isinstance(each, Controller) or (isinstance(each, Pod) and not each.status.phase)


def _selector(each: Object) -> Selector | None:
    if isinstance(each, Service) and each.spec.selector:
        return equal_to(each.spec.selector)
    if isinstance(each, PodDisruptionBudget) and each.spec.selector:
        return each.spec.selector.selector
    return None
