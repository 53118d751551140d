"""Counters that were read seldom give the ratios of counters that were read in every sample."""

from unittest.mock import Mock

import pytest

from tests.support.pods import raw_pod
from tests.support.programs import eventually
from tests.support.scene import Scene
from throttlewatch.cgroup.readings import CpuCounters, Readings
from throttlewatch.cgroup.resting import READ_EVERY
from throttlewatch.demand.policy import Policy
from throttlewatch.kube.model.pods import parse_pod
from throttlewatch.kube.names import Names
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.monitor.sampler import sampling
from throttlewatch.recording.codec import LineDecoder, LineEncoder, parse_line
from throttlewatch.runtime.loops import Supervisor


@pytest.mark.parametrize("window", [60, 300])
@pytest.mark.parametrize("calm_periods", [0.5, 2, 10])
@pytest.mark.parametrize("throttled_periods", [3, 10])
def test_the_ratio_stays_within_a_point_once_throttling_starts(
    window, calm_periods, throttled_periods
):
    scene, resting = Scene(Policy(window=window)), Monitor(Policy(window=window))
    app = scene.add("web", "app", 200, (calm_periods, 0), cores=0.0005)
    starts_at, read_at, last, errors = 12 * READ_EVERY - 1, 0, None, []

    for second in range(starts_at + window + 10):
        if second == starts_at:
            scene.set_usage(app, 0.2)
            scene.set_rates(app, (10, throttled_periods))
        frame = scene.frame()
        if second >= starts_at or not second % READ_EVERY:
            last = frame.readings[app.cgroup]
            rested, read_at = max(0, second - 1 - read_at), second
            last = last._replace(counters=last.counters._replace(rested_seconds=rested))
        scene.monitor.observe(frame, scene.names)
        resting.observe(frame._replace(readings={app.cgroup: last}), scene.names)
        exact, ours = (each.snapshot().pods[0].ratio for each in (scene.monitor, resting))
        errors.append(abs(ours - exact))

    assert exact == pytest.approx(throttled_periods / 10, abs=0.001)
    assert max(errors) < 0.01


def test_a_recording_keeps_the_time_that_counters_rested():
    scene = Scene()
    app = scene.add("web", "app", 200, (1, 0))
    frame = scene.frame()
    rested = Readings(CpuCounters(30, 0, 0.0, 0.01, rested_seconds=29.0))

    line = LineEncoder().encode(frame._replace(readings={app.cgroup: rested}), scene.names)

    played, _ = LineDecoder(2).decode(parse_line(line))
    assert list(played.readings.values()) == [rested]


async def test_the_source_is_told_which_pods_have_changed_in_the_api():
    web, db, resized = map(parse_pod, map(raw_pod, ("web", "db", "web")))
    first, then, source = (web, db), (resized, db), Mock()

    def names():
        return Names(then if source.trace.called else first)

    async with Supervisor() as supervisor:
        with sampling(supervisor, source, names, lambda *_: (), 0.001):
            eventually(lambda: source.trace.call_count > 3)

    source.expect_changes.assert_called_once_with({web.cgroup_uid})
