"""Autoscalers, which read a request or write one."""

from collections.abc import Iterator
from typing import NamedTuple

from throttlewatch.kube.model.pods import PodResources
from throttlewatch.kube.model.quantities import RESOURCES, Resource, parse_amounts
from throttlewatch.manifests.scaling import ResourceTarget
from throttlewatch.patch.change import ObjectChange, Path, Value
from throttlewatch.plan.result import TargetChange
from throttlewatch.remedy.decision import Need
from throttlewatch.rollout.workload import WorkloadSpec

_CLOSE_ENOUGH = 0.1  # an HPA's own tolerance


class Rescaling(NamedTuple):
    """What keeps an HPA or KEDA scaling as before."""

    targets: list[TargetChange]
    change: ObjectChange | None
    warnings: list[str]


def rescaling(workload: WorkloadSpec, before: PodResources, after: PodResources) -> Rescaling:
    """A Utilization target is a share of the request, so it moves by the inverse."""
    scaler = workload.scaler
    if scaler is None:
        return Rescaling([], None, [])
    name = f"{scaler.kind} {scaler.metadata.name}"
    targets, warnings = [], []
    values: dict[Path, Value] = {}
    for target in scaler.spec.resource_targets:
        resource = next((each for each in RESOURCES if each == target.resource), None)
        if not resource or target.type != "Utilization" or not target.value.isdecimal():
            continue
        old, new = (_requested(pod, target, resource) for pod in (before, after))
        if _lacks_request(before, target, resource) and not _lacks_request(after, target, resource):
            warnings.append(
                f"{name} cannot use its {resource} target while a container has no request. It "
                f"will start to scale at {target.value}% of the new requests."
            )
            continue
        if not old or not new or old == new:
            continue
        exact = int(target.value) * old / new
        percent = max(1, round(exact))
        if percent == int(target.value):
            continue
        if abs(percent - exact) > _CLOSE_ENOUGH * exact:
            warnings.append(f"{name} would need a target of {exact:.2f}%; use an AverageValue.")
        warnings.append(
            f"{name} scales by a share of the request, so its {target.resource} target goes from "
            f"{target.value}% to {percent}% in the same change."
        )
        if percent > max(100, int(target.value)):
            warnings.append(
                f"At {percent}%, its pods use more than they request before {name} adds one. "
                "Choose a lower target to scale earlier."
            )
        if target.path:
            steps = (int(each) if each.isdecimal() else each for each in target.path.split("/")[1:])
            values[tuple(steps)] = str(percent) if scaler.kind == "ScaledObject" else percent
        else:  # it has no metrics, and so the default one
            share = {"type": "Utilization", "averageUtilization": percent}
            metric = {"type": "Resource", "resource": {"name": resource, "target": share}}
            values["spec", "metrics"] = [metric]
        identity = scaler.kind, scaler.metadata.name, target.resource, target.container
        targets.append(TargetChange(*identity, int(target.value), percent))
    change = ObjectChange(scaler.kind, workload.namespace, scaler.metadata.name, values)
    return Rescaling(targets, change if values else None, warnings)


def with_thresholds(
    need: Need, workload: WorkloadSpec, pod: PodResources, name: str | None
) -> Need:
    """Of a target for the whole pod, the largest container may have to reach all by itself."""
    thresholds = [
        _threshold(pod, target, "cpu")
        for target in (workload.scaler.spec.resource_targets if workload.scaler else ())
        if target.resource == "cpu" and name == (target.container or _largest(pod, "cpu"))
    ]
    return need._replace(scales_at=max(thresholds, default=None))


def overridden(workload: WorkloadSpec, before: PodResources, after: PodResources) -> Iterator[str]:
    """Where a VPA would set other values."""
    if not (scaler := workload.vertical_scaler):
        return
    policies = {
        each.container_name: each for each in scaler.spec.resource_policy.container_policies
    }
    for old, new in zip(before.containers, after.containers, strict=True):
        policy = policies.get(new.name) or policies.get("*")
        with_limits = not policy or policy.controlled_values != "RequestsOnly"
        controlled = [each for each in RESOURCES if each in scaler.spec.controls(new.name)]
        requests, limits = (
            any(a.of(each) != b.of(each) for each in controlled)
            for a, b in zip(old.desired, new.desired, strict=True)
        )
        name = f"VerticalPodAutoscaler {scaler.metadata.name}"
        if limits and with_limits:
            yield (
                f"{name} sets the request of container {new.name} and scales its limit along. "
                "controlledValues: RequestsOnly in its containerPolicies leaves the limit to you, "
                'and mode: "Off" both.'
            )
        elif requests:
            yield (
                f"{name} overrides the request of container {new.name}. "
                'mode: "Off" in its containerPolicies stops that.'
            )


def _requested(pod: PodResources, target: ResourceTarget, resource: Resource) -> int:
    if not target.container and (shared := pod.resources.requests.of(resource)):
        return shared
    return sum(_requests(pod, resource, target.container).values())


def _lacks_request(pod: PodResources, target: ResourceTarget, resource: Resource) -> bool:
    if not target.container and pod.resources.requests.of(resource):
        return False
    return not all(_requests(pod, resource, target.container).values())


def _requests(pod: PodResources, resource: Resource, only: str | None = None) -> dict[str, int]:
    return {
        each.name: each.desired.defaulted().requests.of(resource) or 0
        for each in pod.containers
        if each.role in ("app", "sidecar") and only in (None, each.name)
    }


def _largest(pod: PodResources, resource: Resource) -> str | None:
    requests = _requests(pod, resource)
    return max(requests, key=requests.__getitem__, default=None)


def _threshold(pod: PodResources, target: ResourceTarget, resource: Resource) -> int:
    try:
        if target.type == "Utilization":
            return int(target.value) * _requested(pod, target, resource) // 100
        return parse_amounts({resource: target.value}).of(resource) or 0
    except ValueError:  # such as a variable
        return 0
