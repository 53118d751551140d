"""What happened to a container, as `recommend` takes it. It is pure."""

import math
from collections.abc import Sequence

from throttlewatch.history.revisions.gather import Revisions
from throttlewatch.history.revisions.onset import Because, onset_of
from throttlewatch.history.revisions.releases import (
    DIFFERENT,
    Release,
    costly_release,
    relative_costs,
)
from throttlewatch.history.revisions.replicas import Kind, ReplicaHistory
from throttlewatch.history.revisions.values import (
    Harm,
    ValueChange,
    in_force,
    standing,
    value_changes,
)
from throttlewatch.history.revisions.versions import last_throttled
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import Resources
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.remedy.evidence import CostlyRelease, HarmfulLowering, Past, Seen, Trouble
from throttlewatch.resources.qos import GUARANTEED

_SAME_CHANGE_SECONDS = 60  # a resize reaches the kernel a little after the pod's status


def past_of(revisions: Revisions, key: WorkloadKey, container: str) -> Past:
    if (history := revisions.histories.get(key)) is None:
        return Past()
    harms = in_force(
        history, (e for e in revisions.harms.get(key, ()) if e.change.container == container)
    )
    return Past(
        release=_release(history, container),
        lowering=_lowering(history, harms) if harms else None,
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
    changes = [each.change for each in harms]
    for each in value_changes(history):
        if any(_came_with(history, each, harm.change) for harm in harms):
            changes += filter(None, [standing(history, each)])
    changes = [each for each in changes if each.is_lowering]
    changes.sort(key=lambda each: each.before)
    began = harms[0].change.step
    earlier = history.newest[max(step for step in history.newest if step < began)]
    return HarmfulLowering(
        history.steps.ends[began],
        harms[0].trouble,
        _resources({each.kind: each.before for each in changes if each.before < math.inf}),
        _resources({each.kind: each.after for each in changes}),
        earlier.qos == GUARANTEED,
    )


def _came_with(history: ReplicaHistory, one: ValueChange, other: ValueChange) -> bool:
    resources = {each.kind.partition("_")[0] for each in (one, other)}
    apart = history.steps.seconds(range(*sorted((one.step, other.step)))[1:])
    return (
        one.container == other.container and len(resources) == 1 and apart <= _SAME_CHANGE_SECONDS
    )


def _resources(values: dict[Kind, float]) -> Resources:
    def amounts(cpu: Kind, memory: Kind) -> Amounts:
        return Amounts(
            round(1000 * values.get(cpu, 0)) or None, round(values.get(memory, 0)) or None
        )

    return Resources(amounts("cpu_request", "memory_request"), amounts("cpu_limit", "memory_limit"))


def by_revision(
    seen: Seen, history: ReplicaHistory, container: str, peaks: Sequence[float]
) -> Seen:
    """Other revisions' throttling would mislead. `peaks` are the times of its highest need."""
    present = history.present.revision
    replicas = (history.newest.get(history.steps.index(moment)) for moment in peaks)
    had_them = [each.revision for each in replicas if each]
    if had_them and present not in had_them:
        seen = seen._replace(peak_revision=had_them[-1] or None)
    seen = seen._replace(present_revision=present or None)
    if not (seen.peak_ratio and (version := last_throttled(history, container))):
        return seen
    if not version.is_only:
        seen = seen._replace(
            throttled_seconds=min(seen.throttled_seconds, version.throttled_seconds),
            peak_ratio=version.peak_ratio,
            delay_seconds=version.delay_seconds,
            cause=version.cause or seen.cause,
        )
    return seen._replace(revision=version.revision or None)


def costlier_times(history: ReplicaHistory, container: str) -> dict[float, str]:
    """The ends of the steps in which a revision ran that used more than the present one."""
    costs = relative_costs(history, container)
    costlier = (each for each in history.replicas if costs.get(each.revision, 1) >= DIFFERENT)
    return {history.steps.ends[step]: each.revision for each in costlier for step in each.life}


def why_not_to_lower(
    revisions: Revisions, key: WorkloadKey, container: str, seconds_to_lower: float
) -> str | None:
    harms = (each for each in revisions.harms.get(key, ()) if each.change.container == container)
    if any(not (key.is_job and each.trouble is Trouble.THROTTLED) for each in harms):
        return "a lower value has done harm in this time"
    if (history := revisions.recent.get(key) or revisions.histories.get(key)) is None:
        return None
    release = costly_release(history, container, history.life[-1])
    since = range(release.rollout.start, history.life.stop) if release else range(0)
    if release and history.steps.seconds(since) < seconds_to_lower:
        revision = release.rollout.revision
        return f"revision {revision} uses more CPU than the one before, and has not shown its peaks"
    return None
