"""`report` and `plan` by team, as a weekly job runs them."""

import csv
import json
import os
import re
import shlex
import subprocess
import sys

import pytest
import yaml

from tests.plan.test_week import row_of, values, workload
from tests.plan.week import Week
from tests.support.programs import ROOT, need

SINCE = "--since=3h"
WORKFLOW = ROOT / "deploy/github/throttlewatch-plan.yaml"
OFF, MOST = "throttlewatch/plan", "throttlewatch/max-limit"


def HISTORY():  # noqa: N802
    made = Week()

    def pod(name, team, need=0.6, hours=(4, 0), namespace="shop", **more):
        first, moments = len(made.series), made.hours(*hours)
        made.replica(name, moments, lambda _: need, 0.2, namespace=namespace, usage=0.1, **more)
        for metric, labels, *_ in made.series[first:]:
            if metric == "throttlewatch_pod_info" and team:
                labels["label_team"] = team
        return {"namespace": namespace, "pod": name}, moments

    pod("web-a", "shop")
    pod("pay-a", "bank.eu", 0.9)
    pod("calm-a", "quiet", 0.1)
    pod("lost-a", None)
    pod("moved-a", "shop", hours=(4, 1))
    pod("moved-b", "bank.eu", hours=(1, 0))
    pod("renamed-a", "old", 0.1, hours=(4, 1))
    pod("renamed-b", "quiet", 0.1, hours=(1, 0))
    pod("nightly-a", "shop", hours=(3, 2), kind="CronJob")
    for name, metric, value in ("off", "plan_off", 1), ("capped", "cpu_max_limit_cores", 0.4):
        own, moments = pod(f"{name}-a", "held", namespace="held")
        made.add(f"throttlewatch_pod_{metric}", own, value, moments)
    pod("web-a", "held", namespace="own")
    pod("pinned-a", "held", namespace="own", request=0.2, qos="Guaranteed")
    return made


def names(rows):
    return {row["workload"] for row in rows}


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("team=shop", {"web", "nightly"}),
        ("team in (bank.eu,quiet)", {"pay", "moved"}),
        ("!team", {"lost"}),
        ("team=quiet", set()),
    ],
)
def test_a_workload_is_selected_by_its_latest_label(ask, selector, expected):
    options = SINCE, "-nshop", "--selector", selector

    assert names(ask("plan", *options)["changes"]) == expected
    assert names(ask("report", *options)["workloads"]) == expected


@pytest.mark.parametrize("command", ["plan", "report"])
@pytest.mark.parametrize(
    ("option", "status", "message"),
    [
        ("--selector=team=shpo", 1, "team=shop"),
        ("--selector=team=old", 1, "although some did"),
        ("--selector=owner!=x", 1, "labels.allow"),
        ("--group-by=owner", 1, "labels.allow"),
        ("--selector=", 2, "it is empty"),
        ("--group-by=a) or (b", 2, "not the key of a label"),
    ],
)
def test_a_mistyped_label_is_no_all_clear(ask, command, option, status, message):
    assert message in ask(command, SINCE, option, status=status).stderr


def test_each_workload_is_in_one_group_and_the_totals_add_up(ask):
    options = SINCE, "-nshop", "--group-by=team"
    expected = {
        "web": "shop",
        "nightly": "shop",
        "pay": "bank.eu",
        "moved": "bank.eu",
        "lost": None,
    }

    plan, report = ask("plan", *options, "--price-per-core=30"), ask("report", *options)

    for rows, document in (plan["changes"], plan), (report["workloads"], report):
        assert {row["workload"]: row["group"] for row in rows} == expected
        groups = [(each["group"], each["workloads"]) for each in document["groups"]]
        assert groups == [("bank.eu", 2), ("shop", 2), (None, 1)]
    assert (plan["totals"]["cores_added"], plan["totals"]["monthly_cost_added"]) == (0.25, 7.5)
    assert [each["totals"]["monthly_cost_added"] for each in plan["groups"]] == [3, 3, 1.5]
    assert "monthly_cost_added" not in ask("plan", *options)["totals"]
    lines = ask("report", *options, output="csv").stdout.splitlines()
    assert {row["workload"]: row["group"] or None for row in csv.DictReader(lines)} == expected
    for command in "plan", "report":
        text = ask(command, *options, output="table").stdout
        assert re.search(r"(?s)team=bank\.eu.*/pay.*team=shop.*/web.*Without team.*/lost", text)


