"""Holds each cgroup's files against its pod's spec."""

from collections.abc import Collection

from throttlewatch.kube.pods import Container, Pod
from throttlewatch.monitor.series import Series
from throttlewatch.monitor.views import PodSeries
from throttlewatch.resources.drift import differences
from throttlewatch.resources.expected import expected
from throttlewatch.resources.totals import desired, in_force


def note_differences(pods: Collection[PodSeries], stale: bool, now: float) -> None:
    # With cpuCFSQuota off, no pod on the node has a quota.
    quotas_on = any(
        series.meter and series.meter.cgroup.limited
        for pod in pods
        if pod.named.cgroup_uid
        for series in pod.all_series()
    )
    for pod in pods:
        # An old spec proves nothing: the pod may have been resized since.
        spec = None if stale else pod.named.spec
        _note(pod.own, spec, None, quotas_on, now)
        for named in pod.named.containers:
            comparable = named.spec and named.spec.role != "ephemeral"
            series = pod.containers[named.name]
            _note(series, spec if comparable else None, named.spec, quotas_on, now)


def _note(
    series: Series, pod: Pod | None, container: Container | None, quotas_on: bool, now: float
) -> None:
    readings = [(m.cgroup.settings, m.cgroup.memory.settings) for m in series.meters]
    inputs = pod, readings, quotas_on
    if inputs == series.drift.judged:
        return
    series.drift.judged = inputs
    found = []
    if pod and readings:
        acceptable = [expected(pod, container, pick) for pick in (in_force, desired)]
        # Under crun a container has two cgroups, and either may hold a setting.
        first, *others = (differences(acceptable, *pair, quotas_on) for pair in readings)
        elsewhere = [{each.setting for each in other} for other in others]
        found = [each for each in first if all(each.setting in names for names in elsewhere)]
    series.drift.note(found, now)
