"""The work grows with the input and no faster, and one limit on time stops the rest."""

import cProfile
import signal
import time
import tracemalloc

import pytest

from tests.audit.costly import ANSWERED, compact, many, selectors_times_pods
from tests.audit.fleets import CONSTRAINTS, fleet
from tests.audit.folders import SOUND, audit, write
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
from throttlewatch.cli import time_limit
from throttlewatch.errors import UserError


def calls_to_check(tmp_path, text):
    """Unlike time, the number of function calls is the same on every machine."""
    (tmp_path / "all.json").write_text(text)
    inventory = read_manifests([str(tmp_path)], "shop")
    with cProfile.Profile() as profile:
        run_checks(inventory)
    return sum(each.callcount for each in profile.getstats())


@pytest.mark.usefixtures("in_a_folder")
def test_the_limit_on_time_ends_the_whole_audit_and_is_named(monkeypatch):
    write({"a.json": selectors_times_pods(), "b.yaml": SOUND})
    monkeypatch.setattr(time_limit, "MAX_CPU_SECONDS", 0.05)

    with pytest.raises(UserError, match=r"0\.05 s of CPU time"):
        audit("--fail-on-unchecked=never")

    assert signal.getitimer(signal.ITIMER_VIRTUAL)[0] == 0


def test_waiting_does_not_count_against_the_limit(monkeypatch):
    monkeypatch.setattr(time_limit, "MAX_CPU_SECONDS", 0.1)

    with time_limit.time_limit():
        time.sleep(0.2)


@pytest.mark.parametrize("case", ANSWERED)
def test_large_parts_are_not_multiplied(tmp_path, case):
    assert calls_to_check(tmp_path, ANSWERED[case]()) < 3_000_000


def test_an_ordinary_cluster_takes_linear_work(tmp_path):
    def cluster(size):
        objects = many(size, lambda name: node(name, name[-1]))
        for name in many(size, str):
            objects += [deployment(name, topologySpreadConstraints=[spread(name)]), service(name)]
            objects += [budget(name, maxUnavailable=1), running(f"{name}-a", name, name)]
        return compact(*objects)

    small, large = (calls_to_check(tmp_path, cluster(size)) for size in (50, 500))

    assert large < 11 * small


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_work_is_linear_where_each_workload_has_its_own_constraint(tmp_path, constraint):
    small, large = (calls_to_check(tmp_path, compact(*fleet(constraint, n))) for n in (36, 108))

    assert large < 3.5 * small


def test_a_replica_in_a_file_keeps_little_memory(tmp_path):
    def replica(name):
        app = container(env=many(20, lambda name: {"name": name, "value": "1"}))
        made = running(name, "a", containers=[app], volumes=[{"name": f"token-{name}"}])
        made["metadata"]["annotations"] = {"cni/address": name * 100}
        return made

    (tmp_path / "all.json").write_text(as_list(*many(500, replica)))
    read_manifests([str(tmp_path)], "shop")  # which imports what it needs on first use
    tracemalloc.start()
    try:
        inventory = read_manifests([str(tmp_path)], "shop")
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert len(inventory.pods) == 500
    assert kept < 500 * 6000
