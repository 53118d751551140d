"""How the scheduler divides CPU when every cgroup wants some."""

from collections import Counter
from collections.abc import Mapping


def cpu_shares(weights: Mapping[str, int]) -> dict[str, float]:
    """By path. Siblings divide their parent's share, and the topmost cgroups divide 1."""
    siblings: Counter[str] = Counter()
    for path, weight in weights.items():
        siblings[path.rpartition("/")[0]] += weight
    shares: dict[str, float] = {}
    for path in sorted(weights, key=len):
        parent = path.rpartition("/")[0]
        shares[path] = shares.get(parent, 1.0) * weights[path] / (siblings[parent] or 1)
    return shares
