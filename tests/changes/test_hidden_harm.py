"""Harm that is easy to miss, and changes that never happened."""

import functools
import re

import pytest
import yaml

from tests.changes.story import DAY, LATER, Story, by_workload, deployment
from tests.plan.week import MIB

START, SINCE = 400, "--since=6h"
ROOMY = {"request": 1, "limit": 2}


def killed(mebibytes, *minutes_ago):
    return ROOMY | {
        "memory_limit": mebibytes * MIB,
        "oom_kills": minutes_ago,
        "restarts": minutes_ago,
    }


@functools.cache
def HISTORY():  # noqa: N802
    story = Story()
    first = "a1", START, ROOMY
    lowered = "b2", 200, killed(128, 180, 150)

    story.rollouts("half", first, lowered, ("c3", 100, killed(160, 80, 50)))
    story.rollouts("mended", first, lowered, ("c3", 100, killed(160)))
    story.rollouts("touched", first, lowered, ("c3", 60, killed(128) | {"request": 1.2}))
    story.rollouts("added", ("a1", START, ROOMY | {"memory_limit": None}), lowered)
    story.pod("stuck", "stuck-a", START, revision="a1", **ROOMY)
    story.pod("stuck", "stuck-b", 120, revision="b2", **killed(128, 90, 60))
    for name, values in ("asleep", killed(128, 90, 60)), ("deleted", {"request": 0.1, "limit": 2}):
        story.pod(name, f"{name}-a", START, 200, revision="a1", **ROOMY)
        story.pod(name, f"{name}-b", 150, 20, revision="b2", **values)
    tight = {"request": 0.2, "limit": 0.2, "needs": None, "qos": "Guaranteed"}
    for name, request in ("pinned", 0.25), ("capped", 0.2):
        old = "a1", START, {"request": request, "limit": 2}
        story.rollouts(name, old, ("b2", 120, tight), usage=0.2, memory_request=512 * MIB)
    raised = "b2", 120, {"request": 0.5, "limit": 1, "waits": 1}
    story.rollouts("waiting", ("a1", START, {"limit": 0.2}), raised, namespace="raised")

    add_a_gap(story)
    add_a_throttled_sidecar(story)
    add_a_limit_of_the_pod(story)
    for number in range(201):  # over the number of pods whose every sample is read
        labels = {"namespace": "many", "pod": f"many-{number}", "node": "node-1"}
        labels |= {"workload": "many", "workload_kind": "Deployment"}
        story.add("throttlewatch_pod_info", labels, 1, range(story.now - 600, story.now + 1800, 60))
    return story


def series_of(story, *pod, **more):
    """Of a pod that is not added."""
    own = Story()
    own.now = story.now
    own.pod(*pod, **more)
    return own.series


def add_a_gap(story):
    story.pod("gap", "gap-a", START, 120, revision="a1", namespace="gap", **ROOMY)
    story.pod("calm", "calm-0", START, namespace="gap")
    for *own, moments in series_of(story, "gap", "gap-b", 120, revision="b2", namespace="gap"):
        story.series.append((*own, [at for at in moments if not 120 < story.now - at < 7080]))


def add_a_throttled_sidecar(story):
    proxy = {"limit": 0.1, "request": 0.05, "usage": 0.05, "ratio": 0.5}
    lower = {"request": 0.1, "limit": 0.2, "more": {"container_cpu_throttle_ratio": 0.3}}
    for revision, start, end, values in ("a1", START, 120, ROOMY), ("b2", 121, LATER, lower):
        pod = "mesh", f"mesh-{revision}", start, end
        app = series_of(story, *pod, revision=revision, **values)
        story.series += [each for each in app if "_container_" in each[0]]
        for name, labels, *rest in series_of(story, *pod, revision=revision, **proxy):
            renamed = {key: "proxy" if value == "app" else value for key, value in labels.items()}
            story.series.append((name, renamed, *rest))


