"""Every changed value gets a verdict, and `plan` undoes a lowering that did harm."""

import functools
import json
import re
from urllib.parse import urlencode

import pytest
import yaml

from tests.changes.story import LATER, Story, by_workload, deployment
from tests.dashboards.boards import BOARDS, interpolate
from tests.plan.week import MIB
from tests.support.programs import get

START, AT, SINCE = 400, 120, "--since=6h"


@functools.cache
def HISTORY():  # noqa: N802
    story = Story()
    roomy = {"request": 1, "limit": 2}

    def change(workload, new, old=roomy, **more):
        story.rollouts(workload, ("a1", START, old), ("b2", AT, old | new), **more)

    change("throttles", {"request": 0.1, "limit": 0.2})
    change("hidden", {"limit": 0.05, "request": 0.05, "needs": None, "usage": 0.05})
    change("pinned", {"request": 0.2, "limit": 0.2}, {"request": 1, "limit": 1}, qos="Guaranteed")
    change("muted", {"limit": 0.2, "request": 0.1}, threshold=1)
    change("saves", {"request": 0.1, "memory_request": 128 * MIB}, replicas=3)
    change("grows", {"request": 1.5})
    change("killed", {"memory_limit": 256 * MIB, "oom_kills": (90, 60), "restarts": (90, 60)})
    change("restarts", {"request": 0.5, "limit": 0.5, "restarts": (100, 80, 60)})
    change("always-restarts", {"request": 0.5}, restarts=range(5, START, 20))
    change("starved", {"request": 0.01, "waits": 1})
    lower = {"request": 0.4, "limit": 0.4}
    story.rollouts(
        "released", ("a1", START, roomy), ("b2", 200, lower), ("c3", 90, lower | {"usage": 0.2})
    )
    for start, end, values in (START, AT, roomy), (AT, LATER, {"request": 0.5, "limit": 2}):
        story.pod("db", "db-0", start, end, kind="StatefulSet", revision=f"db-{start}", **values)

    # No value changes in these.
    change("same", {})
    change("upgraded", {"memory_request": 256 * MIB}, roomy | {"memory_request": None})
    change("rounded", {"limit": 0.41}, {"limit": 0.405})
    story.pod(
        "tried",
        "tried-0",
        START,
        limit=lambda ago: 2 if 100 < ago <= 105 else 0.4,
        in_trial=lambda ago: 1 if 95 < ago <= 105 else None,
        revision="a1",
    )
    odd, lower = {"namespace": "odd"}, {"request": 0.2, "limit": 2}

    def later(workload, second, third, **more):
        steps = ("a1", START, roomy), ("b2", 300, second), ("c3", 200, third), ("b2", 100, second)
        story.rollouts(workload, *steps[: more.pop("steps", 4)], **odd | more)

    later("buggy", lower, lower | {"restarts": (180, 160, 140)})
    later(
        "leak",
        roomy | {"memory_limit": 256 * MIB},
        roomy | {"memory_limit": 256 * MIB, "oom_kills": (150,)},
    )
    later("reboot", lower | {"restarts": (50,)}, {}, steps=2)
    later("twice", {"request": 0.1, "limit": 0.2}, {"request": 0.1, "limit": 0.15}, steps=3)
    later("both", {"request": 0.1, "limit": 0.4, "usage": 0.6, "needs": 3}, {}, steps=2)
    story.rollouts(
        "scaled", ("a1", START, roomy), ("b2", AT, {"request": 0.5, "limit": 2}), namespace="hpa"
    )
    for name in "scaled-x", "scaled-y":
        story.pod("scaled", name, AT, request=0.5, limit=2, revision="b2", namespace="hpa")
    kills = {"oom_kills": (90, 60), "restarts": (90, 60)}
    change("lean", lower | kills, namespace="partial", without=["container_oom_kills_total"])
    for name, start, end, values in [
        ("a1", START, AT, roomy),
        ("b2", AT, AT - 2, lower),
        ("b2", 2, LATER, lower),
    ]:
        story.pod(
            "unseen", f"unseen-{start}", start, end, revision=name, namespace="partial", **values
        )
    quiet = {"namespace": "quiet"}
    story.rollouts(
        "alone", ("a1", START, roomy), ("b2", AT, {"request": 0.25, "limit": 2}), **quiet
    )
    return story


def test_each_changed_workload_has_a_verdict_and_harm_comes_first(ask):
    changed = ask("report", SINCE, "-n", "shop")["changed"]

    harmful = {
        "hidden": "began_throttling",
        "killed": "oom_killed",
        "muted": "began_throttling",
        "pinned": "began_throttling",
        "restarts": "restarted",
        "starved": "began_waiting",
        "throttles": "began_throttling",
    }
    others = dict.fromkeys(["always-restarts", "grows"], "no_harm")
    others |= {"released": "release_followed", "saves": "no_harm", "db": "no_harm"}
    assert [(each["workload"], each["outcome"]) for each in changed] == [
        *(harmful | others).items()
    ]
    assert [each["workload"] for each in changed if each["did_harm"]] == list(harmful)
    by_name = by_workload(changed)
    counts = {name: (each["restarts"], each["oom_kills"]) for name, each in by_name.items()}
    assert (counts["killed"], counts["restarts"], counts["db"]) == ((4, 4), (6, 0), (0, 0))
    assert [by_name["saves"][side]["requested_cores"] for side in ("before", "after")] == [3, 0.3]


