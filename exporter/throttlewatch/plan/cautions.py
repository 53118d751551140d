"""What to know about a change before it is merged."""

from collections.abc import Iterator

from throttlewatch.durations import format_duration
from throttlewatch.kube.model.pods import PodResources
from throttlewatch.manifests import parts
from throttlewatch.plan import removal
from throttlewatch.plan.result import ContainerChange, WorkloadPlan
from throttlewatch.remedy.decision import Need
from throttlewatch.resources.qos import qos_class
from throttlewatch.text import cpu_quantity

_NEARLY_A_DAY = 0.95 * 86400
_SCALABLE = ("Deployment", "StatefulSet", "ReplicaSet", "Rollout", "DeploymentConfig")


def whose(container: str | None) -> str:
    return f"Container {container}" if container else "The pod"


def of_pod(kind: str, before: PodResources, after: PodResources) -> Iterator[str]:
    if qos_class(before) != qos_class(after):
        yield f"Its QoS class changes from {qos_class(before)} to {qos_class(after)}."
    for name in sorted(removal.pinnable(before) - removal.pinnable(after)):
        yield (
            f"{whose(name)} is no longer Guaranteed with whole cores. On a node with the static "
            "CPU manager policy, it loses the CPUs that it has to itself."
        )
    if kind in ("Job", "Pod"):
        yield f"A {kind} that exists does not take these values. Delete it and create it again."


def of_container(
    change: ContainerChange, need: Need, spec: parts.Container | None
) -> Iterator[str]:
    name, old, new = whose(change.name), change.before.limits, change.after.limits
    if change.is_step:
        yield (
            f"{name} gets a next step, since its demand is hidden behind its limit. Plan again "
            "once it has run with that."
        )
    if need.ends_throttling and not old.millicores:
        yield f"{name} has no limit in its spec, but its pods have one, perhaps from a LimitRange."
    if need.oom_killed_at and new.memory_bytes != old.memory_bytes:
        yield f"{name} was OOM-killed, so its memory limit rises by half."
    if old.millicores and not new.millicores and (warning := removal.runtime_warning(spec)):
        yield warning
    tighter = new.millicores and new.millicores < (old.millicores or float("inf"))
    if (seen := change.evidence) and tighter and not need.ends_throttling:
        if seen.observed_seconds < _NEARLY_A_DAY:
            yield (
                f"{name} gets a tighter limit from only {format_duration(seen.observed_seconds)} "
                "of data, which may lack its daily peak."
            )
        if (seen.odd_limit_cores or 0) > (new.cores or 0):
            yield (
                f"{name} will be throttled in odd minutes like those that needed "
                f"{cpu_quantity(seen.odd_limit_cores or 0)}. Check that these are not its starts."
            )
        if seen.new_version_at:
            yield f"{name} needed more before a rollout. Check that it was not just a quiet time."


def without_spec(plan: WorkloadPlan) -> Iterator[str]:
    """For a change that rests on the metrics alone, whose command is printed all the same."""
    if plan.workload.kind in _SCALABLE and plan.more_requested.millicores:
        yield (
            "Its request changes, and its autoscaler is unknown. If an HPA or KEDA scales it by "
            "CPU utilization, plan with the cluster or -f, which changes the target too."
        )
    if any(c.before.limits.millicores and not c.after.limits.millicores for c in plan.containers):
        yield (
            "Its spec is unknown, so a LimitRange may put the limit back, a ResourceQuota may "
            "refuse its pods, or its runtime may size itself by the node."
        )
