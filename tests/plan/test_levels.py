"""Limits that are not a running container's own: an init container's, the pod's, or none."""

import pytest

from tests.plan.test_hard_cases import hpa
from tests.plan.test_week import workload
from tests.plan.week import Week
from tests.support import manifests as make
from tests.support.pods import resources

POD_LEVEL = {"resources": {"limits": {"cpu": "500m"}}}


def history():
    made = Week()

    def replica(namespace, name, start, end, need, limit, relabel=(), **more):
        first = len(made.series)
        moments = made.ago(start, end)
        made.replica(name, moments, lambda _: need, limit, namespace=namespace, usage=0.05, **more)
        for _, labels, _, _ in made.series[first:]:
            labels.update({key: dict(relabel).get(value, value) for key, value in labels.items()})

    replica("init", "web-a", 0.3, 0, 0.6, 0.2)
    replica("init", "web-a", 0.103, 0.1, 0.9, 0.2, relabel={"app": "migrate"})
    replica("young", "web-a", 0.001, 0, 0.9, 0.2)
    replica("young", "calm-a", 0.3, 0, 0.1, 0.2)
    brief = range(made.now - 30, made.now + 1, 10)
    made.replica("web-a", brief, lambda _: 0.9, 0.2, namespace="new")
    replica("freed", "web-a", 0.3, 0.15, None, 1)
    replica("freed", "web-b", 0.15, 0, 1.4, None)
    replica("old", "web-a", 0.3, 0, 0.6, 0.2, kind="ReplicationController")
    replica("hidden", "web-a", 0.3, 0, None, 0.5, relabel={"saturated": "bursty"})
    replica("shared", "web-a", 0.3, 0, 0.9, 0.5)
    for namespace, app, proxy in (("first", 1.5, 0.6), ("second", 0.6, 1.5)):
        replica(namespace, "web-a", 0.3, 0, app, 0.5)
        replica(namespace, "web-a", 0.3, 0, proxy, 0.5, relabel={"app": "proxy"})
    replica("calm", "web-a", 0.3, 0, 0.1, 0.2)
    replica("calm", "web-a", 0.103, 0.1, 0.9, 2, relabel={"app": "migrate"})
    return made


HISTORY = history


@pytest.fixture
def run(ask):
    return lambda name, namespace, *more: ask(name, "-n", namespace, "--since=6h", *more)


def limits(rows):
    return {row["container"]: row["limit_cores"] for row in rows}


def test_an_init_container_that_has_ended_blocks_nothing(run, files):
    migrate = make.container(name="migrate", resources=resources("100m", "200m"))

    found = run("plan", "init", *files(workload("web", "100m", "200m", initContainers=[migrate])))

    assert (limits(found["changes"]), found["blocked"]) == ({"app": 0.6}, [])


def test_the_gate_says_that_it_cannot_judge_a_short_history(run, files):
    found = run("audit", "young", *files(workload("web", "100m", "200m")), "--since=1d")

    assert "young/web: It was throttled, but" in str(found["not_checked"])


def test_running_without_a_limit_has_shown_what_was_hidden(run, files):
    given = files(workload("web", "100m", None))

    assert limits(run("plan", "freed", "--limits=require", "--write", *given)["changes"]) == {
        "app": 1.75
    }
    assert run("audit", "freed", *given)["findings"] == []
    assert run("plan", "freed", *given)["changes"] == []


def test_an_unread_autoscaler_may_scale_any_kind_with_replicas(run, files):
    controller = workload("web", "100m", "200m") | {
        "apiVersion": "v1",
        "kind": "ReplicationController",
    }

    [row] = run("plan", "old", *files(controller, hpa("web", maxReplicas="${MAX}")))["changes"]

    assert (row["request_cores"], row["limit_cores"]) == (0.1, 0.6)


def test_a_pods_limit_that_hides_a_containers_demand_stays(run, files):
    given = files(workload("web", "100m", None, **POD_LEVEL))

    assert limits(run("plan", "hidden", "--limits=remove", *given)["changes"]) == {None: 1.5}


def test_a_container_under_its_pods_limit_gets_none_of_its_own(run, files):
    given = files(workload("web", "100m", None, **POD_LEVEL))

    assert limits(run("plan", "shared", *given)["changes"]) == {None: 0.9}


@pytest.mark.parametrize("namespace", ["first", "second"])
def test_a_pods_limit_covers_the_container_that_needs_most(run, files, namespace):
    web = workload("web", "100m", None, **POD_LEVEL)
    proxy = make.container(name="proxy", resources={"requests": {"cpu": "100m"}})
    web["spec"]["template"]["spec"]["containers"].append(proxy)

    assert limits(run("plan", namespace, *files(web))["changes"]) == {None: 1.5}


def test_the_gate_says_that_it_cannot_judge_an_init_containers_limit(run, files):
    migrate = make.container(name="migrate", resources=resources("100m", "100m"))

    found = run("audit", "calm", *files(workload("web", "100m", "200m", initContainers=[migrate])))

    assert "container migrate is below its peaks" in str(found["not_checked"])


def test_a_shorter_since_is_advised_only_where_it_helps(ask, files):
    given = files(workload("web", "100m", "200m"))  # by now it may count as gone

    [row] = ask("plan", "-nnew", "--since=30m", *given)["unchanged"]

    assert row["reason"].endswith("under two minutes long; wait for more.")
