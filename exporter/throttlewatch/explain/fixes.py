"""A decision as fixes: one for each container and action, with the workload's values."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from throttlewatch.api import words
from throttlewatch.api.schema import Advice, Cgroup, Fix, Pod
from throttlewatch.demand.cause import Cause
from throttlewatch.explain.proposals import Decision, Outcome
from throttlewatch.explain.surroundings import Surroundings
from throttlewatch.kube.model.kinds import PATCHABLE
from throttlewatch.kube.model.owners import VIRTUAL
from throttlewatch.patch import commands
from throttlewatch.plan.result import ContainerChange, TargetChange, WorkloadPlan

_REMOVAL = "remove_limit"
_ON_DELETE = "The running pods keep the old values until you delete them."
_BLOCKED = "It would not roll out, so there is no command. Mend that, and run this again."
_INJECTED = "This container is not in the template: set this in what injects it."
_OLD_PODS = "Only pods from before that change are throttled, until they are replaced."
_DELETED = "Its workload has been deleted. These values are for when it is deployed again."


class ExplainedFix(NamedTuple):
    """A fix with its commands, and what the cluster will make of it."""

    fix: Fix
    container: str | None
    summary: str
    workload_command: str | None
    resize_command: str | None
    notes: list[str]
    warnings: list[str]
    resources: str | None = None  # the block for the manifest, as YAML
    autoscaler_targets: Sequence[TargetChange] = ()
    advised: bool = True  # not for a removal that `plan` would refuse, or a change already made
    limit_is_next_step: bool = False


class _Asked(NamedTuple):
    cgroup: Cgroup
    fix: Fix


def explained_fixes(
    pod: Pod, replicas: Sequence[Pod], decision: Decision, known: Surroundings
) -> list[ExplainedFix]:
    """By container, the removal first."""
    asked = _asked_for([pod, *replicas])
    keep, remove = decision.keep.plan, decision.remove.plan
    raised = {each.name: each for each in _own_changes(keep, asked)}
    removed = {c.name: c for c in (remove.containers if remove else ()) if _is_removal(c)}
    found = []
    for name in dict.fromkeys([*(name for name, _ in asked), *raised]):
        higher = name in raised and _action(raised[name]) == "raise_limit"
        done = (name, "raise_limit") in asked and not (higher or name in decision.keep.reasons)
        removable = (name, _REMOVAL) in asked and not done
        if name in removed and (higher or removable):
            found.append(_planned(pod, removed[name], decision.remove, asked, known))
        elif removable:
            found.append(_unplanned(pod, asked[name, _REMOVAL], decision.remove, known))
        if name in raised:
            found.append(_planned(pod, raised[name], decision.keep, asked, known))
        elif own := asked.get((name, "raise_limit")) or asked.get((name, "raise_request")):
            found.append(_unplanned(pod, own, decision.keep, known))
    return found


def _asked_for(replicas: Sequence[Pod]) -> dict[tuple[str | None, str], _Asked]:
    """The daemons' highest fix, by container and action."""
    found: dict[tuple[str | None, str], list[_Asked]] = {}
    for cgroup in (each for pod in replicas for each in words.worst_first(pod)):
        for fix in cgroup.ways_out:
            found.setdefault((cgroup.name, fix.action), []).append(_Asked(cgroup, fix))
    return {
        key: max(own, key=lambda each: (each.fix.limit_cores or 0, each.fix.request_cores or 0))
        for key, own in found.items()
    }


def _own_changes(
    plan: WorkloadPlan | None, asked: dict[tuple[str | None, str], _Asked]
) -> list[ContainerChange]:
    """Where spec.resources only follows the containers, it is a part of their fixes."""
    changes = list(plan.containers) if plan else []
    follows = len(changes) > 1 and not any(name is None for name, _ in asked)
    return [each for each in changes if each.name or not follows]


def _is_removal(change: ContainerChange) -> bool:
    return bool(change.before.limits.millicores and not change.after.limits.millicores)


def _action(change: ContainerChange) -> str:
    if _is_removal(change):
        return _REMOVAL
    waits = change.evidence and change.evidence.cause == Cause.CONTENTION
    same = change.before.limits.millicores == change.after.limits.millicores
    return "raise_request" if waits or same else "raise_limit"


