"""The sentences that `explain` and the page share."""

import shlex

from throttlewatch.api import words
from throttlewatch.api.schema import Cgroup, Pod
from throttlewatch.daemon.web.pod_words import with_words
from throttlewatch.demand.cause import Cause
from throttlewatch.text import memory_quantity, percent


def pod(**more):
    return Pod(namespace="shop", pod="web", window_seconds=300, threshold=0.05, **more)


def test_a_pod_that_is_not_throttled_is_told_only_that():
    calm = pod(status="within_threshold", throttle_ratio=0.0, measured_seconds=300)

    assert words.verdict(calm) == "It was not throttled over the last 5m."


def test_each_cause_is_explained_and_a_negligible_one_is_no_why():
    assert all(map(words.meaning, Cause))
    assert "Why" not in words.cause_heading(Cgroup(name="app", cause="negligible"))


def test_a_missing_rank_is_put_down_to_what_is_missing():
    no_spec = pod(measured_seconds=9, pod_cgroup=Cgroup(memory_working_set_bytes=1))
    no_memory = pod(measured_seconds=9, eviction_exempt=False, pod_cgroup=Cgroup())
    from_prometheus = pod()

    assert "pod's spec" in words.on_its_node(no_spec)[0]
    assert "memory usage" in words.on_its_node(no_memory)[0]
    assert words.on_its_node(from_prometheus) == []
    assert words.NO_MEMORY not in words.usage(Cgroup())


def test_small_numbers_stay_readable():
    assert percent(-1e-9) == "0.0%"
    assert [memory_quantity(size) for size in (0, 40_960, 2**20)] == ["0", "40Ki", "1Mi"]


def test_the_commands_name_the_cluster():
    said = with_words(
        pod(cluster="it's $prod", workload_kind="Deployment"), [], in_cluster=True
    ).words

    for command in (said.explain_command, said.plan_command):
        assert shlex.split(command)[-4:] == ["-n", "shop", "--cluster", "it's $prod"]
