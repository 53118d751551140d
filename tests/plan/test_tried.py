"""What a plan and a report make of trials in the history."""

import pytest

from tests.plan.week import Week

TRIALS = {"night": [(1, 0.13)], "day": [(4, 0.66)], "both": [(4, 0.66), (1, 0.13)]}


def history():
    made = Week()

    def mark(namespace, pod, metric, value, moments, **more):
        labels = {"namespace": namespace, "pod": pod, "instance": "node-1", **more}
        made.add(f"throttlewatch_{metric}", labels, value, moments)

    for namespace, trials in TRIALS.items():
        made.replica("web-a", made.hours(6, 3), lambda _: None, 0.1, namespace=namespace)
        made.replica("web-a", made.hours(3, 0), lambda _: 0.12, 0.1, namespace=namespace)
        for ago, limit in trials:
            during = made.hours(ago, ago - 0.1)
            mark(namespace, "web-a", "pod_in_trial", 1, during)
            mark(
                namespace,
                "web-a",
                "container_cpu_tried_limit_cores",
                limit,
                during,
                container="app",
            )
    for namespace in "killed", "alone":
        made.replica("web-a", made.hours(6, 1), lambda _: None, 0.1, namespace=namespace)
        made.replica("web-a", made.hours(1, 0), lambda _: 0.66, 2, namespace=namespace)
        mark(namespace, "web-a", "pod_in_trial", 1, made.hours(1, 0))
    made.replica("web-b", made.hours(6, 0), lambda _: None, 0.1, namespace="killed")
    return made


HISTORY = history


@pytest.mark.parametrize(
    ("namespace", "limit", "is_step"),
    [("night", 0.3, True), ("day", 0.66, False), ("both", 0.66, False), ("killed", 0.3, True)],
)
def test_only_a_trial_of_the_hidden_demand_takes_the_place_of_a_step(
    ask, namespace, limit, is_step
):
    [change] = ask("plan", "-n", namespace, "--since=6h")["changes"]
    assert (change["limit_cores"], change["limit_is_next_step"]) == (limit, is_step)


def test_a_pod_that_was_left_resized_is_no_change_of_its_workload(ask):
    [row] = ask("report", "-n", "killed", "--since=6h")["workloads"]
    assert (row["limit_cores"], row["fixed"]) == (0.1, False)
    assert "alone/web, which is in a trial" in str(
        ask("plan", "-n", "alone", "--since=6h")["not_checked"]
    )
