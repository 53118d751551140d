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
    tenth = {"limit": 0.1, "needs": lambda ago: 1 if ago > 30 else 1.1}
    whole = {"limit": 1, "needs": 1}
    story.rollouts("tenth", ("a1", START, tenth), ("b2", 20, whole), namespace="raised")
    peak = {"limit": 0.1, "needs": 0.6}
    story.rollouts("short", ("a1", START, peak), ("b2", 10, calm), namespace="raised")

    # A StatefulSet ends each pod before it makes the next.
    one_by_one = {"namespace": "ordered", "kind": "StatefulSet", "needs": 0.3}
    for name, ends, begins in ("cart-1", 23, 20), ("cart-0", 19, 16):
        story.pod("cart", name, START, ends, revision="a1", limit=0.1, **one_by_one)
        story.pod("cart", name, begins, revision="b2", limit=0.3, request=0.2, **one_by_one)

    old, new = {"limit": 0.1, "needs": 0.3}, {"limit": 0.3, "needs": 0.3, "request": 0.2}
    first, last = ("a1", START, old), ("c3", 20, new)
    story.rollouts("surged", first, ("b2", 24, old), last, namespace="ordered")
    story.rollouts("scaled", first, last, namespace="ordered")
    story.pod("scaled", "scaled-more", START, 24, revision="a1", namespace="ordered", **old)

    inheriting(story, "lowered", "a1", START, 29, cause="pod_quota", limit=2)
    inheriting(story, "lowered", "b2", 30, LATER, cause="pod_quota", limit=0.1)
    inheriting(story, "slow", "a1", 40, LATER, cause="startup", limit=0.1)

    for name, cause in ("starting", "startup"), ("backlog", "saturated"):
        story.pod(name, f"{name}-a1", 3, namespace="starts", limit=1.9, needs=None, cause=cause)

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


def inheriting(story, workload, revision, start, end, **more):
    """spec.resources has the limit, its one container inherits it, and no profile has a number."""
    alone = Story(story.every)
    alone.now = story.now
    without = "container_cpu_recommended_limit_cores", "container_cpu_required_limit_cores"
    own = {"revision": revision, "namespace": "shared", "without": without}
    alone.pod(workload, f"shared-{workload}-{revision}", start, end, **own, **more)
    for metric, labels, *samples in alone.series:
        pod = {name: labels[name] for name in ("namespace", "pod", "node")}
        is_worst = metric.endswith("worst_quota_cores")
        story.series.append((metric, pod | {"level": "pod"} if is_worst else labels, *samples))
        if metric.endswith(("cpu_limit_cores", "usage_seconds_total")):
            story.series.append((metric.replace("_container_", "_pod_"), pod, *samples))


def test_noise_under_the_old_limit_is_no_reason_for_a_second_raise(ask):
    plan = ask("plan", SINCE, "-n", "raised")

    assert {each["workload"]: each["limit_cores"] for each in plan["changes"]} == {"short": 0.6}
    assert plan["unchanged"] == []


def test_a_glimpse_of_a_start_is_no_reason_to_triple_a_limit(ask):
    plan = ask("plan", "--since=1m", "-n", "starts")

    assert set(by_workload(plan["changes"])) == {"backlog"}
    assert "to show how its start ends" in by_workload(plan["unchanged"])["starting"]["reason"]


def test_a_start_that_stays_throttled_gets_a_next_step(ask):
    plan = ask("plan", "--since=3m", "-n", "starts")

    assert by_workload(plan["changes"])["starting"]["limit_is_next_step"]


def test_a_replica_that_is_being_replaced_still_counts(ask):
    fixed = by_workload(ask("report", SINCE, "-n", "ordered")["fixed"])

    assert set(fixed) == {"cart", "surged", "scaled"}
    for name, each in fixed.items():
        sides = [(each[s]["replicas"], each[s]["requested_cores"]) for s in ("before", "after")]
        assert sides == [(2, 0.2), (2, 0.4)], name


def test_the_sum_of_the_containers_limits_is_no_limit_of_the_pod(ask):
    plan = ask("plan", SINCE, "-n", "shop")

    changes = {(each["workload"], each["container"]) for each in plan["changes"]}
    assert changes == {("lowered", "app"), ("tight", "app")}
    assert plan["unchanged"] == []


def test_a_limit_of_the_pod_counts_although_it_equals_its_containers(ask):
    changes = ask("plan", SINCE, "-n", "shared")["changes"]

    of_the_pod = {e["workload"]: e["limit_cores"] for e in changes if e["container"] is None}
    assert of_the_pod == {"lowered": 2, "slow": 0.3}


def test_the_creation_of_a_pod_is_no_harm(ask):
    report = ask("report", SINCE, "-n", "shop")

    changed = by_workload(report["changed"])
    assert {each["container"] for each in report["workloads"]} == {"app"}
    assert {name: (each["container"], each["outcome"]) for name, each in changed.items()} == {
        "lowered": ("app", "began_throttling"),
        "harmless": ("app", "no_harm"),
    }
    assert [len(each["values"]) for each in changed.values()] == [1, 1]
