"""The labels that --labels.allow has put on workloads, for --selector and --group-by."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.history.pods import named_pods
from throttlewatch.kube.model.labels import series_label
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.selectors import Selector
from throttlewatch.prometheus.client import Labels, Prometheus
from throttlewatch.prometheus.scope import Scope
from throttlewatch.prometheus.slices import Slice
from throttlewatch.text import some


class ByLabel(NamedTuple):
    """--selector and --group-by, with the labels of the workloads once they have been read."""

    selector: Selector = Selector()
    group_by: str | None = None
    labels: Mapping[WorkloadKey, Labels] = {}

    @property
    def label_keys(self) -> list[str]:
        keys = (*(each.key for each in self.selector.requirements), self.group_by)
        return list(dict.fromkeys(filter(None, keys)))

    def selects(self, workload: WorkloadKey) -> bool:
        return self.selector.matches(self.labels.get(workload, {}))

    def group_of(self, workload: WorkloadKey) -> str | None:
        return self.labels.get(workload, {}).get(self.group_by or "")

    def groups_of(self, workloads: Collection[WorkloadKey]) -> list[str | None]:
        """Sorted, with None last for those that lack the label."""
        values = {self.group_of(each) for each in workloads}
        return sorted(values, key=lambda value: (value is None, value))

    def title(self, group: str | None) -> str:
        return f"Without {self.group_by}" if group is None else f"{self.group_by}={group}"

    async def read(
        self,
        prometheus: Prometheus,
        scope: Scope,
        workloads: Collection[WorkloadKey],
        slices: Sequence[Slice],
    ) -> "ByLabel":
        """A workload has the labels that most of its pods had last, so it is in one group."""
        if not self.label_keys:
            return self
        matches_now = await self._require_a_match(prometheus, scope, slices)
        found: dict[WorkloadKey, Labels] = {}
        for part in slices:  # the newest first
            if not (wanted := {each for each in workloads if each.kind and each not in found}):
                break
            narrow = scope.within(each.namespace for each in wanted)
            pods = f"last_over_time({named_pods(narrow, {e.name for e in wanted})}{part.each_step})"
            query = f"count by ({scope.workload_labels}, {self._names}) ({pods})"
            rows = await part.ask(prometheus, query)
            rows.sort(key=lambda row: (row[1][-1], len(row[0]), sorted(row[0].items())))
            latest = {scope.workload(labels): self._own(labels) for labels, _ in rows}
            found |= {key: labels for key, labels in latest.items() if key in wanted}
        if not (matches_now or any(map(self.selector.matches, found.values()))):
            raise UserError(
                f"no pod matches --selector {self.selector.text} now, although some did; "
                "--group-by shows the present labels"
            )
        return self._replace(labels=found)

    @property
    def _names(self) -> str:
        return ", ".join(map(series_label, self.label_keys))

    def _own(self, labels: Labels) -> Labels:
        return {k: labels[series_label(k)] for k in self.label_keys if series_label(k) in labels}

    async def _require_a_match(
        self, prometheus: Prometheus, scope: Scope, slices: Sequence[Slice]
    ) -> bool:
        """Or a typing error would read as "nothing was throttled". Returns whether one runs now."""
        seen: list[Labels] = []
        missing = self.label_keys
        for part in (each for whole in slices for each in whole.pieces(scope.steps_for_all_pods)):
            pods = f"last_over_time({scope.series('pod_info')}{part.whole})"
            rows = await prometheus.query(f"group by ({self._names}) ({pods})", part.last)
            seen += (self._own(labels) for labels, _ in rows)
            missing = [key for key in missing if not any(key in each for each in seen)]
            if not missing and any(map(self.selector.matches, seen)):
                return part == slices[0]
        if missing:
            raise UserError(
                f"no pod in Prometheus has the label {missing[0]}; add it to the chart's "
                "labels.allow, and put it on the pods or their namespaces"
            )
        values = sorted({f"{key}={value}" for each in seen for key, value in each.items()})
        raise UserError(
            f"no pod matches --selector {self.selector.text}; there are {some(values, 8)}"
        )
