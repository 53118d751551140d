"""The numbers that follow from a profile, and how far they can be trusted."""

import math
from typing import Literal, NamedTuple

from throttlewatch.demand.curve import round_up
from throttlewatch.demand.profile import MARGIN, Profile
from throttlewatch.demand.window import Totals

NEXT_STEP = 3  # times the limit. The chart's rules have this number too
_ENOUGH_FOR_A_BOUND_SECONDS = 45.0
_NO_PROFILE = "Fast sampling has not yet seen enough of its bursts."


class Advice(NamedTuple):
    """The recommended CPU limit and request."""

    limit_cores: float | None = None  # expected to suffice
    limit_is_upper_bound: bool = False  # less may do
    limit_above_cores: float | None = None  # a lower bound: this much does not suffice
    request_cores: float | None = None
    next_limit_cores: float | None = None  # to try, where the demand is not known
    caveats: tuple[str, ...] = ()
    is_first_estimate: bool = False

    @property
    def confidence(self) -> Literal["high", "low"]:
        return "low" if self.caveats else "high"

    @property
    def confident_limit_cores(self) -> float | None:
        """For metrics and alerts, which outlast the moment."""
        if self.caveats or self.is_first_estimate or self.limit_cores == self.limit_above_cores:
            return None
        return self.limit_cores

    @property
    def confident_request_cores(self) -> float | None:
        """Without a limit it comes from plain usage, which needs no profile."""
        return None if self.limit_cores and not self.confident_limit_cores else self.request_cores


def advise(profile: Profile | None, present: float) -> Advice:
    """For a limit that throttles."""
    if profile and profile.limit_cores:
        return Advice(
            limit_cores=profile.limit_cores,
            limit_above_cores=present,
            request_cores=min(profile.limit_cores, profile.request_cores or profile.limit_cores),
            caveats=profile.caveats,
            is_first_estimate=profile.is_first_estimate,
        )
    waited_enough = profile and (
        profile.demand_hidden or profile.seconds >= _ENOUGH_FOR_A_BOUND_SECONDS
    )
    # Without a stall we never saw how many threads it runs.
    if profile and waited_enough and profile.stalled_share:
        step = min(next_step(present), profile.ceiling_cores)
        return Advice(profile.ceiling_cores, True, present, None, step, profile.caveats)
    caveats = (profile and profile.caveats) or (_NO_PROFILE,)
    return Advice(limit_above_cores=present, caveats=caveats)


def next_step(present: float) -> float:
    return round(NEXT_STEP * present, 3)


def request_from_usage(totals: Totals, limit_cores: float) -> float:
    """Until fast sampling knows better. In coarse steps, so that it does not jitter."""
    step = limit_cores / 5
    return round_up(min(5, math.ceil(MARGIN * (totals.mean_cores or 0) / step)) * step)
