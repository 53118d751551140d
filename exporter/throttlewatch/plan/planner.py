"""One plan from the proposals: only what rolls out, alone and beside the others."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from throttlewatch.history.demand import Demand, WorkloadHistory
from throttlewatch.history.needs import assess, odd_steps, peak, pod_in, steady
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.objects import Controller
from throttlewatch.patch.kubectl import Kubectl
from throttlewatch.patch.managers import Manager
from throttlewatch.patch.patches import patch_command
from throttlewatch.plan import cautions
from throttlewatch.plan.proposal import Candidate, Proposal, Wishes
from throttlewatch.plan.result import Plan, WorkloadPlan, title_of
from throttlewatch.rollout import verdicts
from throttlewatch.rollout.forecast import Growth, Model
from throttlewatch.rollout.inventory import Inventory
from throttlewatch.rollout.subject import Problem, Subject
from throttlewatch.text import counted, some

_NO_PATCH = ("", "Pod", "StaticPod", "Job")
_CROWDED = "It would fit alone, but not beside the other changes. Add room for all of them."
_NEEDS = {
    "Node": "room on the nodes",
    "Pod": "room beside the pods that run",
    "room": "room beside other namespaces' pods",
    "LimitRange": "LimitRanges",
    "ResourceQuota": "ResourceQuotas",
    "HorizontalPodAutoscaler": "HPAs",
    "ScaledObject": "KEDA",
    "VerticalPodAutoscaler": "VPAs",
}


class Setting(NamedTuple):
    """What is known of the cluster beyond its metrics."""

    inventory: Inventory | None = None
    managers: Mapping[WorkloadKey, Manager] = {}
    kubectl_options: Sequence[str] = ()


def make_plan(demand: Demand, setting: Setting, wishes: Wishes) -> Plan:
    found = list(proposals(demand, setting, wishes))
    plan = plan_of(found, setting)
    without_spec = {each.workload for each in found if not each.subject}
    for each in plan.changes:
        if each.workload in without_spec:
            each.warnings += cautions.without_spec(each)
        if each.commands and each.workload.cluster and not setting.inventory:
            each.warnings.append(
                f"These values are for cluster {each.workload.cluster}. Add its --context to the "
                "command."
            )
    plan.not_checked += _left_out(demand, {each.workload for each in found})
    if wishes.downsize:
        plan.not_checked += _memory_not_checked(found)
    return plan


def _left_out(demand: Demand, proposed: Collection[WorkloadKey]) -> Iterator[str]:
    throttled = sorted(
        workload
        for workload, history in demand.workloads.items()
        if workload not in proposed
        and workload.namespace != "_host"
        and any(any(each.levels.get("ratio", ())) for each in history.containers.values())
    )
    if gone := [title_of(each) for each in throttled if not each.namespace.startswith("_")]:
        yield f"what was throttled but no longer runs: {some(gone)}"
    if nameless := sum(each.namespace.startswith("_") for each in throttled):
        yield f"{counted(nameless, 'throttled pod')} whose name the daemon did not know"


def _memory_not_checked(found: Sequence[Proposal]) -> Iterator[str]:
    unknown = [title_of(each.workload) for each in found if not each.subject]
    unmeasured = [
        title_of(each.workload)
        for each in found
        if each.subject and not any(own.need.memory_bytes for own in each.assessments.values())
    ]
    if unknown:
        yield f"the memory of {some(sorted(unknown))}: it needs the spec, from the cluster or -f"
    if unmeasured:
        yield f"the memory of {some(sorted(unmeasured))}: Prometheus has no working set"


def proposals(demand: Demand, setting: Setting, wishes: Wishes) -> Iterator[Proposal]:
    model = Model(setting.inventory) if setting.inventory else None
    # Of a workload whose pods alone are known, the template is not.
    known = model.inventory.workloads if model else []
    specs = {w.key: w for w in known if w.source.kind != "Pod" or w.kind == "Pod"}
    for workload, history in demand.workloads.items():
        key = workload.in_its_cluster
        spec = specs.get(key)
        ended = not (any(history.pods[-2:]) or workload.kind == "CronJob")
        if workload.namespace.startswith("_") or (ended and not spec):
            continue
        replicas = round(next(filter(None, reversed(steady(history.pods))), 1))
        subject = None
        if model and spec:
            if spec.scaler or not spec.pods:  # an autoscaler's minimum is not what runs
                spec.replicas = max(spec.replicas, len(spec.pods) or replicas * bool(spec.scaler))
            replicas = replicas if spec.kind == "DaemonSet" else max(1, spec.replicas)
            subject = Subject(spec, model, Kubectl(key.namespace, setting.kubectl_options), {})
        yield Proposal(
            workload,
            assess(demand, history),
            pod_in(history),
            subject,
            wishes,
            replicas,
            _node_load(demand, history),
            setting.managers.get(key),
        )


@dataclass(eq=False)
class _Choice:
    proposal: Proposal
    candidate: Candidate
    growth: Growth

    @classmethod
    def of(cls, proposal: Proposal, candidate: Candidate, beside: Growth) -> "_Choice":
        subject = proposal.subject
        forecast = subject and subject.model.forecast(subject.workload, candidate.written, beside)
        return cls(proposal, candidate, forecast.growth if forecast else Counter())

    def problems(self, beside: Growth) -> list[Problem]:
        if not (subject := self.proposal.subject):
            return []
        forecast = subject.model.forecast(subject.workload, self.candidate.written, beside)
        return [*verdicts.refusals(subject, forecast), *verdicts.stalls(subject, forecast)]

    def errors(self, beside: Growth) -> list[Problem]:
        return [each for each in self.problems(beside) if each.severity == "error"]

    def fits_last(self, taken: Growth) -> bool:
        """`taken` includes its own growth. Any change may roll out after all the others."""
        taken.subtract(self.growth)
        fits = not self.errors(taken)
        taken.update(self.growth)
        return fits


def plan_of(found: Iterable[Proposal], setting: Setting) -> Plan:
    """Where there is no room for all, the more harmful throttling is fixed first."""
    plan = Plan()
    ranked = sorted(found, key=lambda each: (-each.harm, each.workload))
    candidates = [(each, list(each.candidates())) for each in ranked]
    wished = {id(p): _Choice.of(p, own[0], Counter()) for p, own in candidates if own}
    at_most: Growth = Counter()
    for each in wished.values():
        at_most.update(each.growth)
    taken: Growth = Counter()
    chosen: list[_Choice] = []
    tight: list[_Choice] = []  # those that a later change could crowd out
    for proposal, own in candidates:
        choice = _first_that_fits(proposal, own, taken, tight)
        if choice:
            chosen.append(choice)
            tight += [] if wished[id(proposal)].fits_last(at_most) else [choice]
        elif own:
            plan.blocked.append(_blocked(wished[id(proposal)]))
        plan.unchanged += proposal.unchanged(own[0].plan if own else None)
    for choice in reversed(chosen):
        taken.subtract(choice.growth)
        problems = choice.problems(taken)
        if any(each.severity == "error" for each in problems):
            plan.blocked.append(_blocked(choice))
            continue
        taken.update(choice.growth)
        choice.candidate.plan.warnings += map(_said, problems)
        _add_commands(choice, setting)
        plan.changes.insert(0, choice.candidate.plan)
    plan.blocked.sort(key=lambda each: -each.harm)
    if plan.changes:
        without_spec = [each.proposal.workload for each in chosen if not each.proposal.subject]
        plan.not_checked += _not_checked(setting.inventory, without_spec)
    return plan


def _first_that_fits(
    proposal: Proposal, candidates: Sequence[Candidate], taken: Growth, tight: Sequence[_Choice]
) -> _Choice | None:
    """Its growth is added to `taken`."""
    because = None
    for candidate in candidates:
        choice = _Choice.of(proposal, candidate, taken)
        errors = choice.errors(taken)
        if not errors:
            taken.update(choice.growth)
            if not choice.growth or all(each.fits_last(taken) for each in tight):
                if because:
                    candidate.plan.warnings[0] += f" {because}"
                return choice
            taken.subtract(choice.growth)
        because = because or (errors[0].message if errors else _CROWDED)
    return None


def _blocked(choice: _Choice) -> WorkloadPlan:
    plan = choice.candidate.plan
    plan.warnings[:0] = [*map(_said, choice.errors(Counter()))] or [_CROWDED]
    return plan


def _said(problem: Problem) -> str:
    return "\n".join(filter(None, (f"{problem.message} {problem.advice}", problem.command)))


def _add_commands(choice: _Choice, setting: Setting) -> None:
    plan, subject = choice.candidate.plan, choice.proposal.subject
    if plan.manager:
        plan.warnings.append(plan.manager.warning)
    if plan.workload.kind not in _NO_PATCH and not (plan.manager and plan.manager.is_operator):
        kubectl = Kubectl(plan.workload.namespace, setting.kubectl_options)
        source = subject and subject.workload.source
        current = {"spec": source.written_spec} if isinstance(source, Controller) else None
        own, *others = plan.change.objects
        lines = [patch_command(kubectl, own, current), *(patch_command(kubectl, o) for o in others)]
        plan.commands = [line for line in lines if line] if all(lines) else []


def _node_load(demand: Demand, history: WorkloadHistory) -> float:
    return peak(history.node_load, odd_steps(demand.grid, sum(map(bool, history.pods))))


def _not_checked(inventory: Inventory | None, without_spec: Sequence[WorkloadKey]) -> Iterator[str]:
    everything = "admission, the rollout and autoscalers"
    if inventory is None:
        yield f"{everything}: they need the cluster or -f"
        return
    if without_spec:
        yield f"{everything} of {some([*map(title_of, without_spec)])}: the spec was not found"
    for kind, what in _NEEDS.items():
        if kind in inventory.lacking:
            yield f"{what}: {inventory.lacking[kind]}"
    if not inventory.live:
        yield "LimitRanges, ResourceQuotas and autoscalers outside the files: give --context"
