"""The search and the verdict, for loads that take too long to play on a real kernel."""

import pytest

from throttlewatch.api.schema import Cgroup, Counters, Pod, Profile
from throttlewatch.trial.figures import Figures
from throttlewatch.trial.search import Hold, Outcome, Search
from throttlewatch.trial.verdict import Findings, Siblings


def report(second, throttled, usage, need):
    """`usage` is in cores. The profile begins after 10 seconds."""
    counters = Counters(
        periods=10 * second, throttled_periods=round(throttled), usage_seconds=usage
    )
    profile = Profile(limit_cores=need and need / 1000, evidence_seconds=max(0, second - 10))
    app = Cgroup(name="app", counters=counters, profile=profile)
    where = {"namespace": "shop", "pod": "web", "window_seconds": 300, "threshold": 0.05}
    return Pod(**where, time=second, containers=[app])


def searched(first, behave, cap=8000):
    """The limits in turn, and the result. `behave(limit, second)` gives ratio, cores and need."""
    search, limit, tried, elapsed = Search(100, cap, 300), first, [], 0
    while limit and elapsed < 300:
        tried.append(limit)
        hold, throttled, usage = Hold("app", limit, [report(0, 0, 0, None)]), 0, 0
        while limit == hold.limit and elapsed < 300:
            ratio, cores, need = behave(limit, second := len(hold.reports))
            throttled, usage, elapsed = throttled + 10 * ratio, usage + cores, elapsed + 1
            hold.add(report(second, throttled, usage, need))
            limit = search.next_limit(hold, elapsed)
    return tried, search.best and search.best.limit


def test_a_demand_that_stays_hidden_is_raised_again_but_not_past_the_cap():
    def behave(limit, _):
        return (1, limit / 1000, None) if limit < 700 else (0, 0.7, 800)

    assert searched(150, behave) == ([150, 600, 2400, 800], 800)
    assert searched(150, behave, cap=500) == ([150, 500], None)


def test_an_estimate_that_proves_too_low_is_raised():
    def behave(limit, _):
        return (0.3, 0.2, 520) if limit < 500 else (0, 0.2, 400 if limit > 1000 else 520)

    assert searched(2000, behave) == ([2000, 400, 520], 520)


@pytest.mark.parametrize(("backlog_seconds", "found"), [(0, 600), (20, 500)])
def test_a_slightly_lower_second_estimate_counts_only_after_a_backlog(backlog_seconds, found):
    def behave(limit, second):
        if limit == 2000:
            return 0, 1 if second < backlog_seconds else 0.2, 600
        return 0, 0.2, 500

    assert searched(2000, behave)[1] == found


def test_a_lower_limit_that_throttles_leaves_the_one_that_was_enough():
    def behave(limit, _):
        return (0.3, 0.2, 580) if limit < 600 else (0, 0.2, 600 if limit == 2000 else 300)

    assert searched(2000, behave) == ([2000, 600, 300], 600)


def held(is_throttled, seconds):
    hold, throttled, usage = Hold("app", 500, [report(0, 0, 0, None)]), 0, 0
    for second in range(1, seconds + 1):
        throttled += 10 * is_throttled(second)
        usage += 0.5 if is_throttled(second) else 0.2
        hold.add(report(second, throttled, usage, 480))
    return hold


def test_only_throttling_from_the_first_second_on_is_a_backlog():
    at_first = held(lambda second: second < 100, 300).outcome(False)
    later = held(lambda second: 100 < second < 240, 300).outcome(False)

    assert (at_first.is_enough, at_first.backlog_seconds) == (True, 99)
    assert (later.is_enough, later.backlog_seconds) == (False, 0)


def test_harm_is_seen_within_seconds_after_a_long_calm():
    assert not held(lambda second: second > 600, 600).harm()
    assert held(lambda second: second > 600, 602).harm()


def test_replicas_that_stay_at_their_limit_have_not_lost_their_load():
    before, during = Figures(0.93, None, 0.048, 5, 50, 47), Figures(0.94, None, 0.02, 60, 600, 564)
    found = Findings("shop", "web", "app", 20, during, siblings=Siblings(["b"], before, during))

    found.judge(Outcome(270, Figures(0, 0, 0.12, 60, 600, 0), True, 270, 140, False, ()))

    assert (found.verdict, found.notes) == ("enough", [])


def test_a_container_that_got_no_cpu_proves_nothing():
    figures = Figures(0, None, 0.1, 60, 600, 0)
    found = Findings("shop", "web", "app", 100, figures)

    found.judge(Outcome(500, figures, True, 480, 200, False, ("The node was busy.",)))

    assert (found.verdict, found.need) == ("inconclusive", None)


@pytest.mark.parametrize(
    ("own", "others", "verdict", "said"),
    [
        (0.15, 0.1, "enough", ""),
        (0.05, 0.1, "inconclusive", "Its load fell"),
        (0.15, 0.05, "inconclusive", "moved to this replica"),
        (0.15, 0.2, "enough", "The load rose"),
    ],
)
def test_a_load_that_changed_is_said(own, others, verdict, said):
    def using(cores):
        return Figures(0, None, cores, 60, 600, 0)

    found = Findings("shop", "web", "app", 100, using(0.1))
    found.siblings = Siblings(["other"], using(0.1), using(others))

    found.judge(Outcome(500, using(own), True, 480, 200, False, ()))

    assert found.verdict == verdict
    assert [said in note for note in found.notes] == [True] * bool(said)
    assert found.need == (500 if verdict == "enough" else None)
