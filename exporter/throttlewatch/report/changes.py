"""The verdicts on changed values. A limit that rose after it had throttled is judged in detail."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from throttlewatch.demand.policy import Policy
from throttlewatch.history.pods import read_window
from throttlewatch.history.present import Present
from throttlewatch.history.revisions.gather import Revisions
from throttlewatch.history.revisions.releases import costly_release
from throttlewatch.history.revisions.replicas import ReplicaHistory
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import PodKey, Scope
from throttlewatch.prometheus.slices import Slice
from throttlewatch.remedy.evidence import Trouble
from throttlewatch.report.outcomes import BEFORE_SECONDS, Outcome, Verdict, judge_change
from throttlewatch.report.throttling import Tally
from throttlewatch.report.timeline import Timeline, read_timelines
from throttlewatch.report.values import judge_values


class Judge(NamedTuple):
    """Gives the verdicts of one report."""

    prometheus: Prometheus
    scope: Scope
    slices: Sequence[Slice]
    unreadable: Collection[PodKey]
    threshold: float
    revisions: Revisions

    async def verdicts(
        self,
        tallies: Mapping[WorkloadKey, Tally],
        present: Present,
        undone: Collection[WorkloadKey],
    ) -> dict[WorkloadKey, Verdict]:
        """Those that did harm come first. `undone` are those whose lowering `plan` would undo."""
        found = await self._of_raises(tallies, present)
        if self.prometheus.warnings:
            return {}  # a missing sample looks like a removed limit, or like no throttling
        for key, history in self.revisions.histories.items():
            harms = self.revisions.harms.get(key, [])
            if key.is_job and key not in undone:  # it still ends in time
                harms = [each for each in harms if each.trouble is not Trouble.THROTTLED]
            if not (verdict := judge_values(history, harms, found.get(key))):
                continue
            has_ended = key in tallies and present.is_running(key) is False
            if key.is_job or (key in self.revisions.running and not has_ended):
                found[key] = verdict
            elif verdict.did_harm:  # it may be scaled to zero, and come back
                found[key] = verdict._replace(more_requested=Amounts())
        return dict(sorted(found.items(), key=lambda each: (not each[1].did_harm, each[0])))

    async def _of_raises(
        self, tallies: Mapping[WorkloadKey, Tally], present: Present
    ) -> dict[WorkloadKey, Verdict]:
        prometheus, scope, slices = self.prometheus, self.scope, self.slices
        if not (starts := _starts(tallies, present)):
            return {}
        policy = Policy(await read_window(prometheus, scope, slices[0].last), self.threshold)
        found = {}
        for key, timeline in (await read_timelines(prometheus, scope, starts, slices)).items():
            # A limit that cannot be read looks like one that was removed.
            is_readable = timeline.keys().isdisjoint(self.unreadable)
            if is_readable and (verdict := self._of_a_raise(key, timeline, tallies[key], policy)):
                found[key] = verdict
        return found

    def _of_a_raise(
        self, key: WorkloadKey, timeline: Timeline, tally: Tally, policy: Policy
    ) -> Verdict | None:
        """A later release that uses more is not held against it."""
        container, is_batch = tally.container, key.kind == "CronJob"
        limits = tally.last_step_by_limit[container]
        verdict = judge_change(timeline, container, limits, is_batch, policy)
        if not (verdict and verdict.outcome is Outcome.STILL_THROTTLED):
            return verdict
        released_at = _costly_release_at(self.revisions.histories.get(key), container)
        if verdict.changed_at < released_at:
            until = judge_change(_until(timeline, released_at), container, limits, is_batch, policy)
            if until and until.outcome is not Outcome.STILL_THROTTLED:
                return until._replace(outcome=Outcome.RELEASE_FOLLOWED)
        return verdict


def _starts(tallies: Mapping[WorkloadKey, Tally], present: Present) -> dict[WorkloadKey, float]:
    """Of the workloads whose limit may have risen, the time from which they have to be read."""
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
    return starts


def _costly_release_at(history: ReplicaHistory | None, container: str) -> float:
    """The last moment before it, or 0."""
    if not (history and (throttled := history.throttled(container))):
        return 0
    release = costly_release(history, container, throttled[-1])
    return history.steps.start(release.rollout.start) if release else 0


def _until(timeline: Timeline, moment: float) -> Timeline:
    pods = {pod: {s: r for s, r in own.items() if s <= moment} for pod, own in timeline.items()}
    return {pod: readings for pod, readings in pods.items() if readings}
