"""The pods of a few workloads, step by step: their values, counters and ratios."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from throttlewatch.history.pods import (
    RATIO,
    SIGNIFICANT_RATIO,
    by_pod,
    container_of,
    in_trial,
    pods_of,
)
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import PodKey, Scope
from throttlewatch.prometheus.slices import Slice, exact_to_the_end, for_each

ByContainer = dict[str, float]  # "" is the pod's own cgroup


@dataclass(slots=True)
class Reading:
    """One pod in one step. Counters and values are those at the step's end."""

    limit: ByContainer = field(default_factory=dict)
    request: ByContainer = field(default_factory=dict)
    usage_seconds: ByContainer = field(default_factory=dict)
    periods: ByContainer = field(default_factory=dict)
    throttled_periods: ByContainer = field(default_factory=dict)
    ratio: ByContainer = field(default_factory=dict)
    significant_ratio: ByContainer = field(default_factory=dict)
    delay_seconds: ByContainer = field(default_factory=dict)


Readings = dict[float, Reading]  # by the end of the step
Timeline = dict[PodKey, Readings]

_SERIES = (
    ("limit", "last", "container_cpu_limit_cores"),
    ("limit", "last", "pod_cpu_limit_cores"),
    ("request", "last", "container_cpu_request_cores"),
    ("usage_seconds", "last", "container_cpu_usage_seconds_total"),
    ("usage_seconds", "last", "pod_cpu_usage_seconds_total"),
    ("periods", "last", "container_cpu_periods_total"),
    ("periods", "last", "pod_cpu_periods_total"),
    ("throttled_periods", "last", "container_cpu_throttled_periods_total"),
    ("throttled_periods", "last", "pod_cpu_throttled_periods_total"),
    ("ratio", "last", RATIO),
    ("significant_ratio", "max", SIGNIFICANT_RATIO),
    ("delay_seconds", "max", "pod_cpu_throttle_delay_seconds"),
)


async def read_timelines(
    prometheus: Prometheus,
    scope: Scope,
    starts: Mapping[WorkloadKey, float],
    slices: Sequence[Slice],
) -> dict[WorkloadKey, Timeline]:
    """Each workload is read from the slice that holds its start."""
    timelines: dict[WorkloadKey, Timeline] = defaultdict(lambda: defaultdict(dict))

    async def read(part: Slice) -> None:
        if not (wanted := {key for key, start in starts.items() if start <= part.last}):
            return
        query = pods_of(scope, wanted, part.each_step)
        query += f" unless on ({scope.pod_labels}) {in_trial(scope, part.each_step)}"
        owners, readings = {}, {}
        for labels, points in await part.ask(prometheus, query):
            if (key := scope.workload(labels)) in wanted:
                owners[scope.pod(labels)] = key
                readings[scope.pod(labels)] = {step: Reading() for step, _ in points}
        if not owners:
            return
        narrow = scope.around(owners)
        # The unfinished step looks back into earlier ones, whose peaks are not its own.
        own = part._replace(window=min(part.window, part.first % part.step or part.window))
        for name, function, metric in _SERIES:
            window = (own if function == "max" else part).each_step
            query = by_pod(narrow, function, metric, window, "container")
            for labels, points in await part.ask(prometheus, query):
                steps, container = readings.get(scope.pod(labels), {}), container_of(metric, labels)
                for step, value in points:
                    if reading := steps.get(step):
                        getattr(reading, name)[container] = value
        for pod, key in owners.items():
            timelines[key][pod].update(readings[pod])

    await for_each(exact_to_the_end(slices), read)  # a repeated counter would look like no load
    return timelines
