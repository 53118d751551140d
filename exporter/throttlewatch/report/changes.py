"""The verdicts on changed values. A limit that rose after it had throttled is judged in detail."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from throttlewatch.demand.policy import Policy
from throttlewatch.history.pods import read_window
from throttlewatch.history.present import Present
from throttlewatch.history.revisions.gather import Revisions
from throttlewatch.history.revisions.releases import costly_release
from throttlewatch.history.revisions.replicas import ReplicaHistory
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import PodKey, Scope
from throttlewatch.prometheus.slices import Slice
from throttlewatch.remedy.evidence import Trouble
from throttlewatch.report.outcomes import BEFORE_SECONDS, Outcome, Verdict, judge_change
from throttlewatch.report.throttling import Tally
from throttlewatch.report.timeline import Timeline, read_timelines
from throttlewatch.report.values import judge_values


async def read_changes(
    prometheus: Prometheus,
    scope: Scope,
    slices: Sequence[Slice],
    tallies: Mapping[WorkloadKey, Tally],
    present: Present,
    unreadable: Collection[PodKey],
    threshold: float,
    revisions: Revisions,
    undone: Collection[WorkloadKey],
) -> dict[WorkloadKey, Verdict]:
    """Those that did harm come first. `undone` are those whose lowering `plan` would undo."""
    found = await _of_raises(
        prometheus, scope, slices, tallies, present, unreadable, threshold, revisions
    )
    if prometheus.warnings:
        return {}  # a sample that was left out looks like a removed limit, or like no throttling
    for key, history in revisions.histories.items():
        is_gone = key in tallies and not key.is_job and present.is_running(key) is False
        harms = revisions.harms.get(key, [])
        if key.is_job and key not in undone:  # it still ends in time
            harms = [each for each in harms if each.trouble is not Trouble.THROTTLED]
        if not is_gone and (own := judge_values(history, harms, found.get(key))):
            found[key] = own
    return {
        key: found[key] for key in sorted(found, key=lambda key: (not found[key].did_harm, key))
    }


async def _of_raises(
    prometheus: Prometheus,
    scope: Scope,
    slices: Sequence[Slice],
    tallies: Mapping[WorkloadKey, Tally],
    present: Present,
    unreadable: Collection[PodKey],
    threshold: float,
    revisions: Revisions,
) -> dict[WorkloadKey, Verdict]:
    starts = {}
    for key, tally in tallies.items():
        running, container = present.is_running(key), tally.container
        steps = tally.last_step_by_limit[container]
        if running:
            limit = present.settings.get(key, {}).get(("limit", container), math.inf)
            start = max((step for then, step in steps.items() if then < limit), default=None)
        else:  # only its history tells what a CronJob's next run will get
            between_runs = running is False and key.kind == "CronJob"
            start = min(steps.values(), default=None) if between_runs else None
        if start is not None:
            starts[key] = start - BEFORE_SECONDS
    if not starts:
        return {}
    policy = Policy(
        window=await read_window(prometheus, scope, slices[0].last), threshold=threshold
    )
    changes = {}
    for key, timeline in (await read_timelines(prometheus, scope, starts, slices)).items():
        if not timeline.keys().isdisjoint(unreadable):
            continue  # a limit that cannot be read looks like one that was removed
        container = tallies[key].container
        limits = tallies[key].last_step_by_limit[container]
        judge = partial(
            judge_change,
            container=container,
            throttling=limits,
            batch=key.kind == "CronJob",
            policy=policy,
        )
        if not (change := judge(timeline)):
            continue
        released_at = _costly_release_at(revisions.histories.get(key), container)
        if change.outcome is Outcome.STILL_THROTTLED and change.changed_at < released_at:
            until = judge(_until(timeline, released_at))
            if until and until.outcome is not Outcome.STILL_THROTTLED:
                change = until._replace(outcome=Outcome.RELEASE_FOLLOWED)
        changes[key] = change
    return changes


def _costly_release_at(history: ReplicaHistory | None, container: str) -> float:
    """The last moment before it, or 0."""
    if not (history and (throttled := history.throttled(container))):
        return 0
    release = costly_release(history, container, throttled[-1])
    return history.steps.start(release.rollout.start) if release else 0


def _until(timeline: Timeline, moment: float) -> Timeline:
    pods = {pod: {s: r for s, r in own.items() if s <= moment} for pod, own in timeline.items()}
    return {pod: readings for pod, readings in pods.items() if readings}
