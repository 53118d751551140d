"""Everything that `explain` says of a pod and its workload. docs/api.md has it as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from throttlewatch.api.schema import Pod
from throttlewatch.audit.finding import Finding
from throttlewatch.explain.fixes import ExplainedFix, explained_fixes
from throttlewatch.explain.probe_failures import probe_failures
from throttlewatch.explain.recommended import Recommended, recommended
from throttlewatch.explain.surroundings import Surroundings
from throttlewatch.history.demand import Demand
from throttlewatch.history.revisions.onset import Onset, onset_of
from throttlewatch.history.revisions.words import onset_json
from throttlewatch.kube.model.pods import Json
from throttlewatch.remedy.evidence import Runs
from throttlewatch.remedy.live import needs_in
from throttlewatch.remedy.run_words import runs_json
from throttlewatch.text import some

_OF_A_REPLICA = (
    *("pod", "node", "status", "throttle_ratio", "significant_throttle_ratio"),
    *("cause", "delay_seconds", "worst_container", "revision"),
)


@dataclass
class Explanation:
    """Everything that `explain` says of a pod and its workload."""

    pod: Pod
    replicas: Sequence[Pod]
    recommended: Recommended
    fixes: list[ExplainedFix]
    probe_failures: list[str]
    findings: list[Finding]
    not_checked: list[str]
    past: bool  # `pod` and `replicas` are from Prometheus
    notices: list[str] = field(default_factory=list)  # where this is not quite what was asked for
    cluster: Json | None = None
    is_partial: bool = False  # some replicas or their history could not be seen
    onset: Onset | None = None
    runs: Runs | None = None

    @property
    def advised_limit_cores(self) -> float | None:
        """For the container whose runs are known."""
        own = (each for each in self.fixes if self.runs and each.container == self.runs.container)
        return next((each.limit_cores for each in own if each.advised and each.limit_cores), None)

    def document(self) -> Json:
        return {
            "pod": self.pod,
            "pod_from": "prometheus" if self.past else "daemon",
            "replicas": [{key: getattr(p, key) for key in _OF_A_REPLICA} for p in self.replicas],
            "onset": self.onset and onset_json(self.onset),
            "runs": self.runs and runs_json(self.runs, self.advised_limit_cores),
            "ways_out": self.fixes,
            "ways_out_from": "history" if self.recommended.from_history else "replicas",
            "cluster": self.cluster,
            "notices": [*self.notices, *self.recommended.remarks],
            "coincidences": self.probe_failures,
            "findings": [finding._asdict() for finding in self.findings],
            "not_checked": self.not_checked,
        }


def explanation(
    pod: Pod,
    replicas: Sequence[Pod] = (),
    known: Surroundings | None = None,
    demand: Demand | None = None,
    past: bool = False,
    successors: Sequence[Pod] = (),
    as_plan: bool = True,
) -> Explanation:
    """`replicas` includes `pod`. `successors` run now in the place of `past` ones."""
    known, replicas = known or Surroundings.unknown(), replicas or [pod]
    measured = [*successors, *replicas]
    # The first gives the present values, which are wrong in a replica that was resized in place.
    measured.sort(key=lambda each: not (each in successors or _has_fixes(each)))
    found = recommended(measured, known, demand, past and not successors, as_plan)
    not_checked = list(known.not_checked)
    waiting = [each.pod for each in replicas if _lacks_a_number(each)]
    if waiting and len(replicas) > 1 and not (past or found.from_history):
        not_checked.append(f"the need of replica {some(waiting)}: it has no confident number yet")
    fixes = explained_fixes(pod, measured, found, known)
    told = probe_failures(pod, known.events)
    result = Explanation(pod, replicas, found, fixes, told, known.findings, not_checked, past)
    if demand and found.own and (history := demand.revisions.histories.get(found.own.workload.key)):
        container = pod.worst_container or "" if pod.throttled else history.worst_container
        result.onset = onset_of(history, container)
        result.runs = demand.revisions.runs.get(found.own.workload.key)
    return result


def _has_fixes(pod: Pod) -> bool:
    return any(each.ways_out for each in pod.cgroups)


def _lacks_a_number(pod: Pod) -> bool:
    return any(each.throttled_at and each.is_doubtful for each in needs_in(pod).values())
