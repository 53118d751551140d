"""Decides which CPU limits are sampled fast, within the profiling budget."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from throttlewatch.cgroup.readings import Cgroup, Tick, TraceRequest
from throttlewatch.demand.policy import Policy
from throttlewatch.demand.profile import Profile, steadied
from throttlewatch.demand.trace import Trace
from throttlewatch.monitor.diagnosis import LATELY_SECONDS, hit_limits
from throttlewatch.monitor.fitting import FitJob
from throttlewatch.monitor.series import PodSeries, Series
from throttlewatch.monitor.snapshot import PodView

# Not a half: the samples must drift against the periods for those to be located.
_PERIODS_PER_TICK = 0.47
_SHORTEST_INTERVAL = 0.0094
_USUAL_INTERVAL = 0.1 * _PERIODS_PER_TICK  # what one unit of the profiling budget buys
_TURN_SECONDS, _CROWDED_TURN_SECONDS = 120.0, 60.0
_FIRST_FITS_SECONDS = (5.0, 10.0, 20.0, 35.0, 50.0, 80.0)
_FEWEST_THROTTLED_PERIODS = 3


class ProfilingBudget(NamedTuple):
    """How much fast sampling the daemon may do."""

    at_once: int = 8  # CPU limits
    rest: float = 300.0  # seconds for which a recommendation is kept


class Candidate(NamedTuple):
    """A CPU limit that is worth sampling fast."""

    series: Series
    request: TraceRequest
    threshold: float
    ratio: float


@dataclass(slots=True)
class _Turn:
    candidate: Candidate
    began_at: float
    quota: float
    period: float
    trace: Trace
    fit_at: list[float]  # lengths of the trace


class Profiler:
    """Gives throttled CPU limits their turns at fast sampling, and asks for profiles of them."""

    def __init__(self, policy: Policy, budget: ProfilingBudget) -> None:
        self.requests: tuple[TraceRequest, ...] = ()
        self.waiting = 0
        self._policy = policy
        self._budget = budget
        self._turns: dict[Series, _Turn] = {}
        self._jobs: list[FitJob] = []

    def add_ticks(self, ticks: Mapping[Cgroup, Sequence[Tick]]) -> None:
        for turn in self._turns.values():
            for tick in ticks.get(turn.candidate.request.cgroup, ()):
                turn.trace.add(tick)
            if turn.fit_at and turn.trace.seconds >= turn.fit_at[0]:
                turn.fit_at = [length for length in turn.fit_at if length > turn.trace.seconds]
                self._ask_for_fit(turn)

    def take_jobs(self, open_turns_too: bool) -> list[FitJob]:
        for turn in self._turns.values() if open_turns_too else ():
            self._ask_for_fit(turn)
        jobs, self._jobs = self._jobs, []
        return jobs

    def accept(self, series: Series, profile: Profile) -> None:
        if series.limit == (profile.quota_seconds, profile.period_seconds):  # still
            series.profile = steadied(series.profile, profile)

    def busy_pods(self, pods: Iterable[PodSeries], now: float) -> list[PodSeries]:
        """Those that are significantly throttled, now or soon. The calm ones lose their advice."""
        busy = []
        for pod in pods:
            every = pod.all_series()
            throttled = [each for each in every if each.throttled_at >= now - self._policy.window]
            if not throttled:
                for series in every:
                    series.profile = None
            elif any(self._is_busy(series, now) for series in throttled):
                busy.append(pod)
        return busy

    def plan(self, candidates: Iterable[Candidate], now: float) -> None:
        length = _CROWDED_TURN_SECONDS if self.waiting else _TURN_SECONDS
        for series, turn in list(self._turns.items()):
            alive = series.meter and series.meter.cgroup is turn.candidate.request.cgroup
            if series.limit != (turn.quota, turn.period) or not alive:
                del self._turns[series]
            elif now - turn.began_at >= length or turn.trace.full:
                self._ask_for_fit(turn)
                series.traced_at = now
                del self._turns[series]
        due = [c for c in candidates if c.series not in self._turns and self._rested(c.series, now)]
        # The worst first, and none again before all others have had their turn.
        due.sort(key=lambda c: (c.series.traced_at, -c.ratio))
        left = self._budget.at_once - sum(_cost(turn.candidate) for turn in self._turns.values())
        while due and self._budget.at_once and (_cost(due[0]) <= left + 1e-6 or not self._turns):
            left -= _cost(due[0])
            self._begin(due.pop(0), now)
        self.waiting = len(due)
        self.requests = tuple(turn.candidate.request for turn in self._turns.values())

    def _is_busy(self, series: Series, now: float) -> bool:
        policy = self._policy
        lately = series.window.totals(now, min(policy.window, LATELY_SECONDS))
        enough = max(_FEWEST_THROTTLED_PERIODS, 2 * policy.min_rate * lately.seconds)
        return lately.throttled_periods >= enough or policy.significant(series.window.totals(now))

    def _rested(self, series: Series, now: float) -> bool:
        profile = series.profile
        answered = profile and (profile.limit_cores or profile.demand_hidden)
        return not answered or now - series.traced_at >= self._budget.rest

    def candidates(self, pod: PodView, state: PodSeries, now: float) -> Iterable[Candidate]:
        threshold = self._policy.threshold_for(pod.own_threshold)
        for view, other, totals in hit_limits(pod, state, now, self._policy):
            series = state.series_of(view.container)
            period = view.readings.settings.period_seconds or 0.0
            if series.meter and self._policy.at_min_rate(totals) and period >= _SHORTEST_INTERVAL:
                throttles_it = other and other.window.throttled_periods
                partner = state.series_of(other.container).meter if other and throttles_it else None
                interval = max(_SHORTEST_INTERVAL, period * _PERIODS_PER_TICK)
                request = TraceRequest(
                    series.meter.cgroup, partner.cgroup if partner else None, interval, period
                )
                yield Candidate(series, request, threshold, totals.ratio)

    def _begin(self, candidate: Candidate, now: float) -> None:
        quota, period = candidate.series.limit or (None, None)
        if quota and period:
            fit_at = [] if candidate.series.profile else list(_FIRST_FITS_SECONDS)
            turn = _Turn(candidate, now, quota, period, Trace(period), fit_at)
            self._turns[candidate.series] = turn

    def _ask_for_fit(self, turn: _Turn) -> None:
        series, request, threshold, _ = turn.candidate
        if turn.trace.seconds >= min(_FIRST_FITS_SECONDS[0], 20 * turn.period):
            path, trace = request.cgroup.path, turn.trace.copy()
            self._jobs.append(FitJob(series, path, trace, turn.quota, turn.period, threshold))


def _cost(candidate: Candidate) -> float:
    return max(1.0, _USUAL_INTERVAL / candidate.request.interval)
