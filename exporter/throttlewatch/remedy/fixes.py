"""The decision as the fixes of one container, and what each does to a pod that runs."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from throttlewatch.demand.advice import Advice
from throttlewatch.demand.cause import Cause
from throttlewatch.kube.model.pods import Container, Pod, PodResources, Resources
from throttlewatch.remedy.decision import KEEP, Goal, Need, Needs, decide, millicores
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


def need_of(cause: Cause | None, advice: Advice, limit_cores: float | None) -> Need:
    """Of one replica, now."""
    advice = to_apply(advice)
    if cause in (None, Cause.NEGLIGIBLE, Cause.CONTENTION):
        return Need(request=millicores(advice.request_cores), waits=cause is Cause.CONTENTION)
    limit = millicores(advice.limit_cores)
    return Need(
        limit=limit,
        request=millicores(advice.request_cores),
        throttled_at=millicores(limit_cores),
        ends_throttling=limit,
        is_step=advice.limit_is_upper_bound,
        saturated=cause is Cause.SATURATED,
    )


def fixes_for(
    pod: Pod | None,
    name: str | None,
    needs: Needs,
    room_millicores: int | None = None,
    kubelet: Kubelet = UNKNOWN_KUBELET,
) -> list[Fix]:
    """For the container of that name, or for None the pod's spec.resources."""
    need = needs[name]
    known = pod or PodResources(containers=(Container(name),) if name else ())
    container = next((each for each in known.containers if each.name == name), None)
    now = known.values_by_name[name].defaulted()
    goals: dict[Action, Goal] = {}
    if need.throttled_at:
        goals["remove_limit"] = Goal(remove=[name])
        if need.limit:
            goals["raise_limit"] = KEEP
    elif need.waits and (need.request or 0) > (now.requests.millicores or 0):
        goals["raise_request"] = KEEP
    fixes = []
    for action, goal in goals.items():
        after = decide(known, needs, goal)
        own = after.values_by_name[name]
        pod_request, pod_limit = (
            new.millicores if container and new != old else None
            for new, old in zip(after.resources, known.resources, strict=True)
        )
        request, limit = own.defaulted().requests.millicores or 0, own.limits.millicores
        fix = Fix(action, request, limit, pod_limit, pod_request)
        fixes.append(_with_effects(fix, pod, container, room_millicores, kubelet) if pod else fix)
    return fixes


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
        if limit.millicores and (advised := millicores(its.limit_cores)):
            more += max(0, advised - limit.millicores)
        if container.role != "init":
            requests += max(request.millicores or 0, millicores(its.request_cores) or 0)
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
