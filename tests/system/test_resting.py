"""Pods that hardly run are read seldom, on the real kernel. Samples are taken by hand."""

import contextlib
import errno
import os
import tempfile
import time
from pathlib import Path

import inotify_simple
import pytest

from tests.support.cgroups import SATURATED
from tests.support.pods import container_path, pod_path, uid_of
from tests.support.programs import eventually
from throttlewatch.cgroup import watches
from throttlewatch.cgroup.counters import CounterReader
from throttlewatch.cgroup.files import Files
from throttlewatch.cgroup.idle import IdleMeter
from throttlewatch.cgroup.kernel import Kernel
from throttlewatch.cgroup.readings import CpuWaits
from throttlewatch.cgroup.resting import READ_EVERY
from throttlewatch.cgroup.slow import RESTING_EVERY, THOROUGH_EVERY
from throttlewatch.cgroup.slowfiles import SlowFiles
from throttlewatch.cgroup.v1 import V1
from throttlewatch.cgroup.v2 import V2
from throttlewatch.runtime.loops import Supervisor


@pytest.fixture
def kernel(real_node, stack, monkeypatch):
    monkeypatch.setattr(IdleMeter, "share", lambda _: 1.0)  # whatever else this machine does
    real_node.container("calm", 100)
    kernel = Kernel(real_node.sandbox.mounts, Supervisor(), slow_interval=3600)
    stack.enter_context(contextlib.closing(kernel))
    for _ in range(READ_EVERY):
        kernel.sample()
    return kernel


def no_descriptor_left(*_):
    raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))


@pytest.fixture(params=["inotify", "no instance left"])
def either_way(request, monkeypatch):
    if request.param != "inotify":  # using up the real ones would harm the user's other programs
        monkeypatch.setattr(watches, "INotify", no_descriptor_left)


def cgroup_at(frame, path):
    return next(each for each in frame.cgroups if each.path == path)


def counters_of(frame, path):
    return frame.readings[cgroup_at(frame, path)].counters


def watches_of(kernel):
    return Path(f"/proc/self/fdinfo/{kernel._tree._watches._inotify.fd}").read_text().count("wd:")


def settings_after_a_pass(kernel, path):
    for reader in kernel._slow:
        reader._read_all()
    frame = kernel.sample()
    return frame.readings[cgroup_at(frame, path)].settings


def test_a_calm_pod_is_read_in_one_sample_of_thirty(kernel, monkeypatch):
    reads, read = [], CounterReader.read
    monkeypatch.setattr(
        CounterReader, "read", lambda self, *times: reads.append(self._cgroup) or read(self, *times)
    )

    for _ in range(2 * READ_EVERY):
        kernel.sample()

    assert [each.path for each in reads].count(container_path("calm", "app")) == 2


def test_the_start_of_throttling_shows_in_the_next_sample(kernel, real_node):
    path = container_path("calm", "app")
    real_node.load(path, SATURATED)
    eventually(lambda: real_node.cpu_stat(path)["nr_throttled"])

    assert counters_of(kernel.sample(), path).throttled_periods


def test_a_new_container_shows_in_the_next_sample(either_way, kernel, real_node):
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


def test_a_container_that_is_made_again_shows_in_the_next_sample(either_way, kernel, real_node):
    path = container_path("calm", "app")
    before = cgroup_at(kernel.sample(), path)
    real_node.sandbox.remove(path)
    real_node.sandbox.create(path)

    assert cgroup_at(kernel.sample(), path).serial > before.serial


def test_a_removed_pod_is_gone_in_the_next_sample_and_leaves_no_watch(kernel, real_node):
    assert watches_of(kernel) == 1
    real_node.sandbox.remove(pod_path("calm"))

    assert not [each for each in kernel.sample().cgroups if each.place.pod_uid]
    assert watches_of(kernel) == 0


def test_counters_say_for_how_long_they_were_not_read(kernel, real_node):
    path = container_path("calm", "app")
    while kernel._pods[0]._due_in < kernel._samples + 3:
        kernel.sample()
    time.sleep(0.1)
    kernel.sample()
    real_node.load(path, SATURATED)
    eventually(lambda: real_node.cpu_stat(path)["nr_throttled"])

    assert counters_of(kernel.sample(), path).rested_seconds >= 0.1
    time.sleep(0.2)
    assert counters_of(kernel.sample(), path).rested_seconds == 0


