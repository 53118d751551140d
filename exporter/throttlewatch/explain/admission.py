"""Whether a LimitRange or a ResourceQuota would refuse a change, or put a limit back."""

from collections.abc import Iterator, Sequence

from throttlewatch.api.schema import Fix
from throttlewatch.kube.pods import Json, Pod, Resources
from throttlewatch.kube.quantities import parse_amounts
from throttlewatch.kube.selectors import Requirement
from throttlewatch.resources.qos import BEST_EFFORT, qos_class
from throttlewatch.resources.totals import effective
from throttlewatch.text import cpu_quantity


def admission_warnings(
    pod: Pod,
    container: str | None,
    way: Fix,
    limit_ranges: Sequence[Json],
    quotas: Sequence[Json],
    replicas: int,
) -> list[str]:
    warnings = []
    request, limit = _millicores(way.request_cores), _millicores(way.limit_cores)
    rules = [
        (f"LimitRange {each['metadata']['name']}", rule)
        for each in limit_ranges
        for rule in each["spec"].get("limits") or ()
    ]
    own_rules = [pair for pair in rules if container and pair[1].get("type") == "Container"]
    for name, rule in own_rules:
        if limit is None and (limit := _cpu(rule, "default")):
            refused = (request or 0) > limit
            outcome = ", which is below the request, so new pods are refused" if refused else ""
            warnings.append(f"{name} puts a limit of {_text(limit)} back{outcome}.")
    after = _changed(pod, container, request, limit, way)
    for name, rule in own_rules:
        warnings += _out_of_range(name, rule, "container", request, limit)
    total = effective(after)
    for name, rule in rules:
        if rule.get("type") == "Pod":
            warnings += _out_of_range(name, rule, "pod", *(each.millicores for each in total))
    for quota in quotas:
        if _in_scope(quota["spec"], after):
            warnings += _over_quota(quota, pod, after, replicas)
    return warnings


def _out_of_range(
    name: str, rule: Json, level: str, request: int | None, limit: int | None
) -> Iterator[str]:
    most, least, ratio = (_cpu(rule, key) for key in ("max", "min", "maxLimitRequestRatio"))
    if not limit and (most or ratio):
        yield f"{name} refuses a {level} without a CPU limit."
    elif limit and most and limit > most:
        yield f"{name} refuses a {level} limit above {_text(most)}."
    if limit and ratio and request and limit * 1000 > ratio * request:
        enough = _text(-(-limit * 1000 // ratio))
        yield f"{name} refuses a limit over {ratio / 1000:g} times the request: request {enough}."
    if least and (request or 0) < least:
        yield f"{name} refuses a {level} request below {_text(least)}."


def _over_quota(quota: Json, before: Pod, after: Pod, replicas: int) -> Iterator[str]:
    name = f"ResourceQuota {quota['metadata']['name']}"
    used = (quota.get("status") or {}).get("used") or {}
    for key, hard in (quota["spec"].get("hard") or {}).items():
        if key not in ("cpu", "requests.cpu", "limits.cpu"):
            continue
        kind = 1 if key == "limits.cpu" else 0
        unset = any(
            not c.desired.limits.millicores for c in after.containers if c.role != "ephemeral"
        )
        if kind and unset and after.resources == Resources():
            yield f"{name} counts limits.cpu, so it refuses a pod without a CPU limit."
            continue
        old, new = (effective(each)[kind].millicores or 0 for each in (before, after))
        left = (_amount(hard) or 0) - (_amount(used.get(key)) or 0)
        state = f"{name} has {_text(max(0, left))} of {key} left"
        if (more := (new - old) * replicas) > max(0, left):
            yield f"{state} and refuses this: all replicas need {_text(more)} more."
        elif new > left:
            yield f"{state}, so it refuses a new pod of {_text(new)} beside the old ones."


def _in_scope(spec: Json, pod: Pod) -> bool:
    terms = [{"scopeName": name, "operator": "Exists"} for name in spec.get("scopes") or ()]
    terms += (spec.get("scopeSelector") or {}).get("matchExpressions") or ()
    facts = {
        "BestEffort" if qos_class(pod) == BEST_EFFORT else "NotBestEffort": "",
        "Terminating" if pod.has_deadline else "NotTerminating": "",
        **({"PriorityClass": pod.priority_class} if pod.priority_class else {}),
    }
    return all(
        Requirement(term["scopeName"], term["operator"], term.get("values") or ()).matches(facts)
        for term in terms
    )


def _changed(pod: Pod, name: str | None, request: int | None, limit: int | None, way: Fix) -> Pod:
    return pod.with_cpu(
        None,
        _millicores(way.pod_request_cores) or pod.resources.requests.millicores,
        _millicores(way.pod_limit_cores) or pod.resources.limits.millicores,
    ).with_cpu(name, request, limit)


def _cpu(rule: Json, key: str) -> int | None:
    return parse_amounts(rule.get(key)).millicores


def _amount(quantity: object) -> int | None:
    return parse_amounts({"cpu": quantity}).millicores


def _millicores(cores: float | None) -> int | None:
    return round(cores * 1000) if cores else None


def _text(millicores: int) -> str:
    return cpu_quantity(millicores / 1000)
