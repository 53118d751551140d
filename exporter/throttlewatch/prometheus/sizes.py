"""How large queries may be, from the number of pods and from what the server accepts."""

from dataclasses import replace

from throttlewatch.errors import UserError
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import Scope, at_least
from throttlewatch.prometheus.slices import FEWEST_STEPS, MOST_STEPS

_POD_STEPS_A_QUERY = 5_000_000
_MANY_PODS = 1000
_LONG_PATTERN = 100_000


async def sized(prometheus: Prometheus, scope: Scope, now: float) -> Scope:
    """The scope with the longest pattern that the server takes, and its steps for all pods."""
    # A namespace of Jobs may have no pod now.
    counts = (f"count({each.series('pod_info')})" for each in (scope, scope.within(())))
    rows = await prometheus.query(" or ".join(dict.fromkeys(counts)), now)
    if not (rows and (pods := rows[0][1]) >= 1):
        return scope
    if pods >= _MANY_PODS and await _takes_long_patterns(prometheus, scope, now):
        scope = replace(scope, longest_pattern=_LONG_PATTERN)
    steps = max(FEWEST_STEPS, min(MOST_STEPS, int(_POD_STEPS_A_QUERY / pods)))
    return replace(scope, steps_for_all_pods=steps)


async def _takes_long_patterns(prometheus: Prometheus, scope: Scope, now: float) -> bool:
    """Whole names are looked up in the index, while their beginnings are tried on every name."""
    names = (f"{number}-no-such-pod".ljust(39, "x") for number in range(_LONG_PATTERN // 40))
    series = scope.series("pod_info", at_least("pod", names, _LONG_PATTERN))
    try:
        await prometheus.query(" or ".join([series] * 3), now)  # as often as any query has it
    except UserError:
        return False
    return True