@pytest.mark.parametrize(("idle", "of_six"), [(0.5, 1), (0.1, 6)])
def test_a_resting_pods_psi_is_read_in_one_pass_of_six_unless_the_node_is_busy(
    kernel, monkeypatch, idle, of_six
):
    path, reads = container_path("calm", "app"), []
    monkeypatch.setattr(IdleMeter, "share", lambda _: idle)
    for version in V1, V2:
        monkeypatch.setattr(
            version, "waits", lambda _, files: reads.append(files.cgroup.path) or CpuWaits()
        )

    for _ in range(2 * RESTING_EVERY):
        settings_after_a_pass(kernel, path)

    assert reads.count(path) == 2 * of_six


def test_a_resting_pods_new_limit_shows_after_the_next_pass(kernel, real_node):
    path = container_path("calm", "app")
    for millicores in 200, 300, None:
        real_node.sandbox.limit(path, millicores)

        assert settings_after_a_pass(kernel, path).limit_cores == (millicores and millicores / 1000)


def test_a_new_request_shows_after_the_next_pass_if_the_api_tells_and_later_if_not(
    kernel, real_node
):
    path = container_path("calm", "app")

    def weights(passes):
        settings = [settings_after_a_pass(kernel, path) for _ in range(passes)]
        return settings[-1].weight, settings[-1].shares

    seen = [weights(1)]
    for millicores in 2000, 3000:
        real_node.sandbox.request(path, millicores)
        kernel.expect_changes({uid_of("calm")})
        seen.append(weights(1))
    real_node.sandbox.request(path, 4000)
    seen.append(weights(RESTING_EVERY * THOROUGH_EVERY))

    assert len(set(seen)) == 4


def test_memory_files_are_due_once_the_usage_has_moved_by_a_mebibyte():
    """A file stands in for the kernel's, as no test may put a process into a memory cgroup."""
    files = SlowFiles(None, Files())
    assert files.may_have_changed()
    with tempfile.TemporaryFile(buffering=0) as usage:
        files._descriptors["usage"] = usage.fileno()
        usage.write(b"%d\n" % (5 << 20))
        assert files.usage("/", "usage") == 5 << 20

        for more, due in (4096, False), (1 << 20, True):
            os.pwrite(usage.fileno(), b"%d\n" % ((5 << 20) + more), 0)
            assert files.may_have_changed() is due


def rests_within(kernel, pod, samples):
    for _ in range(samples):
        kernel.sample()
    return any(each.place.pod_uid == uid_of(pod) for each in kernel._at_rest())


def throttle_once(real_node, path):
    process = real_node.load(path, SATURATED)
    eventually(lambda: real_node.cpu_stat(path)["nr_throttled"])
    process.kill()
    process.wait()
    time.sleep(0.3)


def test_a_pod_that_was_throttled_only_at_its_start_stays_awake_for_a_window(kernel, real_node):
    throttle_once(real_node, real_node.container("new", 100))

    assert not rests_within(kernel, "new", 290)
    assert rests_within(kernel, "new", 30)


def test_a_throttled_pod_stays_awake_when_a_container_is_added(kernel, real_node):
    throttle_once(real_node, container_path("calm", "app"))
    kernel.sample()
    real_node.container("calm", 100, name="sidecar")

    assert not rests_within(kernel, "calm", 290)


def test_a_new_container_shows_although_inotify_has_lost_events(kernel, real_node, monkeypatch):
    overflow = [inotify_simple.Event(-1, inotify_simple.flags.Q_OVERFLOW, 0, "")]
    monkeypatch.setattr(watches.INotify, "read", lambda *_, **__: overflow)
    real_node.sandbox.create(path := container_path("calm", "other"))

    assert cgroup_at(kernel.sample(), path)


def test_a_listing_that_failed_is_tried_again_in_the_next_sample(kernel, real_node, monkeypatch):
    real_node.sandbox.create(path := container_path("calm", "other"))
    with monkeypatch.context() as patched:
        patched.setattr(os, "scandir", no_descriptor_left)
        kernel.sample()
    assert kernel.health().read_errors == {"directory": 1}

    assert cgroup_at(kernel.sample(), path)