def add_a_limit_of_the_pod(story):
    """That of `summed` is only the sum of its containers' limits."""
    more = {"namespace": "pods", "usage": lambda ago: 0.2 if ago < 30 else 0.08}
    for revision, start, end in ("a1", 2 * DAY, DAY), ("b2", DAY + 1, LATER):
        for workload in "own", "summed":
            pod = workload, f"{workload}-{revision}", start, end
            for name, labels, *rest in series_of(story, *pod, revision=revision, **more):
                of_pod = {k: v for k, v in labels.items() if k not in ("container", "name")}
                if name.endswith(("_cpu_limit_cores", "_required_limit_cores", "_seconds_total")):
                    story.series.append((name.replace("_container_", "_pod_"), of_pod, *rest))
                if workload == "summed" or "_usage_" in name:
                    story.series.append((name, labels, *rest))
                elif "_pod_" in name:
                    story.series.append((name, of_pod, *rest))


@pytest.fixture
def written(ask, files, tmp_path):
    def values(*deployments):
        plan = ask("plan", SINCE, "-n", "shop", *files(*deployments), "--write")
        found = {}
        for each in yaml.safe_load_all((tmp_path / "shop.yaml").read_text()):
            own = each["spec"]["template"]["spec"]["containers"][0]["resources"]
            cpu = (str(own[side]["cpu"]) for side in ("requests", "limits"))
            found[each["metadata"]["name"]] = *cpu, own["limits"]["memory"]
        return found, by_workload(plan["unchanged"])

    return values


def test_each_harm_is_reported(ask):
    report = ask("report", SINCE, "-n", "shop")

    changed = by_workload(report["changed"])
    assert {name: (e["outcome"], e["did_harm"], e["oom_kills"]) for name, e in changed.items()} == {
        **dict.fromkeys(["half", "touched", "added"], ("oom_killed", True, 4)),
        **dict.fromkeys(["stuck", "asleep"], ("oom_killed", True, 2)),
        **dict.fromkeys(["pinned", "capped", "mesh"], ("began_throttling", True, 0)),
        "mended": ("no_harm", False, 0),
    }
    assert changed["mesh"]["after"]["ratio"] == 0.3  # and not the sidecar's
    assert report["totals"]["cores_freed"] == 1  # by mesh and pinned, and none by a deleted one


def test_plan_puts_back_what_was_there(written):
    values, unchanged = written(
        deployment("half", "1", "2", ("128Mi", "160Mi")),
        deployment("mended", "1", "2", ("128Mi", "160Mi")),
        deployment("asleep", "1", "2", ("128Mi", "128Mi")),
        deployment("added", "1", "2", ("128Mi", "128Mi")),
        deployment("pinned", "200m", "200m", ("512Mi", "512Mi")),
        deployment("capped", "200m", "200m", ("512Mi", "512Mi")),
        deployment("mesh", "100m", "200m"),
    )

    assert values == {
        **dict.fromkeys(["half", "asleep", "mesh"], ("1", "2", "512Mi")),
        "mended": ("1", "2", "160Mi"),
        "added": ("1", "2", "128Mi"),
        "pinned": ("250m", "2", "512Mi"),
        "capped": ("200m", "2", "512Mi"),
    }
    assert "raise it with --downsize" in unchanged["added"]["reason"]


def test_downsize_raises_a_memory_limit_that_was_added(ask, files):
    added = files(deployment("added", "1", "2", ("128Mi", "128Mi")))

    plan = ask("plan", SINCE, "-n", "shop", "deploy/added", "--downsize", *added)

    assert [each["memory_limit_bytes"] for each in plan["changes"]] == [192 * MIB]


def test_a_plan_that_cannot_change_memory_says_so(ask):
    [left] = ask("plan", SINCE, "-n", "shop", "deploy/half")["unchanged"]

    assert "needs the cluster or -f" in left["reason"]


def test_a_stalled_rollout_is_found_among_many_pods(ask):
    assert by_workload(ask("report", SINCE)["changed"])["stuck"]["did_harm"]


def test_a_gap_in_one_pods_life_is_no_time_without_harm(ask):
    assert re.search(
        r"no harm in [1-9]m ", ask("report", SINCE, "-n", "gap", output="table").stdout
    )


def test_a_busy_node_does_not_undo_a_fix(ask):
    assert [e["workload"] for e in ask("report", SINCE, "-n", "raised")["fixed"]] == ["waiting"]


def test_a_limit_of_the_pod_that_was_always_there_is_no_change(ask):
    report = ask("report", "--since=2d", "-n", "pods")

    assert {e["workload"]: e["container"] for e in report["workloads"]} == {
        "own": None,
        "summed": "app",
    }
    assert report["changed"] == []
