"""What changes request in all, and what that costs."""

from collections.abc import Sequence
from typing import NamedTuple

from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.text import memory_quantity


class Prices(NamedTuple):
    """Of a month, in any one currency."""

    per_core: float | None = None
    per_gib: float | None = None

    @property
    def given(self) -> bool:
        return self != (None, None)


def totals_of(more: Sequence[Amounts], prices: Prices) -> dict[str, float]:
    """`more` has what each workload requests more, over all its replicas."""
    cores = [each.cores or 0 for each in more]
    memory = [each.memory_bytes or 0 for each in more]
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


def totals_in_words(more: Sequence[Amounts], prices: Prices, has_jobs: bool) -> str:
    totals = totals_of(more, prices)
    said = (
        f"Over all replicas, requests add {totals['cores_added']:g} cores and free "
        f"{totals['cores_freed']:g}"
    )
    added, freed = (round(totals[f"memory_bytes_{way}"]) for way in ("added", "freed"))
    if added or freed:
        said += f", and add {memory_quantity(added)} of memory and free {memory_quantity(freed)}"
    if not prices.given:
        return f"{said}."
    net = round(totals["monthly_cost_added"] - totals["monthly_cost_freed"], 2)
    said += f". At the prices given, that {'saves' if net < 0 else 'costs'} {abs(net):,.2f} a month"
    if prices.per_gib is None and (added or freed):
        said += ", without memory"
    if prices.per_core is None and (totals["cores_added"] or totals["cores_freed"]):
        said += ", without CPU"
    if has_jobs:
        said += ". A job counts as if it ran all the time"
    return f"{said}."
