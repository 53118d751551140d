"""The arithmetic of new requests and limits. Amounts are millicores and bytes."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Literal, NamedTuple

from throttlewatch.demand.curve import round_up
from throttlewatch.kube.model.pods import PodResources, Resources
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.remedy.evidence import Need, Needs
from throttlewatch.resources.qos import GUARANTEED, qos_class
from throttlewatch.resources.totals import effective

HEADROOM = 1.25  # over what was seen, wherever a value is lowered or added
_FAR_ABOVE = 1.6  # times the new value; a smaller gain is not worth a rollout
_LEAST_REQUEST, _LEAST_GAIN = 10, 20
_AFTER_AN_OOM_KILL = 1.5  # times the memory limit
_MEMORY_STEP, _LEAST_MEMORY_GAIN = 16 * 2**20, 32 * 2**20

Limits = Literal["keep", "remove", "require", "tighten"]


class Options(NamedTuple):
    """What to do beyond raising the limits that throttle: --limits, --downsize and --max-delay."""

    limits: Limits = "keep"
    downsize: bool = False
    max_delay: float = 0.05

    @property
    def only_raises(self) -> bool:
        return self.limits == "keep" and not self.downsize


def new_values(
    pod: PodResources, needs: Needs, options: Options, remove: Collection[str | None] = ()
) -> PodResources:
    """The limits of those in `remove` go. A missing request counts as the limit."""
    # Requests follow limits only to keep the class. Once it is lost, that would reserve in vain.
    earlier = (need.earlier for need in needs.values() if need.earlier)
    if qos_class(pod) == GUARANTEED and all(each.requests == each.limits for each in earlier):
        after = _new_values(pod, needs, options, remove, guaranteed=True)
        if qos_class(after) == GUARANTEED:
            return after
    return _new_values(pod, needs, options, remove, guaranteed=False)


def _new_values(
    pod: PodResources,
    needs: Needs,
    options: Options,
    remove: Collection[str | None],
    guaranteed: bool,
) -> PodResources:
    add_limits = options.limits == "require" and not pod.resources.limits.millicores
    after, raised_by = pod, 0
    for container in (each for each in pod.containers if each.name in needs):
        need = needs[container.name]
        now = new = container.desired.defaulted()
        if container.name in remove:
            new = _without_limit(now, need)
        else:
            new = _raised(new, need, guaranteed)
            if not need.is_step:
                new = _lowered(new, need, guaranteed, options)
            if add_limits and not new.limits.millicores:
                new = _with_limit(new, need)
        if options.downsize:
            new = _memory(new, need, qos_class(pod) == GUARANTEED)
        if need.earlier:
            new = _put_back(new, need.earlier)
        if new != now:
            after = after.with_values(container.name, new)
        if now.limits.millicores and _is_too_low(now, need):
            raised_by += (need.limit or 0) - now.limits.millicores
    return after.with_values(None, _pod_level(after, needs, None in remove, raised_by, guaranteed))


def without_higher_requests(before: PodResources, after: PodResources) -> PodResources:
    for name, old in before.values_by_name.items():
        new = after.values_by_name[name]
        pairs = zip(old.requests, new.requests, strict=True)
        lowest = Amounts(*(min(a, b) if a and b else b for a, b in pairs))
        after = after.with_values(name, new._replace(requests=lowest))
    return after


def lower_memory_request(now: Resources, need: Need) -> int | None:
    """Where the present one is far above the peak working set, and above its heap."""
    if not (now.requests.memory_bytes and need.memory_bytes) or need.oom_killed_at:
        return None
    lower = _in_steps(HEADROOM * max(need.memory_bytes, need.lowest_memory_bytes or 0))
    return lower if _is_far_above(now.requests.memory_bytes, lower, _LEAST_MEMORY_GAIN) else None


def is_worth_lowering(present: int | None, new: int | None) -> bool:
    return bool(present and new and _is_far_above(present, new, _LEAST_GAIN))


def request_for_usage(need: Need) -> int | None:
    return None if need.usage is None else max(_LEAST_REQUEST, _rounded(HEADROOM * need.usage))


def _is_too_low(now: Resources, need: Need) -> bool:
    """Without a limit in its spec, it was throttled by one that admission added."""
    return (need.ends_throttling or 0) > (now.limits.millicores or 0)


def _enough_request(now: Resources, need: Need) -> int:
    """A fix for throttling never lowers a request."""
    wanted = need.request or 0
    if not wanted and need.saturated:  # hidden demand is at least the limit
        wanted = need.throttled_at or 0
    return max(now.requests.millicores or 0, wanted) or need.throttled_at or 0


def _without_limit(now: Resources, need: Need) -> Resources:
    request = max(_enough_request(now, need), request_for_usage(need) or 0)
    return now.with_cpu(request or None, None)


def _raised(now: Resources, need: Need, guaranteed: bool) -> Resources:
    request, limit = _enough_request(now, need), now.limits.millicores
    if need.limit and _is_too_low(now, need):
        # A Guaranteed pod stays so only if its request follows, but a guess is never reserved.
        if guaranteed and now.requests.millicores == limit and not need.is_step:
            request = need.limit
        return now.with_cpu(request or None, max(need.limit, request))
    if need.waits and request:
        return now.with_cpu(request, max(limit, request) if limit else None)
    return now


def _put_back(now: Resources, earlier: Resources) -> Resources:
    """No value comes down by that, and no request ends up above its limit."""

    def higher(present: int | None, old: int | None) -> int | None:
        return present and max(present, old or 0)

    limits = Amounts(*map(higher, now.limits, earlier.limits))
    requests = map(higher, now.requests, earlier.requests)
    within = (a and min(a, b or a) for a, b in zip(requests, limits, strict=True))
    return Resources(Amounts(*within), limits)


def _lowered(now: Resources, need: Need, guaranteed: bool, options: Options) -> Resources:
    """A limit that does not throttle costs nothing, unless the request has to equal it."""
    request, limit = now.requests.millicores, now.limits.millicores
    if guaranteed and request == limit:
        if options.downsize and is_worth_lowering(limit, need.lowest_limit):
            return now.with_cpu(need.lowest_limit, need.lowest_limit)
        return now
    if options.downsize and is_worth_lowering(request, need.lowest_request):
        request = need.lowest_request
    if options.limits == "tighten" and need.lowest_limit:
        lower = max(need.lowest_limit, request or 0)
        if is_worth_lowering(limit, lower):
            limit = lower
    return now.with_cpu(request, limit)


def _with_limit(now: Resources, need: Need) -> Resources:
    if need.lowest_limit is None:
        return now
    request = now.requests.millicores
    if not request:  # it would become the limit
        request = request_for_usage(need) or _LEAST_REQUEST
    return now.with_cpu(request, max(need.lowest_limit, request))


def _memory(now: Resources, need: Need, guaranteed: bool) -> Resources:
    """A limit is never lowered: a JVM takes its heap from it, and no manifest need show that."""
    request, limit = now.requests.memory_bytes, now.limits.memory_bytes
    follows = guaranteed and request == limit
    # The working set never shows what it was killed for.
    if need.oom_killed_at and limit and limit <= need.oom_killed_at:
        limit = _in_steps(_AFTER_AN_OOM_KILL * need.oom_killed_at)
        request = limit if follows else max(request or 0, need.oom_killed_at)
    elif not follows:
        request = lower_memory_request(now, need) or request
    return Resources(
        now.requests._replace(memory_bytes=request), now.limits._replace(memory_bytes=limit)
    )


def _pod_level(
    pod: PodResources, needs: Needs, remove: bool, raised_by: int, guaranteed: bool
) -> Resources:
    """Advice has to clear both levels, and the API refuses containers that exceed the pod."""
    now = new = pod.resources
    need = needs.get(None, Need())
    if remove:
        new = _without_limit(now.defaulted(), need)
    elif _is_too_low(now, need):
        new = _raised(now.defaulted(), need, guaranteed=False)
    request, limit = new.requests.millicores, new.limits.millicores
    if request:
        containers = replace(pod, resources=Resources(), overhead=Amounts())
        request = max(request, effective(containers).requests.millicores or 0)
    if limit:
        limits = (each.desired.limits.millicores or 0 for each in pod.containers)
        limit = max(limit, (now.limits.millicores or 0) + raised_by, request or 0, *limits)
        is_a_guess = any(each.is_step for each in needs.values())
        if guaranteed and now.requests.millicores == now.limits.millicores and not is_a_guess:
            request = limit
    return now.with_cpu(request, limit)


def _is_far_above(present: int, new: int, least_gain: int) -> bool:
    return present > _FAR_ABOVE * new and present - new >= least_gain


def _rounded(amount: float) -> int:
    return round(round_up(amount / 1000) * 1000)


def _in_steps(size: float) -> int:
    return math.ceil(size / _MEMORY_STEP) * _MEMORY_STEP
