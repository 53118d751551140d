"""Which workloads may have had a change. Only those are read pod by pod."""

import math
from collections import defaultdict
from collections.abc import Mapping

from throttlewatch.history.coverage import Survey
from throttlewatch.history.grid import DAY, Grid
from throttlewatch.history.pods import by_workload, named_pods
from throttlewatch.history.revisions.reader import METRICS
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import Scope
from throttlewatch.prometheus.slices import Slice, for_each

_FEW_PODS = 200  # whose every sample can be read
_LOOK_SECONDS = 300
_CRON_JOB_SECONDS = DAY + 3600
_CRON_JOB_PODS = 'pod=~".+-[0-9]{8}-.+"'  # the daemon tells them by their names too
_NEVER_CHANGE = ("Job",)

_Look = dict[tuple[WorkloadKey, str], dict[str, float]]  # by container, and then by metric


async def still_running(
    prometheus: Prometheus, scope: Scope, data: Survey
) -> dict[WorkloadKey, float]:
    """With their numbers of pods. A CronJob counts if it had a run lately."""
    if not (spans := data.overall.spans):
        return {}
    since = spans[-1].end - data.overall.asked.start
    recent = (
        f"last_over_time({scope.series('pod_info', matcher)}[{math.ceil(min(since, seconds))}s])"
        for matcher, seconds in (
            ('workload!=""', _LOOK_SECONDS),
            ('workload_kind="CronJob"', 8 * DAY),
        )
    )
    counts = " or ".join(f"count by ({scope.workload_labels}) ({each})" for each in recent)
    rows = [(scope.workload(k), pods) for k, pods in await prometheus.query(counts, spans[-1].end)]
    return {key: 1 if key.is_job else pods for key, pods in rows if key.kind not in _NEVER_CHANGE}


async def with_new_values(
    prometheus: Prometheus,
    scope: Scope,
    grid: Grid,
    data: Survey,
    running: Mapping[WorkloadKey, float],
) -> set[WorkloadKey]:
    """Of those that still run. A small scope gives all, with any that has scaled to zero lately."""
    if sum(running.values()) <= _FEW_PODS:
        return {*running, *await _seen_lately(prometheus, scope, grid)}
    start, end = data.overall.spans[0].start, data.overall.spans[-1].end
    runs = min(_CRON_JOB_SECONDS, (end - start) / 2)
    moments = min(end, start + _LOOK_SECONDS), end
    first, last = [await _look(prometheus, scope, at, _LOOK_SECONDS) for at in moments]
    younger = {key for key, _ in last} - {key for key, _ in first}
    found = _differing(first, last) | {key for key in younger if not key.is_job}
    # A lower value that stalls its own rollout is only on some pods.
    found |= _differing(first, await _look(prometheus, scope, end, _LOOK_SECONDS, take="min"))
    if namespaces := {key.namespace for key in running if key.is_job}:
        narrow, ends = scope.within(namespaces), (start + runs, end)
        first, last = [await _look(prometheus, narrow, at, runs, _CRON_JOB_PODS) for at in ends]
        found |= _differing(first, last)
    return found & running.keys()


async def _seen_lately(prometheus: Prometheus, scope: Scope, grid: Grid) -> set[WorkloadKey]:
    found: set[WorkloadKey] = set()

    async def add(part: Slice) -> None:
        pods = f"last_over_time({named_pods(scope, ())}{part.whole})"
        rows = await prometheus.query(f"group by ({scope.workload_labels}) ({pods})", part.last)
        found.update(scope.workload(labels) for labels, _ in rows)

    await for_each(grid.last(min(grid.since, DAY)).slices, add)
    return {key for key in found if not key.is_job}


async def _look(
    prometheus: Prometheus,
    scope: Scope,
    at: float,
    seconds: float,
    *matchers: str,
    take: str = "max",
) -> _Look:
    window = f"[{math.ceil(seconds)}s]"

    def last(metric: str, *more: str) -> str:
        return f"last_over_time({scope.series(metric, *more, *matchers)}{window})"

    named = (f'label_replace({last(m)}, "of", "{kind}", "", "")' for kind, m in METRICS.items())
    values, owners = " or ".join(named), last("pod_info", 'workload!=""')
    found: _Look = defaultdict(dict)
    query = by_workload(scope, values, owners, "container", "of", take=take)
    for labels, value in await prometheus.query(query, at):
        found[scope.workload(labels), labels.get("container", "")][labels["of"]] = value
    return found


def _differing(first: _Look, last: _Look) -> set[WorkloadKey]:
    found = set()
    for place in first.keys() & last.keys():
        before, after = first[place], last[place]
        # Memory values come and go with the daemon's version and options.
        kinds = {"cpu_request", "cpu_limit"} | (before.keys() & after.keys())
        if "memory_request" in kinds:
            kinds.add("memory_limit")
        if any(before.get(kind) != after.get(kind) for kind in kinds):
            found.add(place[0])
    return found


async def released_since(
    prometheus: Prometheus, scope: Scope, start: float, now: float
) -> set[WorkloadKey]:
    """Those that have a revision now which they did not have then."""
    labels, info = f"{scope.workload_labels}, revision", named_pods(scope, ())
    query = f"group by ({labels}) (last_over_time({info}[{_LOOK_SECONDS}s]))"
    then, present = [
        {(scope.workload(own), own.get("revision")) for own, _ in await prometheus.query(query, at)}
        for at in (start, now)
    ]
    ran = {key for key, revision in then if revision}
    return {key for key, revision in present - then if revision and key in ran}
