"""Which limit to try next, from what the container does under the present one. It is pure.

The first limit only shows the demand, and the backlog that drains under it can inflate the profile.
The daemon profiles afresh under each later limit, so those are checked and measured at once.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from throttlewatch.api.schema import Pod, Profile
from throttlewatch.demand.profile import BUSY_CORES, SETTLED_SECONDS
from throttlewatch.trial.figures import Figures, between, cgroup_of

RAISE_BY = 4
STEP = 10  # millicores, to which systemd rounds a CFS quota
_LATELY_SECONDS = 8.0
_AT_ITS_LIMIT = 0.9  # the ratio
_FLAT_OUT = 0.9  # of what its threads can use
_CLOSE_ENOUGH = 1.12
_WITHIN_CHANCE = 1.25  # by which two profiles of the same load can differ
FEWEST_THROTTLED = 5  # periods, to show that a limit is too low
_HARM_SECONDS = 30.0
# Shares of the whole trial: for a backlog, for checking a limit, and for that without a profile.
_DRAINING, _CHECKING, _CHECKING_BLIND = 1 / 2, 1 / 5, 1 / 3
SHORTEST_HOLD = 1 / 10


class Outcome(NamedTuple):
    """What was measured under one limit. Amounts are millicores."""

    limit: int
    figures: Figures
    is_enough: bool
    need: int | None
    request: int | None
    was_flat_out: bool  # to the end, so a backlog may never have drained
    caveats: tuple[str, ...]
    backlog_seconds: float = 0.0  # before `figures`


@dataclass
class Hold:
    """The daemon's reports since the kernel took one limit."""

    container: str
    limit: int
    reports: list[Pod]
    calm_from: int = 0  # the first report after the backlog
    _has_drained: bool = False  # so what throttles it from now on is its load

    def add(self, report: Pod) -> None:
        self.reports.append(report)
        if self._has_drained or not self._lately:
            return
        if self.is_at_its_limit or self.is_flat_out:
            self.calm_from = len(self.reports) - 1
        else:
            self._has_drained = True

    @property
    def seconds(self) -> float:
        return self.reports[-1].time - self.reports[0].time

    @property
    def calm_seconds(self) -> float:
        return self.reports[-1].time - self.reports[self.calm_from].time

    @property
    def profile(self) -> Profile:
        return cgroup_of(self.reports[-1], self.container).profile or Profile()

    @property
    def whole(self) -> Figures | None:
        return between(self.reports[0], self.reports[-1], self.container)

    @property
    def _lately(self) -> Figures | None:
        first = self._earlier_by(_LATELY_SECONDS)
        return between(first, self.reports[-1], self.container) if first else None

    def _earlier_by(self, seconds: float) -> Pod | None:
        moment = self.reports[-1].time - seconds
        return next((each for each in reversed(self.reports) if each.time <= moment), None)

    @property
    def is_at_its_limit(self) -> bool:
        lately = self._lately
        uses_it_up = lately and 1000 * lately.usage_cores > _AT_ITS_LIMIT * self.limit
        return bool(lately and uses_it_up and lately.throttle_ratio > _AT_ITS_LIMIT)

    @property
    def is_flat_out(self) -> bool:
        lately, threads = self._lately, max(1.0, self.profile.parallelism or 1)
        return bool(lately and lately.usage_cores > _FLAT_OUT * threads)

    def harm(self) -> Outcome | None:
        """Its last seconds, if it was over its threshold in them."""
        outcome = self._outcome(self._earlier_by(_HARM_SECONDS) or self.reports[0], False)
        is_sure = outcome and outcome.figures.throttled_periods >= FEWEST_THROTTLED
        return outcome if outcome and is_sure and not outcome.is_enough else None

    def outcome(self, for_a_delay: bool) -> Outcome | None:
        """A short calm after a long backlog is too little to go by."""
        is_long_enough = self.calm_seconds >= min(SETTLED_SECONDS, self.seconds / 3)
        first = self.reports[self.calm_from if is_long_enough else 0]
        outcome = self._outcome(first, for_a_delay)
        return outcome and outcome._replace(backlog_seconds=first.time - self.reports[0].time)

    def _outcome(self, first: Pod, for_a_delay: bool) -> Outcome | None:
        last, profile = self.reports[-1], self.profile
        if not (figures := between(first, last, self.container)):
            return None
        need = round(1000 * profile.limit_cores) if profile.limit_cores else None
        is_enough = figures.throttle_ratio <= last.threshold
        if for_a_delay:  # the daemon sizes the need for the annotation, and not for the threshold
            is_enough = bool(need and need <= _CLOSE_ENOUGH * self.limit)
        request = profile.request_cores and min(self.limit, round(1000 * profile.request_cores))
        flat_out = self.is_flat_out
        return Outcome(
            self.limit,
            figures,
            is_enough,
            need,
            None if flat_out else request or None,
            flat_out,
            tuple(profile.caveats),
        )


