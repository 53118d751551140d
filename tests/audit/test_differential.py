"""A sample of benchmarks/audit_differential.py: `audit` and Kubernetes judge the same rollouts."""

import pytest

from benchmarks.rollouts import trials
from benchmarks.rollouts.cases import generate
from tests.support.controlplane import ControlPlane

SEED = 1
SAMPLE = (7, *range(10, 25))  # has each kind of workload and each way to end


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return tmp_path_factory.mktemp("cases")


@pytest.fixture(scope="module")
def played(tmp_path_factory, saved):
    with ControlPlane(tmp_path_factory.mktemp("plane")) as plane:
        return trials.run(plane, SEED, SAMPLE, saved)


def test_audit_misses_no_failure_and_gives_no_false_error(played):
    wrong = [each.describe() for each in played if each.disagreement in ("miss", "false error")]

    assert not wrong, "\n".join(wrong)


def test_the_printed_commands_let_the_rollouts_finish(played):
    wrong = [each.describe() for each in played if each.disagreement == "fix failed"]

    assert any(each.after_fix for each in played)
    assert not wrong, "\n".join(wrong)


def test_the_sample_ends_in_every_way(played):
    assert {each.outcome[:2] for each in played} == {
        ("finished", ""),
        ("refused", "validation of the workload"),
        ("refused", "admission of its pods"),
        ("stalled", "admission of its pods"),
        ("stalled", "the scheduler"),
    }


def test_a_replay_scores_as_the_run_did(played, saved):
    assert trials.replay(saved) == played


def test_the_seed_decides_the_case():
    assert generate(SEED, 0) == generate(SEED, 0) != generate(SEED + 1, 0)
