"""Which tests share a worker, and which start first. xdist hands the groups out in order."""

from collections import Counter

import pytest

# One at a time, so that one test's hog is not another's busy node. They mostly wait, but run ahead
# of other programs, and two of them together would leave those no CPU.
_REAL_CGROUPS = "real-cgroups"
# Each worker that runs one of these files would start an API server of its own.
_SHARED_CLUSTER = "shared-cluster"
# Started last, one of these would keep the run going on one core.
_LONG_FILES = (
    "tests/doctor/test_links.py",
    "tests/faults/test_node_trouble.py",
    "tests/alerting/test_same_verdicts.py",
    "tests/audit/test_real_failures.py",
    "tests/logins/test_logins.py",
    "tests/faults/test_loops.py",
    "tests/system/test_cluster_commands.py",
    "tests/cli/test_one_node.py",
    "tests/released/test_names.py",
    "tests/plan/test_teams.py",
    "tests/alerting/test_delivery.py",
    "tests/alerting/test_teams.py",
    "tests/alerting/test_resource_rules.py",
    "tests/web/test_page_after_a_restart.py",
    "tests/web/test_lean.py",
    "tests/history/test_not_numbers.py",
    "tests/test_lowest_versions.py",
    "tests/history/test_fixed_on_this_kernel.py",
    "tests/system/test_explain_workloads.py",
    "tests/cli/test_report.py",
    "tests/changes/test_onsets.py",
)


def _file(item):
    return item.nodeid.partition("::")[0]


def _uses_the_shared_cluster(item):
    return "cluster" in item.fixturenames and not hasattr(item.module, "cluster")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the marks
def pytest_collection_modifyitems(config, items):
    if not hasattr(config, "workerinput"):
        return
    on_cluster = {_file(item) for item in items if _uses_the_shared_cluster(item)}

    def group(item):
        is_a_trial = "lab" in item.fixturenames and _file(item).startswith("tests/trial/")
        if is_a_trial or "real_node" in item.fixturenames:
            return _REAL_CGROUPS
        return _SHARED_CLUSTER if _file(item) in on_cluster else _file(item)

    first, sizes = [_REAL_CGROUPS, _SHARED_CLUSTER, *_LONG_FILES], Counter(map(group, items))

    def place(item):
        name = group(item)
        return first.index(name) if name in first else len(first), -sizes[name]

    items.sort(key=place)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))