def _planned(
    pod: Pod,
    change: ContainerChange,
    outcome: Outcome,
    asked: dict[tuple[str | None, str], _Asked],
    known: Surroundings,
) -> ExplainedFix:
    plan, action = outcome.plan, _action(change)
    assert plan
    highest = asked.get((change.name, action))
    fix = Fix(
        action=action,
        request_cores=change.after.defaulted().requests.cores,
        limit_cores=change.after.limits.cores,
        qos_after=plan.qos[1] if pod.qos else None,
    )
    if change.name and (shared := next((c for c in plan.containers if c.name is None), None)):
        fix.pod_request_cores, fix.pod_limit_cores = (
            new.cores if new.cores != old.cores else None
            for old, new in zip(shared.before, shared.after, strict=True)
        )
    if highest and highest.fix.qos_after and not known.setting.inventory:
        fix.qos_after = highest.fix.qos_after  # the daemon has the whole spec
    resize = _resize(pod, change.name, fix, known)
    command, notes = _workload_command(pod, plan, outcome.blocked, known)
    warnings = [*filter(None, [words.does_not_fit(fix)]), *plan.warnings]
    if highest and (highest.fix.limit_cores or 0) > (fix.limit_cores or 0):
        notes.append("At the time shown it asked for more, but too briefly to set the limit.")
    cgroup = Cgroup(name=change.name, cause=change.evidence and change.evidence.cause)
    if highest and highest.fix.limit_cores == fix.limit_cores:
        cgroup = highest.cgroup  # with the qualifications of that number
    elif change.is_step:
        cgroup.advice = Advice(next_limit_cores=fix.limit_cores)
    summary = words.fix(pod, cgroup, fix)
    return ExplainedFix(
        fix, change.name, summary, command, resize, notes, warnings, change.block, plan.targets,
        not outcome.blocked, change.is_step,
    )  # fmt: skip


def _unplanned(pod: Pod, asked: _Asked, outcome: Outcome, known: Surroundings) -> ExplainedFix:
    """What the daemons propose and `plan` does not: no patch, and the reason."""
    name, reason = asked.cgroup.name, outcome.reasons.get(asked.cgroup.name)
    fix = replace(asked.fix, in_place=None, not_in_place_because=None, fits_on_node=None)
    resize = _resize(pod, name, fix, known)
    if asked.cgroup.role == "ephemeral":
        reason = "An ephemeral container is in no template."
    if fix.action == _REMOVAL and reason:
        summary = words.keep_the_limit(name)
        return ExplainedFix(fix, name, summary, None, None, [], [reason], advised=False)
    if reason:
        return ExplainedFix(
            fix, name, words.fix(pod, asked.cgroup, fix), None, resize, [reason], []
        )
    summary = f"The workload already has values that are enough for {words.subject(name)}."
    return ExplainedFix(fix, name, summary, None, resize, [_OLD_PODS], [], advised=False)


def _resize(pod: Pod, name: str | None, fix: Fix, known: Surroundings) -> str | None:
    """Fills in what the pod's own daemon says of such a fix."""
    cgroup = next((each for each in pod.cgroups if each.name == name), Cgroup())
    if not (own := next((each for each in cgroup.ways_out if each.action == fix.action), None)):
        return None
    fix.in_place, fix.not_in_place_because = own.in_place, own.not_in_place_because
    fix.in_place_restarts = own.in_place_restarts
    more = (fix.request_cores or 0) - (own.request_cores or 0)
    if (own.fits_on_node and more <= 0) or (own.fits_on_node is False and more >= 0):
        fix.fits_on_node = own.fits_on_node
    if fix.in_place and pod.workload_kind == VIRTUAL:
        fix.in_place, fix.not_in_place_because = False, "it is a copy of a virtual cluster's pod"
    elif fix.in_place and pod.qos and fix.qos_after not in (None, pod.qos):
        fix.in_place, fix.not_in_place_because = False, "a resize cannot change the QoS class"
    return commands.resize_command(pod, cgroup, fix, known.setting.kubectl_options)


def _workload_command(
    pod: Pod, plan: WorkloadPlan, blocked: bool, known: Surroundings
) -> tuple[str | None, list[str]]:
    """One line, so that the autoscaler's target cannot be left out."""
    if known.deleted:
        return None, [_DELETED]
    if blocked:
        return None, [_BLOCKED]
    if plan.manager and plan.manager.is_operator:
        return None, [f"Set this in {plan.manager}: its operator undoes a patch."]
    if not plan.commands:
        return None, [commands.instead_of_a_command(pod)]
    if workload := known.workload:
        path = PATCHABLE[pod.workload_kind or ""].pod_spec_path
        template = functools.reduce(dict.__getitem__, path, workload)
        declared = (*template["containers"], *(template.get("initContainers") or ()))
        if {each.name for each in plan.containers} - {None, *(c["name"] for c in declared)}:
            return None, [_INJECTED]
    return " && ".join(plan.commands), [*_workload_notes(known)]


def _workload_notes(known: Surroundings) -> Iterator[str]:
    if workload := known.workload:
        on_delete = (workload["spec"].get("updateStrategy") or {}).get("type") == "OnDelete"
        if on_delete or workload["kind"].startswith("Replica"):
            yield _ON_DELETE
        if workload["spec"].get("paused"):
            yield "Its rollout is paused: nothing changes until you resume it."
