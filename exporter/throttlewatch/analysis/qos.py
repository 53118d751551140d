"""The QoS class, as pkg/apis/core/v1/helper/qos in Kubernetes computes it."""

from throttlewatch.kube.pods import Pod, Resources

GUARANTEED, BURSTABLE, BEST_EFFORT = "Guaranteed", "Burstable", "BestEffort"


def qos_class(pod: Pod) -> str:
    deciding = [pod.resources]
    if not _sets_any(pod.resources):
        deciding = [c.desired for c in pod.containers if c.role != "ephemeral"]
    if not any(map(_sets_any, deciding)):
        return BEST_EFFORT
    equal = all(all(each.limits) and each.defaulted().requests == each.limits for each in deciding)
    return GUARANTEED if equal else BURSTABLE


def _sets_any(resources: Resources) -> bool:
    return any((*resources.requests, *resources.limits))
