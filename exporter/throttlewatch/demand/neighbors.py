"""Who used the CPU that a container waited for. Every sequence is the window in the same slices."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from throttlewatch.text import cpu_quantity

SLICES = 30
_MOST_NAMED = 3
_LEAST_EXCESS_CORES = 0.05
_LEAST_OF_THE_WORST = 0.1


class Usage(NamedTuple):
    """A pod's use of CPU beyond its request."""

    namespace: str
    pod: str
    request_cores: float
    excess_cores: Sequence[float]


class Neighbor(NamedTuple):
    """A pod that used more than its request while another waited."""

    namespace: str
    pod: str
    excess_cores: float  # the mean over the time of the waiting
    request_cores: float


def within_request(waiting: Sequence[float], above_request: Sequence[float]) -> list[float]:
    """The waiting that is left after all the time in which its pod was above its request."""
    return [max(0.0, waited - above) for waited, above in zip(waiting, above_request, strict=True)]


def noisy_neighbors(waiting: Sequence[float], others: Iterable[Usage]) -> tuple[Neighbor, ...]:
    """Worst first."""
    if not (total := sum(waiting)):
        return ()
    found = []
    for other in others:
        pairs = zip(waiting, other.excess_cores, strict=True)
        excess = round(sum(waited * cores for waited, cores in pairs) / total, 3)
        found.append(Neighbor(other.namespace, other.pod, excess, other.request_cores))
    found.sort(key=lambda neighbor: -neighbor.excess_cores)
    least = max(_LEAST_EXCESS_CORES, _LEAST_OF_THE_WORST * found[0].excess_cores) if found else 0
    return tuple(neighbor for neighbor in found[:_MOST_NAMED] if neighbor.excess_cores >= least)


def neighbor_evidence(neighbors: Sequence[Neighbor] | None) -> list[str]:
    if neighbors is None:
        return [
            "Without the pods' specs their requests are unknown, so it cannot be told whether "
            "this pod or another uses more than its share."
        ]
    if not neighbors:
        return [
            "No other pod was seen above its request meanwhile. Raise this container's CPU "
            "request, which is its weight when it competes for a CPU."
        ]
    lines = [
        f"Meanwhile {each.namespace}/{each.pod} used {cpu_quantity(each.excess_cores)} more than "
        f"its request of {cpu_quantity(each.request_cores)}."
        for each in neighbors
    ]
    worst = neighbors[0]
    uses = cpu_quantity(worst.request_cores + worst.excess_cores)
    limit = f"of {cpu_quantity(worst.request_cores)}" if worst.request_cores else "well below that"
    return [
        *lines,
        f"Change {worst.namespace}/{worst.pod} first. If it needs that CPU, set its request to "
        f"{uses}, so that the scheduler finds it a node with room. If not, give it a CPU limit "
        f"{limit}.",
    ]
