"""Every output gives the same values in the same order, as far as it knows the same.

A seeded fleet goes through the daemon's own routes, metrics and alerts, a real Prometheus and the
commands. Its history equals its present, so only a young workload's makes a difference. The files
add what nobody else can know. SEED=7 draws another fleet.
"""

import json
import os
import re
import shutil
from functools import cache
from types import SimpleNamespace

import pytest

from tests.alerting.test_same_verdicts import promtool_test
from tests.released.replay import served
from tests.remedy.drawn import draw, history_of, node_with
from tests.support import manifests as make
from tests.support.daemon import run
from tests.support.programs import get
from tests.support.prometheus import Prometheus
from throttlewatch.daemon.alerting.condition import Condition
from throttlewatch.demand.policy import Policy
from throttlewatch.kube.model.pods import parse_resources
from throttlewatch.remedy.cluster import MODEL
from throttlewatch.remedy.recommend import CONFIDENCE, PEAKS, RUNTIME

FLEET = draw(int(os.environ.get("SEED", 2)), 40)
NUMBERED = {"bursty", "hidden", "saturated"}  # states in which a profile gives a confident limit
THROTTLED = [each for each in FLEET if any(each.states(c) != {"calm"} for c in each.values)]
# Of these, the present and the history tell the same.
SETTLED = [
    each
    for each in THROTTLED
    if not each.is_young
    and all(each.states(c) & NUMBERED or each.states(c) == {"calm"} for c in each.values)
]


def over(workloads):
    return pytest.mark.parametrize("workload", workloads, ids=lambda each: each.name)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    directory, scene = tmp_path_factory.mktemp("fleet"), node_with(FLEET)
    history_of(scene, FLEET).write_blocks(directory)
    manifests = make.as_list(*(made for each in FLEET for made in each.manifests()))
    (directory / "fleet.json").write_text(manifests)
    with Prometheus(directory) as prometheus, served(scene.monitor) as daemon:

        @cache
        def command(*words, history=True):
            source = (
                ("--prometheus", prometheus.url, "--since=1h") if history else ("--url", daemon)
            )
            result = run(*words, *source, "-ojson", env={"HOME": str(directory)}, cwd=directory)
            assert result.returncode in (0, 3), result.stderr
            return json.loads(result.stdout)

        def page(workload, pod):
            return json.loads(get(f"{daemon}/api/v1/pods/{workload.name}/{pod}?words=true")[2])

        alerts = Condition(Policy(), {}).met_by(scene.monitor.snapshot())
        yield SimpleNamespace(
            command=command, page=page, scene=scene, directory=directory, alerts=alerts
        )


def values(rows, workload=None):
    """By container, of a plan's rows or of fixes."""
    own = (each for each in rows if not workload or each["workload"] == workload.name)
    return {each["container"]: (each["request_cores"], each["limit_cores"]) for each in own}


def planned(world, workload, *options):
    return values(world.command("plan", *options)["changes"], workload)


def explained(world, workload, history):
    words = "explain", f"deploy/{workload.name}", "-n", workload.name
    return world.command(*words, history=history)["ways_out"]


def on_the_page(pod):
    return [fix | {"container": c["name"]} for c in pod["containers"] for fix in c["ways_out"]]


def throttled_in(workload, pod):
    replica = workload.replicas[workload.pods.index(pod)]
    return {name for name, (state, _) in replica.items() if state != "calm"}


def patched(command):
    [container] = json.loads(command.split("'")[1])["spec"]["template"]["spec"]["containers"]
    return tuple(amounts.cores for amounts in parse_resources(container["resources"]))


def offered(fixes, removals=False):
    return [f for f in fixes if f["advised"] and (f["action"] == "remove_limit") == removals]


def test_the_fleet_has_every_kind_of_case():
    assert len(SETTLED) >= 15
    assert any(each.is_young for each in THROTTLED)
    assert len({each.secret for each in THROTTLED}) >= 5


@over(SETTLED)
def test_all_give_the_values_of_the_plan(world, workload):
    plan = planned(world, workload)
    limits = {name: limit for name, (_, limit) in plan.items()}
    assert plan.keys() == {name for name in workload.values if workload.states(name) != {"calm"}}

    for history in (False, True):
        assert values(offered(explained(world, workload, history))) == plan
    [row] = (r for r in world.command("report")["workloads"] if r["workload"] == workload.name)
    assert (row["advised_request_cores"], row["advised_limit_cores"]) == plan[row["container"]]
    listed = world.command("top", "--by=workload", history=False)["workloads"]
    [row] = (each for each in listed if each["workload"] == workload.name)
    assert row["advised_limit_cores"] == limits[row["container"]]
    descriptions = {dict(labels)["pod"]: own["description"] for labels, own in world.alerts.items()}
    for name in descriptions.keys() & workload.pods:
        pod = world.page(workload, name)
        own = {each: plan[each] for each in throttled_in(workload, name)}
        assert values(offered(on_the_page(pod))) == own
        pasted = [each for each in pod["words"]["fixes"] if each["action"] == "raise_limit"]
        assert {each["container"]: patched(each["workload_command"]) for each in pasted} == own
        told = re.search(r"Raise the limit: (try )?(\d+)m", descriptions[name])
        assert int(told[2]) / 1000 == limits[pod["worst_container"]]


