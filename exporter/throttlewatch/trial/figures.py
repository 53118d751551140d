"""A container's ratio, delay and usage over some time, from what its daemon reports."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from throttlewatch.api.schema import Cgroup, Counters, Pod


class Figures(NamedTuple):
    """A delay is None where it cannot be told, as while the demand is hidden."""

    throttle_ratio: float
    delay_seconds: float | None
    usage_cores: float
    seconds: float
    periods: int
    throttled_periods: int


def cgroup_of(pod: Pod, container: str) -> Cgroup:
    return next((each for each in pod.containers if each.name == container), Cgroup())


def in_window(pod: Pod, container: str) -> Figures:
    own = cgroup_of(pod, container)
    counted = own
    if pod.pod_cgroup and pod.worst_container == container:
        counted = max(own, pod.pod_cgroup, key=lambda each: each.throttle_ratio or 0)
    counts = counted.periods or 0, counted.throttled_periods or 0
    return _figures(own, own.usage_cores or 0, own.measured_seconds or 0, *counts)


def between(first: Pod, last: Pod, container: str) -> Figures | None:
    """The pod's own cgroup can take the throttling in place of its container's."""
    seconds, own = last.time - first.time, cgroup_of(last, container)
    if seconds <= 0 or not (rise := _rise(cgroup_of(first, container), own)):
        return None
    of_pod = _rise(first.pod_cgroup or Cgroup(), last.pod_cgroup or Cgroup()) or rise
    counted = max(rise, of_pod, key=lambda each: each.throttled_periods / max(1, each.periods))
    usage = rise.usage_seconds / seconds
    return _figures(own, usage, seconds, counted.periods, counted.throttled_periods)


def mean(every: Sequence[Figures]) -> Figures:
    delays = [each.delay_seconds for each in every if each.delay_seconds is not None]
    return Figures(
        round(statistics.mean(each.throttle_ratio for each in every), 4),
        max(delays) if len(delays) == len(every) else None,
        round(statistics.mean(each.usage_cores for each in every), 4),
        min(each.seconds for each in every),
        sum(each.periods for each in every),
        sum(each.throttled_periods for each in every),
    )


def _rise(before: Cgroup, after: Cgroup) -> Counters | None:
    old, new = before.counters, after.counters
    if not (old and new) or new.periods < old.periods or new.usage_seconds < old.usage_seconds:
        return None
    return Counters(
        periods=new.periods - old.periods,
        throttled_periods=new.throttled_periods - old.throttled_periods,
        usage_seconds=new.usage_seconds - old.usage_seconds,
    )


def _figures(own: Cgroup, usage: float, seconds: float, periods: int, throttled: int) -> Figures:
    delay = own.delay_seconds if throttled else 0.0
    if delay is None and own.profile and not own.profile.caveats:
        lower = [each for each in own.profile.curve if each.limit_cores <= (own.limit_cores or 0)]
        delay = lower[-1].delay_seconds if lower else None
    ratio = min(1.0, throttled / max(1, periods))
    return Figures(round(ratio, 4), delay, round(usage, 4), round(seconds, 1), periods, throttled)
