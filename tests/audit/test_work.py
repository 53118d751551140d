"""A small manifest is answered or refused after a bounded number of steps."""

import pytest

from tests.audit.costly import ANSWERED, REFUSED, compact, many
from tests.support.manifests import budget, deployment, node, running, service, spread
from throttlewatch.audit.manifests import read_manifests
from throttlewatch.audit.run import run_checks
from throttlewatch.errors import UserError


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
