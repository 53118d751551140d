import glob
import itertools
import re
import signal
import subprocess
import sys
import time

import pytest

from tests.support.cgroups import run_ahead_of_other_programs
from tests.support.daemon import COMMAND, Scrape
from tests.support.programs import eventually, get
from throttlewatch.demand.policy import Policy
from throttlewatch.demo.inputs import RECORDING, Playback, live_workloads
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.recording.files import Recording
from throttlewatch.resources.drift import DRIFT_SECONDS
from throttlewatch.runtime.loops import Supervisor

ANY_PORT = ["--web.listen-address", "127.0.0.1:0"]
WITHOUT_CGROUPS = """
from throttlewatch.cli import main
from throttlewatch.demo import workloads
workloads.CGROUP_ROOT = "/nowhere"
main.main()
"""


def percentages(output):
    return {name: float(value) for name, value in re.findall(r"demo/(\w+) +([\d.]+)%", output)}


def heed_hangups():
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup


def cgroups_of(process):
    name = f"throttlewatch-demo-{process.pid}-*"
    return glob.glob(f"/sys/fs/cgroup/{name}") + glob.glob(f"/sys/fs/cgroup/*/{name}")


@pytest.mark.usefixtures("real_node")
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_real_workloads_are_served_and_removed_however_it_stops(stack, ending):
    command = [*COMMAND, "demo", "--duration", "0", *ANY_PORT]
    process = stack.enter_context(
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed_hangups)
    )
    stack.callback(process.kill)
    assert "real CPU limits" in process.stdout.readline()
    url = process.stdout.readline().split()[-1]
    for cgroup in cgroups_of(process):
        run_ahead_of_other_programs(cgroup)
    eventually(lambda: Scrape(get(url)[2].decode())["pod_cpu_throttle_ratio", "saturated"] > 0.5)
    assert cgroups_of(process)

    process.send_signal(ending)

    eventually(lambda: not cgroups_of(process))


@pytest.mark.usefixtures("real_node")
def test_the_live_workloads_have_the_settings_that_their_specs_ask_for(stack):
    inputs = stack.enter_context(live_workloads(Supervisor()))
    stack.callback(inputs.source.close)
    monitor = Monitor(Policy())

    def pods_after_the_time_that_drift_takes():
        frame = inputs.source.sample()
        for _ in range(2):
            monitor.observe(frame._replace(time=next(times)), inputs.names())
        cgroups = [each for pod in monitor.snapshot().pods for each in pod.cgroups()]
        weights = [
            each.readings.settings.shares or each.readings.settings.weight for each in cgroups
        ]
        return all(weights) and cgroups

    times = itertools.count(time.monotonic(), 2 * DRIFT_SECONDS)
    cgroups = eventually(pods_after_the_time_that_drift_takes)

    assert [each.drift for each in cgroups] == [()] * 6


def test_without_cgroups_it_plays_the_recording_and_says_so():
    command = [sys.executable, "-c", WITHOUT_CGROUPS, "demo", "--duration", "4s", *ANY_PORT]

    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert "Playing a recording of a real kernel" in output
    shown = percentages(output)
    assert shown["saturated"] > 90 > shown["bursty"] > 5 > shown["healthy"]


def test_the_recording_loops_with_time_going_on():
    playback = Playback(Recording(RECORDING))

    times = [playback.sample().time for _ in range(300)]

    assert times == pytest.approx(list(range(1, 301)), abs=0.5)
    playback.close()
