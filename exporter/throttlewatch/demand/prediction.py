"""What another limit would do, from the few figures that Prometheus keeps of a profile."""

import math
from itertools import pairwise
from typing import NamedTuple

from throttlewatch.demand.curve import Point

_USUAL_MARGIN = 1.15  # of a required limit over the one that just meets the threshold
PERIOD_SECONDS = 0.1


def limit_for_burst(work: float, speed: float, delay: float) -> float:
    """A limit L delays `work` seconds of CPU time that ran at `speed` by work/L - work/speed."""
    slowness = 1 / speed + delay / work if work else math.inf
    return 1 / slowness if slowness else math.inf


class Peak(NamedTuple):
    """A container's demand at its peaks."""

    required_cores: float
    usage_cores: float | None = None
    seen: Point | None = None  # under a limit that throttled it

    def at(self, limit: float, threshold: float = 0.05) -> Point:
        """A burst's stalls and its delay both grow with the inverse of the limit."""
        least = self.required_cores / _USUAL_MARGIN
        seen = self.seen if self.seen and self.seen.limit_cores < least else None
        known = [(self.required_cores, 0.0), (least, threshold)]
        known += [(seen.limit_cores, seen.ratio)] if seen else []
        known.append((min(self.usage_cores or least / 10, 0.9 * known[-1][0]), 1.0))
        ratio = 0.0 if limit >= self.required_cores else 1.0
        for (high, below), (low, above) in pairwise(known):
            if low <= limit < high:
                ratio = below + (above - below) * (1 / limit - 1 / high) / (1 / low - 1 / high)
        # Unless a delay was seen, take the smallest burst that needs this limit: one period's.
        work = PERIOD_SECONDS * least
        if seen and seen.delay_seconds:
            work = seen.delay_seconds / (1 / seen.limit_cores - 1 / least)
        return Point(limit, ratio, max(0.0, work * (1 / limit - 1 / least)))
