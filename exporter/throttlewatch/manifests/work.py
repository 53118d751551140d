"""A bound on the work that manifests can cause, in proportion to their size.

Some work is a product, such as selectors times pods, so a small file could take hours. Each such
loop counts its steps here first. A step is roughly a microsecond; counting instead of timing gives
the same answer on every machine.
"""

import math
from collections import Counter

from throttlewatch.errors import UserError

BASE_STEPS = 1_500_000
STEPS_PER_BYTE = 3
# However few bytes a workload takes, a rollout on tight nodes is played many times.
_STEPS_PER_WORKLOAD = {"play rollouts": 50_000, "report findings": 2000}


class WorkLimit:
    """The steps that one audit may take. A cluster's audit has no limit."""

    def __init__(self, allowed: float = math.inf) -> None:
        self.allowed = allowed
        self.steps = 0
        self._by_activity: Counter[str] = Counter()
        self._granted: dict[str, int] = {}

    def begin_workload(self) -> None:
        """Each has steps of its own. What it leaves is lost, so no other can use it."""
        self._granted = dict(_STEPS_PER_WORKLOAD)

    def spend(self, steps: int, activity: str) -> None:
        if granted := min(steps, self._granted.get(activity, 0)):
            self._granted[activity] -= granted
            self.allowed += granted
        self.steps += steps
        self._by_activity[activity] += steps - granted
        if self.steps > self.allowed:
            [(largest, _)] = self._by_activity.most_common(1)
            raise UserError(
                f"these manifests need too much work for their size, mostly to {largest}; "
                "audit fewer objects at a time"
            )
