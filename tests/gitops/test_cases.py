"""Small repositories as people keep them. What they deploy after `plan --write` is judged."""

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.gitops import deployed
from tests.gitops.deployed import MIB, amount, at, lookup
from tests.support.programs import need

CASES = {
    each.stem: yaml.load(each.read_text(), yaml.CSafeLoader)
    for each in sorted(Path(__file__).with_name("cases").glob("*.yaml"))
}


def history():
    fleet = deployed.Fleet()
    for case in CASES.values():
        fleet.workload(**case["running"])
    return fleet


def rendered(repo, step):
    if "helm" in step:
        values = [lookup(repo, each) for each in step.get("values", ())]
        parameters = lookup(repo, step["parameters"]) if "parameters" in step else ()
        own = not step.get("without_default_values")
        chart, release, apis = step["helm"], step["release"], step.get("apis", ())
        return deployed.helm(repo, chart, release, values, parameters, apis, own)
    if "kustomize" in step:
        patches = lookup(repo, step["patches"]) if "patches" in step else ()
        text = deployed.kustomize(repo, step["kustomize"], patches)
        known = lookup(repo, step["substitute"]) if "substitute" in step else {}
        return re.sub(r"\$\{(\w+)(?::=([^}]*))?\}", lambda m: known.get(m[1], m[2]), text)
    return "\n---\n".join((repo / file).read_text() for file in step["files"])


def objects_of(repo, case):
    return [o for step in case["deployed_by"] for o in deployed.objects_in(rendered(repo, step))]


def resources(objects, running):
    identity = running.get("kind", "Deployment"), running["workload"]
    [own] = (each for each in objects if (each["kind"], each["metadata"]["name"]) == identity)
    pod = at(own, "spec.template.spec")
    containers = pod["containers"] + pod.get("initContainers", [])
    return {each["name"]: each.get("resources") or {} for each in containers}


def requested(own, resource):
    return amount(at(own, f"requests.{resource}") or at(own, f"limits.{resource}")) or 0


def scales_at(objects, running):
    """The usage of a pod at which its autoscaler adds a replica, by resource."""
    percents = {}
    for each in objects:
        if at(each, "spec.scaleTargetRef.name") == running["workload"]:
            for metric in at(each, "spec.metrics") or ():
                own = metric["resource"]
                percents[own["name"]] = own["target"]["averageUtilization"]
            for trigger in at(each, "spec.triggers") or ():
                percents[trigger["type"]] = float(trigger["metadata"]["value"])
    containers = resources(objects, running).values()
    return {n: p * sum(requested(each, n) for each in containers) for n, p in percents.items()}


@pytest.mark.parametrize("name", [name for name in CASES if not CASES[name]["expect"]["edits"]])
def test_it_is_left_alone_with_a_reason(name, server, tmp_path):
    case = CASES[name]
    repo = deployed.checkout(tmp_path / "repo", case["files"])

    plan, changed = deployed.plan(
        server, repo, case["running"]["namespace"], *case.get("arguments", ())
    )

    assert changed == []
    [reason] = deployed.reasons(plan)
    assert case["expect"].get("names", "") in reason


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name]["expect"]["edits"]])
def test_it_deploys_what_is_needed(name, server, tmp_path):
    case = CASES[name]
    expect, running = case["expect"], case["running"]
    repo = deployed.checkout(tmp_path / "repo", case["files"])
    if "helmfile.yaml" in case["files"]:
        need("helmfile")
    before = objects_of(repo, case)

    plan, changed = deployed.plan(server, repo, running["namespace"], *case.get("arguments", ()))

    after, container = objects_of(repo, case), running["containers"][0]
    own = resources(after, running)[container["name"]]
    limit, request = amount(at(own, "limits.cpu")), requested(own, "cpu")
    assert changed
    assert not set(changed) & set(expect.get("untouched", ()))
    [row] = plan["changes"]
    assert (request, limit) == (row["request_cores"], row["limit_cores"])
    if expect.get("limit") == "none":
        assert limit is None
    else:
        assert request <= limit <= expect.get("limit_to_request_at_most", 99) * request + 1e-9
        assert limit >= container["demand"]
    assert scales_at(after, running) == pytest.approx(scales_at(before, running), rel=0.1)
    least, most = expect.get("memory_request_mib", (0, 1e9))
    assert least * MIB <= requested(own, "memory") <= most * MIB
    assert (amount(at(own, "limits.memory")) or 0) >= expect.get(
        "memory_limit_at_least_mib", 0
    ) * MIB
    for key in expect.get("keeps", ()):
        assert at(resources(after, running), key) == at(resources(before, running), key)
    if expect.get("canonical"):  # Argo CD compares the text with what the API server stores
        assert not re.search(r'\d000m|\{\}|"cpu": \d', json.dumps(own))
    assert expect.get("names", "") in json.dumps(row)
