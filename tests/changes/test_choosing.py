"""What `plan` does with a worker that takes all it gets, and with annotations in the files."""

import functools

import pytest

from tests.changes.story import DAY, Story, by_workload, deployment
from tests.plan.week import MIB

SINCE = "--since=6h"


@functools.cache
def HISTORY():  # noqa: N802
    story = Story(every=120)

    def full(limit):
        return {"limit": limit, "usage": limit, "needs": None}

    story.rollouts("first", ("a1", 400, full(0.1)))
    story.rollouts("again", ("a1", 400, full(0.1)), ("b2", 200, full(0.3)))
    story.rollouts("long-ago", ("a1", 9 * DAY, full(0.1)), ("b2", 8 * DAY, full(0.3)), replicas=1)
    calm = {"limit": 0.3, "usage": 0.05}
    story.rollouts("grew", ("a1", 400, full(0.1)), ("b2", 300, calm), ("b2", 60, full(0.3)))
    story.rollouts("bursty", ("a1", 400, {"usage": 0.2}))
    unthrottled = {"container_cpu_unthrottled_limit_cores": 1.0}
    story.rollouts("slightly", ("a1", 400, {"usage": 0.2, "ratio": 0.03, "more": unthrottled}))
    after = {"needs": lambda ago: 0.72 if ago > 96 else 0.6, "limit": 0.6, "cause": "startup"}
    story.rollouts(
        "raised", ("a1", 400, {"needs": 0.6, "limit": 0.1}), ("b2", 100, after), namespace="fixed"
    )
    roomy = {"namespace": "roomy", "request": 2, "limit": 4, "memory_request": 64 * MIB}
    story.rollouts("steady", ("a1", 400, {}), ("b2", 30, {}), **roomy)
    story.rollouts("costlier", ("a1", 400, {}), ("b2", 30, {"usage": 0.2}), **roomy)
    return story


def test_a_worker_that_uses_whatever_it_gets_is_raised_once(ask):
    plan = ask("plan", SINCE, "-n", "shop")

    limits = {each["workload"]: each["limit_cores"] for each in plan["changes"]}
    assert limits == {"first": 0.3, "grew": 0.9, "bursty": 0.8}
    reasons = {each["workload"]: each["reason"] for each in plan["unchanged"]}
    assert set(reasons) == {"again", "long-ago"}
    for said in "from 100m to 300m", "throttlewatch/max-limit", 'throttlewatch/alert: "off"':
        assert all(said in reason for reason in reasons.values())


@pytest.mark.parametrize(
    ("workload", "limit", "annotation", "expected"),
    [
        ("again", "300m", ("max-limit", "500m"), 0.5),
        ("again", "300m", ("alert", "off"), None),
        ("bursty", "400m", ("alert", "off"), None),
        ("bursty", "400m", ("threshold", "0.5"), None),
        ("bursty", "400m", ("threshold", "0.2"), 0.8),
        ("slightly", "400m", ("threshold", "0.01"), 1.0),
    ],
)
def test_annotations_in_the_files_count_at_once(ask, files, workload, limit, annotation, expected):
    annotations = {f"throttlewatch/{annotation[0]}": annotation[1]}
    written = files(deployment(workload, limit=limit, annotations=annotations))

    plan = ask("plan", SINCE, "-n", "shop", f"deploy/{workload}", *written)

    assert [each["limit_cores"] for each in plan["changes"]] == [expected] * bool(expected)
    assert plan["unchanged"] == []


def test_a_start_under_the_raised_limit_is_no_reason_for_a_second_raise(ask):
    assert ask("plan", SINCE, "-n", "fixed")["changes"] == []


def test_nothing_is_lowered_until_a_costlier_revision_has_shown_its_peaks(ask):
    plan = ask("plan", SINCE, "-n", "roomy", "--downsize")

    assert list(by_workload(plan["changes"])) == ["steady"]
    assert "revision b2 uses more CPU" in by_workload(plan["unchanged"])["costlier"]["reason"]
