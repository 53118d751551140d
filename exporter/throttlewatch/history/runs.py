"""The runs of Jobs and CronJobs."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from throttlewatch.demand.prediction import PERIOD_SECONDS
from throttlewatch.demand.runs import JobRun, paused_seconds
from throttlewatch.history.pods import by_pod
from throttlewatch.history.revisions.replicas import Replica, ReplicaHistory
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import PodKey, Scope
from throttlewatch.prometheus.slices import Slice, for_each
from throttlewatch.remedy.evidence import Runs

# In the order of JobRun's fields.
_OF_A_RUN = (
    "run_duration_seconds",
    "run_cpu_usage_seconds",
    "run_cpu_limited_seconds",
    "run_cpu_paused_seconds",
    "run_cpu_limit_cores",
)
_USAGE = "container_cpu_usage_seconds_total"
_COUNTERS = ("cpu_throttled_periods_total", "cpu_throttled_seconds_total")
_FEWEST_SCRAPES = 3  # from which a run's length can be estimated
_SCHEDULED = re.compile(r".+-([0-9]{8})-.+")

_Found = dict[PodKey, tuple[str, JobRun]]  # with the container


class RunReader:
    """A run whose end no daemon has exported is estimated from the counters that were scraped."""

    def __init__(self, prometheus: Prometheus, scope: Scope, slices: Sequence[Slice]) -> None:
        self._prometheus, self._scope, self._slices = prometheus, scope, slices
        self._ended_by: dict[PodKey, float] = {}

    async def read(self, jobs: Mapping[WorkloadKey, ReplicaHistory]) -> dict[WorkloadKey, Runs]:
        if not jobs:
            return {}
        measured = await self._measured(jobs)
        known = {pod for own in measured.values() for pod in own}
        scraped = {each.pod for own in jobs.values() for each in own.replicas}
        counted = await self._counted(scraped - known)
        found = {}
        for key, history in jobs.items():
            ended = dict(measured[key])
            unmeasured = [each for each in history.replicas if each.pod in counted]
            for replica in unmeasured:
                if estimate := _estimated(replica, history, counted[replica.pod]):
                    ended[replica.pod] = estimate
                    self._ended_by[replica.pod] = history.steps.ends[replica.life[-1]]
            if ended or unmeasured:
                runs = _summed_up(key, history, self._in_order(ended, history))
                found[key] = _with_the_run_under_way(runs, history, ended)
        return found

    def _in_order(self, ended: _Found, history: ReplicaHistory) -> _Found:
        """A run that lay between two scrapes has no replica."""
        times = self._ended_by | {r.pod: history.steps.ends[r.life[-1]] for r in history.replicas}
        return {pod: ended[pod] for pod in sorted(ended, key=lambda p: (_minute(p), times[p], p))}

    async def _measured(self, jobs: Collection[WorkloadKey]) -> dict[WorkloadKey, _Found]:
        scope = self._scope.within(key.namespace for key in jobs)
        matcher = scope.at_least("workload", (key.name for key in jobs))
        values: dict[tuple[WorkloadKey, PodKey, str], dict[str, float]] = defaultdict(dict)

        async def add(part: Slice) -> None:
            for metric in _OF_A_RUN:
                last = f"last_over_time({scope.series(metric, matcher)}{part.whole})"
                query = f"max by ({scope.workload_labels}, pod, container) ({last})"
                for labels, value in (rows := await self._prometheus.query(query, part.last)):
                    pod = scope.pod(labels)
                    values[scope.workload(labels), pod, labels.get("container", "")][metric] = value
                    self._ended_by[pod] = min(self._ended_by.get(pod, part.last), part.last)
                if not rows:
                    return

        await for_each(self._slices, add)
        found: dict[WorkloadKey, _Found] = defaultdict(dict)
        for (key, pod, container), own in values.items():
            seconds, used, limited, paused, limit = (own.get(each, 0) for each in _OF_A_RUN)
            found[key][pod] = container, JobRun(seconds, used, limited, paused, limit or None)
        return found

    async def _counted(
        self, pods: Collection[PodKey]
    ) -> dict[PodKey, dict[tuple[str, str], float]]:
        """By container and metric. Pods without the counters, as in the lean set, are left out."""
        found: dict[PodKey, dict[tuple[str, str], float]] = defaultdict(dict)
        scope = self._scope.around(pods)
        metrics = (
            _USAGE,
            *(f"{level}_{each}" for level in ("container", "pod") for each in _COUNTERS),
        )

        async def add(part: Slice) -> None:
            queries = {
                each: by_pod(scope, "max", each, part.whole, "container") for each in metrics
            }
            # The unfinished step overlaps the slice before it.
            own = part._replace(window=part.first % part.step or part.window)
            queries["scrapes"] = by_pod(scope, "count", _USAGE, own.whole, "container")
            answers = {n: await self._prometheus.query(q, part.last) for n, q in queries.items()}
            for name, rows in answers.items():
                for labels, value in rows:
                    place = "" if name.startswith("pod_") else labels.get("container", ""), name
                    known = found[scope.pod(labels)].get(place, 0)
                    found[scope.pod(labels)][place] = (
                        known + value if name == "scrapes" else max(known, value)
                    )

        await for_each(self._slices if pods else (), add)
        has_counters = (
            pod for pod, own in found.items() if any("throttled_seconds" in n for _, n in own)
        )
        return {pod: found[pod] for pod in has_counters if pod in pods}


def _estimated(
    replica: Replica, history: ReplicaHistory, counted: Mapping[tuple[str, str], float]
) -> tuple[str, JobRun] | None:
    """The last scrape comes half an interval before the end, on average."""
    names = sorted({name for name, _ in counted if name})
    scrapes = max((counted.get((name, "scrapes"), 0) for name in names), default=0)
    is_running = replica.life.stop == len(history.steps.ends)
    if is_running or replica.life.start <= history.data_begins or scrapes < _FEWEST_SCRAPES:
        return None

    def of(name: str, level: str) -> list[float]:
        return [counted.get((name, f"{level}_{each}"), 0) for each in _COUNTERS]

    name = max(names, key=lambda each: (of(each, "container"), counted.get((each, _USAGE), 0)))
    whole = scrapes / (scrapes - 0.5)
    periods, throttled = zip(of(name, "container"), of("", "pod"), strict=True)
    bounds = whole * max(throttled), whole * sum(throttled)  # the two overlap in part
    seconds = scrapes * history.steps.scrape_interval
    limit = replica.value((name, "cpu_limit"), replica.life[-1])
    limited = whole * max(periods) * PERIOD_SECONDS
    paused = paused_seconds(*bounds, limited, limit) if limit else 0
    used = whole * counted.get((name, _USAGE), 0)
    return name, JobRun(max(seconds, limited), used, limited, paused, limit)


def _minute(pod: PodKey) -> int:
    """A CronJob names each Job after the minute for which it was scheduled."""
    return int(match[1]) if (match := _SCHEDULED.fullmatch(pod.name)) else 0


def _summed_up(key: WorkloadKey, history: ReplicaHistory, ended: _Found) -> Runs:
    """Of the runs under the limit that the last one had."""
    minutes = sorted({*map(_minute, [*ended, *(each.pod for each in history.replicas)])} - {0})
    interval = min((60 * (b - a) for a, b in pairwise(minutes)), default=None)
    if not ended:
        return Runs(history.worst_container or None, 0, interval_seconds=interval)
    slowed = max([*ended.values()][-3:], key=lambda each: each[1].paused_seconds)[0]
    limit = next(run.limit_cores for name, run in reversed(ended.values()) if name == slowed)
    own = {
        pod: run for pod, (name, run) in ended.items() if (name, run.limit_cores) == (slowed, limit)
    }
    by_length = sorted(own.values(), key=lambda each: each.seconds)
    return Runs(
        container=slowed or None,
        number=len({_minute(pod) or pod for pod in own}) if key.kind == "CronJob" else 1,
        usual=by_length[len(by_length) // 2],
        longest=by_length[-1],
        interval_seconds=interval,
    )


def _with_the_run_under_way(runs: Runs, history: ReplicaHistory, ended: _Found) -> Runs:
    """The ended ones do not speak for a run under a lower limit, or a longer one under another."""
    last = len(history.steps.ends) - 1
    running = [each for each in history.replicas if last in each.life and each.pod not in ended]
    if not running:
        return runs
    # Its first step may have been nearly over, and its last one looks back.
    runs = runs._replace(under_way_seconds=history.steps.seconds(running[0].life[1:-1]))
    if runs.longest is None:
        return runs
    limit = round(history.limit(runs.container or "", last, running[-1]), 3)
    earlier = round(runs.longest.limit_cores or math.inf, 3)
    if limit < earlier or (limit > earlier and runs.under_way_seconds > runs.longest.seconds):
        return runs._replace(number=0, usual=None, longest=None)
    return runs
