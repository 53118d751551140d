"""What happened to a container, as `recommend` takes it. It is pure."""

import math

from throttlewatch.history.revisions.gather import Revisions
from throttlewatch.history.revisions.onset import Because, onset_of
from throttlewatch.history.revisions.releases import (
    DIFFERENT,
    Release,
    costly_release,
    relative_costs,
)
from throttlewatch.history.revisions.replicas import Kind, ReplicaHistory
from throttlewatch.history.revisions.values import Harm, Trouble, latest_changes
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import Resources
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.remedy.evidence import CostlyRelease, HarmfulLowering, Past

_SAME_CHANGE_SECONDS = 60  # a resize reaches the kernel a little after the pod's status


def past_of(revisions: Revisions, key: WorkloadKey, container: str) -> Past:
    if (history := revisions.histories.get(key)) is None:
        return Past()
    own = [each for each in revisions.harms.get(key, ()) if each.change.container == container]
    in_force = [each for each in own if each.change in latest_changes(history)]
    return Past(
        release=_release(history, container),
        lowering=_lowering(history, in_force) if in_force else None,
        runs=revisions.runs.get(key),
    )


def _release(history: ReplicaHistory, container: str) -> CostlyRelease | None:
    if not history.throttled(container):
        return None
    if release := costly_release(history, container, history.life[-1]):
        return _described(history, release, is_certain=True)
    onset = onset_of(history, container)
    if onset and onset.because is Because.UNKNOWN and onset.release and not onset.only_at_starts:
        rollout = onset.release.rollout
        earlier = {each.revision for each in history.replicas if each.life.start < rollout.start}
        if history.present.revision not in earlier:
            return _described(history, onset.release, is_certain=False)
    return None


def _described(history: ReplicaHistory, release: Release, is_certain: bool) -> CostlyRelease:
    rollout, before, after = release.rollout, release.before, release.after
    return CostlyRelease(
        rollout.revision,
        rollout.previous,
        history.steps.ends[rollout.start],
        before and round(before, 3),
        after and round(after, 3),
        is_certain,
    )


def _lowering(history: ReplicaHistory, harms: list[Harm]) -> HarmfulLowering:
    """With the other values of the same resource that came down together with it."""
    before: dict[Kind, float] = {}
    after: dict[Kind, float] = {}
    for harm in harms:
        resource = harm.change.kind.partition("_")[0]
        for each in latest_changes(history):
            apart = history.steps.seconds(range(*sorted((each.step, harm.change.step)))[1:])
            is_related = each.container == harm.change.container and each.kind.startswith(resource)
            if is_related and apart <= _SAME_CHANGE_SECONDS and each.after < each.before < math.inf:
                before[each.kind], after[each.kind] = each.before, each.after
    worst = min(harms, key=lambda each: list(Trouble).index(each.trouble))
    at = history.steps.ends[worst.change.step]
    return HarmfulLowering(at, worst.trouble.value, _resources(before), _resources(after))


def _resources(values: dict[Kind, float]) -> Resources:
    def amounts(cpu: Kind, memory: Kind) -> Amounts:
        return Amounts(
            round(1000 * values.get(cpu, 0)) or None, round(values.get(memory, 0)) or None
        )

    return Resources(amounts("cpu_request", "memory_request"), amounts("cpu_limit", "memory_limit"))


def costlier_times(history: ReplicaHistory, container: str) -> dict[float, str]:
    """The ends of the steps in which a revision ran that used more than the present one."""
    costs = relative_costs(history, container)
    costlier = (each for each in history.replicas if costs.get(each.revision, 1) >= DIFFERENT)
    return {history.steps.ends[step]: each.revision for each in costlier for step in each.life}


def why_not_to_lower(
    revisions: Revisions, key: WorkloadKey, container: str, seconds_to_lower: float
) -> str | None:
    if any(each.change.container == container for each in revisions.harms.get(key, ())):
        return "a lower value has done harm in this time"
    if (history := revisions.recent.get(key) or revisions.histories.get(key)) is None:
        return None
    release = costly_release(history, container, history.life[-1])
    since = range(release.rollout.start, history.life.stop) if release else range(0)
    if release and history.steps.seconds(since) < seconds_to_lower:
        revision = release.rollout.revision
        return f"revision {revision} uses more CPU than the one before, and has not shown its peaks"
    return None
