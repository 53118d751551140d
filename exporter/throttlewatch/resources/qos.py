"""The QoS class and the OOM score, as Kubernetes' qos packages compute them."""

import dataclasses

from throttlewatch.kube.model.pods import Container, Pod, PodResources, Resources
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.resources.totals import effective

GUARANTEED, BURSTABLE, BEST_EFFORT = "Guaranteed", "Burstable", "BestEffort"


def qos_class(pod: PodResources) -> str:
    deciding = [pod.resources]
    if not _sets_any(pod.resources):
        deciding = [c.desired for c in pod.containers if c.role != "ephemeral"]
    if not any(map(_sets_any, deciding)):
        return BEST_EFFORT
    equal = all(all(each.limits) and each.defaulted().requests == each.limits for each in deciding)
    return GUARANTEED if equal else BURSTABLE


def oom_score_adj(pod: Pod, container: Container, memory_capacity: int | None) -> int | None:
    """None for a Burstable pod on a node of unknown size."""
    qos = pod.qos or qos_class(pod)
    if qos == GUARANTEED or (pod.critical and pod.priority_class == "system-node-critical"):
        return -997
    if qos == BEST_EFFORT:
        return 1000
    if not memory_capacity:
        return None
    request = _memory_request(container)
    if container.role == "sidecar":  # it must not be killed before the containers that it serves
        apps = (_memory_request(each) for each in pod.containers if each.role == "app")
        request = max(request, min(apps, default=0))
    if shared := pod.resources.requests.memory_bytes:
        members = [each for each in pod.containers if each.role != "ephemeral"]
        own = effective(dataclasses.replace(pod, resources=Resources(), overhead=Amounts()))
        request += max(0, shared - (own.requests.memory_bytes or 0)) // max(1, len(members))
    return min(999, max(3, 1000 - 1000 * request // memory_capacity))


def _memory_request(container: Container) -> int:
    return container.resources.defaulted().requests.memory_bytes or 0


def _sets_any(resources: Resources) -> bool:
    return any((*resources.requests, *resources.limits))