def test_a_lowering_without_harm_is_counted_in_the_total(ask):
    options = SINCE, "-n", "quiet", "--price-per-core=20"

    report, table = ask("report", *options), ask("report", *options, output="table").stdout

    assert report["workloads"] == []
    assert [(each["workload"], each["outcome"]) for each in report["changed"]] == [
        ("alone", "no_harm")
    ]
    assert (report["totals"]["cores_freed"], report["totals"]["monthly_cost_freed"]) == (1.5, 30)
    assert "2 -> 500m" in table
    assert "saves 30.00 a month" in table


def test_the_totals_have_both_directions_and_memory(ask):
    totals = ask("report", SINCE, "-n", "shop")["totals"]

    assert totals["cores_added"] == 1
    assert totals["memory_bytes_freed"] == 3 * 128 * MIB


def test_plan_puts_back_the_values_that_did_harm(ask, files, tmp_path):
    written = files(
        deployment("throttles", "100m", "200m"),
        deployment("hidden", "50m", "50m"),
        deployment("pinned", "200m", "200m", ("512Mi", "512Mi")),
        deployment("muted", "100m", "200m"),
        deployment("killed", "1", "2", ("256Mi", "256Mi")),
        deployment("restarts", "500m", "500m"),
        deployment("starved", "10m", "2"),
        deployment("saves", "100m", "2", ("128Mi", "512Mi")),
    )

    plan = ask("plan", SINCE, "-n", "shop", *written, "--write")

    values = {
        each["metadata"]["name"]: each["spec"]["template"]["spec"]["containers"][0]["resources"]
        for each in yaml.safe_load_all((tmp_path / "shop.yaml").read_text())
    }
    cpu = {
        name: tuple(str(v[side]["cpu"]) for side in ("requests", "limits"))
        for name, v in values.items()
    }
    assert cpu == {
        **dict.fromkeys(["throttles", "hidden", "killed", "restarts", "starved"], ("1", "2")),
        "pinned": ("1", "1"),
        "muted": ("100m", "200m"),
        "saves": ("100m", "2"),
    }
    assert values["killed"]["limits"]["memory"] == "512Mi"
    undone = {each["workload"] for each in plan["changes"] if each["undoes_lowering"]}
    assert undone == {"throttles", "hidden", "pinned", "killed", "restarts", "starved"}
    assert by_workload(plan["changes"])["released"]["pays_for_release"]["revision"] == "c3"


def test_later_trouble_is_no_harm_and_a_second_lowering_hides_none(ask):
    changed = ask("report", SINCE, "-n", "odd")["changed"]
    changes = by_workload(ask("plan", SINCE, "-n", "odd")["changes"])

    assert {each["workload"] for each in changed if each["did_harm"]} == {"twice", "both"}
    assert {
        name: (each["request_cores"], each["limit_cores"]) for name, each in changes.items()
    } == {
        "twice": (1, 2),
        "both": (1, 3),
    }
    assert changes["both"]["pays_for_release"]["revision"] == "b2"


def test_the_time_without_data_does_not_count_as_time_without_harm(ask):
    table = ask("report", SINCE, "-n", "partial", output="table").stdout

    assert re.search(r"partial/unseen .* no harm in [1-9]m ", table)


def test_a_pods_oom_kills_count_where_its_containers_have_no_series(ask):
    lean = by_workload(ask("report", SINCE, "-n", "partial")["changed"])["lean"]

    assert (lean["outcome"], lean["oom_kills"], lean["did_harm"]) == ("oom_killed", 4, False)


def test_a_lower_request_saves_nothing_if_the_replicas_make_up_for_it(ask):
    assert ask("report", SINCE, "-n", "hpa")["totals"]["cores_freed"] == 0


def test_plan_takes_only_the_workloads_that_are_named(ask):
    plan = ask("plan", SINCE, "deploy/throttles", "deployments.apps/saves")

    assert [each["workload"] for each in plan["changes"] + plan["unchanged"]] == ["throttles"]


@pytest.mark.parametrize(
    ("word", "status", "said"),
    [
        ("deploy/throtles", 1, "did you mean deployment/throttles?"),
        ("throttles", 2, "like deploy/"),
    ],
)
def test_a_name_that_is_wrong_is_no_all_clear(ask, word, status, said):
    result = ask("plan", SINCE, word, status=status)

    assert (result.stdout, said in result.stderr) == ("", True)


@pytest.mark.parametrize(
    ("name", "label", "expected"),
    [("Rollouts", "revision", {"b2": 200, "c3": 90}), ("CPU limits", "limit", {"0.4": 200})],
)
def test_the_dashboard_marks_each_change_once(server, name, label, expected):
    [mark] = (each for each in BOARDS["workload"]["annotations"]["list"] if each["name"] == name)
    values = dict.fromkeys(["cluster", "job", "instance", "value"], ".*")
    values |= {"namespace": "shop", "workload": "released", "label": "team", "__interval": "2m"}
    now = HISTORY().now
    form = {
        "query": interpolate(mark["expr"], values),
        "start": now - 21600,
        "end": now,
        "step": 120,
    }

    reply = get(f"{server.url}/api/v1/query_range", data=urlencode(form).encode())[2]

    rows = json.loads(reply)["data"]["result"]
    marks = {row["metric"][label]: [(now - at) / 60 for at, _ in row["values"]] for row in rows}
    assert marks == {key: [ago] for key, ago in expected.items()}
