"""Published values, and the corners of the kubelet's rules."""

import pytest

from tests.support.pods import init_container, raw_pod, resources
from throttlewatch.kube.model.pods import parse_pod
from throttlewatch.resources import expected as rules
from throttlewatch.resources.eviction import eviction_request
from throttlewatch.resources.qos import oom_score_adj, qos_class
from throttlewatch.resources.totals import effective, enforced

MI, GI = 2**20, 2**30


def pod(app, **spec):
    return parse_pod(raw_pod("web", {"app": app}, spec=spec))


def test_limits_as_kernel_values():
    web = pod(resources(("500m", "256Mi"), ("500m", "512Mi")))

    wanted = rules.expected(web, web.containers[0])

    assert rules.cpu_max(wanted.limit_millicores) == "50000 100000"
    assert (wanted.shares, wanted.memory_limit_bytes) == (512, 536870912)
    assert (rules.cpu_max(5), rules.cpu_max(None)) == ("1000 100000", "max 100000")


def test_weights():
    shares = [rules.shares(millicores) for millicores in (0, 100, 250, 500, 1000, 2000, 10**6)]

    assert list(map(rules.quadratic_weight, shares)) == [1, 17, 35, 59, 100, 174, 10000]
    assert list(map(rules.linear_weight, shares)) == [1, 4, 10, 20, 39, 79, 10000]


def test_memory_high():
    assert round(rules.memory_high(256 * MI, GI, 0.9) / MI) == 947
    assert rules.memory_high(GI, GI) is None


@pytest.mark.parametrize(
    ("app", "qos", "score"),
    [
        (resources(None, ("1", "1Gi")), "Guaranteed", -997),
        (resources(), "BestEffort", 1000),
        (resources((None, "1Gi"), (None, "1Gi")), "Burstable", 750),
        (resources("100m"), "Burstable", 999),
        (resources((None, "4Gi")), "Burstable", 3),
    ],
)
def test_class_and_score(app, qos, score):
    web = pod(app)

    assert (qos_class(web), oom_score_adj(web, web.containers[0], 4 * GI)) == (qos, score)


@pytest.mark.parametrize(("name", "score"), [("node", -997), ("cluster", 1000)])
def test_only_node_critical_pods_are_spared(name, score):
    web = pod({}, priority=2_000_000_000, priorityClassName=f"system-{name}-critical")

    assert oom_score_adj(web, web.containers[0], GI) == score


def test_a_sidecar_scores_no_higher_than_its_app():
    web = pod(resources((None, "1Gi")), initContainers=[init_container("proxy", {}, sidecar=True)])

    assert [oom_score_adj(web, each, 4 * GI) for each in web.containers] == [750, 750]


def test_an_init_container_counts_with_the_sidecars_before_it():
    web = pod(
        resources("100m", "200m"),
        initContainers=[
            init_container("early", resources("50m", "50m"), sidecar=True),
            init_container("setup", resources("400m", "400m")),
            init_container("late", resources("70m", "300m"), sidecar=True),
        ],
        overhead={"cpu": "10m", "memory": "1Mi"},
    )

    assert effective(web) == ((460, MI), (560, 0))
    assert eviction_request(web) == 0


def test_one_init_container_without_a_limit_removes_the_pods_quota():
    web = pod(resources("100m", "200m"), initContainers=[init_container("setup", {})])

    assert (effective(web).limits.millicores, enforced(web).limits.millicores) == (200, None)
