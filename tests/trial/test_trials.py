"""Whole trials, on real cgroups under a real API server. They run side by side."""

import json
import os
import pty
import signal
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.daemon import COMMAND, clean_environment, run
from tests.support.pods import resources
from tests.support.programs import eventually
from tests.support.prometheus import Prometheus

# 30 ms of work in every 200 ms. It catches up on what it is late with.
OVERLOAD, SMALL_BURSTS = (0.03, 0.2), (0.01, 0.1)
LONG = "--for=60s"


def running(lab, name, limit, *options, **more):
    process = lab.start(f"pod/{name}", f"--limit={limit}", *options, **more)
    eventually(lambda: lab.limit(name) == limit or process.poll())
    return process


def test_a_hidden_demand_is_measured_and_plan_proposes_it(lab, stack, tmp_path):
    names = lab.deploy("web", resources("50m", "100m"), OVERLOAD, replicas=2)
    server = stack.enter_context(Prometheus(tmp_path, lab.daemon.port))
    lab.wait(*names)
    before = [lab.state(name) for name in names]

    def plan(*options):
        where = f"--prometheus={server.url}", "-n", lab.kubelet.namespace
        return run("plan", *where, "--since=30s", *options)

    hint = f"throttlewatch try deployment/web -n {lab.kubelet.namespace} -c app"
    eventually(lambda: hint in plan().stdout, 90)
    assert (
        hint
        in run("explain", f"{lab.kubelet.namespace}/{names[0]}", "--url", lab.daemon.url).stdout
    )

    config = f"--kubeconfig={lab.kubelet.cluster.kubeconfig}"
    assert f"{hint} {config}" in plan(config).stdout

    process = lab.start(*hint.split()[2:], "--for=100s")
    eventually(lambda: server.query('throttlewatch_container_cpu_limit_cores{pod=~"web.*"} > 0.2'))
    [meanwhile] = json.loads(plan("-ojson").stdout)["changes"]
    found = lab.ended(process)

    assert (meanwhile["limit_cores"], meanwhile["limit_is_next_step"]) == (0.3, True)
    assert (found["status"], found["restored"], found["recorded"]) == (0, True, True), found
    assert [lab.state(name) for name in names] == before
    assert 0.25 < found["limit_cores"] == found["tried_limit_cores"] < 0.5
    assert found["during"]["throttle_ratio"] <= 0.05 < 0.9 < found["siblings"]["throttle_ratio"]
    assert found["during"]["usage_cores"] == pytest.approx(0.15, rel=0.2)
    assert found["before"]["usage_cores"] == pytest.approx(0.1, rel=0.2)
    eventually(lambda: "was tried on a running replica" in plan("-omarkdown").stdout)
    [change] = json.loads(plan("-ojson").stdout)["changes"]
    assert (change["limit_cores"], change["limit_is_next_step"]) == (found["limit_cores"], False)
    assert 0.15 <= change["request_cores"] <= 0.22


def too_low(lab, name):
    found = lab.ended(lab.start(f"pod/{name}", "--limit=30m", LONG))
    assert (found["status"], found["verdict"]) == (3, "not_enough")
    assert found["during"]["seconds"] < 10


def far_too_high(lab, name):
    for _ in range(3):  # it rightly doubts a trial during which the machine was busy
        found = lab.ended(lab.start(f"pod/{name}", "--limit=2", "--for=30s"))
        if found["verdict"] != "inconclusive":
            break
        eventually(lambda: lab.kubelet.seen(lab.daemon, name)["status"] == "within_threshold")
    outcome = found["status"], found["verdict"], found["recorded"]
    assert outcome == (0, "enough", False), found["notes"]
    assert found["limit_cores"] < 0.5


def not_ready(lab, name):
    process = running(lab, name, "400m", LONG)
    lab.kubelet.set_ready(name, False)
    assert "no longer ready" in lab.ended(process)["notes"][0]


def deferred(lab, name, reason="Deferred"):
    lab.kubelet.answers[name] = reason
    found = lab.ended(lab.start(f"pod/{name}", "--limit=2", LONG))
    assert (found["status"], found["restored"]) == (1, True)
    assert reason in found["notes"][0]


def infeasible(lab, name):
    deferred(lab, name, "Infeasible")


def note_removed(lab, name):
    process = running(lab, name, "2", LONG)
    body = {"metadata": {"annotations": {"throttlewatch/trial": None}}}
    lab.kubelet.cluster.request("PATCH", lab.kubelet.path(name), body)
    assert lab.ended(process)["restored"]


