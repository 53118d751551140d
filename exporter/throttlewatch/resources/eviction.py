"""Who goes first under memory pressure: rankMemoryPressure in pkg/kubelet/eviction."""

from throttlewatch.kube.model.pods import Pod
from throttlewatch.resources.totals import effective


def eviction_request(pod: Pod) -> int:
    """Overhead counts only on top of a request."""
    total = effective(pod).requests.memory_bytes or 0
    return 0 if total == pod.overhead.memory_bytes else total


def eviction_key(priority: int, request: int, working_set: int) -> tuple[bool, int, int]:
    """The lowest goes first. The QoS class is no part of it."""
    return working_set <= request, priority, request - working_set
