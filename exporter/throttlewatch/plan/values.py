"""A decided pod as the values to write: only those that differ, and those that would drift."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import yaml

from throttlewatch.kube.model.kinds import PATCHABLE
from throttlewatch.kube.model.pods import PodResources, Resources
from throttlewatch.kube.model.quantities import RESOURCES, Amounts
from throttlewatch.manifests import parts
from throttlewatch.patch.change import Named, Path, Value
from throttlewatch.rollout.footprint import quantity

_SIDES = "requests", "limits"


def rewritten(written: PodResources, before: PodResources, after: PodResources) -> PodResources:
    """`before` is `written` after admission, and `after` is what was decided for that."""
    containers = tuple(
        replace(own, desired=_rewritten(own.desired, old.desired, new.desired))
        for own, old, new in zip(
            written.containers, before.containers, after.containers, strict=False
        )
    )
    shared = _rewritten(written.resources, before.resources, after.resources)
    return replace(written, containers=containers, resources=shared)


def template_values(kind: str, written: PodResources, new: PodResources) -> dict[Path, Value]:
    spec: Path = ("spec", "template", "spec")
    if kind in PATCHABLE or kind == "Pod":
        spec = PATCHABLE[kind].pod_spec_path if kind in PATCHABLE else ("spec",)
    places = [(spec, written.resources, new.resources)]
    for old, container in zip(written.containers, new.containers, strict=True):
        key = "containers" if container.role == "app" else "initContainers"
        places.append(((*spec, key, Named(container.name)), old.desired, container.desired))
    return {
        (*place, "resources", side, resource): text
        for place, old_values, new_values in places
        for side, resource, text in _differences(old_values, new_values)
    }


def block(spec: parts.ResourceRequirements | None, written: Resources, new: Resources) -> str:
    """The whole of `resources`, so that it can replace the present one."""
    values: Mapping[str, dict[str, str | None]] = {
        side: dict(getattr(spec, side)) if spec else {} for side in _SIDES
    }
    for side, resource, text in _differences(written if spec else Resources(), new):
        if spec or resource == "cpu":
            values[side][resource] = text
    kept = {side: {k: v for k, v in own.items() if v} for side, own in values.items()}
    return yaml.safe_dump({"resources": {k: v for k, v in kept.items() if v}}, sort_keys=False)


def _rewritten(own: Resources, old: Resources, new: Resources) -> Resources:
    requests, limits = [], []
    for resource in RESOURCES:
        (request, limit), (old_request, old_limit), (new_request, new_limit) = (
            [side.of(resource) for side in each] for each in (own, old, new)
        )
        # A request that was left out follows the limit, so a new limit would move it.
        drifts = request is None and new_limit != old_limit
        requests.append(new_request if new_request != old_request or drifts else request)
        limits.append(new_limit if new_limit != old_limit else limit)
    return Resources(Amounts(*requests), Amounts(*limits))


def _differences(old: Resources, new: Resources) -> Iterator[tuple[str, str, str | None]]:
    for side, before, after in zip(_SIDES, old, new, strict=True):
        for resource in RESOURCES:
            if (amount := after.of(resource)) != before.of(resource):
                yield side, resource, quantity(resource, amount) if amount else None
