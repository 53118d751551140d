"""The effects of admission in words, and what to do about each refusal."""

from throttlewatch.rollout import admission
from throttlewatch.rollout.footprint import quantity


def sentence(effect: admission.AnyEffect) -> str:
    limit_range, resource = f"LimitRange {effect.policy}", resource_name(effect.resource)
    whose = f"container {effect.container}" if effect.container else "the pod"

    def shown(amount: int) -> str:
        return quantity(effect.resource, amount)

    match effect:
        case admission.RequestAboveLimit(request=request, limit=limit):
            return (
                f"The API server refuses {whose}: its {resource} request of {shown(request)} is "
                f"above its limit of {shown(limit)}."
            )
        case admission.LimitDiffers(request=request):
            return (
                f"The API server refuses {whose}: its {resource} request of {shown(request)} "
                "needs an equal limit."
            )
        case admission.LimitAbovePod(limit=limit, pod_limit=pod_limit):
            return (
                f"The API server refuses {whose}: its {resource} limit of {shown(limit)} is above "
                f"the {shown(pod_limit)} in spec.resources."
            )
        case admission.RequestsAbovePod(together=together, pod_request=request):
            return (
                f"The API server refuses the pod: its containers request {shown(together)} of "
                f"{resource}, which is above the {shown(request)} in spec.resources."
            )
        case admission.LimitDefaulted(limit=limit, request=request):
            said = f"{limit_range} gives {whose} a {resource} limit of {shown(limit)}"
            below = f", which is below its request of {shown(request)}, so new pods are refused"
            return f"{said}{below * effect.refuses}."
        case admission.LimitRequired():
            return f"{limit_range} refuses {whose} without a {resource} limit."
        case admission.AboveMaximum(setting=setting, value=value, maximum=maximum):
            return (
                f"{limit_range} refuses {whose}: its {resource} {setting} of {shown(value)} is "
                f"above the maximum of {shown(maximum)}."
            )
        case admission.BelowMinimum(setting=setting, value=value, minimum=minimum):
            return (
                f"{limit_range} refuses {whose}: its {resource} {setting} of {shown(value)} is "
                f"below the minimum of {shown(minimum)}."
            )
        case admission.RatioExceeded(max_ratio=ratio, sufficient_request=request):
            return (
                f"{limit_range} refuses {whose}: its {resource} limit is over {ratio:g} times its "
                f"request, which must be at least {shown(request)}."
            )
        case admission.ValueRequired(key=key):
            setting = "limit" if key.startswith("limits.") else "request"
            return (
                f"ResourceQuota {effect.policy} counts {key}, so it refuses {whose} without a "
                f"{resource} {setting}."
            )


def remedy(effect: admission.AnyEffect) -> str:
    resource = resource_name(effect.resource)

    def shown(amount: int) -> str:
        return quantity(effect.resource, amount)

    match effect:
        case admission.RequestAboveLimit(request=request, limit=limit):
            return (
                f"raise the {resource} limit to {shown(request)}, or lower the request to "
                f"{shown(limit)}"
            )
        case admission.LimitDiffers(request=request):
            return f"set the {resource} limit to {shown(request)}"
        case admission.LimitAbovePod(limit=limit):
            return f"raise the {resource} limit in spec.resources to at least {shown(limit)}"
        case admission.RequestsAbovePod(together=together):
            return f"raise the {resource} request in spec.resources to at least {shown(together)}"
        case admission.LimitDefaulted(request=request):
            return f"set a {resource} limit of at least {shown(request)}"
        case admission.LimitRequired():
            return f"set a {resource} limit"
        case admission.AboveMaximum(setting=setting, maximum=maximum):
            return f"lower the {resource} {setting} to {shown(maximum)}"
        case admission.BelowMinimum(setting=setting, minimum=minimum):
            return f"raise the {resource} {setting} to {shown(minimum)}"
        case admission.RatioExceeded(sufficient_request=request):
            return f"raise the {resource} request to {shown(request)}, or lower the limit"
        case admission.ValueRequired(key=key):
            return f"set a {resource} {'limit' if key.startswith('limits.') else 'request'}"


def resource_name(resource: str) -> str:
    return "CPU" if resource == "cpu" else resource
