"""Finds the throttled workloads whose limits have changed since, and reads only their history."""

import math
from collections.abc import Collection, Mapping, Sequence

from throttlewatch.demand.policy import Policy
from throttlewatch.history.present import Present
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import PodKey, Scope
from throttlewatch.prometheus.slices import Slice
from throttlewatch.report.outcomes import BEFORE_SECONDS, Verdict, judge_change
from throttlewatch.report.throttling import Tally
from throttlewatch.report.timeline import read_timelines


async def read_changes(
    prometheus: Prometheus,
    scope: Scope,
    slices: Sequence[Slice],
    tallies: Mapping[WorkloadKey, Tally],
    present: Present,
    unreadable: Collection[PodKey],
    threshold: float,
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
    windows = f"max({scope.within(()).series('exporter_window_seconds')})"
    rows = await prometheus.query(windows, slices[0].last)
    policy = Policy(window=rows[0][1] if rows else Policy().window, threshold=threshold)

    timelines = await read_timelines(prometheus, scope, starts, slices)
    if prometheus.warnings:
        return {}  # a sample that was left out looks like a removed limit, or like no throttling
    changes = {}
    for key, timeline in timelines.items():
        if not timeline.keys().isdisjoint(unreadable):
            continue  # a limit that cannot be read looks like one that was removed
        container = tallies[key].container
        limits = tallies[key].last_step_by_limit[container]
        if change := judge_change(timeline, container, limits, key.kind == "CronJob", policy):
            changes[key] = change
    return changes
