"""Which files a fast sample reads. It is taken by hand, from a copied tree."""

import pytest

from throttlewatch.cgroup.files import Files
from throttlewatch.cgroup.layout import OUTSIDE
from throttlewatch.cgroup.mounts import find_mounts
from throttlewatch.cgroup.readings import Cgroup, TraceRequest
from throttlewatch.cgroup.tracer import Tracer
from throttlewatch.cgroup.v2 import V2


class Unstarted:
    def start(self, *_, **__):
        pass

    wake = start


class Traced:
    def __init__(self, root):
        (root / "cgroup.controllers").write_text("cpu memory\n")
        self._directory = root / "app"
        self._directory.mkdir()
        self._cgroup = Cgroup("/app", OUTSIDE, 1, 0, False)
        self._tracer = Tracer(Unstarted(), str(root), V2(find_mounts(str(root))), Files())
        self._tracer.follow([TraceRequest(self._cgroup, None, 0.047, 0.1)])
        self._now = 1.0

    def tick(self, used_ms, waited_ms):
        """Return the milliseconds of usage and of waiting that the sample holds."""
        counters = "nr_periods 1\nnr_throttled 0\nthrottled_usec 0\n"
        (self._directory / "cpu.stat").write_text(f"usage_usec {used_ms}000\n{counters}")
        (self._directory / "cpu.pressure").write_text(f"some avg10=0.00 total={waited_ms}000\n")
        self._now += 0.047
        for target in self._tracer._targets.values():
            target.read(self._now)
        [tick] = self._tracer.drain()[self._cgroup]
        return round(1000 * tick.usage_seconds), round(1000 * tick.waiting_seconds)

    def fall_asleep(self, used_ms, waited_ms):
        for _ in range(8):
            self.tick(used_ms, waited_ms)


@pytest.fixture
def traced(tmp_path):
    return Traced(tmp_path)


def test_psi_is_read_in_every_sample_for_two_periods_after_work(traced):
    assert [traced.tick(5, waited) for waited in (0, 40, 80, 120, 160)] == [
        (5, waited) for waited in (0, 40, 80, 120, 160)
    ]


def test_psi_of_a_sleeping_container_waits_for_its_next_work(traced):
    traced.fall_asleep(5, 0)

    assert [traced.tick(5, 10), traced.tick(6, 20)] == [(5, 0), (6, 20)]


def test_once_it_has_waited_unseen_psi_is_read_in_every_sample(traced):
    traced.fall_asleep(5, 0)
    traced.tick(6, 90)
    traced.fall_asleep(6, 90)

    assert [traced.tick(6, 130), traced.tick(6, 170)] == [(6, 130), (6, 170)]


def test_a_container_that_never_gets_a_cpu_is_seen_to_wait(traced):
    traced.fall_asleep(5, 0)

    assert [traced.tick(5, 47 * n) for n in range(1, 15)][-2:] == [(5, 611), (5, 658)]
