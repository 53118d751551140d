"""Pods that run with other values than their spec gives, and the likely cause."""

from typing import TYPE_CHECKING

from throttlewatch.kube.model.pods import PodResources
from throttlewatch.remedy.evidence import Evidence
from throttlewatch.remedy.workload import Workload
from throttlewatch.text import cpu_quantity

if TYPE_CHECKING:  # the daemon never has a manifest, and need not load their models
    from throttlewatch.rollout.workload import WorkloadSpec

ROUNDING = 10  # millicores: the systemd driver rounds a limit up by less than this


def differing(
    values: PodResources, running: PodResources, spec: "WorkloadSpec | None"
) -> list[str]:
    """The containers whose CPU values differ. `running` is from the daemons' metrics."""
    found, seen = [], running.values_by_name
    for each in (each for each in values.containers if each.name in seen):
        requests, limits = each.desired.defaulted()
        request, limit = (side.millicores for side in seen[each.name])
        wanted = limits.millicores or values.resources.limits.millicores
        if limit and wanted:  # the kernel takes no less than 10m
            same_limit = 0 <= limit - wanted < ROUNDING
        else:  # pinned CPUs have no quota, and a pod's limit need not show in its containers
            same_limit = not limit and limits.millicores in (None, request)
        # Without the pod's spec, the daemon exports no request. A VPA's says nothing of the spec.
        tells = request and not (spec and spec.vertical_scaler_of(each.name, "cpu"))
        if not same_limit or (tells and request != requests.millicores):
            found.append(each.name)
    return found


def not_rolled_out(workload: Workload, evidence: Evidence) -> dict[str | None, str]:
    """The reason for each container that is throttled, although its spec would end that."""
    reasons: dict[str | None, str] = {}
    for name, own in evidence.items():
        running, needed = workload.running_limit(name), own.need.ends_throttling
        if name not in workload.values.values_by_name or workload.is_injected(name):
            continue
        if not (running and needed and needed > running) or own.too_little_to_raise:
            continue
        limit = workload.limit(name) or workload.limit(None)
        if limit and limit < needed:
            return {}
        written = f"a limit of {cpu_quantity(limit / 1000)}" if limit else "no limit"
        reasons[name] = (
            f"Its pods run with a limit of {cpu_quantity(running / 1000)} and are still throttled, "
            f"although its spec has {written}. {likely_cause(workload, name)}"
        )
    return reasons


def likely_cause(workload: Workload, name: str | None) -> str:
    spec = workload.spec
    scaler = spec.vertical_scaler_of(name, "cpu") if spec and name else None
    if scaler and name and scaler.spec.scales_limits(name):
        return (
            f"VerticalPodAutoscaler {scaler.metadata.name} sets its request, and scales its limit "
            "along. With controlledValues: RequestsOnly it would leave the limit to you."
        )
    if spec and spec.why_no_rollout:
        return spec.why_no_rollout
    layer = "an Argo CD or Flux setting, helmfile, helm --set or a webhook"
    if workload.manager:
        layer = f"a setting of {workload.manager}"
    if not workload.limit(name):
        layer = f"a LimitRange, or {layer}"
    return f"Either that has not rolled out yet, or something overrides it, such as {layer}."
