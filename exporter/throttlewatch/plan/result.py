"""A plan. docs/plan.md describes it as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from throttlewatch.history.needs import Evidence
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import Json, Resources
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.patch.change import Edits, Patch
from throttlewatch.patch.managers import Manager


class ContainerChange(NamedTuple):
    """New values for one container, or for spec.resources if `name` is None."""

    name: str | None
    before: Resources
    after: Resources
    evidence: Evidence | None
    is_step: bool  # its demand is hidden, so the limit is one to try
    block: str  # its `resources`, as YAML


class TargetChange(NamedTuple):
    """An autoscaler's target, in percent of the request, which moves with the request."""

    kind: str
    name: str
    resource: str
    container: str | None
    present_percent: int
    percent: int


@dataclass
class WorkloadPlan:
    """Everything that changes for one workload."""

    workload: WorkloadKey
    containers: Sequence[ContainerChange]
    change: Patch
    replicas: int
    harm: float
    more_requested: Amounts  # by each pod; negative where it is freed
    qos: tuple[str, str]  # before and after
    manager: Manager | None = None
    targets: Sequence[TargetChange] = ()
    warnings: list[str] = field(default_factory=list)  # a command may follow on a second line
    commands: Sequence[str] = ()
    not_in_files: str | None = None  # why

    @property
    def title(self) -> str:
        return title_of(self.workload)


class Unchanged(NamedTuple):
    """A container for which nothing is proposed, although one might expect it."""

    workload: WorkloadKey
    container: str | None
    reason: str


@dataclass
class Plan:
    """The changes, the most harmful throttling first."""

    changes: list[WorkloadPlan] = field(default_factory=list)
    blocked: list[WorkloadPlan] = field(default_factory=list)  # they would not roll out
    unchanged: list[Unchanged] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    edits: Edits | None = None

    def totals(self) -> dict[str, float]:
        """Of requests, over all replicas."""
        cores = [p.replicas * (p.more_requested.cores or 0) for p in self.changes]
        memory = [p.replicas * (p.more_requested.memory_bytes or 0) for p in self.changes]
        return {
            "cores_added": round(sum(max(0, each) for each in cores), 3),
            "cores_freed": round(sum(max(0, -each) for each in cores), 3),
            "memory_bytes_added": sum(max(0, each) for each in memory),
            "memory_bytes_freed": sum(max(0, -each) for each in memory),
        }

    def document(self) -> Json:
        return {
            "changes": [row for each in self.changes for row in _rows(each)],
            "blocked": [row for each in self.blocked for row in _rows(each)],
            "unchanged": [
                {**_identity(each.workload, each.container), "reason": each.reason}
                for each in self.unchanged
            ],
            "totals": self.totals(),
            "files": [each.path for each in self.edits.files] if self.edits else [],
            "not_checked": self.not_checked,
        }


def title_of(workload: WorkloadKey) -> str:
    path = "/".join(filter(None, [workload.cluster, workload.namespace, workload.name]))
    return f"{workload.kind or 'Pod'} {path}"


def _identity(workload: WorkloadKey, container: str | None) -> Json:
    return {
        "cluster": workload.cluster or None,
        "namespace": workload.namespace,
        "workload_kind": workload.kind or None,
        "workload": workload.name,
        "container": container,
    }


def _rows(plan: WorkloadPlan) -> Iterator[Json]:
    for each in plan.containers:
        row = _identity(plan.workload, each.name)
        for prefix, (requests, limits) in (("present_", each.before), ("", each.after)):
            row[f"{prefix}request_cores"] = requests.cores or None
            row[f"{prefix}limit_cores"] = limits.cores
            row[f"{prefix}memory_request_bytes"] = requests.memory_bytes
            row[f"{prefix}memory_limit_bytes"] = limits.memory_bytes
        yield row | {
            "limit_is_next_step": each.is_step,
            "present_qos": plan.qos[0],
            "qos": plan.qos[1],
            "replicas": plan.replicas,
            "autoscaler_targets": [target._asdict() for target in plan.targets],
            "manager": plan.manager and plan.manager._asdict(),
            "evidence": each.evidence and each.evidence._asdict(),
            "warnings": plan.warnings,
            "commands": plan.commands,
            "not_in_files_because": plan.not_in_files,
        }
