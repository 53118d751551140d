"""LimitRanges and ResourceQuotas whose bounds are at, or one unit from, what a rollout needs."""

from random import Random

from benchmarks.rollouts.templates import (
    RESOURCES,
    SECTIONS,
    Json,
    amount_of,
    containers,
    quantity,
    total,
    written,
)

PRIORITY_CLASS = "ordinary"


def random_defaults(random: Random) -> Json:
    """In the shape of a container."""
    limits = {"cpu": random.choice(["200m", "400m", "1"]), "memory": "512Mi"}
    requests = {"cpu": random.choice(["50m", "100m"]), "memory": "128Mi"}
    both = {"limits": limits, "requests": requests}
    return {"resources": random.choice([both, both, {"limits": limits}, {"requests": requests}])}


def default_rule(defaults: Json) -> Json:
    names = {"limits": "default", "requests": "defaultRequest"}
    return {"type": "Container"} | {names[key]: v for key, v in defaults["resources"].items()}


def bounding_rule(random: Random, spec: Json, resource: str, defaults: Json) -> Json:
    kind = random.choice(["Container", "Container", "Pod"])
    if kind == "Pod":
        requests, limits = ([total(spec, each, resource, defaults)] for each in SECTIONS)
    else:
        requests, limits = (
            [amount_of(one, each, resource, defaults) for one in containers(spec)]
            for each in SECTIONS
        )
    rule = default_rule(defaults) if defaults and kind == "Container" else {"type": kind}
    own = [amount for each in SECTIONS if (amount := written(defaults, each, resource))]
    beyond = random.choice([0, 0, 1])
    bound = random.choice(["min", "max", "max", "maxLimitRequestRatio"])
    if bound == "min":
        least = min([each + beyond for each in requests if each] + own, default=100)
        value = quantity(resource, least)
    elif bound == "max":
        value = quantity(resource, max([max(*limits, *requests, 100) - beyond, *own]))
    else:
        ratios = [high / low for low, high in zip(requests, limits, strict=True) if low]
        value = f"{max(1, max(ratios, default=2) - beyond / 100):.2f}"
    return rule | {bound: {resource: value}}


def quota_spec(
    random: Random,
    specs: tuple[Json, Json],
    resource: str,
    defaults: Json,
    replicas: int,
    neighbors: list[Json],
) -> Json:
    """`specs` are those before and after the change; `neighbors` are of the other pods."""
    made: Json = {}
    scope = random.choice([None] * 9 + ["NotTerminating", "NotBestEffort", "class", "other"])
    if scope == "other":
        scope = random.choice(["Terminating", "BestEffort", "CrossNamespacePodAffinity"])
    if scope == "class" or ("priorityClassName" in specs[0] and random.random() < 0.7):
        operator = random.choice(["In", "In", "NotIn", "Exists"])
        term: Json = {"scopeName": "PriorityClass", "operator": operator}
        term |= {} if operator == "Exists" else {"values": [PRIORITY_CLASS]}
        made["scopeSelector"] = {"matchExpressions": [term]}
        neighbors = neighbors if operator == "NotIn" else []
    elif scope:
        made["scopes"] = [scope]

    def near(old: int, new: int, others: int) -> int:
        now, end = replicas * old, replicas * new
        needs = [
            now,
            now + new,
            now + new,
            end,
            end + old,
            end + old,
            max(now, end) + max(old, new),
        ]
        hard = random.choice(needs) - random.choice([0, 0, 1])
        # Now and then a quota was lowered to less than is in use.
        return others + max(hard, 1 if random.random() < 0.1 else now, 1)

    keys = [f"requests.{resource}"] * 3 + [f"limits.{resource}"] * 2 + [resource, "pods"]
    keys.append(f"requests.{random.choice(RESOURCES)}")
    hard = {}
    for key in ["pods"] if scope == "BestEffort" else random.sample(keys, random.choice([1, 1, 2])):
        section, _, name = key.rpartition(".")
        if key == "pods":
            hard[key] = str(near(1, 1, len(neighbors)))
        else:
            old, new = (total(each, section or "requests", name, defaults) for each in specs)
            others = sum(total(each, section or "requests", name, {}) for each in neighbors)
            hard[key] = quantity(name, near(old, new, others))
    return made | {"hard": hard}
