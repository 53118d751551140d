"""Gives containers their turns at fast sampling, within the profiling budget."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from throttlewatch.cgroup.readings import Frame, TraceRequest
from throttlewatch.demand.policy import Policy
from throttlewatch.demand.profile import SETTLED_SECONDS, Profile, steadied
from throttlewatch.demand.startup import STARTUP_SECONDS
from throttlewatch.demand.trace import Trace
from throttlewatch.monitor.candidates import PERIODS_PER_TICK, Candidate, is_resized
from throttlewatch.monitor.fitting import FitJob
from throttlewatch.monitor.series import Series

_USUAL_INTERVAL = 0.1 * PERIODS_PER_TICK  # what one unit of the profiling budget buys
_LONG_TURN_SECONDS, _TURN_SECONDS, _SHORT_TURN_SECONDS = 120.0, 60.0, 20.0
_FIRST_FITS_SECONDS = (5.0, 10.0, 20.0, 35.0, 50.0, 80.0)
_ONLY_WITHOUT_A_NUMBER = (50.0, 80.0)  # with one, these would seldom change it
_CALM_SHARE = 0.5  # of the budget
_CALM_RESTS = 12  # times the rest of a throttled container
_NEW_HIGH = 1.2
_PEAK_SECONDS = 20 * 3600  # under a day, so that each day's peak is a new high


class ProfilingBudget(NamedTuple):
    """How much fast sampling the daemon may do."""

    at_once: int = 8  # cgroups
    rest: float = 300.0  # seconds for which a recommendation is kept


@dataclass(slots=True)
class _Turn:
    candidate: Candidate
    began_at: float
    trace: Trace
    fit_at: list[float]  # lengths of the trace
    goes_ahead: bool = False


class Profiler:
    """Resized cgroups go first, then throttled ones. Busy ones take turns in half of the budget."""

    def __init__(self, policy: Policy, budget: ProfilingBudget) -> None:
        self.requests: tuple[TraceRequest, ...] = ()
        self.waiting = 0  # throttled ones
        self._policy = policy
        self._budget = budget
        self._turns: dict[Series, _Turn] = {}
        self._throttled: set[Series] = set()
        self._jobs: list[FitJob] = []

    def add_ticks(self, frame: Frame) -> None:
        for turn in self._turns.values():
            turn.trace.extend(frame.ticks.get(turn.candidate.request.cgroup, ()))
            if frame.idle_share is not None:
                turn.trace.note_idle_share(frame.idle_share)
            if frame.stolen_share is not None:
                turn.trace.note_stolen_share(frame.stolen_share)
            if turn.fit_at and turn.trace.seconds >= turn.fit_at[0]:
                passed = {length for length in turn.fit_at if length <= turn.trace.seconds}
                turn.fit_at = turn.fit_at[len(passed) :]
                profile = turn.candidate.series.profile
                numbered = profile and profile.required_limit_cores and not profile.outdated
                if not (numbered and passed.issubset(_ONLY_WITHOUT_A_NUMBER)):
                    self._ask_for_fit(turn, ends_turn=False)

    def take_jobs(self, open_turns_too: bool) -> list[FitJob]:
        for turn in self._turns.values() if open_turns_too else ():
            self._ask_for_fit(turn, ends_turn=False)
        jobs, self._jobs = self._jobs, []
        return jobs

    def accept(self, job: FitJob, profile: Profile) -> None:
        series, subject = job.series, profile.subject
        if series.limit != (subject.quota_seconds, subject.period_seconds):
            return
        if job.began_at < series.start.ends_at:  # the next turn may have begun since
            profile = profile._replace(of_a_start=True)
        if job.ends_turn:
            before = (series.profile and series.profile.limit_cores) or math.inf
            series.turns.jumped = (profile.limit_cores or 0) > _NEW_HIGH**2 * before
        series.profile = steadied(series.profile, profile)
        if job.ends_turn and profile.evidence and not profile.caveats:
            series.turns.evidence = profile.evidence

    def plan(
        self,
        throttled: Sequence[Candidate],
        calm: Iterable[Candidate],
        now: float,
        resized: Iterable[Candidate] = (),
    ) -> None:
        self._follow_throttling({each.series for each in throttled}, now)
        due = [each for each in throttled if self._throttled_is_due(each.series, now)]
        unanswered = any(not _answered(each.series) for each in due)
        for turn in list(self._turns.values()):
            if self._is_over(turn, now, crowded=bool(due), unanswered=unanswered):
                self._end(turn, now)
        calm_now = (each for each in resized if each.series not in self._throttled)
        self._let_the_resized_ahead([*throttled, *calm_now], now)
        # None has a second turn before all have had their first, however their turns ended.
        due = [each for each in throttled if self._throttled_is_due(each.series, now)]
        due.sort(key=lambda each: self._place_in_line(each, now))
        self._make_room(sum(map(_cost, due)), now)
        self.waiting = self._begin_those_that_fit(due, self._budget.at_once, now)
        if not self.waiting:
            self._rotate(calm, now)
        self.requests = tuple(turn.candidate.request for turn in self._turns.values())

    def _follow_throttling(self, throttled: set[Series], now: float) -> None:
        """What was learned in one state says little about the other."""
        for series in throttled - self._throttled:
            series.turns.throttled_since, series.turns.evidence = now, None
        for series in self._throttled - throttled:
            series.turns.throttled_since, series.turns.evidence = None, None
            if series.profile and series.profile.subject.throttled:
                series.profile = series.profile._replace(outdated=True)
        self._throttled = throttled

    def _let_the_resized_ahead(self, candidates: Iterable[Candidate], now: float) -> None:
        """Someone waits for their results. With the whole budget, a VPA could starve the others."""
        budget = self._budget.at_once
        due = [e for e in candidates if e.series not in self._turns and _awaits_a_profile(e, now)]
        for candidate in sorted(due, key=lambda each: -each.series.limit_since):
            ahead = sum(_cost(turn.candidate) for turn in self._turns.values() if turn.goes_ahead)
            if not budget or (ahead and ahead + _cost(candidate) > math.ceil(_CALM_SHARE * budget)):
                return
            for turn in (*self._turns_of(throttled=False), *self._turns_of(throttled=True)):
                if self._used() + _cost(candidate) > budget + 1e-6 and not turn.goes_ahead:
                    self._end(turn, now)
            self._begin(candidate, now, crowded=False)
            turn = self._turns[candidate.series]
            turn.goes_ahead, turn.fit_at = True, list(_FIRST_FITS_SECONDS)

    def _throttled_is_due(self, series: Series, now: float) -> bool:
        turn = self._turns.get(series)
        if turn and turn.candidate.subject.throttled:
            return False
        return not _answered(series) or now - series.turns.ended_at >= self._budget.rest

    def _place_in_line(self, candidate: Candidate, now: float) -> tuple[float, ...]:
        turns = candidate.series.turns
        waited = now - (now if turns.throttled_since is None else turns.throttled_since)
        about_to_fire = (
            candidate.alerts and 0.5 <= waited / (self._policy.alert_for or math.inf) <= 1.5
        )
        urgent = (
            about_to_fire
            and not _answered(candidate.series)
            and now - turns.began_at >= _TURN_SECONDS
        )
        return not urgent, turns.began_at, not candidate.alerts, -waited, -candidate.severity

    def _is_over(self, turn: _Turn, now: float, crowded: bool, unanswered: bool) -> bool:
        series, subject = turn.candidate.series, turn.candidate.subject
        alive = series.meter and series.meter.cgroup is turn.candidate.request.cgroup
        if not alive or series.limit != (subject.quota_seconds, subject.period_seconds):
            return True
        if not subject.throttled and series in self._throttled:
            return True
        has_drained = subject.throttled and series not in self._throttled
        has_a_number = series.profile and series.profile.limit_cores
        if has_drained and is_resized(series, now) and not has_a_number:
            return True
        length = _LONG_TURN_SECONDS if subject.throttled and not crowded else _TURN_SECONDS
        if subject.throttled and unanswered and _answered(series):
            length = _SHORT_TURN_SECONDS
        return now - turn.began_at >= length or turn.trace.full

    def _make_room(self, needed: float, now: float) -> None:
        for turn in reversed(self._turns_of(throttled=False)):
            if self._used() + needed > self._budget.at_once and not turn.goes_ahead:
                self._end(turn, now)

    def _rotate(self, calm: Iterable[Candidate], now: float) -> None:
        budget = self._budget.at_once
        of_throttled = sum(_cost(turn.candidate) for turn in self._turns_of(throttled=True))
        most = min(budget, of_throttled + math.ceil(_CALM_SHARE * budget))
        if self._used() + 1 > most + 1e-6:
            return
        taken = self._turns.keys() | self._throttled
        due = [each for each in calm if each.series not in taken and self._calm_is_due(each, now)]
        # A peak passes, so it cannot wait for its place in the round.
        due.sort(key=lambda c: (not _at_a_new_high(c, now), c.series.turns.began_at, -c.severity))
        self._begin_those_that_fit(due, most, now)

    def _calm_is_due(self, candidate: Candidate, now: float) -> bool:
        series, cgroup = candidate.series, candidate.request.cgroup
        rested, profile = now - series.turns.began_at, series.profile
        if rested < min(self._budget.rest, _TURN_SECONDS):
            return False
        if profile is None:  # its fit may be on the way
            return now - series.turns.ended_at >= _SHORT_TURN_SECONDS
        if _at_a_new_high(candidate, now):
            return True
        started_at = cgroup.found_at + STARTUP_SECONDS if cgroup.born_watched else -math.inf
        if series.turns.began_at < started_at <= now:  # its start is not its usual load
            return True
        # An odd minute must not stand for an hour, or it would look like a peak in the history.
        passed = series.turns.jumped or candidate.severity < profile.mean_cores / 2
        doubtful = profile.caveats or profile.is_first_estimate
        provisional = profile.subject.throttled or doubtful or passed
        return rested >= self._budget.rest * (1 if provisional else _CALM_RESTS)

    def _begin_those_that_fit(self, due: Sequence[Candidate], most: float, now: float) -> int:
        """Return how many are left waiting."""
        used, crowded = self._used(), self._used() + sum(map(_cost, due)) > most
        for place, candidate in enumerate(due):
            if not most or (used + _cost(candidate) > most + 1e-6 and self._turns):
                return len(due) - place
            used += _cost(candidate)
            self._begin(candidate, now, crowded)
        return 0

    def _begin(self, candidate: Candidate, now: float, crowded: bool) -> None:
        series, throttled = candidate.series, candidate.subject.throttled
        series.turns.began_at = now
        in_a_hurry = not _answered(series) if throttled else not series.profile and not crowded
        fit_at = list(_FIRST_FITS_SECONDS) if in_a_hurry else []
        self._turns[series] = _Turn(candidate, now, Trace(candidate.subject.period_seconds), fit_at)

    def _end(self, turn: _Turn, now: float) -> None:
        series, throttled = turn.candidate.series, turn.candidate.subject.throttled
        del self._turns[series]
        series.turns.ended_at = now
        # A calm turn that was cut short knows less than the profile that it would replace.
        whole = turn.trace.seconds >= SETTLED_SECONDS and series not in self._throttled
        if throttled or whole:
            self._ask_for_fit(turn, ends_turn=True)
            is_peak = _at_a_new_high(turn.candidate, now) or not series.turns.peak_cores
            if is_peak and not throttled:
                series.turns.peak_cores, series.turns.peak_at = turn.candidate.severity, now

    def _turns_of(self, throttled: bool) -> list[_Turn]:
        return [t for t in self._turns.values() if t.candidate.subject.throttled == throttled]

    def _used(self) -> float:
        return sum(_cost(turn.candidate) for turn in self._turns.values())

    def _ask_for_fit(self, turn: _Turn, ends_turn: bool) -> None:
        series, subject = turn.candidate.series, turn.candidate.subject
        if turn.trace.seconds >= min(_FIRST_FITS_SECONDS[0], 20 * subject.period_seconds):
            path, trace = turn.candidate.request.cgroup.path, turn.trace.copy()
            self._jobs.append(
                FitJob(
                    series, path, trace, subject, series.turns.evidence, ends_turn, turn.began_at
                )
            )


def _answered(series: Series) -> bool:
    profile = series.profile
    if profile is None or not profile.explains_throttling or profile.is_first_estimate:
        return False
    return bool(profile.limit_cores) or profile.demand_hidden


def _awaits_a_profile(candidate: Candidate, now: float) -> bool:
    series, profile = candidate.series, candidate.series.profile
    if not is_resized(series, now):
        return False
    if profile is None or profile.is_first_estimate:
        return True
    return profile.subject.throttled != candidate.subject.throttled


def _at_a_new_high(candidate: Candidate, now: float) -> bool:
    """For one that has been profiled before."""
    turns = candidate.series.turns
    expired = now - turns.peak_at > _PEAK_SECONDS
    return bool(turns.peak_cores) and (expired or candidate.severity > _NEW_HIGH * turns.peak_cores)


def _cost(candidate: Candidate) -> float:
    return max(1.0, _USUAL_INTERVAL / candidate.request.interval)
