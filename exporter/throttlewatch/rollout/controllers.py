"""Workloads from the controllers that were read, with what autoscalers make of them."""

import re
from collections.abc import Iterable, Mapping

from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests import objects
from throttlewatch.manifests.objects import Controller, Object
from throttlewatch.manifests.scaling import TargetRef
from throttlewatch.rollout.workload import WorkloadSpec

SCALER_KINDS = ("HorizontalPodAutoscaler", "ScaledObject")  # the later wins: KEDA owns its HPA
_KEDA_PAUSED_AT = "autoscaling.keda.sh/paused-replicas"


def target_of(by: Object, target: TargetRef) -> WorkloadKey:
    return WorkloadKey("", by.metadata.namespace, target.kind, target.name)


def workloads_of(
    controllers: Mapping[WorkloadKey, Controller],
    scalers: Iterable[objects.Scaler],
    vertical_scalers: Iterable[objects.VerticalAutoscaler],
) -> dict[WorkloadKey, WorkloadSpec]:
    """`controllers` has none that is a part of another, such as a Deployment's ReplicaSet."""
    # Of several for one workload, the order of the input must not decide.
    ranked = sorted(scalers, key=lambda s: (SCALER_KINDS.index(s.kind), s.spec.min_replicas, s.key))
    scaler_of = {target_of(each, each.spec.scale_target_ref): each for each in ranked}
    found = {
        key: _of_controller(each, scaler_of.get(key))
        for key, each in controllers.items()
        if not (each.status.condition("Complete") or each.status.condition("Failed"))
    }
    for key, rollout in controllers.items():
        if not (ref := rollout.spec.workload_ref) or key not in found:
            continue
        named = controllers.get(target_of(rollout, ref))
        if named is None:
            del found[key]
            continue
        found[key].template, found[key].template_source = named.spec.template, named
        if named.spec.replicas == 0 or ref.scale_down != "never":  # it is only a template
            found.pop(named.key, None)
    for each in sorted(vertical_scalers, key=lambda each: each.key):
        if workload := found.get(target_of(each, each.spec.target_ref)):
            workload.vertical_scalers.append(each)
    return found


def _of_controller(each: Controller, scaler: objects.Scaler | None) -> WorkloadSpec:
    spec = each.spec.job_template.spec if each.spec.job_template else each.spec
    replicas = 1 if spec.replicas is None else spec.replicas
    if each.kind == "DaemonSet":
        replicas = each.status.desired_number_scheduled or 1
    most = scaler.spec.max_replicas if scaler else 0
    # An HPA leaves a workload alone that was scaled to zero. KEDA does not.
    if scaler and (replicas or isinstance(scaler, objects.ScaledObject)):
        paused = str(scaler.metadata.annotations.get(_KEDA_PAUSED_AT))
        if re.fullmatch("[0-9]{1,9}", paused):
            replicas, scaler, most = int(paused), None, 0
        else:
            replicas = max(scaler.spec.min_replicas, min(replicas, most or replicas))
    strategy = spec.strategy.as_deployment(each.kind)
    return WorkloadSpec(
        each.kind, each.metadata.name, each, spec.template, replicas, strategy, most, scaler=scaler
    )
