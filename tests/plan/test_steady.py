"""A steady fleet gets no new change. benchmarks/steady.py plays eight weeks of a larger one."""

from tests.plan.test_week import row_of, values
from tests.plan.week import DAY, HOUR, Week


def HISTORY():  # noqa: N802
    made = Week()

    def pod(name, need, days):
        def by_time(at):
            day, second = divmod(made.now - at, DAY)
            return need if day in days and 5 * HOUR < second <= 6 * HOUR else 0.5

        made.replica(name, made.ago(7), by_time, 1)

    pod("slight-a", 1.2, [3])
    pod("daily-a", 1.2, range(7))
    pod("severe-a", 2, [3])
    return made


def test_a_slight_excess_counts_only_if_it_keeps_coming_back(ask):
    plan = ask("plan")

    assert {name: own[1] for name, own in values(plan["changes"]).items()} == {
        "daily": 1.2,
        "severe": 2,
    }
    assert "only slightly" in row_of(plan["unchanged"], "slight")["reason"]
