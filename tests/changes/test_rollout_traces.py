"""What a real rollout leaves in the history, beside the change that it brings."""

import functools

from tests.changes.story import LATER, Story, by_workload

START, SINCE = 70, "--since=1h"


@functools.cache
def HISTORY():  # noqa: N802
    story = Story(every=10)
    noisy = {"limit": 0.1, "needs": lambda ago: 0.27 if ago > 30 else 0.28}
    calm = {"limit": 0.27, "needs": 0.27}
    story.rollouts("noisy", ("a1", START, noisy), ("b2", 20, calm), namespace="raised")
    peak = {"limit": 0.1, "needs": 0.6}
    story.rollouts("short", ("a1", START, peak), ("b2", 10, calm), namespace="raised")

    # A StatefulSet ends each pod before it makes the next.
    one_by_one = {"namespace": "ordered", "kind": "StatefulSet", "needs": 0.3}
    for name, ends, begins in ("cart-1", 23, 20), ("cart-0", 19, 16):
        story.pod("cart", name, START, ends, revision="a1", limit=0.1, **one_by_one)
        story.pod("cart", name, begins, revision="b2", limit=0.3, request=0.2, **one_by_one)

    created(story, "tight", "a1", 40, LATER, limit=0.1)
    created(story, "lowered", "a1", 50, 29, limit=2)
    created(story, "lowered", "b2", 30, LATER, limit=0.1)
    created(story, "harmless", "a1", 50, 29, limit=2)
    created(story, "harmless", "b2", 30, LATER, limit=0.4)
    return story


def created(story, workload, revision, start, end, limit):
    """In its first scrape the pod has no container, and the runtime hits the pod's CFS quota."""
    name = f"{workload}-{revision}"
    story.pod(workload, name, start, end, revision=revision, limit=limit)
    pod = {"namespace": "shop", "pod": name, "node": "node-1"}
    [(_, info, *_)] = (s for s in story.series if "uid" in s[1] and s[1]["pod"] == name)
    life = range(story.now - start * 60 - story.every, story.now - end * 60, story.every)
    for metric, labels, value, moments in [
        ("pod_cpu_limit_cores", pod, limit, life),
        ("pod_info", info, 1, life[:1]),
        ("pod_cpu_significant_throttle_ratio", pod, 0.75, life[:1]),
        ("pod_cpu_throttle_cause", pod | {"cause": "startup"}, 1, life[:1]),
        ("pod_cpu_worst_quota_cores", pod | {"level": "pod"}, limit, life[:1]),
    ]:
        story.add(f"throttlewatch_{metric}", labels, value, moments)


def test_noise_under_the_old_limit_is_no_reason_for_a_second_raise(ask):
    plan = ask("plan", SINCE, "-n", "raised")

    assert {each["workload"]: each["limit_cores"] for each in plan["changes"]} == {"short": 0.6}
    assert plan["unchanged"] == []


def test_a_replica_that_is_being_replaced_still_counts(ask):
    [fixed] = ask("report", SINCE, "-n", "ordered")["fixed"]

    sides = fixed["before"], fixed["after"]
    assert [(each["replicas"], each["requested_cores"]) for each in sides] == [(2, 0.2), (2, 0.4)]


def test_the_sum_of_the_containers_limits_is_no_limit_of_the_pod(ask):
    plan = ask("plan", SINCE, "-n", "shop")

    changes = {(each["workload"], each["container"]) for each in plan["changes"]}
    assert changes == {("lowered", "app"), ("tight", "app")}
    assert plan["unchanged"] == []


def test_the_creation_of_a_pod_is_no_harm(ask):
    changed = by_workload(ask("report", SINCE, "-n", "shop")["changed"])

    assert {name: (each["container"], each["outcome"]) for name, each in changed.items()} == {
        "lowered": ("app", "began_throttling"),
        "harmless": ("app", "no_harm"),
    }
    assert [len(each["values"]) for each in changed.values()] == [1, 1]
