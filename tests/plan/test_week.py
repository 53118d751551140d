"""A week with daily peaks, rollouts and an odd minute, in a real Prometheus."""

import csv
import subprocess

import pytest

from tests.plan.week import MIB, shop_week
from tests.support import manifests as make
from tests.support.programs import need

HISTORY = shop_week
HPA = {
    "apiVersion": "autoscaling/v2",
    "kind": "HorizontalPodAutoscaler",
    "metadata": {"name": "web"},
    "spec": {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "minReplicas": 2,
        "maxReplicas": 5,
        "metrics": [
            {
                "type": "Resource",
                "resource": {
                    "name": "cpu",
                    "target": {"type": "Utilization", "averageUtilization": 60},
                },
            }
        ],
    },
}


def workload(name, request, limit, memory=(None, None), app=None, **more):
    sides = {"requests": (request, memory[0]), "limits": (limit, memory[1])}
    resources = {
        side: {k: v for k, v in zip(("cpu", "memory"), pair, strict=True) if v}
        for side, pair in sides.items()
    }
    return make.deployment(name, app=make.container(resources=resources, **app or {}), **more)


TODAY = "--since=7h"  # it holds a daily peak, and takes fewer queries
WEB = workload("web", "100m", "200m")
DB = workload("db", "300m", "300m", ("1Gi", "1Gi"), replicas=1)


def values(rows):
    return {row["workload"]: (row["request_cores"], row["limit_cores"]) for row in rows}


def row_of(rows, name):
    [row] = (each for each in rows if each["workload"] == name)
    return row


def test_one_change_covers_all_replicas_and_their_daily_peaks(ask):
    plan = ask("plan")

    assert values(plan["changes"]) == {
        "loop": (0.1, 0.3),  # a step, not its bound of 4400m
        "web": (0.15, 0.6),
        "db": (0.9, 0.9),
        "backup": (0.15, 0.7),
    }
    assert [row["workload"] for row in plan["changes"]] == ["loop", "db", "web", "backup"]
    evidence = row_of(plan["changes"], "web")["evidence"]
    assert (evidence["odd_limit_cores"], evidence["most_replicas"]) == (3, 2)
    assert evidence["new_version_at"]
    assert row_of(plan["changes"], "loop")["limit_is_next_step"]
    assert plan["totals"]["cores_added"] == pytest.approx(2 * 0.05 + 0.6 + 0.05)
    reasons = {row["workload"]: row["reason"] for row in plan["unchanged"]}
    assert reasons.keys() == {"blip", "young"}
    assert "too briefly" in reasons["blip"]
    assert "too short" in reasons["young"]
    assert any("they need the cluster or -f" in each for each in plan["not_checked"])


def test_a_short_since_needs_little_data(ask):
    assert values(ask("plan", "--since=30m")["changes"])["young"] == (0.15, 0.9)


def test_every_command_and_format_gives_the_same_numbers(ask, files):
    given = "-nshop", *files(WEB, DB)
    planned = values(ask("plan", *given)["changes"])

    rows = ask("report", "-nshop")["workloads"]
    table = csv.DictReader(ask("report", "-nshop", output="csv").stdout.splitlines())
    for found in (rows, list(table)):
        for name, numbers in planned.items():
            row = row_of(found, name)
            assert (
                float(row["advised_request_cores"]),
                float(row["advised_limit_cores"]),
            ) == numbers
    for name, output in [("plan", "table"), ("plan", "markdown"), ("report", "table")]:
        text = ask(name, *(given if name == "plan" else ["-nshop"]), output=output).stdout
        line = next(each for each in text.splitlines() if "shop/web " in each)
        assert "100m -> 150m" in line
        assert "200m -> 600m" in line
    for output in ("diff", "kustomize"):
        text = ask("plan", *given, output=output).stdout
        assert all(f"cpu: {each}" in text for each in ("150m", "600m", "900m"))


def test_write_moves_the_hpa_along_and_a_second_run_changes_nothing(ask, files, tmp_path):
    given = "-nshop", TODAY, *files(WEB, HPA)
    before = (tmp_path / "shop.yaml").read_text()
    diff = ask("plan", *given, output="diff").stdout
    assert (tmp_path / "shop.yaml").read_text() == before

    first = ask("plan", *given, "--write")

    after = (tmp_path / "shop.yaml").read_text()
    expected = before.replace("100m", "150m").replace("200m", "600m").replace(": 60\n", ": 40\n")
    assert after == expected
    assert "from 60% to 40%" in " ".join(row_of(first["changes"], "web")["warnings"])
    assert "none of the files" in row_of(first["changes"], "db")["not_in_files_because"]
    second = ask("plan", *given, "--write")
    assert "web" not in values(second["changes"])
    assert second["files"] == []
    subprocess.run([need("git"), "apply", "-R"], input=diff, text=True, cwd=tmp_path, check=True)
    assert (tmp_path / "shop.yaml").read_text() == before


