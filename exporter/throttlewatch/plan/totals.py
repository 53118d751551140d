"""What changes request in all, and what that costs."""

from collections.abc import Iterable
from typing import NamedTuple

from throttlewatch.remedy.recommend import Recommendation


class Prices(NamedTuple):
    """Of a month, in any one currency."""

    per_core: float | None = None
    per_gib: float | None = None

    @property
    def given(self) -> bool:
        return self != (None, None)


def totals_of(changes: Iterable[Recommendation], prices: Prices) -> dict[str, float]:
    """Of requests, over all replicas."""
    more = [(each.workload.replicas, each.change.more_requested) for each in changes]
    cores = [replicas * (amounts.cores or 0) for replicas, amounts in more]
    memory = [replicas * (amounts.memory_bytes or 0) for replicas, amounts in more]
    totals = {
        "cores_added": round(sum(max(0, each) for each in cores), 3),
        "cores_freed": round(sum(max(0, -each) for each in cores), 3),
        "memory_bytes_added": sum(max(0, each) for each in memory),
        "memory_bytes_freed": sum(max(0, -each) for each in memory),
    }
    for way in ("added", "freed") if prices.given else ():
        for_cpu = totals[f"cores_{way}"] * (prices.per_core or 0)
        for_memory = totals[f"memory_bytes_{way}"] / 2**30 * (prices.per_gib or 0)
        totals[f"monthly_cost_{way}"] = round(for_cpu + for_memory, 2)
    return totals
