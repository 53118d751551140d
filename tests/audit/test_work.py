"""A small manifest is answered or refused after a bounded number of steps."""

import tracemalloc

import pytest

from tests.audit.costly import ANSWERED, REFUSED, compact, many
from tests.audit.fleets import CONSTRAINTS, HOST, fleet, pod_rule
from tests.support.inventory import read_manifests
from tests.support.manifests import (
    as_list,
    budget,
    container,
    deployment,
    node,
    running,
    service,
    spread,
)
from throttlewatch.audit.run import run_checks
from throttlewatch.errors import UserError
from throttlewatch.manifests.work import BASE_STEPS


def work_of(tmp_path, text):
    (tmp_path / "all.yaml").write_text(text)
    inventory = read_manifests([str(tmp_path)], "shop")
    run_checks(inventory)
    return inventory.work


@pytest.mark.parametrize("case", REFUSED)
def test_refused_with_the_cause(tmp_path, case):
    text, cause = REFUSED[case]

    with pytest.raises(UserError, match=cause):
        work_of(tmp_path, text())


@pytest.mark.parametrize("case", ANSWERED)
def test_answered(tmp_path, case):
    assert work_of(tmp_path, ANSWERED[case]()).steps < 2_000_000


def test_an_ordinary_cluster_takes_linear_work_far_below_the_limit(tmp_path):
    def cluster(size):
        objects = many(size, lambda name: node(name, name[-1]))
        for name in many(size, str):
            objects += [deployment(name, topologySpreadConstraints=[spread(name)]), service(name)]
            objects += [budget(name, maxUnavailable=1), running(f"{name}-a", name, name)]
        return compact(*objects)

    small, large = (work_of(tmp_path, cluster(size)) for size in (100, 1000))

    assert large.steps < 11 * small.steps
    assert large.steps < large.allowed / 4


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_work_is_linear_where_each_workload_has_its_own_constraint(tmp_path, constraint):
    small, large = (work_of(tmp_path, compact(*fleet(constraint, size))) for size in (36, 108))

    assert large.steps < 3.5 * small.steps


@pytest.mark.parametrize(
    "spec",
    [
        lambda name: pod_rule("podAntiAffinity", app=name),
        lambda name: {"topologySpreadConstraints": [spread(name, by_revision=False)]},
    ],
    ids=["anti-affinity", "spread"],
)
@pytest.mark.parametrize("replicas", [2, 3])
def test_small_workloads_on_three_nodes_bring_more_steps_than_they_take(tmp_path, spec, replicas):
    """So no number of them reaches the limit."""
    nodes = many(3, lambda name: node(name, name, labels={HOST: name}))
    workloads = many(4, lambda name: deployment(name, replicas, **spec(name)))

    few, more = (work_of(tmp_path, compact(*nodes, *workloads[:count])) for count in (2, 4))

    assert more.allowed - more.steps > few.allowed - few.steps > BASE_STEPS


def test_a_replica_in_a_file_keeps_little_memory(tmp_path):
    def replica(name):
        app = container(env=many(20, lambda name: {"name": name, "value": "1"}))
        made = running(name, "a", containers=[app], volumes=[{"name": f"token-{name}"}])
        made["metadata"]["annotations"] = {"cni/address": name * 100}
        return made

    (tmp_path / "all.json").write_text(as_list(*many(500, replica)))
    tracemalloc.start()
    try:
        inventory = read_manifests([str(tmp_path)], "shop")
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert len(inventory.pods) == 500
    assert kept < 500 * 2500
