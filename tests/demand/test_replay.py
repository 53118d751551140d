"""The replay, on demands whose answers can be worked out on paper."""

import pytest

from throttlewatch.demand.curve import Evidence, Point
from throttlewatch.demand.estimate import Demand
from throttlewatch.demand.replay import Replay

EVERY_SECOND = Demand([(float(second), 0.05) for second in range(60)], 60.0, [], regular=True)


def test_the_delay_is_the_stalls_of_one_burst():
    replay = Replay(EVERY_SECOND, 0.1, 1)

    # 20, 20 and 10 ms in three periods: done after 210 ms, not after 50.
    assert replay.delay(0.2) == pytest.approx(0.16, abs=0.001)
    assert replay.delay(0.51) == pytest.approx(0, abs=0.001)


def test_unused_quota_carries_over_as_burst():
    plain, bursting = (Replay(EVERY_SECOND, 0.1, 1, burst) for burst in (0.0, 0.03))

    assert plain.at(0.3).ratio > 0.1
    assert bursting.at(0.3).ratio < 0.01
    assert bursting.delay(0.3) < plain.delay(0.3)


def test_the_margin_shrinks_with_evidence_and_another_load_starts_anew():
    turn = Evidence(
        (Point(0.2, 0.4, 0.2), Point(0.4, 0.08, 0.1), Point(0.8, 0, 0)), 60, 0.1, 600, 2
    )
    many = turn
    for _ in range(9):
        many = many.joined(turn)

    assert turn.least(0.05) < many.safe(0.05, 0) < 0.96 * turn.safe(0.05, 0)
    assert many.joined(turn._replace(mean_cores=0.2)).seconds == 60
