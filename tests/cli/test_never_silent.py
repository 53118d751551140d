"""What `top`, `explain` and the log say where the daemon knows too little, or something odd."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from tests.support.alertmanager import Listener
from tests.support.daemon import run
from tests.support.pods import container_path, pod_path, raw_pod, resources, write_pods
from tests.support.programs import eventually, get
from throttlewatch.api.schema import Pod, to_json
from throttlewatch.cli.render.explanation import ExplanationText
from throttlewatch.cli.render.table import measuring_note, pod_table, worst_first
from throttlewatch.client.validation import checked
from throttlewatch.daemon.builder import Builder
from throttlewatch.demand.policy import Policy
from throttlewatch.demo.inputs import RECORDING
from throttlewatch.explain.explanation import explanation
from throttlewatch.kube.client.api import ApiError
from throttlewatch.recording.files import Recording
from throttlewatch.recording.playback import analyse

APP = container_path("web")


@pytest.fixture
def web(tree, serve, tmp_path):
    tree.add(pod_path("web"))
    tree.add(APP, 100)
    pods = write_pods(tmp_path / "pods.json", raw_pod("web", {"app": resources("50m", "100m")}))
    return lambda *more: serve("--path.cgroup", tree.root, "--path.pods", pods, *more)


def explain(daemon):
    return " ".join(run("explain", "shop/web", "--url", daemon.url).stdout.split())


@pytest.mark.parametrize("throttled", [0, 26])
def test_seconds_after_the_start_there_is_no_all_clear(tree, web, throttled):
    daemon = web()
    tree.count(APP, 50, throttled)
    eventually(lambda: daemon.scrape()["container_cpu_periods_total", "web"])

    text, top = explain(daemon), run("top", "--url", daemon.url)

    assert "s measured so far. It is too early to tell" in text
    assert not [
        word
        for word in ("within the threshold", "nearly idle", "last 5m", "negligible")
        if word in text
    ]
    assert "(measuring)" in top.stdout
    assert "1 of 1 pods have been measured for only" in top.stderr


def test_unreadable_counters_are_neither_healthy_nor_unlimited(tree, web):
    tree.write(APP, {"cpu.stat": "junk"})
    daemon = web()

    text, top = explain(daemon), run("top", "--url", daemon.url)

    assert "whether it is throttled is unknown" in text
    assert "no CPU limit" not in text
    assert {"?", "(unreadable)"} <= set(top.stdout.splitlines()[1].split())
    assert "cannot be read, such as shop/web" in top.stderr


def test_a_blind_daemon_says_so_everywhere_and_when_it_sees_again(tree, web):
    tree.remove(pod_path("web"))
    daemon = web("--sample.window=2s")
    cause = "1 of the node's 1 pods have no visible cgroup; mount the node's /sys/fs/cgroup"

    top = run("top", "--url", daemon.url)

    assert cause in top.stderr
    assert "No running pods" not in top.stderr
    assert (
        cause
        in json.loads(run("top", "-ojson", "--url", daemon.url).stdout)["problems"][0]["message"]
    )
    assert cause in run("explain", "shop/web", "--url", daemon.url).stderr
    assert daemon.scrape().get("exporter_blind", reason="no_pod_cgroups") == 1
    warnings = eventually(lambda: [line for line in daemon.logs() if line["level"] == "warning"])
    assert [cause in line["cause"] for line in warnings] == [True]

    tree.add(APP, 100)
    eventually(lambda: "no longer blind" in daemon.log.read_text())


def test_an_odd_pod_is_reported_and_the_others_are_shown(shop, stack):
    document = json.loads(get(f"{shop.url}/api/v1/pods")[2])
    document["pods"][0]["throttle_history"] = [-5.0, 9.0]
    document["pods"][1]["from_a_later_release"] = {"a": [1]}
    server = stack.enter_context(Listener())
    server.answer = lambda *_: (200, json.dumps(document).encode())

    table, as_json = (run("top", "--url", server.url, *more) for more in ((), ("-ojson",)))

    assert (table.returncode, len(table.stdout.splitlines())) == (0, 4)
    assert "1 of 4 pods are left out: its answer is not valid (throttle_history.0" in table.stderr
    assert json.loads(as_json.stdout)["pods"][0]["from_a_later_release"] == {"a": [1]}


def _places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(min(2, len(value))):
            yield from _places(value[key], (*path, key))


_MONITOR = analyse(Recording(RECORDING), Policy())
BURSTY = json.loads(to_json(Builder(_MONITOR.snapshot(), _MONITOR.policy).pod("demo", "bursty")))
ODD = [None, -5.0, 0, 1e-320, 9.0, 2**64, 1e308, float("nan"), "", "\x1b[2J\ud800", [], {}, True]


@settings(max_examples=600)
@given(st.sampled_from(list(_places(BURSTY))[1:]), st.sampled_from(ODD))
def test_any_odd_value_is_refused_or_drawn(place, value):
    raw = parent = copy.deepcopy(BURSTY)
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = value
    try:
        pod = checked(Pod, raw)
    except ApiError:
        return
    out = Console(width=100)

    with out.capture() as drawn:
        out.print(pod_table(out, worst_first([pod, pod])), measuring_note([pod]))
        ExplanationText(out).show(explanation(pod))

    assert "\x1b" not in drawn.get()
    assert len(drawn.get()) < 20_000
