import glob
import re
import signal
import subprocess
import sys

import pytest

from tests.support.cgroups import run_ahead_of_other_programs
from tests.support.daemon import COMMAND, Scrape
from tests.support.programs import eventually, get
from throttlewatch.demo.inputs import RECORDING, Playback
from throttlewatch.recording.files import Recording

ANY_PORT = ["--web.listen-address", "127.0.0.1:0"]
WITHOUT_CGROUPS = """
from throttlewatch.cli import main
from throttlewatch.demo import workloads
workloads.CGROUP_ROOT = "/nowhere"
main.main()
"""


def percentages(output):
    return {name: float(value) for name, value in re.findall(r"demo/(\w+) +([\d.]+)%", output)}


def cgroups_of(process):
    name = f"throttlewatch-demo-{process.pid}-*"
    return glob.glob(f"/sys/fs/cgroup/{name}") + glob.glob(f"/sys/fs/cgroup/*/{name}")


@pytest.mark.usefixtures("real_node")
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_real_workloads_are_served_and_removed_however_it_stops(stack, ending):
    command = [*COMMAND, "demo", "--duration", "0", *ANY_PORT]
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(process.kill)
    assert "real CPU limits" in process.stdout.readline()
    url = process.stdout.readline().split()[-1]
    for cgroup in cgroups_of(process):
        run_ahead_of_other_programs(cgroup)
    eventually(lambda: Scrape(get(url)[2].decode())["pod_cpu_throttle_ratio", "saturated"] > 0.5)
    assert cgroups_of(process)

    process.send_signal(ending)

    eventually(lambda: not cgroups_of(process))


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
