"""Pods that hardly run are read seldom, on the real kernel. Samples are taken by hand."""

import contextlib
import time

import pytest

from tests.support.cgroups import SATURATED
from tests.support.pods import container_path, pod_path
from tests.support.programs import eventually
from throttlewatch.cgroup.counters import CounterReader
from throttlewatch.cgroup.kernel import Kernel
from throttlewatch.cgroup.resting import READ_EVERY
from throttlewatch.runtime.loops import Supervisor


@pytest.fixture
def kernel(real_node, stack):
    real_node.container("calm", 100)
    kernel = stack.enter_context(contextlib.closing(Kernel(real_node.sandbox.mounts, Supervisor())))
    for _ in range(READ_EVERY):
        kernel.sample()
    return kernel


def counters_of(frame, path):
    return next(frame.readings[each].counters for each in frame.cgroups if each.path == path)


def test_a_calm_pod_is_read_in_one_sample_of_ten(kernel, monkeypatch):
    reads, read = [], CounterReader.read
    monkeypatch.setattr(
        CounterReader, "read", lambda self: reads.append(self._cgroup) or read(self)
    )

    for _ in range(2 * READ_EVERY):
        kernel.sample()

    assert [each.path for each in reads].count(container_path("calm", "app")) == 2


def test_the_start_of_throttling_shows_in_the_next_sample(kernel, real_node):
    path = container_path("calm", "app")
    real_node.load(path, SATURATED)
    eventually(lambda: real_node.cpu_stat(path)["nr_throttled"])

    assert counters_of(kernel.sample(), path).throttled_periods


def test_a_new_container_shows_in_the_next_sample(kernel, real_node):
    path = container_path("calm", "other")
    real_node.sandbox.create(path)

    assert counters_of(kernel.sample(), path).periods == 0


def test_a_pod_that_was_throttled_keeps_exact_counters(kernel, real_node):
    path = container_path("calm", "app")
    process = real_node.load(path, SATURATED)
    eventually(lambda: counters_of(kernel.sample(), path).throttled_periods)
    process.kill()
    process.wait()
    time.sleep(0.3)

    for each in (path, pod_path("calm")):
        assert counters_of(kernel.sample(), each).periods == real_node.cpu_stat(each)["nr_periods"]