@over(SETTLED)
def test_all_remove_the_limits_that_the_plan_removes(world, workload):
    plan, raised = planned(world, workload, "--limits=remove"), planned(world, workload)
    removed = {name: new for name, new in plan.items() if name in raised and new[1] is None}

    for history in (False, True):
        assert values(offered(explained(world, workload, history), removals=True)) == removed
    for name in workload.pods:
        fixes = on_the_page(world.page(workload, name))
        own = {each: removed[each] for each in throttled_in(workload, name) & removed.keys()}
        assert values(offered(fixes, removals=True)) == own


@over(SETTLED)
def test_the_fixes_come_in_one_order(world, workload):
    now, over_time = (
        [
            (each["container"], each["action"], each["advised"])
            for each in explained(world, workload, h)
        ]
        for h in (False, True)
    )

    assert now == over_time
    assert now[0][1] == "raise_limit"
    for name in workload.pods:
        pod = world.page(workload, name)
        for container in (each for each in pod["containers"] if each["ways_out"]):
            own = [
                (container["name"], each["action"], each["advised"])
                for each in container["ways_out"]
            ]
            assert own == [each for each in now if each[0] == container["name"]]
        actions = list(dict.fromkeys(each["action"] for each in pod["words"]["fixes"]))
        assert actions == (["raise_limit", "remove_limit"] if throttled_in(workload, name) else [])


@over(THROTTLED)
def test_the_gate_asks_only_for_what_the_plan_gives(world, workload):
    plan = world.command("plan", "-ffleet.json")
    limits = values([*plan["changes"], *plan["blocked"]], workload)
    findings = world.command("audit", "-ffleet.json")["findings"]
    asked = {
        told[1]: int(told[2]) / (1000 if told[3] else 1)
        for each in findings
        if (each["id"], each["name"]) == ("limit-below-demand", workload.name)
        if (told := re.match(r"Container (\w+) needs a CPU limit of (\d+)(m?)", each["message"]))
    }

    assert asked == {name: limit for name, (_, limit) in limits.items()}
    if workload.secret is None:
        assert limits == planned(world, workload)


@over(THROTTLED)
def test_what_the_plan_refuses_is_never_offered_as_safe(world, workload):
    pages = [fix for name in workload.pods for fix in on_the_page(world.page(workload, name))]
    now, over_time = (explained(world, workload, history) for history in (False, True))

    for fix in (each for each in (*pages, *now, *over_time) if each["advised"]):
        name, is_removal = fix["container"], fix["action"] == "remove_limit"
        options = ["--limits=remove"] if is_removal else []
        by_history = planned(world, workload, *options).get(name)
        by_files = planned(world, workload, *options, "-ffleet.json").get(name)
        if by_history != (fix["request_cores"], fix["limit_cores"]):
            assert not any(fix is each for each in over_time)  # which knows what the plan does
            assert PEAKS.what in fix["not_checked"]
        if not (is_removal or workload.states(name) & NUMBERED) and fix not in over_time:
            assert CONFIDENCE.what in fix["not_checked"]
        if by_files != by_history:
            assert (RUNTIME.what if workload.secret == "gomaxprocs" else MODEL) in fix[
                "not_checked"
            ]
    for row in world.command("report")["workloads"]:
        if row["workload"] == workload.name:
            limit = planned(world, workload).get(row["container"], (None, None))[1]
            assert row["advised_limit_cores"] == limit
    assert MODEL in str(world.command("report")["not_checked"])


@pytest.mark.parametrize(
    "option", ["--limits=keep", "--limits=remove", "--limits=require", "--downsize"]
)
def test_what_the_plan_has_written_passes_the_gate_and_is_final(world, option):
    file = f"{option.lstrip('-')}.json"
    shutil.copy(world.directory / "fleet.json", world.directory / file)

    written = {
        row["workload"] for row in world.command("plan", option, "-f", file, "--write")["changes"]
    }

    assert len(written) >= 15
    findings = world.command("audit", "-f", file)["findings"]
    assert not written & {each["name"] for each in findings if each["id"] == "limit-below-demand"}
    assert world.command("plan", option, "-f", file)["changes"] == []


def test_the_rules_say_what_the_daemons_alerts_say(world, tmp_path):
    samples = [s for s in world.scene.scrape().samples if not s.name.endswith("_total")]
    series = [
        {
            "series": f"throttlewatch_{each.name}{{{matchers}}}",
            "values": f"{each.value!r}+0x25",
        }
        for each in samples
        if (
            matchers := ",".join(f'{k}="{v}"' for k, v in (each.labels | {"instance": "0"}).items())
        )
    ]
    expected = [
        {"exp_labels": {k: v for k, v in labels if k != "alertname"}, "exp_annotations": said}
        for labels, said in world.alerts.items()
    ]
    alert = {"eval_time": "11m", "alertname": "PodCPUThrottled", "exp_alerts": expected}

    promtool_test(
        tmp_path, [{"interval": "30s", "input_series": series, "alert_rule_test": [alert]}]
    )