@dataclass
class Search:
    """Ends on the lowest limit that was enough."""

    present: int
    cap: float
    seconds: float  # for the whole trial
    for_a_delay: bool = False
    checked: list[Outcome] = field(default_factory=list)
    _shows_demand: bool = True
    _is_inflated: bool = False  # the first estimate, by a backlog

    @property
    def best(self) -> Outcome | None:
        enough = (each for each in self.checked if each.is_enough)
        return min(enough, key=lambda each: each.limit, default=None)

    def next_limit(self, hold: Hold, elapsed: float) -> int | None:
        """The same limit means to go on watching, and None that the search is over."""
        if hold.is_at_its_limit and hold.limit < self._highest and not self.best:
            self._shows_demand = True
            return min(self._highest, RAISE_BY * hold.limit)
        outcome = hold.outcome(self.for_a_delay)
        if outcome and self._shows_demand:
            return self._after_showing(hold, outcome, elapsed)
        if outcome and self._is_checked(hold, outcome):
            self.checked.append(outcome)
            return self._after_checking(outcome)
        return hold.limit

    @property
    def _highest(self) -> int:
        return int(self.cap)

    @property
    def _profiled_seconds(self) -> float:
        return min(SETTLED_SECONDS, SHORTEST_HOLD * self.seconds)

    def _after_showing(self, hold: Hold, outcome: Outcome, elapsed: float) -> int | None:
        if hold.is_at_its_limit or (hold.is_flat_out and elapsed < _DRAINING * self.seconds):
            return hold.limit
        if not self._is_profiled(hold):
            return None if self._is_idle(hold, outcome) else hold.limit
        self._shows_demand, self._is_inflated = False, bool(hold.calm_from)
        need = _rounded(outcome.need or hold.limit)
        if not outcome.is_enough and not hold.calm_from and need > hold.limit:
            return min(self._highest, need)
        # Any change of the limit begins a new profile, without the backlog.
        return max(self.present + STEP, min(need, hold.limit - 2 * STEP))

    def _is_profiled(self, hold: Hold) -> bool:
        if hold.calm_from and hold.calm_seconds >= _LATELY_SECONDS:
            return True  # this profile holds the backlog, however long it gets
        return (hold.profile.evidence_seconds or 0) >= self._profiled_seconds

    def _is_idle(self, hold: Hold, outcome: Outcome) -> bool:
        return hold.seconds > self._profiled_seconds and outcome.figures.usage_cores < BUSY_CORES

    def _is_checked(self, hold: Hold, outcome: Outcome) -> bool:
        """A limit that is clearly wrong is left as soon as the profile says so."""
        is_profiled = (hold.profile.evidence_seconds or 0) >= self._profiled_seconds
        if hold.is_at_its_limit and self.best:
            return True
        if not is_profiled:
            return hold.seconds >= _CHECKING_BLIND * self.seconds
        figures, threshold = outcome.figures, hold.reports[-1].threshold
        is_far_over = figures.throttle_ratio > 2 * threshold and not outcome.is_enough
        if (is_far_over and figures.throttled_periods >= FEWEST_THROTTLED) or self._lower(outcome):
            return True
        return hold.seconds >= _CHECKING * self.seconds

    def _lower(self, outcome: Outcome) -> int | None:
        failed = [each.limit for each in self.checked if not each.is_enough]
        lowest = _rounded(_CLOSE_ENOUGH * max([self.present, *failed]))
        lower = max(lowest, _rounded(outcome.need or outcome.limit))
        gap = _CLOSE_ENOUGH if self._is_inflated else _WITHIN_CHANCE
        return lower if outcome.is_enough and gap * lower < outcome.limit else None

    def _after_checking(self, outcome: Outcome) -> int | None:
        if outcome.is_enough:
            return self._lower(outcome)
        higher = min(self._highest, _rounded(max(outcome.need or 0, _CLOSE_ENOUGH * outcome.limit)))
        is_news = higher > outcome.limit and not (
            self.best and _CLOSE_ENOUGH * higher > self.best.limit
        )
        return higher if is_news else None


def _rounded(millicores: float) -> int:
    return STEP * math.ceil(millicores / STEP - 1e-9)
