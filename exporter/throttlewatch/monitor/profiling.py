"""Decides which quotas are sampled fast, within a budget, and turns their traces into profiles."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from throttlewatch.cgroup.readings import Cgroup, Tick, TraceRequest
from throttlewatch.demand.policy import Policy
from throttlewatch.demand.profile import build_profile, steadied
from throttlewatch.demand.trace import Trace
from throttlewatch.monitor.diagnosis import throttled_quotas
from throttlewatch.monitor.series import Series
from throttlewatch.monitor.snapshot import PodView
from throttlewatch.monitor.views import PodSeries

# Not a half: the samples must drift against the periods for those to be located.
_PERIODS_PER_TICK = 0.47
_SHORTEST_INTERVAL = 0.0094
_USUAL_INTERVAL = 0.1 * _PERIODS_PER_TICK  # what one unit of the budget buys
_TURN_SECONDS, _CROWDED_TURN_SECONDS = 120.0, 60.0
_FIRST_LOOKS_SECONDS = (5.0, 10.0, 20.0, 35.0, 50.0, 80.0)
_FEWEST_THROTTLED_PERIODS = 3
_LATELY_SECONDS = 30.0


class Budget(NamedTuple):
    quotas: int = 8
    rest: float = 300.0


class _Candidate(NamedTuple):
    series: Series
    request: TraceRequest
    threshold: float
    ratio: float


@dataclass(slots=True)
class _Turn:
    candidate: _Candidate
    began_at: float
    quota: float
    period: float
    trace: Trace
    looks: list[float]


class Tracing:
    def __init__(self, policy: Policy, budget: Budget) -> None:
        self.requests: tuple[TraceRequest, ...] = ()
        self.waiting = 0
        self._policy = policy
        self._budget = budget
        self._turns: dict[Series, _Turn] = {}

    def take(self, ticks: Mapping[Cgroup, Sequence[Tick]]) -> None:
        for turn in self._turns.values():
            for tick in ticks.get(turn.candidate.request.cgroup, ()):
                turn.trace.add(tick)
            if turn.looks and turn.trace.seconds >= turn.looks[0]:
                turn.looks = [look for look in turn.looks if look > turn.trace.seconds]
                self._analyse(turn)

    def conclude(self) -> None:
        """Use what the open turns have seen so far, as at the end of a recording."""
        for turn in self._turns.values():
            self._analyse(turn)

    def worth_a_look(self, pod: PodSeries, now: float) -> bool:
        """Busy enough to pass the floor, now or soon. Idle pods end here at almost no cost."""
        policy = self._policy
        every = pod.all_series()
        throttled = [series for series in every if series.throttled_at >= now - policy.window]
        for series in every:
            series.note_quota(now)
            if not throttled:
                series.profile = None
        for series in throttled:
            lately = series.window.totals(now, min(policy.window, _LATELY_SECONDS))
            enough = max(_FEWEST_THROTTLED_PERIODS, 2 * policy.min_rate * lately.seconds)
            if lately.throttled_periods >= enough or policy.above_floor(series.window.totals(now)):
                return True
        return False

    def plan(self, pods: Iterable[tuple[PodView, PodSeries]], now: float) -> None:
        candidates = [c for view, state in pods for c in self._candidates(view, state, now)]
        length = _CROWDED_TURN_SECONDS if self.waiting else _TURN_SECONDS
        for series, turn in list(self._turns.items()):
            alive = series.meter and series.meter.cgroup is turn.candidate.request.cgroup
            if series.quota != (turn.quota, turn.period) or not alive:
                del self._turns[series]
            elif now - turn.began_at >= length or turn.trace.full:
                self._analyse(turn)
                series.traced_at = now
                del self._turns[series]
        due = [c for c in candidates if c.series not in self._turns and self._rested(c.series, now)]
        # The worst first, and none again before all others have had their turn.
        due.sort(key=lambda c: (c.series.traced_at, -c.ratio))
        left = self._budget.quotas - sum(_cost(turn.candidate) for turn in self._turns.values())
        while due and self._budget.quotas and (_cost(due[0]) <= left + 1e-6 or not self._turns):
            left -= _cost(due[0])
            self._begin(due.pop(0), now)
        self.waiting = len(due)
        self.requests = tuple(turn.candidate.request for turn in self._turns.values())

    def _rested(self, series: Series, now: float) -> bool:
        profile = series.profile
        answered = profile and (profile.limit_cores or profile.demand_hidden)
        return not answered or now - series.traced_at >= self._budget.rest

    def _candidates(self, pod: PodView, state: PodSeries, now: float) -> Iterable[_Candidate]:
        for view, other, totals in throttled_quotas(pod, state, now, self._policy):
            series, period = state.series_of(view), view.settings.period_seconds or 0.0
            busy = totals.throttled_periods >= self._policy.min_rate * totals.seconds
            if series.meter and busy and period >= _SHORTEST_INTERVAL:
                stalls_it = other and other.window.throttled_periods
                partner = state.series_of(other).meter if other and stalls_it else None
                interval = max(_SHORTEST_INTERVAL, period * _PERIODS_PER_TICK)
                request = TraceRequest(
                    series.meter.cgroup, partner.cgroup if partner else None, interval
                )
                yield _Candidate(series, request, self._policy.aim(pod.own_threshold), totals.ratio)

    def _begin(self, candidate: _Candidate, now: float) -> None:
        quota, period = candidate.series.quota or (None, None)
        if quota and period:
            looks = [] if candidate.series.profile else list(_FIRST_LOOKS_SECONDS)
            self._turns[candidate.series] = _Turn(
                candidate, now, quota, period, Trace(period), looks
            )

    def _analyse(self, turn: _Turn) -> None:
        series = turn.candidate.series
        current = series.quota == (turn.quota, turn.period)
        if current and turn.trace.seconds >= min(_FIRST_LOOKS_SECONDS[0], 20 * turn.period):
            new = build_profile(turn.trace, turn.quota, turn.period, turn.candidate.threshold)
            series.profile = steadied(series.profile, new)


def _cost(candidate: _Candidate) -> float:
    return max(1.0, _USUAL_INTERVAL / candidate.request.interval)
