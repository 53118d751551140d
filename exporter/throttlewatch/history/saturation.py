"""Containers that use whatever they get: they were at a lower limit, and are at the present one."""

from collections.abc import Mapping

from throttlewatch.history.grid import DAILY_PEAK_SECONDS, DAY, Grid
from throttlewatch.history.pods import by_pod, in_trial, pods_of
from throttlewatch.history.workloads import ContainerHistory, WorkloadHistory
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import Scope

_RAISED = 1.5  # times the limit before
_WEEK, _MOST_WEEKS = 7 * DAY, 13

Limits = Mapping[tuple[WorkloadKey, str | None], float]  # by container


def _saturated(own: ContainerHistory) -> list[tuple[int, float]]:
    """Each such step, with its limit."""
    steps = zip(own.levels.get("saturated", ()), own.levels.get("throttled_at", ()), strict=False)
    return [(index, limit) for index, (full, limit) in enumerate(steps) if full and limit]


def _soon(grid: Grid) -> float:
    """In steps. A worker may be busy once a day."""
    return min(DAILY_PEAK_SECONDS, grid.since / 4) / grid.step


def lower_limit(own: ContainerHistory, grid: Grid) -> float | None:
    """The one that it used up until shortly before it used up the present one."""
    steps = _saturated(own)
    lower = [(index, limit) for index, limit in steps if _RAISED * limit <= steps[-1][1]]
    if not lower:
        return None
    last, limit = lower[-1]
    again = next(index for index, _ in steps if index > last)
    return round(limit, 3) if again - last <= _soon(grid) else None


async def read_lower_limits(
    prometheus: Prometheus,
    scope: Scope,
    grid: Grid,
    workloads: Mapping[WorkloadKey, WorkloadHistory],
) -> Limits:
    """From before `--since`. It goes back week by week, while each was saturated in every week."""
    wanted = {
        (key, name): steps[-1][1]
        for key, history in workloads.items()
        for name, own in history.containers.items()
        if not key.is_job and (steps := _saturated(own)) and steps[0][0] <= _soon(grid)
        if all(_RAISED * limit > steps[-1][1] for _, limit in steps)
    }
    found: dict[tuple[WorkloadKey, str | None], float] = {}
    window, start = f"[{_WEEK}s]", grid.now - grid.since
    for week in range(_MOST_WEEKS):
        if not wanted:
            break
        narrow, pod = scope.within(key.namespace for key, _ in wanted), scope.pod_labels
        causes = narrow.series("pod_cpu_throttle_cause", 'cause="saturated"')
        hit = (
            f"{by_pod(narrow, 'min', 'pod_cpu_worst_quota_cores', window, 'name')} "
            f"and on ({pod}) count_over_time({causes}{window}) "
            f"unless on ({pod}) {in_trial(narrow, window)}"
        )
        owners = f"topk by ({pod}) (1, {pods_of(scope, {key for key, _ in wanted}, window)})"
        joined = f"({hit}) * on ({pod}) group_left (workload_kind, workload) {owners}"
        query = f"min by ({scope.workload_labels}, name) ({joined})"
        rows = await prometheus.query(query, start - week * _WEEK)
        then = {(scope.workload(labels), labels.get("name")): limit for labels, limit in rows}
        found |= {k: then[k] for k in wanted.keys() & then.keys() if _RAISED * then[k] <= wanted[k]}
        wanted = {key: limit for key, limit in wanted.items() if key in then and key not in found}
    return found
