"""The one function that decides a workload's requests and limits.

The daemon asks with what it sees of the replicas on its node, `explain` with all replicas, and
`plan` and `report` with their history. Amounts are millicores and bytes.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from throttlewatch.demand.curve import round_up
from throttlewatch.demand.profile import BUSY_CORES
from throttlewatch.kube.model.pods import PodResources, Resources
from throttlewatch.resources.qos import GUARANTEED, qos_class
from throttlewatch.resources.totals import effective

_HEADROOM = 1.25  # over what was seen, wherever a value is lowered or added
_FAR_ABOVE = 1.6  # times the new value; a smaller gain is not worth a rollout
_LEAST_REQUEST, _LEAST_LIMIT, _LEAST_GAIN = 10, 100, 20
# Reaching the minimum throttling rate takes 3% of the limit. A step of usage is two windows.
_IDLE_LIMIT_FACTOR = 2 / 0.03
_MEMORY_LIMIT_FACTOR = 1.5
_MEBIBYTE = 2**20
_MEMORY_STEP, _LEAST_MEMORY_GAIN = 16 * _MEBIBYTE, 32 * _MEBIBYTE


class Need(NamedTuple):
    """What one container of a workload asks for, over the replicas and the time that were seen."""

    limit: int | None = None  # that covers its peaks
    request: int | None = None
    throttled_at: int | None = None  # the highest limit that throttled it
    ends_throttling: int | None = None  # the limit that would have; at most `limit`
    is_step: bool = False  # its demand was hidden, so the limit is one to try
    saturated: bool = False
    waits: bool = False  # for a CPU, which a higher request ends
    required_limit: int | None = None  # at its peaks, throttled or not; a basis for lowering
    usage: int | None = None  # of the busiest replica, at its peak
    memory_bytes: int | None = None
    oom_killed_at: int | None = None  # the highest memory limit
    # The usage at which its autoscaler adds replicas. Under a limit below that, it never would.
    scales_at: int | None = None

    def joined(self, other: "Need") -> "Need":
        """For two replicas."""
        pairs: Iterable[tuple[Any, Any]] = zip(self, other, strict=True)
        highest = Need._make(max(a, b) if a and b else a or b for a, b in pairs)
        return highest._replace(
            is_step=any(each.is_step and each.limit == highest.limit for each in (self, other))
        )


Needs = Mapping[str | None, Need]  # by container, and under None for spec.resources


def join_needs(needs: dict[str | None, Need], replica: Needs) -> None:
    for name, need in replica.items():
        needs[name] = needs[name].joined(need) if name in needs else need


class Goal(NamedTuple):
    """What to do beyond raising the limits that throttle."""

    remove: Collection[str | None] = ()  # the limits of these
    require: bool = False  # a limit on every container
    downsize: bool = False


KEEP = Goal()


def decide(pod: PodResources, needs: Needs, goal: Goal = KEEP) -> PodResources:
    """The pod with its new values. A missing request counts as the limit, as in admission."""
    guaranteed = qos_class(pod) == GUARANTEED
    containers, more = [], 0
    for container in pod.containers:
        now, need = container.desired.defaulted(), needs.get(container.name)
        if need:
            shares_a_limit = bool(pod.resources.limits.millicores)
            own_goal = goal._replace(require=goal.require and not shares_a_limit)
            new = _cpu(now, need, own_goal, container.name in goal.remove, guaranteed)
            new = _memory(new, need, guaranteed) if goal.downsize else new
            container = container if new == now else replace(container, desired=new)
            if now.limits.millicores and _is_too_low(now.limits.millicores, need):
                more += (need.limit or 0) - now.limits.millicores
        containers.append(container)
    decided = replace(pod, containers=tuple(containers))
    return replace(decided, resources=_pod_level(decided, needs, goal, more, guaranteed))


def millicores(cores: float | None) -> int | None:
    return math.ceil(round(cores * 1000, 3)) if cores else None


def _is_too_low(limit: int | None, need: Need) -> bool:
    """Without a limit in its spec, it was throttled by one that admission added."""
    return bool(need.ends_throttling and need.ends_throttling > (limit or 0))


def _cpu(now: Resources, need: Need, goal: Goal, remove: bool, guaranteed: bool) -> Resources:
    request, limit = now.requests.millicores, now.limits.millicores
    follows = guaranteed and request == limit
    # Hidden demand is at least the limit. A fix for throttling never lowers a request.
    hidden = need.throttled_at if need.saturated else None
    enough = max(request or 0, need.request or hidden or 0) or need.throttled_at
    if remove:
        return now.with_cpu(max(enough or 0, _for_usage(need) or 0) or None, None)
    if _is_too_low(limit, need) and need.limit:
        # A Guaranteed pod stays so only if its request follows, but a guess is never reserved.
        request = need.limit if follows and not need.is_step else enough
        limit = max(need.limit, request or 0)
    elif need.waits and enough:
        return now.with_cpu(enough, limit and max(limit, enough))
    safe = _safe_limit(need)
    if goal.downsize and not need.is_step:
        if limit and safe and _is_far_above(limit, safe, _LEAST_GAIN):
            limit = safe
        used = max(_for_usage(need) or 0, need.request or 0) if need.usage is not None else None
        if follows:
            request = limit
        elif request and used and _is_far_above(request, used, _LEAST_GAIN):
            request = used
        limit = limit and max(limit, request or 0)
    if goal.require and safe and not limit:
        request = request or _for_usage(need) or _LEAST_REQUEST  # or it would be the limit
        limit = max(safe, request)
    return now.with_cpu(request, limit)


def _safe_limit(need: Need) -> int | None:
    """One that would not have throttled it. There is none while demand was hidden."""
    least = max(_LEAST_LIMIT, _rounded(_HEADROOM * need.scales_at) if need.scales_at else 0)
    if need.required_limit and need.required_limit > (need.throttled_at or 0):
        return max(least, _rounded(_HEADROOM * max(need.required_limit, need.usage or 0)))
    if need.usage is not None and need.usage < 1000 * BUSY_CORES and not need.throttled_at:
        return max(least, _rounded(need.usage * _IDLE_LIMIT_FACTOR))
    return None


def _for_usage(need: Need) -> int | None:
    return None if need.usage is None else max(_LEAST_REQUEST, _rounded(_HEADROOM * need.usage))


def lower_memory_request(now: Resources, need: Need) -> int | None:
    """Where the present one is far above the peak working set."""
    if not (now.requests.memory_bytes and need.memory_bytes) or need.oom_killed_at:
        return None
    lower = _in_steps(_HEADROOM * need.memory_bytes)
    return lower if _is_far_above(now.requests.memory_bytes, lower, _LEAST_MEMORY_GAIN) else None


def _memory(now: Resources, need: Need, guaranteed: bool) -> Resources:
    """A limit is never lowered: a JVM takes its heap from it, and no manifest need show that."""
    request, limit = now.requests.memory_bytes, now.limits.memory_bytes
    follows = guaranteed and request == limit
    if need.oom_killed_at:  # the working set never shows what it was killed for
        if limit and limit <= need.oom_killed_at:
            limit = _in_steps(_MEMORY_LIMIT_FACTOR * need.oom_killed_at)
            request = limit if follows else max(request or 0, need.oom_killed_at)
    elif not follows:
        request = lower_memory_request(now, need) or request
    return Resources(
        now.requests._replace(memory_bytes=request), now.limits._replace(memory_bytes=limit)
    )


def _pod_level(
    pod: PodResources, needs: Needs, goal: Goal, more: int, guaranteed: bool
) -> Resources:
    """Advice has to clear both levels, and the API refuses containers that exceed the pod."""
    now, own = pod.resources, needs.get(None)
    request, limit = (each.millicores for each in now)
    follows = request == limit and not any(each.is_step for each in needs.values())
    if None in goal.remove or (own and _is_too_low(limit, own)):
        request, limit = (
            each.millicores
            for each in _cpu(now.defaulted(), own or Need(), KEEP, None in goal.remove, False)
        )
    together = effective(replace(pod, resources=Resources())).requests.millicores or 0
    request = request and max(request, together - (pod.overhead.millicores or 0))
    if limit:
        limits = (each.desired.limits.millicores or 0 for each in pod.containers)
        limit = max(limit, (now.limits.millicores or 0) + more, request or 0, *limits)
    return now.with_cpu(limit if limit and follows and guaranteed else request, limit)


def _is_far_above(present: int, new: int, least_gain: int) -> bool:
    return present > _FAR_ABOVE * new and present - new >= least_gain


def _rounded(amount: float) -> int:
    return round(round_up(amount / 1000) * 1000)


def _in_steps(size: float) -> int:
    return math.ceil(size / _MEMORY_STEP) * _MEMORY_STEP
