"""The effects of admission in words, and what to do about each refusal."""

from throttlewatch.rollout import admission
from throttlewatch.rollout.footprint import quantity


def sentence(effect: admission.AnyEffect) -> str:
    return sentence_and_fix(effect)[0]


def sentence_and_fix(effect: admission.AnyEffect) -> tuple[str, str]:
    resource = resource_name(effect.resource)
    whose = f"container {effect.container}" if effect.container else "the pod"
    invalid = f"The API server refuses {whose}: its"
    refused = f"LimitRange {effect.policy} refuses {whose}"

    def shown(amount: int) -> str:
        return quantity(effect.resource, amount)

    match effect:
        case admission.RequestAboveLimit():
            request, limit = shown(effect.request), shown(effect.limit)
            said = f"{invalid} {resource} request of {request} is above its limit of {limit}"
            fix = f"raise the {resource} limit to {request}, or lower the request to {limit}"
        case admission.LimitDiffers():
            said = f"{invalid} {resource} request of {shown(effect.request)} needs an equal limit"
            fix = f"set the {resource} limit to {shown(effect.request)}"
        case admission.LimitAbovePod():
            limit, most = shown(effect.limit), shown(effect.pod_limit)
            said = f"{invalid} {resource} limit of {limit} is above the {most} in spec.resources"
            fix = f"raise the {resource} limit in spec.resources to at least {limit}"
        case admission.RequestsAbovePod():
            together = shown(effect.together)
            said = (
                f"{invalid} containers request {together} of {resource}, which is "
                f"above the {shown(effect.pod_request)} in spec.resources"
            )
            fix = f"raise the {resource} request in spec.resources to at least {together}"
        case admission.LimitDefaulted():
            request, limit = shown(effect.request), shown(effect.limit)
            said = f"LimitRange {effect.policy} gives {whose} a {resource} limit of {limit}"
            if effect.refuses:
                said += f", which is below its request of {request}, so new pods are refused"
            fix = f"set a {resource} limit of at least {request}"
        case admission.LimitRequired():
            said = f"{refused} without a {resource} limit"
            fix = f"set a {resource} limit"
        case admission.OutOfRange():
            too_high = effect.value > effect.bound
            setting, bound = f"{resource} {effect.setting}", shown(effect.bound)
            where = "above the maximum" if too_high else "below the minimum"
            said = f"{refused}: its {setting} of {shown(effect.value)} is {where} of {bound}"
            fix = f"{'lower' if too_high else 'raise'} the {setting} to {bound}"
        case admission.RatioExceeded():
            request = shown(effect.sufficient_request)
            said = (
                f"{refused}: its {resource} limit is over {effect.max_ratio:g} times its request, "
                f"which must be at least {request}"
            )
            fix = f"raise the {resource} request to {request}, or lower the limit"
        case admission.ValueRequired():
            setting = f"{resource} {'limit' if effect.key.startswith('limits.') else 'request'}"
            said = (
                f"ResourceQuota {effect.policy} counts {effect.key}, so it refuses {whose} "
                f"without a {setting}"
            )
            fix = f"set a {setting}"
    return f"{said}.", fix


def resource_name(resource: str) -> str:
    return "CPU" if resource == "cpu" else resource
