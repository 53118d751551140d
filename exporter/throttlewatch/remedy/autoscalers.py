"""Autoscalers, which read a request or write one."""

from collections.abc import Iterator

from throttlewatch.kube.model.owners import Owner
from throttlewatch.kube.model.pods import PodResources
from throttlewatch.kube.model.quantities import RESOURCES, Resource, parse_amounts
from throttlewatch.remedy.cluster import UnknownScaler
from throttlewatch.remedy.workload import Workload
from throttlewatch.resources.change import Change, TargetChange

_CLOSE_ENOUGH = 0.1  # an HPA's own tolerance
_KEDA_LABEL = "scaledobject.keda.sh/name"


def rescaled(workload: Workload, change: Change) -> tuple[list[TargetChange], list[str]]:
    """The targets at which an HPA or KEDA scales as before, and the warnings about them."""
    if not (workload.spec and (scaler := workload.spec.scaler)):
        return [], []
    name = f"{scaler.kind} {scaler.metadata.name}"
    targets, warnings = [], []
    for target in scaler.spec.resource_targets:
        resource = next((each for each in RESOURCES if each == target.resource), None)
        if not resource or target.type != "Utilization" or not target.value.isdecimal():
            continue
        old = _requests(change.before, resource, target.container).values()
        new = _requests(change.after, resource, target.container).values()
        if all(new) and not all(old):
            warnings.append(
                f"{name} cannot use its {resource} target while a container has no request. It "
                f"will start to scale at {target.value}% of the new requests."
            )
            continue
        if not (sum(old) and sum(new)):
            continue
        present = int(target.value)
        exact = present * sum(old) / sum(new)
        percent = max(1, round(exact))
        if percent == present:
            continue
        if abs(percent - exact) > _CLOSE_ENOUGH * exact:
            warnings.append(f"{name} would need a target of {exact:.2f}%; use an AverageValue.")
        warnings.append(
            f"{name} scales by a share of the request, so its {resource} target goes from "
            f"{present}% to {percent}% in the same change."
        )
        if percent > max(100, present):
            warnings.append(
                f"At {percent}%, its pods use more than they request before {name} adds one. "
                "Choose a lower target to scale earlier."
            )
        identity = scaler.kind, scaler.metadata.name, resource, target.container
        targets.append(TargetChange(*identity, present, percent, target.path))
    return targets, warnings


def scales_at(workload: Workload, name: str | None) -> int | None:
    """Of a target for the whole pod, the largest container may have to reach all by itself."""
    if not (workload.spec and (scaler := workload.spec.scaler)):
        return None
    requests = _container_requests(workload.values, "cpu")
    largest = max(requests, key=requests.__getitem__, default=None)
    thresholds = []
    for target in scaler.spec.resource_targets:
        if target.resource != "cpu" or name != (target.container or largest):
            continue
        try:
            if target.type == "Utilization":
                requested = sum(_requests(workload.values, "cpu", target.container).values())
                thresholds.append(int(target.value) * requested // 100)
            else:
                thresholds.append(parse_amounts({"cpu": target.value}).millicores or 0)
        except ValueError:  # such as a variable
            continue
    return max(thresholds, default=None)


def owned_by_another(workload: Workload) -> UnknownScaler | None:
    """KEDA puts its HPA back as it was. Where the ScaledObject is known, that is the scaler."""
    if not (workload.spec and (scaler := workload.spec.scaler)):
        return None
    owner = scaler.operator
    if keda := scaler.metadata.labels.get(_KEDA_LABEL):
        owner = Owner("ScaledObject", keda)
    if not owner or owner.kind == scaler.kind:
        return None
    if not any(each.type == "Utilization" for each in scaler.spec.resource_targets):
        return None
    why = f"{owner.kind} {owner.name} owns {scaler.kind} {scaler.metadata.name}"
    return UnknownScaler(f"{why}, and would undo that", f"Change it in that {owner.kind}.")


def unknown_memory_share(workload: Workload) -> UnknownScaler | None:
    """A target for the whole pod counts injected containers, whose memory is in no metric."""
    if not (workload.guessed and workload.spec and (scaler := workload.spec.scaler)):
        return None
    targets = scaler.spec.resource_targets
    if not any(
        (e.resource, e.type, e.container) == ("memory", "Utilization", None) for e in targets
    ):
        return None
    why = f"the memory request of its injected container {workload.guessed[0]} is unknown"
    return UnknownScaler(f"{why}, and counts for {scaler.metadata.name}", "Give --context.")


def unknown_share(workload: Workload, change: Change) -> UnknownScaler | None:
    return unknown_memory_share(workload) if change.more_requested.memory_bytes else None


def overridden(workload: Workload, change: Change) -> Iterator[str]:
    """Where a VPA would set other values."""
    for scaler in workload.spec.vertical_scalers if workload.spec else ():
        name = f"VerticalPodAutoscaler {scaler.metadata.name}"
        for container in filter(None, change.names):
            controlled = [each for each in RESOURCES if each in scaler.spec.controls(container)]
            old, new = change.of(container)
            limit_changes = any(old.limits.of(each) != new.limits.of(each) for each in controlled)
            if limit_changes and scaler.spec.scales_limits(container):
                yield (
                    f"{name} sets the request of container {container} and scales its limit along. "
                    "controlledValues: RequestsOnly in its containerPolicies leaves the limit to "
                    'you, and mode: "Off" both.'
                )
            elif any(old.requests.of(each) != new.requests.of(each) for each in controlled):
                yield (
                    f"{name} overrides the request of container {container}. "
                    'mode: "Off" in its containerPolicies stops that.'
                )


def _requests(
    pod: PodResources, resource: Resource, container: str | None
) -> dict[str | None, int]:
    """Those of which a target for that container, or else for the pod, is a share."""
    if not container and (shared := pod.resources.requests.of(resource)):
        return {None: shared}
    own = _container_requests(pod, resource)
    return {name: request for name, request in own.items() if container in (None, name)}


def _container_requests(pod: PodResources, resource: Resource) -> dict[str, int]:
    return {
        each.name: each.desired.defaulted().requests.of(resource) or 0
        for each in pod.containers
        if each.role in ("app", "sidecar")
    }
