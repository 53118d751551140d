"""The workload's change from what daemons say, for pods that a plain patch would get wrong."""

import json

import pytest

from tests.support.daemon import run
from throttlewatch.api.schema import Advice, Cgroup, Fix, Pod
from throttlewatch.demo.inputs import RECORDING
from throttlewatch.explain.explanation import explanation


def replica(name="web-a", kind="Deployment", needs=0.3, role="app", **fix):
    rise = Fix(action="raise_limit", request_cores=0.1, limit_cores=needs, in_place=True, **fix)
    app = Cgroup(
        name="app",
        role=role,
        request_cores=0.1,
        limit_cores=0.2,
        cause="bursty",
        advice=Advice(limit_cores=needs, request_cores=0.1),
        ways_out=[rise, Fix(action="remove_limit", request_cores=0.1)],
    )
    owner = {"workload": "web", "workload_kind": kind}
    return Pod(
        namespace="shop", pod=name, window_seconds=300, threshold=0.05, containers=[app], **owner
    )


def patched(fix):
    return json.loads(fix.workload_command.split("'")[1])["spec"]["template"]["spec"]


def test_a_replica_that_was_resized_in_place_is_not_throttled_again():
    throttled, resized = replica(), replica("web-b")
    resized.containers = [Cgroup(name="app", limit_cores=0.9, required_limit_cores=0.8)]

    for pod in (throttled, resized):
        rise, _ = explanation(pod, [resized, throttled]).fixes

        assert patched(rise)["containers"][0]["resources"]["limits"] == {"cpu": "800m"}


def test_an_init_container_is_patched_as_one():
    rise, _ = explanation(replica(role="init")).fixes

    assert list(patched(rise)) == ["initContainers"]


def test_the_pods_own_limit_rises_along():
    pod = replica(needs=0.6, pod_limit_cores=0.7)
    pod.pod_cgroup = Cgroup(request_cores=0.1, limit_cores=0.3)

    rise, _ = explanation(pod).fixes

    assert rise.pod_limit_cores == 0.7
    assert patched(rise)["resources"]["limits"] == {"cpu": "700m"}


def test_a_replica_without_a_number_is_listed_as_not_checked():
    known, young = replica(), replica("web-b")
    young.containers[0].advice, young.containers[0].ways_out = Advice(), []

    assert (
        "replica web-b: it has no confident number yet"
        in explanation(known, [known, young]).not_checked[-1]
    )


@pytest.mark.parametrize(
    ("kind", "note"),
    [("VirtualCluster", "in a virtual cluster"), ("DeploymentConfig", "in DeploymentConfig web")],
)
def test_what_takes_no_patch_is_named(kind, note):
    rise, _ = explanation(replica(kind=kind)).fixes

    assert rise.workload_command is None
    assert note in rise.notes[0]
    assert bool(rise.resize_command) == (kind != "VirtualCluster")


def test_a_saturated_workload_in_a_recording_keeps_its_limit():
    words = "explain", "deploy", "saturated", "--recording", RECORDING, "--cluster=eu", "-ojson"
    told = json.loads(run(*words).stdout)

    rise, removal = told["ways_out"]
    assert (removal["advised"], removal["workload_command"]) == (False, None)
    assert "may take a whole node" in removal["warnings"][0]
    assert rise["limit_is_next_step"]
    assert told["cluster"] == {"name": "eu", "confirmed_by": None}
    assert told["notices"][0].startswith("Nothing here tells whether this is cluster eu")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["a/b", "--at=yesterday"], "is not a time"),
        (["a/b", "--at=2999-01-01"], "in the future"),
        (["a", "b", "c"], "Name one pod or workload"),
        (["--recording=x", "--at=1h"], "exclude each other"),
    ],
)
def test_wrong_usage(words, cause):
    result = run("explain", *words)

    assert (result.returncode, cause in result.stderr) == (2, True)
