"""kubectl's spellings, and the workload after which a pod that is gone was named."""

import pytest

from throttlewatch.explain.target import Target, former_owner, readings
from throttlewatch.kube.model.owners import Owner

WEB = Owner("Deployment", "web")


@pytest.mark.parametrize(
    ("typed", "kind"),
    [
        ("deploy/web", "Deployment"),
        ("deploy web", "Deployment"),
        ("Deployments/web", "Deployment"),
        ("deployment.apps/web", "Deployment"),
        ("deployments.v1.apps web", "Deployment"),
        ("sts/web", "StatefulSet"),
        ("ds/web", "DaemonSet"),
        ("cj/web", "CronJob"),
        ("dc/web", "DeploymentConfig"),
        ("rollouts.argoproj.io/web", "Rollout"),
        ("staticpod/web", "StaticPod"),
        ("strimzipodset/web", "StrimziPodSet"),
        ("proxies/web", "Proxy"),
    ],
)
def test_each_spelling_names_its_kind_alone(typed, kind):
    target = readings(typed.split(), "shop")[0]

    assert target.namespace == "shop"
    assert target.names("web-1", Owner(kind, "web"))
    assert not target.names("web-1", Owner("Other", "web"))
    assert not target.names("web-1", Owner(kind, "web-1"))


def test_a_replica_set_and_a_job_stand_for_their_owner():
    assert Target("shop", "rs", "web-5d8f").names("web-5d8f-abcde", WEB)
    assert not Target("shop", "rs", "web-7c9b").names("web-5d8f-abcde", WEB)
    assert Target("shop", "job", "db-29969280").names("db-29969280-x", Owner("CronJob", "db"))


@pytest.mark.parametrize("namespace", ["shop", "job", "pod", "deploy"])
def test_an_alerts_namespace_comes_first_whatever_its_name(namespace):
    assert readings([f"{namespace}/x"], None)[0] == Target(namespace, None, "x")


@pytest.mark.parametrize(
    ("pod", "owner"),
    [
        ("web-5d8f7c9b4-x2x7k", WEB),
        ("web-api-5d8f7c9b4-x2x7k", Owner("Deployment", "web-api")),
        ("web-agent-x2x7k", Owner("DaemonSet", "web-agent")),
        ("web-2", Owner("StatefulSet", "web")),
        (f"{'a' * 58}x2x7k", Owner("Deployment", "a" * 60)),
        ("web", None),
        ("web-migrate-x7k2p", None),
        ("web-cache-5d8f7c9b4-x2x7k", None),
    ],
)
def test_the_former_owner_of_a_name(pod, owner):
    others = [("Deployment", "web-api"), ("DaemonSet", "web-agent"), ("StatefulSet", "web")]
    present = [WEB, *map(Owner._make, others), Owner("Deployment", "a" * 60)]

    assert former_owner(pod, present) == owner