def no_room_to_go_back(lab, name):
    process = running(lab, name, "30m", LONG)
    eventually(lambda: lab.kubelet.limits[name][-1] == 30)
    lab.kubelet.answers[name] = "Deferred"
    process.terminate()
    found = lab.ended(process)
    assert (found["status"], found["restored"]) == (1, False)
    assert "throttlewatch/trial" in lab.state(name)[1]
    del lab.kubelet.answers[name]
    assert run(*found["notes"][-1].partition("Run: ")[2].split()[1:], f"pod/{name}").returncode == 0
    assert lab.kubelet.limits[name][-1] == 500


def paused_terminal(lab, name):
    """As after Ctrl-S, each write to it blocks."""
    ours, theirs = pty.openpty()
    process = running(lab, name, "1", LONG, stderr=theirs)
    termios.tcflow(theirs, termios.TCOOFF)
    process.terminate()
    eventually(lambda: lab.limit(name) == "500m")
    termios.tcflow(theirs, termios.TCOON)
    assert lab.ended(process)["restored"]
    os.close(ours)
    os.close(theirs)


def overlapping(lab, name):
    process = running(lab, name, "1", LONG)
    second = lab.run(f"pod/{name[:-1]}1", "--limit=2", "--yes")
    process.terminate()
    assert second.returncode == 1
    assert f"{name} is in a trial" in second.stderr
    assert lab.ended(process)["restored"]


def closed_terminal(lab, name):
    """Each write to it then fails."""
    ours, theirs = pty.openpty()
    words = lab.kubelet.command(lab.daemon, f"pod/{name}", "--limit=1", LONG)
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    with subprocess.Popen([*COMMAND, *words], env=clean_environment(), **streams) as process:
        os.close(theirs)
        said = b""
        while b"Go on?" not in said:
            said += os.read(ours, 4096)
        assert lab.limit(name) == "500m"
        os.write(ours, b"y\n")
        eventually(lambda: lab.limit(name) == "1")
        os.close(ours)
        process.send_signal(signal.SIGHUP)
    assert b"from 500m to 1" in said


def idle(lab, name):
    found = lab.ended(lab.start(f"pod/{name}", "--limit=1", "--for=20s"))
    assert (found["status"], found["verdict"], found["limit_cores"]) == (3, "inconclusive", None)
    assert "too little load" in found["notes"][0]


LOADED = (too_low, far_too_high)
SCENES = (
    *(*LOADED, idle, not_ready, deferred, infeasible, overlapping),
    *(note_removed, no_room_to_go_back, closed_terminal, paused_terminal),
)


@pytest.fixture(scope="module")
def played(lab):
    def play(scene):
        load, replicas = SMALL_BURSTS * (scene in LOADED), 1 + (scene is overlapping)
        workload = scene.__name__.replace("_", "-")
        names = lab.deploy(workload, resources("50m", "500m"), load, replicas)
        eventually(lambda: lab.kubelet.seen(lab.daemon, names[-1])["status"] == "within_threshold")
        before = lab.state(names[0])
        scene(lab, names[0])
        return before, lab.state(names[0])

    with ThreadPoolExecutor(len(SCENES)) as pool:
        return {scene: pool.submit(play, scene) for scene in SCENES}


@pytest.mark.parametrize("scene", SCENES)
def test_it_ends_as_it_should_with_the_pod_as_it_was(played, scene):
    before, after = played[scene].result()
    assert after == before


@pytest.mark.parametrize(
    ("theirs", "left"),
    [
        (resources("50m", "700m"), resources("50m", "700m")),
        (resources("80m", "1"), resources("80m", "500m")),
        (resources("600m", "1"), resources("600m", "1")),
    ],
)
def test_what_someone_else_has_set_stays(lab, theirs, left):
    workload = "theirs-" + theirs["requests"]["cpu"]
    [name] = lab.deploy(workload, resources("50m", "500m"), load=None)
    eventually(lambda: lab.kubelet.seen(lab.daemon, name)["workload"])
    process = running(lab, name, "1", LONG)

    lab.resize(name, theirs)

    found, (spec, annotations, _) = lab.ended(process), lab.state(name)
    assert (found["status"], found["restored"], annotations) == (1, False, None)
    assert spec["containers"][0]["resources"] == left
