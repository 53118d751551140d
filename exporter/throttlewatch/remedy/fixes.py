"""The fixes for a diagnosis, and what each does to the pod."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

from throttlewatch.demand.advice import Advice
from throttlewatch.demand.cause import Cause, Diagnosis
from throttlewatch.kube.pods import Container, Pod, Resources
from throttlewatch.resources.change import CpuChange
from throttlewatch.resources.kubelet import UNKNOWN_KUBELET, Kubelet
from throttlewatch.resources.qos import GUARANTEED, qos_class
from throttlewatch.resources.totals import effective, reserved

Action = Literal["remove_limit", "raise_limit", "raise_request"]


class Fix(NamedTuple):
    """One change of CPU values, and what follows from it."""

    action: Action
    request_millicores: int
    limit_millicores: int | None
    pod_limit_millicores: int | None = None  # where spec.resources has to follow a container
    pod_request_millicores: int | None = None
    qos_after: str | None = None  # None without the pod's spec
    no_resize_because: str | None = None
    fits_on_node: bool | None = None  # None where the node's room is unknown


def fixes_for(
    pod: Pod | None,
    container: Container | None,
    diagnosis: Diagnosis,
    limit_cores: float | None,
    room_millicores: int | None = None,
    for_the_pod: Advice | None = None,
    kubelet: Kubelet = UNKNOWN_KUBELET,
) -> list[Fix]:
    """The best first. Without a container, they change the pod's spec.resources."""
    cause, advice = diagnosis.cause, to_apply(diagnosis.advice)
    now = container.desired if container else pod.resources if pod else Resources()
    present_request = now.defaulted().requests.millicores or 0
    present_limit, limit = _millicores(limit_cores), _millicores(advice.limit_cores)
    # Hidden demand is at least the limit. A fix for throttling never lowers a request.
    hidden = present_limit if cause is Cause.SATURATED else None
    request = max(present_request, _millicores(advice.request_cores) or hidden or 0)
    guaranteed = pod is not None and qos_class(pod) == GUARANTEED
    fixes = []
    if cause is Cause.CONTENTION and request > present_request:
        kept = now.limits.millicores
        fixes.append(Fix("raise_request", request, kept and max(kept, request)))
    elif cause not in (Cause.CONTENTION, Cause.NEGLIGIBLE):
        fixes.append(Fix("remove_limit", request or present_limit or 0, None))
        if limit:
            # A Guaranteed pod stays so only if its request follows.
            follows = guaranteed and present_request == now.limits.millicores
            # A bound can be many times the need, and a request reserves all of it.
            follows = follows and not advice.limit_is_upper_bound
            fixes.append(
                Fix("raise_limit", limit if follows else request or present_limit or limit, limit)
            )
    if pod and container:
        whole = for_the_pod or pod_advice(pod, {container.name: advice})
        fixes = [_with_room_in_the_pod(fix, pod, container, whole) for fix in fixes]
    if pod is None:
        return fixes
    return [_with_effects(fix, pod, container, room_millicores, kubelet) for fix in fixes]


def to_apply(advice: Advice) -> Advice:
    """With hidden demand a fix takes the next step, and reserves it no more than a bound."""
    if advice.next_limit_cores is None or advice.next_limit_cores == advice.limit_cores:
        return advice
    return advice._replace(limit_cores=advice.next_limit_cores, limit_is_upper_bound=True)


def pod_advice(pod: Pod, advice: Mapping[str | None, Advice]) -> Advice:
    """For spec.resources: room for every container's advice at once. None names the pod's own."""
    own, more, requests = advice.get(None, Advice()), 0, 0
    for container in pod.containers:
        its, (request, limit) = advice.get(container.name, Advice()), container.desired
        if limit.millicores and (advised := _millicores(its.limit_cores)):
            more += max(0, advised - limit.millicores)
        if container.role != "init":
            requests += max(request.millicores or 0, _millicores(its.request_cores) or 0)
    present = pod.resources.limits.millicores
    numbered = [each for each in advice.values() if each.limit_cores]
    return Advice(
        max(own.limit_cores or 0, (present + more) / 1000 if present and more else 0) or None,
        request_cores=max(own.request_cores or 0, requests / 1000 if more else 0) or None,
        limit_is_upper_bound=any(each.limit_is_upper_bound for each in numbered),
        caveats=tuple(dict.fromkeys(caveat for each in numbered for caveat in each.caveats)),
    )


def _with_effects(
    fix: Fix, pod: Pod, container: Container | None, room: int | None, kubelet: Kubelet
) -> Fix:
    after = CpuChange(
        container.name if container else None,
        fix.request_millicores,
        fix.limit_millicores,
        pod_request_millicores=fix.pod_request_millicores,
        pod_limit_millicores=fix.pod_limit_millicores,
    ).applied_to(pod)
    qos = qos_class(after)
    obstacle = _obstacle(fix, pod, container, qos, kubelet)
    more = (effective(after).requests.millicores or 0) - (reserved(pod).requests.millicores or 0)
    fits = None if room is None else more <= room
    if fits is False and not obstacle:
        obstacle = f"it needs {more}m more, and the node has {room}m unrequested"
    return fix._replace(qos_after=qos, no_resize_because=obstacle, fits_on_node=fits)


def _with_room_in_the_pod(fix: Fix, pod: Pod, container: Container, whole: Advice) -> Fix:
    """Advice has to clear both levels, and the API refuses containers that exceed the pod."""
    own_request, own_limit = (amounts.millicores for amounts in pod.resources)
    request, limit = None, _millicores(whole.limit_cores) if own_limit else None
    if own_limit and fix.limit_millicores and fix.limit_millicores > (limit or own_limit):
        limit = fix.limit_millicores
    others = (c.desired.requests.millicores or 0 for c in pod.containers if c is not container)
    needed = max(sum(others) + fix.request_millicores, _millicores(whole.request_cores) or 0)
    if own_request and needed > own_request:
        request = needed
    if own_limit and own_request == own_limit and limit and not whole.limit_is_upper_bound:
        request = limit = max(limit, request or 0)
    elif own_limit and request and request > (limit or own_limit):
        limit = request
    return fix._replace(pod_limit_millicores=limit, pod_request_millicores=request)


def _obstacle(
    fix: Fix, pod: Pod, container: Container | None, qos_after: str, kubelet: Kubelet
) -> str | None:
    if pod.workload.kind == "StaticPod":
        return "a static pod follows its manifest on the node"
    if not kubelet.resizes:
        return "an in-place resize needs Kubernetes 1.33"
    if (container is None or pod.resources != Resources()) and not kubelet.knows_pod_level:
        return "pods with spec.resources are resized in place only from Kubernetes 1.36"
    if kubelet.pins_cpus and qos_class(pod) == GUARANTEED:
        return "the node pins CPUs (static CPU manager policy), so it resizes no Guaranteed pod"
    if container and container.role not in ("app", "sidecar"):
        return f"an {container.role} container cannot be resized"
    if fix.action == "remove_limit":
        return "a resize cannot remove a limit"
    return None if qos_after == qos_class(pod) else "a resize cannot change the QoS class"


def _millicores(cores: float | None) -> int | None:
    return math.ceil(round(cores * 1000, 3)) if cores else None
