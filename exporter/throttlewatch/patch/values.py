"""A change as the values to write, by their paths in the workload and its autoscaler."""

from collections.abc import Iterator, Mapping

from throttlewatch.kube.model.kinds import PATCHABLE
from throttlewatch.kube.model.pods import Resources
from throttlewatch.kube.model.quantities import RESOURCES, format_amount
from throttlewatch.patch.change import Named, ObjectChange, Patch, Path, Value
from throttlewatch.patch.dump import to_yaml
from throttlewatch.resources.change import Change, TargetChange

_SIDES = "requests", "limits"


def patch_of(change: Change) -> Patch:
    _, namespace, kind, name = change.holder
    roles = {each.name: each.role for each in change.before.containers}
    values: dict[Path, Value] = {}
    for container in change.names:
        place = resources_path(kind, container, roles.get(container or ""))
        values |= {(*place, *key): text for key, text in _to_write(change, container)}
    objects = [ObjectChange(kind, namespace, name, values)]
    if targets := change.targets:
        scaler = targets[0]
        objects.append(
            ObjectChange(scaler.kind, namespace, scaler.name, dict(map(_target, targets)))
        )
    return Patch(objects)


def resources_path(kind: str, container: str | None, role: str | None) -> Path:
    spec: Path = ("spec", "template", "spec")
    if kind in PATCHABLE:
        spec = PATCHABLE[kind].pod_spec_path
    elif kind == "Pod":
        spec = ("spec",)
    if container is None:
        return (*spec, "resources")
    key = "initContainers" if role in ("init", "sidecar") else "containers"
    return (*spec, key, Named(container), "resources")


def block(change: Change, name: str | None, present: Mapping[str, Mapping[str, str]] | None) -> str:
    """The whole of `resources` as YAML. Without the `present` one, it has only the CPU values."""
    values: dict[str, dict[str, str | None]] = {
        side: dict(present[side]) if present else {} for side in _SIDES
    }
    after = change.after.values_by_name[name]
    cpu_only = Resources().with_cpu(after.requests.millicores, after.limits.millicores)
    new = _to_write(change, name) if present else _differences(Resources(), cpu_only)
    for (side, resource), text in new:
        values[side][resource] = text
    kept = {side: {k: v for k, v in own.items() if v} for side, own in values.items()}
    return to_yaml({"resources": {k: v for k, v in kept.items() if v}})


def _to_write(change: Change, name: str | None) -> Iterator[tuple[tuple[str, str], str | None]]:
    if change.written:
        old, new = change.written.values_by_name[name], change.rewritten.values_by_name[name]
        return _differences(old, new)
    old, new = change.of(name)
    # The template may leave the request out, and a new limit would then move it.
    return _differences(old.with_cpu(None, old.limits.millicores), new)


def _differences(old: Resources, new: Resources) -> Iterator[tuple[tuple[str, str], str | None]]:
    for side, before, after in zip(_SIDES, old, new, strict=True):
        for resource in RESOURCES:
            amount = after.of(resource) or None
            if amount != (before.of(resource) or None):
                yield (side, resource), format_amount(resource, amount) if amount else None


def _target(target: TargetChange) -> tuple[Path, Value]:
    if target.pointer is None:  # it has no metrics, and so the default one
        share = {"type": "Utilization", "averageUtilization": target.percent}
        metric = {"type": "Resource", "resource": {"name": target.resource, "target": share}}
        return ("spec", "metrics"), [metric]
    path = tuple(int(each) if each.isdecimal() else each for each in target.pointer.split("/")[1:])
    return path, str(target.percent) if target.kind == "ScaledObject" else target.percent
