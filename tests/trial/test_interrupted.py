"""A trial is ended at each of its steps, in each way. The trials run side by side."""

import itertools
import json
import multiprocessing
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.daemon import run
from tests.support.pods import resources
from tests.support.programs import eventually
from tests.trial.relay import Relay
from throttlewatch.cli.main import main

# The writes that the server has made by then, and the reads that follow the last of them.
STEPS = {
    "noted": (1, 0),
    "announced": (2, 0),
    "resized": (3, 0),
    "measuring": (3, 6),
    "resized-back": (4, 0),
    "cleaned": (5, 0),
}
WAYS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGKILL", "error", "lost")
LOST_SECONDS = 12  # longer than a trial goes on unwatched
GUARANTEED = resources(("50m", "64Mi"), ("50m", "64Mi"))


def command(arguments, log):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 1)
    os.dup2(1, 2)
    sys.argv = ["throttlewatch", *arguments]
    main()


class Saboteur:
    def __init__(self, step, way):
        self.step, self.way = STEPS[step], way
        self.count, self.process, self.struck_at = (0, 0), None, None

    def intercept(self, request):
        if (
            self.way == "lost"
            and self.struck_at
            and time.monotonic() < self.struck_at + LOST_SECONDS
        ):
            raise ConnectionError

    def passed(self, request):
        """The write has been made, and the command does not know."""
        writes, reads = self.count
        self.count = (writes + 1, 0) if request.is_write else (writes, reads + 1)
        if self.struck_at or self.count != self.step:
            return None
        self.struck_at = time.monotonic()
        if self.way == "error":
            return 500, b'{"message": "etcd is away"}'
        if self.way == "lost":
            raise ConnectionError
        os.kill(self.process.pid, getattr(signal, self.way))
        time.sleep(0.2)
        return None


@pytest.fixture(scope="module")
def ended(lab, tmp_path_factory):
    """By step and way: the pod, its state before, the exit status and the output."""
    home, forks = tmp_path_factory.mktemp("ended"), multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(
        [__name__, "throttlewatch.cli.trial", "kubernetes.aio.client", "kubernetes.utils"]
    )
    cases = list(itertools.product(STEPS, WAYS))
    pods = {case: lab.deploy("-".join(case).lower(), GUARANTEED, load=None)[0] for case in cases}
    eventually(
        lambda: all(lab.kubelet.seen(lab.daemon, name).get("workload") for name in pods.values())
    )

    def interrupted(case):
        name, saboteur = pods[case], Saboteur(*case)
        before, log = lab.state(name), home / name
        with Relay(lab.kubelet.cluster, home) as relay:
            relay.intercept, relay.passed = saboteur.intercept, saboteur.passed
            options = f"pod/{name}", "--limit=80m", "--for=10s", "--yes"
            words = lab.kubelet.command(lab.daemon, *options, kubeconfig=relay.kubeconfig)
            saboteur.process = forks.Process(target=command, args=(words, log))
            saboteur.process.start()
            saboteur.process.join(120)
        return name, before, saboteur, log.read_text()

    with ThreadPoolExecutor(12) as pool:
        return dict(zip(cases, pool.map(interrupted, cases), strict=True))


@pytest.mark.parametrize("way", [way for way in WAYS if way != "SIGKILL"])
@pytest.mark.parametrize("step", STEPS)
def test_the_pod_is_back(lab, ended, step, way):
    name, before, saboteur, output = ended[step, way]

    assert saboteur.struck_at, output
    assert lab.state(name) == before, output
    assert "Traceback" not in output
    if way.startswith("SIG"):
        assert saboteur.process.exitcode == 128 + getattr(signal, way)


def test_after_a_kill_doctor_and_the_next_try_name_the_command_that_puts_it_back(lab, ended):
    killed = {step: ended[step, "SIGKILL"] for step in STEPS}
    left = {step for step, (name, before, *_) in killed.items() if lab.state(name) != before}
    assert left == STEPS.keys() - {"cleaned"}
    assert lab.limit(killed["measuring"][0]) == "80m"

    def doctor():
        done = run("doctor", f"--kubeconfig={lab.kubelet.cluster.kubeconfig}", "-ojson")
        return next(each for each in json.loads(done.stdout)["checks"] if each["id"] == "trials")

    found, again = doctor(), lab.run("deploy/measuring-sigkill", "--limit=90m", "--yes")
    [fix] = [each for each in found["fix"].split(" && ") if lab.kubelet.namespace in each]
    assert (found["status"], again.returncode) == ("failed", 1)
    assert fix in again.stderr

    assert run(*fix.split()[1:]).returncode == 0
    assert [lab.state(name) for name, *_ in killed.values()] == [e[1] for e in killed.values()]
    assert lab.kubelet.namespace not in str(doctor())
