"""Holds each cgroup's files against its pod's spec."""

from collections.abc import Collection

from throttlewatch.kube.model.pods import Container, Pod
from throttlewatch.monitor.series import PodSeries, Series
from throttlewatch.resources.drift import differences
from throttlewatch.resources.expected import expected
from throttlewatch.resources.totals import desired, in_force


def note_differences(pods: Collection[PodSeries], stale: bool, now: float) -> None:
    # With cpuCFSQuota off, no pod on the node has a CFS quota.
    limits_on = any(
        series.meter and series.meter.readings.limited
        for pod in pods
        if pod.named.cgroup_uid
        for series in pod.all_series()
    )
    node = stale, limits_on
    for pod in (pod for pod in pods if pod.compared_with != node):
        pod.compared_with = node
        # An old spec proves nothing: the pod may have been resized since.
        spec = None if stale else pod.named.spec
        _note(pod.own, spec, None, limits_on, now)
        for named in pod.named.containers:
            comparable = named.spec and named.spec.role != "ephemeral"
            series = pod.containers[named.name]
            _note(series, spec if comparable else None, named.spec, limits_on, now)


def _note(
    series: Series, pod: Pod | None, container: Container | None, limits_on: bool, now: float
) -> None:
    readings = [(m.readings.settings, m.readings.memory.settings) for m in series.meters]
    inputs = pod, readings, limits_on
    if inputs == series.drift.judged:
        return
    series.drift.judged = inputs
    found = []
    if pod and readings:
        acceptable = [expected(pod, container, pick) for pick in (in_force, desired)]
        # Under crun a container has two cgroups, and either may hold a setting.
        first, *others = (differences(acceptable, *pair, limits_on) for pair in readings)
        elsewhere = [{each.setting for each in other} for other in others]
        found = [each for each in first if all(each.setting in names for names in elsewhere)]
    series.drift.note(found, now)
