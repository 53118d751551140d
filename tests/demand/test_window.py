import pytest
from hypothesis import given
from hypothesis import strategies as st

from throttlewatch.cgroup.readings import CpuCounters
from throttlewatch.demand.window import Window, increase


def test_old_throttling_slides_out():
    window = Window(300, 0)
    for second in range(1, 451):
        window.add(second - 1, second, (10, 10 if second <= 300 else 0, 0, 0))

    assert window.totals(450)[:2] == (3000, 1500)
    assert window.totals(750).ratio == 0


def test_idle_time_takes_no_share_of_a_later_burst():
    window = Window(300, 0)
    window.add(1000, 1001, (10, 9, 0, 0))

    assert window.totals(1001)[:2] == (10, 9)


def test_a_pause_longer_than_the_window_counts_only_its_part():
    window = Window(300, 0)
    window.add(0, 600, (6000, 600, 0, 60))

    assert window.totals(600) == (3000, 300, 0, 30, 300)


def test_memory_is_bounded_at_any_interval():
    window = Window(300, 0)
    for tick in range(0, 100_000, 2):
        window.add(tick / 100, (tick + 1) / 100, (1, 0, 0, 0))

    assert len(window._times) < 130
    assert window.totals(1000).periods == pytest.approx(15_000, rel=0.001)


COUNT = st.none() | st.integers(0, 2**32)
COUNTERS = st.builds(CpuCounters, COUNT, COUNT, COUNT, COUNT)


@given(st.lists(st.tuples(st.floats(0.01, 500), COUNTERS)))
def test_no_sequence_of_counters_gives_an_impossible_number(steps):
    window, now, before = Window(300, 0), 0, CpuCounters()
    for seconds, counters in steps:
        window.add(now, now + seconds, increase(before, counters))
        now, before = now + seconds, counters

        totals = window.totals(now)
        assert 0 <= totals.ratio <= 1
        assert all(value >= 0 for value in totals)
