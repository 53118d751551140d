"""Holds the files against what runs. Only what is shown to be its source may be edited."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from throttlewatch.gitops.repository import Repository
from throttlewatch.history.running import Running, RunningScaler
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import PodResources, Resources
from throttlewatch.kube.model.quantities import RESOURCES, format_amount
from throttlewatch.manifests.objects import Scaler
from throttlewatch.remedy import running, support
from throttlewatch.remedy.cluster import UnknownScaler
from throttlewatch.remedy.fleet import Case
from throttlewatch.remedy.recommend import Recommendation
from throttlewatch.remedy.specs import Specs
from throttlewatch.remedy.workload import Workload
from throttlewatch.rollout.controllers import SCALER_KINDS
from throttlewatch.rollout.inventory import Inventory
from throttlewatch.text import some

_GIVE_ITS_FILE = "Give -f the file that sets its target, or wait until that has rolled out."


class Difference(NamedTuple):
    """The files of a workload give other values than those that run."""

    in_files: dict[str | None, Resources]  # of the containers that differ
    reason: str


class Guard:
    """For the workloads of one cluster."""

    def __init__(
        self, files: Repository, cluster: str, now: Running, live: Inventory | None
    ) -> None:
        self._files, self._now = files, now
        self._live = Specs(live) if live else None
        self._cluster_shows_scalers = bool(live and live.lacking.keys().isdisjoint(SCALER_KINDS))
        self.objects = files.objects(cluster)
        self._written = Specs(None, self.objects)
        self.sees_scalers = cluster in now.clusters_with_scalers

    def checked(
        self, case: Case, recommended: Callable[[Case], Recommendation]
    ) -> tuple[Case, Difference | None]:
        """Where the files differ and do not meet the need, the case gets the values that run."""
        workload = case.workload
        if not self._written.subject(workload.key):
            return case, None
        runs = self._what_runs(workload)
        names = [
            n for n, own in workload.values.values_by_name.items() if own != runs.values_by_name[n]
        ]
        if not names:
            return case, None
        in_files = {name: workload.values.values_by_name[name].defaulted() for name in names}
        reason = _reason(workload, names[0], runs.values_by_name[names[0]])
        as_it_runs = case._replace(workload=workload._replace(values=runs, written=runs))
        if waiting := running.not_rolled_out(workload, case.evidence):
            case = case._replace(workload=workload._replace(overridden=waiting))
        elif not (as_written := recommended(case)).change and recommended(as_it_runs).change:
            said = {names[0]: f"Its files need no change, but {reason}"}
            case = case._replace(workload=workload._replace(overridden=as_written.reasons | said))
        elif not any(support.limits_that_do_not_run(workload, case.evidence)):
            case = as_it_runs
        return case, Difference(in_files, reason)

    def unknown_scaler(self, key: WorkloadKey) -> UnknownScaler | None:
        """Why the target that runs could not be moved with a request."""
        # Where the HPAs that run are known, no file can hide one.
        is_seen = key.cluster in self._now.clusters_with_scalers or self._cluster_shows_scalers
        if not is_seen and (unread := self._files.unread(key)):
            return UnknownScaler(
                f"{some(unread)} could not be read, and may hold its autoscaler",
                "Mend that file, or leave it out of -f if it has none.",
            )
        if not (subject := self._written.subject(key)):
            return None
        written, runs = subject.workload.scaler, self._running_scaler(key)
        if runs and runs.targets and not written:
            return UnknownScaler(
                f"its autoscaler {runs.name} is in none of the files", _GIVE_ITS_FILE
            )
        if runs and written and runs.targets != _targets(written):
            ours, theirs = _in_words(_targets(written)), _in_words(runs.targets)
            why = f"its autoscaler {runs.name} runs with {theirs}, and the files give {ours}"
            return UnknownScaler(why, _GIVE_ITS_FILE)
        if written and (cause := self._files.why_its_scaler_cannot_move(key)):
            return UnknownScaler(cause, "Give --context, or give -f only the files of one cluster.")
        return None

    def targets_of(self, key: WorkloadKey) -> list[tuple[str, int]]:
        """Those of its autoscaler in the files."""
        subject = self._written.subject(key)
        return _targets(subject.workload.scaler) if subject and subject.workload.scaler else []

    def _what_runs(self, workload: Workload) -> PodResources:
        """The files' values, but for those that are known to differ."""
        runs = workload.values
        if self._live and (subject := self._live.subject(workload.key)):
            template = subject.inventory.admitted(subject.workload).values_by_name
            for name, own in workload.values.values_by_name.items():
                if name in template and template[name].defaulted() != own.defaulted():
                    runs = runs.with_values(name, template[name])
            return runs
        for container in running.differing(workload.values, workload.running, workload.spec):
            request, limit = (
                side.millicores for side in workload.running.values_by_name[container]
            )
            own = workload.values.values_by_name[container].defaulted()
            if not own.limits.millicores and limit == workload.limit(None):
                limit = None  # it is the pod's
            runs = runs.with_cpu(
                container, request or _at_most(own.requests.millicores, limit), limit
            )
        return runs

    def _running_scaler(self, key: WorkloadKey) -> RunningScaler | None:
        subject = self._live.subject(key) if self._live else None
        if subject and (scaler := subject.workload.scaler):
            return RunningScaler(scaler.metadata.name, _targets(scaler))
        return self._now.scalers.get(key)


def _reason(workload: Workload, name: str | None, runs: Resources) -> str:
    written, said = workload.values.values_by_name[name].defaulted(), []
    for side, ours, theirs in zip(("request", "limit"), written, runs.defaulted(), strict=True):
        for resource in (each for each in RESOURCES if ours.of(each) != theirs.of(each)):
            in_files, in_cluster = (
                format_amount(resource, amount) if amount else "none"
                for amount in (ours.of(resource), theirs.of(resource))
            )
            what = f"{resource.replace('cpu', 'CPU')} {side}"
            said.append(f"its {what} is {in_files} in the files, and runs as {in_cluster}")
    whose = f"container {name}" if name else "the pod"
    cause = running.likely_cause(workload, name)
    return f"they are not what {whose} runs with: {'; '.join(said)}. {cause}"


def _at_most(request: int | None, limit: int | None) -> int | None:
    return min(request, limit) if request and limit else request


def _targets(scaler: Scaler) -> list[tuple[str, int]]:
    shares = (each for each in scaler.spec.resource_targets if each.type == "Utilization")
    return sorted({(each.resource, int(each.value)) for each in shares if each.value.isdecimal()})


def _in_words(targets: Iterable[tuple[str, int]]) -> str:
    return (
        " and ".join(f"{percent}% of {resource}" for resource, percent in targets)
        or "no such target"
    )
