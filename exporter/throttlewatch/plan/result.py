"""A plan: one recommendation for each workload. docs/api.md describes it as JSON."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from throttlewatch.history.labels import ByLabel
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import Json, Resources
from throttlewatch.patch.change import Edits
from throttlewatch.remedy import paste
from throttlewatch.remedy.cluster import NotChecked
from throttlewatch.remedy.recommend import Recommendation
from throttlewatch.remedy.run_words import runs_json
from throttlewatch.remedy.specs import NO_SPEC, Specs
from throttlewatch.resources.prices import Prices, totals_of
from throttlewatch.text import some


class Unchanged(NamedTuple):
    """A container for which nothing is proposed, although one might expect it."""

    workload: WorkloadKey
    container: str | None
    reason: str


@dataclass
class Plan:
    """The most harmful throttling comes first."""

    changes: list[Recommendation]
    blocked: list[Recommendation]
    unchanged: list[Unchanged]
    not_checked: list[str]
    kubectl_options: Sequence[str]
    by_label: ByLabel = field(default_factory=ByLabel)
    prices: Prices = field(default_factory=Prices)
    edits: Edits | None = None
    not_in_files: dict[WorkloadKey, str] = field(default_factory=dict)  # with the reason
    # What the files give for each container, where that is not what runs.
    files_differ: dict[WorkloadKey, dict[str | None, Resources]] = field(default_factory=dict)

    @classmethod
    def of(cls, found: Sequence[Recommendation], specs: Specs, by_label: ByLabel) -> "Plan":
        """The workloads that are not selected have still taken their room in the cluster."""
        found = [each for each in found if by_label.selects(each.workload.key)]
        changes = [each for each in found if each.change and not each.blocked]
        unchanged = [
            Unchanged(each.workload.key, name, reason)
            for each in found
            for name, reason in each.reasons.items()
            if name not in each.change.names
        ]
        for each in changes:
            if (
                (cluster := each.workload.key.cluster)
                and not specs.inventory
                and paste.commands(each)
            ):
                each.warnings.append(
                    f"These values are for cluster {cluster}. Add its --context to the command."
                )
        blocked = [each for each in found if each.blocked]
        not_checked = [*_not_checked(changes)]
        return cls(changes, blocked, unchanged, not_checked, specs.kubectl_options, by_label)

    def commands(self, recommendation: Recommendation) -> list[str]:
        return paste.commands(recommendation, self.kubectl_options)

    def document(self) -> Json:
        document: Json = {
            "changes": [row for each in self.changes for row in self._rows(each)],
            "blocked": [row for each in self.blocked for row in self._rows(each)],
            "unchanged": [
                {
                    **self._identity(each.workload),
                    "container": each.container,
                    "reason": each.reason,
                    "files_differ": self._in_files(each.workload, each.container),
                }
                for each in self.unchanged
            ],
            "totals": self._totals(self.changes),
            "files": [each.path for each in self.edits.files] if self.edits else [],
            "not_checked": self.not_checked,
        }
        if self.by_label.group_by:
            document["groups"] = [
                {"group": group, "workloads": len(own), "totals": self._totals(own)}
                for group, own in by_group(self.changes, self.by_label).items()
            ]
        return document

    def _totals(self, changes: Sequence[Recommendation]) -> dict[str, float]:
        return totals_of([each.more_requested for each in changes], self.prices)

    def _identity(self, key: WorkloadKey) -> Json:
        group = {"group": self.by_label.group_of(key)} if self.by_label.group_by else {}
        return {**key.document(), **group}

    def _rows(self, recommendation: Recommendation) -> Iterator[Json]:
        workload, change = recommendation.workload, recommendation.change
        for name in change.names:
            row: Json = {**self._identity(workload.key), "container": name}
            for prefix, (requests, limits) in zip(("present_", ""), change.of(name), strict=True):
                row[f"{prefix}request_cores"] = requests.cores or None
                row[f"{prefix}limit_cores"] = limits.cores
                row[f"{prefix}memory_request_bytes"] = (
                    requests.memory_bytes if workload.spec else None
                )
                row[f"{prefix}memory_limit_bytes"] = limits.memory_bytes if workload.spec else None
            seen, runs = recommendation.seen(name), recommendation.runs(name)
            release, undone = (
                recommendation.release_paid_for(name),
                recommendation.lowering_undone(name),
            )
            yield row | {
                "limit_is_next_step": recommendation.is_step(name),
                "present_qos": change.qos[0],
                "qos": change.qos[1],
                "replicas": workload.replicas,
                "autoscaler_targets": [each.document() for each in change.targets],
                "manager": workload.manager and workload.manager._asdict(),
                "evidence": seen and seen._asdict(),
                "pays_for_release": release and release._asdict(),
                "undoes_lowering": undone and {"at": undone.at, "outcome": undone.trouble},
                "runs": runs and runs_json(runs, row["limit_cores"]),
                "warnings": recommendation.warnings,
                "commands": self.commands(recommendation),
                "not_in_files_because": self.not_in_files.get(workload.key),
                "files_differ": self._in_files(workload.key, name),
            }

    def _in_files(self, key: WorkloadKey, name: str | None) -> Json | None:
        if (own := self.files_differ.get(key, {}).get(name)) is None:
            return None
        return {"request_cores": own.requests.cores, "limit_cores": own.limits.cores}


def by_group(
    changes: Sequence[Recommendation], by_label: ByLabel
) -> dict[str | None, list[Recommendation]]:
    groups = by_label.groups_of([each.workload.key for each in changes])
    return {g: [e for e in changes if by_label.group_of(e.workload.key) == g] for g in groups}


def _not_checked(changes: Sequence[Recommendation]) -> Iterator[str]:
    """Each gap once, with its workloads unless it is the same for all."""
    titles: dict[NotChecked, list[str]] = defaultdict(list)
    for each in changes:
        for gap in each.not_checked:
            titles[gap].append(each.workload.key.title)
    for gap in sorted(titles, key=lambda gap: gap != NO_SPEC):
        if len(titles[gap]) == len(changes) and gap != NO_SPEC:
            yield f"{gap.what}: {gap.why}"
        else:
            yield f"{gap.what} of {some(titles[gap])}: {gap.why}"
