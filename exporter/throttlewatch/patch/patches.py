"""An object's new values as a merge patch, a JSON patch, or a kubectl line."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from throttlewatch.kube.model.kinds import CUSTOM, PATCHABLE
from throttlewatch.kube.model.pods import Json
from throttlewatch.patch.change import Named, ObjectChange, Path
from throttlewatch.patch.kubectl import Kubectl
from throttlewatch.patch.paths import EditError, at, changed, dotted, indexed

_HPA = "HorizontalPodAutoscaler"
_RESOURCES = {**CUSTOM, "ScaledObject": "scaledobjects.keda.sh"}
# What tells the items of a list apart: containers, KEDA's triggers and an HPA's metrics.
_IDENTITIES: tuple[Path, ...] = (
    *(("name",), ("type",), ("resource", "name")),
    *(("containerResource", "name"), ("containerResource", "container")),
)


def patch_command(kubectl: Kubectl, change: ObjectChange, current: Any = None) -> str | None:
    """A custom kind's containers can only be found in `current`, the object as it is now."""
    kind, name, values = change.kind, change.name, change.values
    if not values or kind not in (*PATCHABLE, *_RESOURCES, _HPA):
        return None
    kubectl = kubectl._replace(namespace=change.namespace)
    resource = _RESOURCES.get(kind, kind)
    if ("spec", "targetCPUUtilizationPercentage") in values:  # v2 would drop it without an error
        resource = "horizontalpodautoscalers.v1.autoscaling"
    if can_merge(kind, values):
        more = ["--type=merge"] if kind in _RESOURCES else []
        return kubectl.patch(resource, name, merge_patch(values), *more)
    try:
        return kubectl.patch(resource, name, json_patch(values, current), "--type=json")
    except EditError:
        return None


def can_merge(kind: str, values: Mapping[Path, Any]) -> bool:
    """A merge patch replaces whole lists, except for the containers of Kubernetes' own kinds."""
    by_name = kind in (*PATCHABLE, "Job", "Pod")
    steps = (step for path in values for step in path)
    return all(isinstance(step, str) or (by_name and isinstance(step, Named)) for step in steps)


def merge_patch(values: Mapping[Path, Any]) -> Json:
    patch: Json = {}
    for path, value in values.items():
        holder: Any = patch
        for step, following in itertools.pairwise(path):
            if isinstance(step, Named):
                if not at(holder, (step,)):
                    holder.append({"name": step.name})
                holder = at(holder, (step,))
            else:
                holder = holder.setdefault(step, [] if isinstance(following, Named) else {})
        holder[path[-1]] = value
    return patch


def json_patch(values: Mapping[Path, Any], current: Any) -> list[Json]:
    """It fails where an item has moved. Without `current`, each value must be there already."""
    if current is None:
        return [_blind_step(path, value) for path, value in values.items()]
    steps: list[Json] = []
    # Removals are last, since `changed` drops the mappings that they empty.
    for named, value in sorted(values.items(), key=lambda each: each[1] is None):
        path = indexed(current, named)
        if value is None and at(current, path) is None:
            continue
        steps += [each for each in _tests(current, path) if each not in steps]
        there, current = current, changed(current, {path: value})
        if value is None:
            steps.append({"op": "remove", "path": pointer(path)})
            continue
        while len(path) > 1 and at(there, path[:-1]) is None:
            path = path[:-1]
        operation = "add" if at(there, path) is None else "replace"
        steps.append({"op": operation, "path": pointer(path), "value": at(current, path)})
    return steps


def pointer(path: Path) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def _tests(current: Any, path: Path) -> Iterator[Json]:
    for depth, step in enumerate(path[:-1], 1):
        for identity in _IDENTITIES if isinstance(step, int) else ():
            if value := at(current, place := path[:depth] + identity):
                yield {"op": "test", "path": pointer(place), "value": value}


def _blind_step(path: Path, value: Any) -> Json:
    if any(isinstance(step, Named) for step in path):
        raise EditError(f"the index of {dotted(path)} is not known")
    if value is None:
        return {"op": "remove", "path": pointer(path)}
    return {"op": "replace", "path": pointer(path), "value": value}
