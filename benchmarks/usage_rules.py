"""The limits that KRR's and VPA's default rules give, from the usage of an unthrottled run.

KRR's default strategy removes the limit, and `simple_limit` sets it to the 96th percentile
(robusta_krr/strategies/simple_limit.py). VPA sets the request to the 90th percentile plus 15%, and
at least 25m (pkg/recommender/logic/recommender.go). It keeps the ratio of limit to request that the
pod had (pkg/utils/vpa/limit_and_request_scaling.go), so three ratios are shown.

Both really read means over a minute or more. Here they get means over one second, which show more
of the bursts and so give them higher limits.
"""

import statistics
from collections.abc import Callable

from throttlewatch.demand.parallelism import quantile

ASSUMPTIONS = (
    "KRR and VPA are given one-second means of unthrottled usage, which is finer than the minute or"
    " more that they read, and are judged against the measured least. KRR's default strategy sets"
    " no limit. VPA keeps the pod's ratio of limit to request. Doubling is measured, on the"
    " throttled workloads."
)


def _vpa(ratio: int) -> Callable[[list[float]], float]:
    return lambda cores: ratio * max(0.025, 1.15 * quantile(cores, 0.9))


RULES: dict[str, Callable[[list[float]], float]] = {
    "KRR simple_limit": lambda cores: quantile(cores, 0.96),
    **{f"VPA at {ratio}:1": _vpa(ratio) for ratio in (1, 2, 4)},
}


def millicores(rule: str, usage: list[float], period_ms: int) -> float:
    """`usage` is the cores used in each period."""
    width = min(len(usage), 1000 // period_ms)
    starts = range(0, len(usage) - width + 1, width)
    return 1000 * RULES[rule]([statistics.fmean(usage[n : n + width]) for n in starts])
