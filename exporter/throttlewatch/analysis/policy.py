"""When throttling is worth someone's attention."""

from dataclasses import dataclass

from throttlewatch.analysis.window import Totals

UNKNOWN_NAMESPACE = "_unknown"
HOST_NAMESPACE = "_host"


@dataclass(frozen=True, slots=True)
class Policy:
    window: float = 300.0
    threshold: float = 0.05
    min_rate: float = 0.3

    def above_floor(self, totals: Totals) -> bool:
        """The kernel counts no idle periods, so a pod that only answers probes can read 33%."""
        return totals.throttled_periods >= round(self.min_rate * self.window, 6)
