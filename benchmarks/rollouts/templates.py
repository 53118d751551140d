"""Random pod templates and changes to them.

The arithmetic here only aims values at the boundaries. Kubernetes decides every outcome.
"""

import copy
from random import Random
from typing import Any

from kubernetes.utils import parse_quantity

Json = dict[str, Any]
RESOURCES = ("cpu", "memory")
SECTIONS = ("requests", "limits")
_UNIT = {"cpu": parse_quantity("1m"), "memory": parse_quantity("1Mi")}
_STEP = {"cpu": 50, "memory": 64}


def quantity(resource: str, amount: int) -> str:
    """Of millicores or MiB, in the ways that people write them."""
    if resource == "cpu":
        return f"{amount}m" if amount % 500 else f"{amount / 1000:g}"
    return f"{amount}Mi" if amount % 1024 else f"{amount // 1024}Gi"


def written(holder: Json, section: str, resource: str) -> int:
    """In millicores or MiB, and 0 if the container or pod does not set it."""
    text = holder.get("resources", {}).get(section, {}).get(resource, 0)
    return int(parse_quantity(text) / _UNIT[resource])


def _write(holder: Json, section: str, resource: str, amount: int) -> None:
    holder.setdefault("resources", {}).setdefault(section, {})[resource] = quantity(
        resource, amount
    )


def containers(spec: Json) -> list[Json]:
    return [*spec["containers"], *spec.get("initContainers", [])]


def amount_of(container: Json, section: str, resource: str, defaults: Json) -> int:
    """`defaults` holds a LimitRange's in the shape of a container."""
    return (
        written(container, section, resource)
        or written(container, "limits", resource)
        or written(defaults, section, resource)
        or written(defaults, "limits", resource)
    )


def total(spec: Json, section: str, resource: str, defaults: Json) -> int:
    sidecars = peak = 0
    for each in spec.get("initContainers", []):
        amount = amount_of(each, section, resource, defaults)
        peak = max(peak, sidecars + amount)
        sidecars += amount if "restartPolicy" in each else 0
    running = sum(amount_of(each, section, resource, defaults) for each in spec["containers"])
    return (
        written(spec, section, resource)
        or max(peak, running + sidecars)
        or written(spec, "limits", resource)
    )


def _container(random: Random, name: str, style: str, most_steps: int = 8) -> Json:
    made: Json = {"name": name, "image": f"{name}:1"}
    if random.random() < 0.15:
        style = random.choice(["burstable", "requests", "limits", "none"])
    for resource in RESOURCES:
        request = _STEP[resource] * random.randint(2, most_steps)
        if style in ("burstable", "guaranteed", "requests"):
            _write(made, "requests", resource, request)
        if style in ("burstable", "guaranteed", "limits"):
            factor = random.choice([2, 2, 3, 4]) if style == "burstable" else 1
            _write(made, "limits", resource, request * factor)
    return made


def pod_spec(random: Random) -> Json:
    styles = ["burstable", "guaranteed", "requests", "limits", "none"]
    [style] = random.choices(styles, [10, 3, 3, 1, 1])
    names = ["app", "proxy", "logs"][: random.choice([1, 1, 2, 3])]
    spec: Json = {"containers": [_container(random, name, style) for name in names]}
    first = []
    if random.random() < 0.3:
        first.append(_container(random, "migrate", style, most_steps=20))
    if random.random() < 0.3:
        first.append(_container(random, "mesh", style) | {"restartPolicy": "Always"})
    if first:
        spec["initContainers"] = random.sample(first, len(first))
    if random.random() < 0.18:
        sections = random.choice([SECTIONS, SECTIONS, ("requests",), ("limits",)])
        for resource in random.choice([RESOURCES, RESOURCES, ("cpu",)]):
            amount = _STEP[resource]
            for section in SECTIONS:
                amount = max(amount, total(spec, section, resource, {}))
                amount += _STEP[resource] * random.choice([0, 2, 6])
                if section in sections:
                    _write(spec, section, resource, amount)
    return spec


def changed(random: Random, before: Json) -> tuple[Json, str, str]:
    """The new spec, the resource that it is about, and the change in words."""
    spec, resource = copy.deepcopy(before), random.choice(["cpu", "cpu", "memory"])
    holder = random.choice([spec["containers"][0], *containers(spec)])
    if "resources" in spec and random.random() < 0.5:
        holder = spec
    name = holder.get("name", "the pod")
    [how] = random.choices(["image", "up", "down", "no limit"], [4, 9, 3, 3])
    if how == "image":
        spec["containers"][0]["image"] = "app:2"
        return spec, resource, "only the image"
    if how == "no limit" and written(holder, "limits", resource):
        del holder["resources"]["limits"][resource]
        return spec, resource, f"{resource} limit of {name} removed"
    factor = random.choice([0.5, 0.75] if how == "down" else [1.25, 1.5, 2, 2, 3])
    words: list[str] = []
    for section in random.choice([SECTIONS, SECTIONS, SECTIONS, ("requests",), ("limits",)]):
        old = written(holder, section, resource)
        if old or not words:
            new = round((old or 4 * _STEP[resource]) * factor)
            _write(holder, section, resource, new)
            words.append(f"{section} {old or 'unset'} to {new}")
    return spec, resource, f"{resource} of {name}: {', '.join(words)}"


def difference(before: Any, after: Any) -> Any:
    """A strategic merge patch. The only lists that change are those of containers."""
    if isinstance(after, list):
        pairs = zip(before, after, strict=True)
        return [difference(old, new) | {"name": new["name"]} for old, new in pairs if old != new]
    if isinstance(after, dict) and before:
        keys = [key for key in before | after if before.get(key) != after.get(key)]
        return {key: difference(before.get(key), after.get(key)) for key in keys}
    return after
