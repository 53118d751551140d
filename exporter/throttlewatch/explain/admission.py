"""What admission does with a CPU change, in sentences. audit/admission.py has the model."""

from collections.abc import Sequence

from pydantic import ValidationError

from throttlewatch.audit import admission
from throttlewatch.audit.objects import LimitRange, ResourceQuota
from throttlewatch.audit.parts import complaint
from throttlewatch.kube.pods import Json, Pod
from throttlewatch.resources.change import CpuChange
from throttlewatch.text import cpu_quantity


def admission_warnings(
    pod: Pod,
    change: CpuChange,
    limit_ranges: Sequence[Json],
    resource_quotas: Sequence[Json],
    replicas: int,
) -> list[str]:
    try:
        model = admission.Admission(
            [LimitRange.model_validate(each) for each in limit_ranges],
            [ResourceQuota.model_validate(each) for each in resource_quotas],
        )
    except ValidationError as error:
        return [f"Admission was not checked: a {error.title} cannot be read ({complaint(error)})."]
    return [
        _sentence(effect)
        for effect in model.review(change.applied_to(pod), replaces=pod, replicas=replicas)
        if effect.resource == "cpu" and effect.container in (None, change.container)
    ]


def _sentence(effect: admission.AnyEffect) -> str:
    limit_range, resource_quota = f"LimitRange {effect.policy}", f"ResourceQuota {effect.policy}"
    level = "container" if effect.container else "pod"
    match effect:
        case admission.LimitDefaulted(limit=limit, below_request=refused):
            outcome = ", which is below the request, so new pods are refused" if refused else ""
            return f"{limit_range} puts a limit of {_cpu(limit)} back{outcome}."
        case admission.LimitRequired():
            return f"{limit_range} refuses a {level} without a CPU limit."
        case admission.LimitAboveMaximum(maximum=maximum):
            return f"{limit_range} refuses a {level} limit above {_cpu(maximum)}."
        case admission.RequestBelowMinimum(minimum=minimum):
            return f"{limit_range} refuses a {level} request below {_cpu(minimum)}."
        case admission.RatioExceeded(max_ratio=ratio, sufficient_request=request):
            return (
                f"{limit_range} refuses a limit over {ratio:g} times the request: "
                f"request {_cpu(request)}."
            )
        case admission.ResourceQuotaNeedsLimit(key=key):
            return f"{resource_quota} counts {key}, so it refuses a pod without a CPU limit."
        case admission.ResourceQuotaExceeded(key=key, left=left, increase=increase):
            return (
                f"{resource_quota} has {_cpu(left)} of {key} left and refuses this: "
                f"all replicas need {_cpu(increase)} more."
            )
        case admission.ResourceQuotaBlocksSurge(key=key, left=left, per_pod=per_pod):
            return (
                f"{resource_quota} has {_cpu(left)} of {key} left, so it refuses a new pod of "
                f"{_cpu(per_pod)} beside the old ones."
            )


def _cpu(millicores: int) -> str:
    return cpu_quantity(millicores / 1000)