def test_only_what_rolls_out_is_proposed(ask, files):
    # Room for db's new pod beside its old one, and then none for a higher request of web.
    plan = ask("plan", "-nshop", TODAY, *files(WEB, DB, make.quota(hard={"cpu": "1400m"})))
    assert values(plan["changes"])["db"] == (0.9, 0.9)
    assert values(plan["changes"])["web"] == (0.1, 0.6)
    assert "Its request stays" in row_of(plan["changes"], "web")["warnings"][0]

    plan = ask("plan", "-nshop", TODAY, *files(DB, make.limit_range(max={"cpu": "800m"})))
    assert "db" not in values(plan["changes"])
    assert "above the maximum of 800m" in row_of(plan["blocked"], "db")["warnings"][0]
    assert plan["files"] == []

    plan = ask(
        "plan", "-nshop", TODAY, *files(WEB, make.limit_range(maxLimitRequestRatio={"cpu": 2}))
    )
    assert values(plan["changes"])["web"] == (0.3, 0.6)


def test_limits_are_removed_only_where_that_is_safe(ask, files):
    def removal(*objects):
        return ask("plan", "-nshop", TODAY, "--limits=remove", *files(*objects))["changes"]

    java = workload("web", "100m", "200m", app={"image": "eclipse-temurin:21"})
    rows = removal(java, DB, workload("loop", "100m", "100m"))

    assert [values(rows)[name][1] for name in ("web", "db", "loop")] == [None, None, 0.3]
    assert "size its threads" in " ".join(row_of(rows, "web")["warnings"])
    assert "from Guaranteed to Burstable" in " ".join(row_of(rows, "db")["warnings"])
    assert "may take a whole node" in " ".join(row_of(rows, "loop")["warnings"])
    from_limit = {
        "name": "GOMAXPROCS",
        "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}},
    }
    for objects, reason in [
        ([WEB, make.limit_range(default={"cpu": 1})], "LimitRange range gives"),
        ([WEB, make.quota(hard={"limits.cpu": 9})], "counts limits.cpu"),
        ([workload("web", "100m", "200m", app={"env": [from_limit]})], "GOMAXPROCS is set from"),
    ]:
        row = row_of(removal(*objects), "web")
        assert row["limit_cores"] == 0.6
        assert reason in " ".join(row["warnings"])


def test_require_and_downsize_never_go_into_throttling(ask, files):
    assert values(ask("plan", "-nroomy", TODAY, "--limits=require")["changes"]) == {
        "free": (0.1, 0.5)
    }

    fat = workload("fat", "2", "4", ("1Gi", "2Gi"))
    killed = workload("killed", "50m", "200m", ("64Mi", "128Mi"))
    given = "-nroomy", TODAY, "--downsize", *files(fat, killed)
    plan = ask("plan", *given, "--limits=tighten")

    assert values(ask("plan", *given)["changes"])["fat"] == (0.05, 4)
    assert values(plan["changes"])["fat"] == (0.05, 0.5)
    memory = {
        row["workload"]: (row["memory_request_bytes"] / MIB, row["memory_limit_bytes"] / MIB)
        for row in plan["changes"]
        if row["memory_limit_bytes"]
    }
    assert memory == {"fat": (128, 2048), "killed": (128, 192)}
    assert plan["totals"]["cores_freed"] > 3.9


def test_a_vpa_and_a_manager_are_named(ask, files):
    vpa = {
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscaler",
        "metadata": {"name": "web"},
        "spec": {"targetRef": {"kind": "Deployment", "name": "web"}},
    }
    released = workload("web", "100m", "200m", annotations={"meta.helm.sh/release-name": "shop"})

    row = row_of(ask("plan", "-nshop", TODAY, *files(released, vpa))["changes"], "web")

    assert row["manager"] == {"kind": "Helm release", "name": "shop"}
    assert "controlledValues: RequestsOnly" in row["warnings"][0]
    assert "--force-conflicts" in row["warnings"][1]


def test_audit_stops_a_limit_below_demand(ask, files):
    given = files(
        workload("web", "100m", "300m"),
        workload("db", "900m", "900m"),
        workload("new", "1", "1"),
        make.deployment("free"),
    )

    result = ask("audit", *given, status=3)

    [finding] = (each for each in result["findings"] if each["id"] == "limit-below-demand")
    assert finding["name"] == "web"
    assert "needs a CPU limit of 600m" in finding["message"]
    assert "about 21.1% of its periods, which delays work by about 92 ms" in finding["message"]
    assert result["not_checked"][-1]["reason"].endswith("no profile of default/new")


def test_neither_report_nor_the_gate_asks_for_what_plan_refuses(ask, files):
    given = "-nshop", *files(*(workload(n, "100m", "200m") for n in ("young", "blip", "muted")))

    findings = ask("audit", *given)["findings"]
    rows = ask("report", "-nshop")["workloads"]

    assert [each for each in findings if each["id"] == "limit-below-demand"] == []
    assert row_of(rows, "young")["advised_limit_cores"] is None
    assert "too short" in row_of(rows, "young")["not_advised_because"]


def test_what_needs_files_says_so(ask):
    assert "--write needs -f" in ask("plan", "--write", status=2).stderr
