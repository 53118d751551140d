"""The views of `top`, and what it asks the daemons for."""

import copy
import json
import tracemalloc

import pytest
from rich.console import Console

from tests.support.alertmanager import Listener
from tests.support.daemon import run
from tests.support.pods import raw_pod, resources
from tests.support.programs import get
from tests.support.scene import Scene
from throttlewatch.api.listing import Wanted
from throttlewatch.api.schema import Advice, Pod, to_json
from throttlewatch.cli.render.rows import ORDERS, by_workload, row_of, with_recommendations
from throttlewatch.cli.render.table import pod_lines, workload_lines
from throttlewatch.client.validation import checked, checked_node
from throttlewatch.daemon.builder import Builder

OWNER = [{"kind": "StatefulSet", "name": "db", "controller": True}]


@pytest.fixture(scope="module")
def node():
    scene = Scene()
    both = {"side": resources(limits="10m"), "app": resources(limits="250m")}
    scene.set_pods(
        *(raw_pod(f"db-{n}", both, ownerReferences=OWNER, labels={"app": "db"}) for n in range(3)),
        raw_pod("whole", {"a": {}, "b": {}}, spec={"resources": resources(limits="300m")}),
    )
    for n, throttled in enumerate((0, 2, 1)):
        scene.add(f"db-{n}", "side", 10, (0.6, 0.2 * bool(n)))
        scene.add(f"db-{n}", "app", 250, (10, throttled), cores=0.2 - 0.05 * n)
    scene.add("whole", None, 300, (10, 9))
    for name in "ab":
        scene.add("whole", name, 300, (10, 0))
    for seconds in (0, *[30] * 11):
        snapshot = scene.step(seconds)
    return Builder(snapshot, scene.monitor.policy, "node-1").node()


def cells(lines, *titles):
    header, *rows = (line.plain.split() for line in lines)
    return [" ".join(row[header.index(title)] for title in titles) for row in rows]


def test_a_row_names_the_container_that_its_figures_belong_to(node):
    lines = pod_lines(Console(), [row_of(pod) for pod in node.pods[:2]])

    assert cells(lines, "POD", "THROTTLED", "CONTAINER", "LIMIT") == [
        "shop/whole 90.0% (pod) 300m",
        "shop/db-1 20.0% app 250m",  # and not its nearly idle sidecar's 33%
    ]


@pytest.mark.parametrize(
    ("order", "first"), [("ratio", "whole db-1"), ("usage", "whole db-0"), ("name", "db-0 db-1")]
)
def test_the_orders(node, order, first):
    rows = sorted(map(row_of, node.pods), key=ORDERS[order])

    assert [row.pod for row in rows[:2]] == first.split()


def test_a_workload_has_its_worst_replica_and_the_limit_that_serves_all(node):
    advice = {
        "db-0": Advice(limit_cores=4, limit_is_upper_bound=True),
        "db-1": Advice(limit_cores=0.6),
        "db-2": Advice(limit_cores=0.9),
    }
    pods = copy.deepcopy(node.pods)
    for pod in pods:
        pod.bottleneck.advice = advice.get(pod.pod)
    rows = with_recommendations([row_of(pod) for pod in pods])
    lines = workload_lines(Console(), by_workload(rows, "ratio"))

    assert cells(lines, "WORKLOAD", "NAMESPACE", "PODS", "THROTTLED", "ADVISED") == [
        "pod/whole shop 1/1 90.0% -",
        "statefulset/db shop 2/3 20.0% 900m",
    ]


def test_a_calm_replica_does_not_hide_one_that_is_not_known_yet(node):
    calm = row_of(node.pods[-1])
    workloads = by_workload([calm, calm._replace(pod="db-9", status="too_early")], "ratio")

    assert cells(workload_lines(Console(), workloads), "PODS", "CAUSE") == ["0/2 (measuring)"]


def test_the_summary_gives_the_same_rows_in_two_fifths_of_the_bytes(node):
    summary = to_json(Wanted(summary=True).answer(node))

    pods = checked_node(json.loads(summary)).pods

    assert list(map(row_of, pods)) == list(map(row_of, node.pods))
    assert len(summary) < 0.4 * len(to_json(node))


def test_a_row_keeps_little_of_its_pod(node):
    text = to_json(node.pods[1])
    tracemalloc.start()
    try:
        rows = [row_of(checked(Pod, json.loads(text))) for _ in range(200)]
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert kept / len(rows) < 2000


def test_an_older_daemon_may_ignore_the_query(node, stack):
    older = stack.enter_context(Listener())
    older.answer = lambda *_: (200, to_json(node).encode())

    text = run("top", "--url", older.url, "-l", "app=db", "--by", "workload", "-ojson").stdout

    document = json.loads(text)
    assert text == json.dumps(document, indent=2) + "\n"
    assert document["pods"] == json.loads(to_json(node.pods[1:]))
    assert [(w["workload"], w["pods"], w["worst_pod"]) for w in document["workloads"]] == [
        ("db", 3, "db-1")
    ]


def test_the_daemon_filters_and_refuses_a_bad_query(shop):
    def asked(query):
        status, _, body = get(f"{shop.url}/api/v1/pods?{query}")
        return status, json.loads(body)

    (pod,) = asked("selector=app%3Dapi&view=summary")[1]["pods"]

    assert (pod["pod"], "qos" in pod) == ("healthy", False)
    for query, fix in {
        "selector=a%3D%3D%3D": "write it like",
        "selector=" + "a" * 2000: "shorten it",
        "view=short": "use full or summary",
    }.items():
        status, failure = asked(query)
        assert (status, fix in failure["error"]) == (400, True)


def test_one_daemon_by_workload_and_by_node(shop):
    ours = run("top", "--url", shop.url, "--node", "node-1", "--by", "workload", "-l", "app=web")
    other = run("top", "--url", shop.url, "--node", "node-2")

    assert ours.stdout.splitlines()[1].split()[:3] == ["deployment/web", "shop", "1/1"]
    assert (other.returncode, "only node node-1, not node-2" in other.stderr) == (1, True)
