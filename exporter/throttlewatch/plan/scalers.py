"""Autoscalers, which read a request or write one."""

from collections.abc import Iterator
from typing import NamedTuple

from throttlewatch.audit.scaling import ResourceTarget
from throttlewatch.audit.workload import AuditedWorkload
from throttlewatch.edit.change import ObjectChange, Path
from throttlewatch.kube.pods import Pod
from throttlewatch.kube.quantities import RESOURCES, Resource
from throttlewatch.plan.result import TargetChange

_CLOSE_ENOUGH = 0.1  # an HPA's own tolerance


class Rescaling(NamedTuple):
    """What keeps an HPA or KEDA scaling as before."""

    targets: list[TargetChange]
    change: ObjectChange | None
    warnings: list[str]
    obstacle: str | None = None


def rescaling(workload: AuditedWorkload, before: Pod, after: Pod) -> Rescaling:
    """A Utilization target is a share of the request, so it moves by the inverse."""
    scaler = workload.scaler
    if scaler is None:
        return Rescaling([], None, [])
    name = f"{scaler.kind} {scaler.metadata.name}"
    targets, warnings = [], []
    values: dict[Path, str | int | None] = {}
    for target in scaler.spec.resource_targets:
        resource = next((each for each in RESOURCES if each == target.resource), None)
        if not resource or target.type != "Utilization" or not target.value.isdecimal():
            continue
        old, new = (_requested(pod, target, resource) for pod in (before, after))
        if not old or not new or old == new:
            continue
        exact = int(target.value) * old / new
        percent = max(1, round(exact))
        if percent == int(target.value):
            continue
        if target.path is None:
            return Rescaling(
                [], None, [], f"{name} has no target to move: write its default of 80%."
            )
        if abs(percent - exact) > _CLOSE_ENOUGH * exact:
            warnings.append(f"{name} would need a target of {exact:.2f}%; use an AverageValue.")
        warnings.append(
            f"{name} scales by a share of the request, so its {target.resource} target goes from "
            f"{target.value}% to {percent}% in the same change."
        )
        steps = (int(each) if each.isdecimal() else each for each in target.path.split("/")[1:])
        values[tuple(steps)] = str(percent) if scaler.kind == "ScaledObject" else percent
        identity = scaler.kind, scaler.metadata.name, target.resource, target.container
        targets.append(TargetChange(*identity, int(target.value), percent))
    change = ObjectChange(scaler.kind, workload.namespace, scaler.metadata.name, values)
    return Rescaling(targets, change if values else None, warnings)


def overridden(workload: AuditedWorkload, before: Pod, after: Pod) -> Iterator[str]:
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


def _requested(pod: Pod, target: ResourceTarget, resource: Resource) -> int:
    if not target.container and (shared := pod.resources.requests.of(resource)):
        return shared
    return sum(
        each.desired.defaulted().requests.of(resource) or 0
        for each in pod.containers
        if each.role in ("app", "sidecar") and target.container in (None, each.name)
    )