def test_annotations_that_only_the_daemons_saw_hold_plan_back(ask):
    plan = ask("plan", SINCE, "-nheld")

    assert values(plan["changes"]) == {"capped": (0.15, 0.4)}
    assert OFF in row_of(plan["unchanged"], "off")["reason"]
    assert (
        row_of(ask("report", SINCE, "-nheld")["workloads"], "capped")["advised_limit_cores"] == 0.4
    )


def test_a_laxer_namespace_does_not_overrule_the_pods(ask, files):
    lax = namespace({OFF: "on", MOST: "4"}, "held")

    assert values(ask("plan", SINCE, "-nheld", *files(lax))["changes"]) == {"capped": (0.15, 0.4)}


def namespace(annotations, name="own"):
    metadata = {"name": name, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


@pytest.mark.parametrize(
    ("on_the_namespace", "on_the_pod", "limit"),
    [
        ({}, {}, 0.6),
        ({OFF: "off"}, {}, None),
        ({}, {OFF: "Off"}, None),
        ({}, {OFF: False}, None),  # as YAML reads an off without quotes
        ({}, {OFF: "of"}, None),
        ({OFF: "off"}, {OFF: "on"}, 0.6),
        ({MOST: "500m"}, {}, 0.5),
        ({MOST: "300m"}, {MOST: "2"}, 0.6),
        ({}, {MOST: "0.2"}, None),
        ({}, {MOST: "100m"}, None),
        ({}, {MOST: "two"}, None),
    ],
)
def test_annotations_in_the_files(ask, files, on_the_namespace, on_the_pod, limit):
    web = workload("web", "100m", "200m", annotations=on_the_pod)
    given = SINCE, "-nown", *files(namespace(on_the_namespace), web)

    plan = ask("plan", *given, "--write")

    assert values(plan["changes"]).get("web", (None, None))[1] == limit
    assert bool(plan["files"]) == bool(limit)
    assert limit or "throttlewatch/" in row_of(plan["unchanged"], "web")["reason"]
    assert ask("plan", *given, "--write")["files"] == []


def test_a_capped_workload_stays_guaranteed_keeps_a_limit_and_passes_the_gate(ask, files):
    pinned = workload("pinned", "200m", "200m", ("1Gi", "1Gi"), annotations={MOST: "400m"})
    given = SINCE, "-nown", *files(pinned)

    assert values(ask("plan", *given, "--limits=remove", "--write")["changes"])["pinned"] == (
        0.4,
        0.4,
    )
    findings = ask("audit", *given, "--fail-on=never")["findings"]
    assert "limit-below-demand" not in {each["id"] for each in findings}


def test_the_description_opens_for_a_stranger_and_its_commands_work(ask, files):
    given = (
        SINCE,
        "-nshop",
        "-lteam=shop",
        "--price-per-core=30",
        *files(workload("web", "100m", "200m")),
    )

    text = ask("plan", *given, "--header=X-Api-Key: hidden", output="markdown").stdout

    assert re.findall(r"^#+ (.*)", text, re.MULTILINE)[:7] == [
        "Raise the CPU limits that slow down 1 workload",
        "What is slow today",
        "What changes, and why",
        "The expected result",
        "What it costs",
        "What could go wrong",
        "How to check it afterwards",
    ]
    assert "costs 3.00 a month" in text  # two replicas, and not the CronJob that the files lack
    assert "hidden" not in text
    assert "127.0.0.1" not in text
    check, made = (shlex.split(each)[1:] for each in re.findall(r"```sh\n(.*)\n```", text))
    assert ask(*made, output="markdown").stdout == text
    assert names(ask(*check)["workloads"]) == {"web", "nightly"}


# GitHub cannot be run here. This keeps the open pull requests in a file.
GH = """
import json, os, sys
from pathlib import Path
store, (action, *words) = Path(os.environ["PULLS"]), sys.argv[2:]
pulls = json.loads(store.read_text())
option = lambda name: words[words.index(name) + 1]
if action == "list":
    print(json.dumps([{"headRefName": name, "isCrossRepository": False} for name in pulls]))
elif action == "close":
    del pulls[words[0]]
else:
    branch = option("--head") if action == "create" else words[0]
    assert (branch in pulls) == (action == "edit")
    pulls[branch] = option("--title"), Path(option("--body-file")).read_text()
store.write_text(json.dumps(pulls))
"""


def test_the_workflow_keeps_one_pull_request_for_each_team(server, tmp_path):
    lint = subprocess.run([need("actionlint"), WORKFLOW], capture_output=True, text=True)
    assert lint.returncode == 0, lint.stdout
    job = yaml.safe_load(WORKFLOW.read_text())["jobs"]["plan"]
    (tmp_path / "gh").write_text(f"#!{sys.executable}{GH}")
    (tmp_path / "gh").chmod(0o755)
    (pulls := tmp_path / "pulls.json").write_text("{}")
    folders = tmp_path, os.path.dirname(sys.executable), os.path.dirname(need("jq")), "/usr/bin"
    env = job["env"] | {
        "PATH": os.pathsep.join(map(str, folders)),
        "OPTIONS": f"-f . -n shop {SINCE}",
        "PROMETHEUS": server.url,
        "THROTTLEWATCH_PROMETHEUS_BEARER_TOKEN": "",  # as GitHub gives a secret that is not set
        **dict.fromkeys(["HOME", "RUNNER_TEMP"], str(tmp_path)),
        "PULLS": str(pulls),
    }

    def shell(script):
        command = [need("bash"), "-eo", "pipefail", "-c", script]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def week():
        shell(f"rm -rf run; git clone -q origin run; cd run\n{job['steps'][-1]['run']}")
        heads = shell("git -C origin for-each-ref --format='%(refname:short) %(objectname)'")
        return json.loads(pulls.read_text()), dict(map(str.split, heads.splitlines()))

    shell("git config --global user.name a; git config --global user.email a@example.com")
    shell("git init -q -b main origin")
    for name in "web", "pay", "lost", "calm":
        (tmp_path / f"origin/{name}.yaml").write_text(
            yaml.safe_dump(workload(name, "100m", "200m"))
        )
    shell("cd origin; git add .; git commit -qm start")
    shop, bank, nobody = (f"throttlewatch/{e}" for e in ("team/shop", "team/bank%2Eeu", "no-team"))

    first, heads = week()

    assert first.keys() == {shop, bank, nobody}
    assert first[shop][0] == "Raise the CPU limits that slow down 1 workload (shop)"
    for branch, name in (shop, "web"), (bank, "pay"), (nobody, "lost"):
        assert shell(f"git -C origin diff --name-only main {branch}") == f"{name}.yaml\n"
    shell("cd origin; echo more > README; git add .; git commit -qm other")
    second, later = week()
    assert second.keys() == first.keys()
    assert all(later[branch] == heads[branch] for branch in first)

    shell(
        f"cd origin; git switch -q {bank}; git commit -q --allow-empty -m own; git switch -q main"
    )
    shell(f"cd origin; git checkout -q {shop} web.yaml; git checkout -q {bank} pay.yaml")
    shell("git -C origin commit -qm merged")
    assert week()[0].keys() == {bank, nobody}
