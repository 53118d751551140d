"""From a manifest's numbers to the values in cgroup files. docs/resources.md has the rules."""

import math
from typing import NamedTuple

from throttlewatch.kube.model.pods import Container, Pod, Resources
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.resources.qos import BEST_EFFORT, GUARANTEED, qos_class
from throttlewatch.resources.totals import Pick, desired, enforced

USUAL_PERIOD_US = 100_000
USUAL_FACTOR = 0.9
_LEAST_SHARES, _MOST_SHARES = 2, 262_144
_LEAST_QUOTA_US = 1000


class Expected(NamedTuple):
    """The cgroup settings that follow from a pod's spec."""

    shares: int
    limit_millicores: int | None
    memory_request_bytes: int  # with MemoryQoS, in memory.min or memory.low
    memory_limit_bytes: int | None
    own_memory_limit_bytes: int | None  # memory.high does not follow a limit from the pod
    may_be_pinned: bool  # exclusive CPUs come without a CFS quota


def expected(pod: Pod, container: Container | None, pick: Pick = desired) -> Expected:
    """For a container's cgroup, or without one for the pod's."""
    qos = pod.qos or qos_class(pod)
    if container is None:
        requests, limits = Resources() if qos == BEST_EFFORT else enforced(pod, pick)
        request = requests.millicores
    else:
        requests, own = pick(container)
        limits = Amounts(*(a or b for a, b in zip(own, pod.resources.limits, strict=True)))
        request = limits.millicores if requests.millicores is None else requests.millicores
    cpus = (pick(c).requests.millicores for c in ([container] if container else pod.containers))
    return Expected(
        shares(request or 0),
        limits.millicores or None,
        requests.memory_bytes or 0,
        limits.memory_bytes or None,
        (pick(container).limits if container else limits).memory_bytes or None,
        qos == GUARANTEED and any(each and not each % 1000 for each in cpus),
    )


def shares(millicores: int) -> int:
    return min(_MOST_SHARES, max(_LEAST_SHARES, millicores * 1024 // 1000))


def linear_weight(shares: int) -> int:
    """The kubelet's, for pods; and for containers before runc 1.3.2 and crun 1.23."""
    return 1 + (shares - _LEAST_SHARES) * 9999 // (_MOST_SHARES - _LEAST_SHARES)


def quadratic_weight(shares: int) -> int:
    if not _LEAST_SHARES < shares < _MOST_SHARES:
        return linear_weight(shares)
    exponent = math.log2(shares)
    return math.ceil(10 ** ((exponent * exponent + 125 * exponent) / 612 - 7 / 34))


def quota_us(millicores: int, period_us: int = USUAL_PERIOD_US) -> int:
    return max(_LEAST_QUOTA_US, millicores * period_us // 1000)


def cpu_max(millicores: int | None, period_us: int = USUAL_PERIOD_US) -> str:
    return f"{quota_us(millicores, period_us) if millicores else 'max'} {period_us}"


def memory_high(
    request: int, limit: int, factor: float = USUAL_FACTOR, page: int = 4096
) -> int | None:
    """`limit` is the node's allocatable where the container has none."""
    high = math.floor((request + factor * (limit - request)) / page) * page
    return high if high > request else None
