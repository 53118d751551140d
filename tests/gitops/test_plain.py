from pathlib import Path

import pytest
import yaml

from tests.gitops.folders import (
    apply,
    autoscaler,
    change,
    cpu,
    cpus,
    cpus_with,
    repository,
    save,
    targets,
    workload,
)
from tests.support import manifests as make
from throttlewatch.errors import UserError
from throttlewatch.kube.model.owners import WorkloadKey

pytestmark = pytest.mark.usefixtures("here")

BOTH = change({cpu(): "900m"}, target=40)
ELSEWHERE = [WorkloadKey("", "dev", "Deployment", "web")]


def load(name):
    return yaml.safe_load(Path(name).read_text())


def test_a_workload_and_its_autoscaler_change_together_and_only_once():
    save({"app/web.yaml": workload(), "scaling/web.yaml": autoscaler()})

    assert apply(BOTH) == (["app/web.yaml", "scaling/web.yaml"], [])
    assert apply(BOTH) == ([], [])

    assert cpus(load("app/web.yaml")) == cpus_with(app=("100m", "900m"))
    assert targets(load("scaling/web.yaml")) == [80, 40]


def test_an_autoscaler_that_cannot_change_keeps_its_workload_as_it_is():
    shared = autoscaler()
    memory, processor = (each["resource"] for each in shared["spec"]["metrics"])
    processor["target"] = memory["target"]
    save({"a.yaml": make.as_list(workload(), workload("api")), "b.yaml": shared})

    written, [reason] = apply(BOTH, change({cpu(): "1"}, "api"))

    assert written == ["a.yaml"]
    assert "b.yaml" in reason
    assert "anchor &id001" in reason
    assert list(map(cpus, load("a.yaml")["items"])) == [cpus_with(), cpus_with(app=("100m", "1"))]


@pytest.mark.parametrize(("limit", "edited"), [("1", ["a.yaml"]), ("2", [])])
def test_an_anchor_that_two_workloads_share_changes_only_for_both_alike(limit, edited):
    web = workload()
    save({"a.yaml": {"kind": "List", "items": [web, workload("api") | {"spec": web["spec"]}]}})

    written, reasons = apply(change({cpu(): "1"}), change({cpu(): limit}, "api"))

    assert written == edited
    assert ["anchor &id001" in each for each in reasons] == [True, True] * (not edited)


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"b.yaml": workload()}, "more than once, in ./a.yaml:1 and in ./b.yaml:1"),
        ({"a.yaml": workload(namespace="dev")}, "Deployment shop/web is in none of the files"),
        ({"hpa.yaml": "a: ["}, "Autoscaler shop/web is in none of the files that could be read"),
        (
            {"a.yaml": make.deployment() | {"metadata": {"name": "web"}, "spec": {}}},
            "containers[app]",
        ),
        ({"a.yaml": yaml.safe_dump(workload()).replace("200m", "${CPU}")}, "is a variable"),
        ({"a.yaml": workload() | {"sops": {"mac": "ENC[]"}}}, "SOPS"),
        (
            {"hpa.yaml": yaml.safe_dump(autoscaler()).replace("resource:", "pods:")},
            "it has no spec.metrics[1].resource.target",
        ),
    ],
)
def test_what_is_left_alone_has_its_reason(files, reason):
    save({"a.yaml": workload(), "hpa.yaml": autoscaler()} | files)

    written, [given] = apply(BOTH)

    assert written == []
    assert reason in given


def test_objects_without_a_namespace_follow_the_workloads_beside_them():
    quota = make.quota(hard={"limits.cpu": "4"}) | {"metadata": {"name": "cap"}}
    save(
        {"a/all.yaml": [workload(), workload("api")], "a/quota.yaml": quota, "b/quota.yaml": quota}
    )

    found = repository(BOTH, change({}, "api"), also=ELSEWHERE).objects()

    assert [each.metadata.namespace for each in found] == ["shop", "shop", "shop", "default"]


def test_a_name_that_runs_in_two_namespaces_needs_the_option():
    save({"a.yaml": [workload(), autoscaler()]})

    assert apply(BOTH, also=ELSEWHERE) == (
        [],
        ["./a.yaml: Deployment web names no namespace, and may be in dev or shop; give -n"],
    )
    assert apply(BOTH, also=ELSEWHERE, namespace="shop") == (["a.yaml"], [])


def test_a_broken_file_is_named_and_an_empty_folder_is_an_error():
    with pytest.raises(UserError, match="found no workload"):
        repository(BOTH)
    save({"a.yaml": workload(), "b.yaml": "a: ["})

    [fault] = repository(BOTH).not_checked

    assert fault.startswith("./b.yaml, line ")
