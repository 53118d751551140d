"""How full a node is, as `kubectl describe node` and the scheduler count it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from throttlewatch.kube.model.pods import Pod, Resources
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.resources.kubelet import UNKNOWN_KUBELET, Kubelet
from throttlewatch.resources.qos import BEST_EFFORT, BURSTABLE, GUARANTEED, qos_class
from throttlewatch.resources.totals import added, reserved


class Allocation(NamedTuple):
    """What a node can allocate, and what its pods request and are limited to."""

    allocatable: Amounts = Amounts()
    requests: Amounts = Amounts()
    limits: Amounts = Amounts()
    pods_by_qos: Mapping[str, int] | None = None
    qos_mismatches: int | None = None
    scheduled: Amounts = Amounts()  # the requests, with those of spec.resources

    @property
    def unrequested(self) -> Amounts:
        pairs = zip(self.allocatable, self.scheduled, strict=True)
        return Amounts(*(None if a is None or b is None else max(0, a - b) for a, b in pairs))


def allocation(
    pods: Sequence[Pod], allocatable: Amounts, kubelet: Kubelet = UNKNOWN_KUBELET
) -> Allocation:
    active = [pod for pod in pods if not pod.finished]
    counted = [reserved(pod) for pod in active]
    # Before 1.36 kubectl leaves out spec.resources, which the scheduler counts.
    totals = [
        each
        if kubelet.knows_pod_level or pod.resources == Resources()
        else reserved(replace(pod, resources=Resources()))
        for pod, each in zip(active, counted, strict=True)
    ]
    classes = [(pod.qos, qos_class(pod)) for pod in active]
    names = [stated or computed for stated, computed in classes]
    return Allocation(
        allocatable,
        added(each.requests for each in totals),
        added(each.limits for each in totals),
        {name: names.count(name) for name in (GUARANTEED, BURSTABLE, BEST_EFFORT)},
        sum(stated not in (None, computed) for stated, computed in classes),
        added(each.requests for each in counted),
    )


def can_livelock_at_memory_high(kernel: str) -> bool:
    """Before 5.9 a fast allocator can hang at memory.high and never reach its OOM kill."""
    match = re.match(r"([0-9]{1,4})\.([0-9]{1,4})", kernel)
    return bool(match and (int(match[1]), int(match[2])) < (5, 9))
