"""Events on a real API server."""

import pytest

from tests.support.pods import container_path, raw_pod, resources
from tests.support.programs import eventually
from tests.support.scene import Scene
from throttlewatch.daemon.alerting.alerter import Alerter
from throttlewatch.daemon.alerting.condition import Condition
from throttlewatch.daemon.alerting.events import Events
from throttlewatch.daemon.alerting.state import AlertState
from throttlewatch.demand.policy import Policy


@pytest.mark.parametrize("wanted", [True, False])
def test_kubectl_describe_shows_start_and_end(cluster, tree, serve, wanted):
    name = f"events-{wanted}".lower()
    pod = raw_pod("web", {"app": resources(limits="100m")}, namespace=name, spec={"nodeName": name})
    path = container_path("web", uid=cluster.create_pod(pod))
    tree.add(path, 100)
    daemon = serve(
        *("--path.cgroup", tree.root, "--kubeconfig", cluster.kubeconfig, "--node-name", name),
        *("--sample.window=2s", "--alert.for=0", "--alert.keep-firing-for=0"),
        "--alertmanager.label=cluster=prod",
        "--events" if wanted else "--no-events",
    )
    eventually(lambda: daemon.scrape().pods() == {f"{name}/web"})

    tree.count(path, 100, 60)
    eventually(lambda: "alert resolved" in daemon.log.read_text())

    if wanted:
        eventually(lambda: daemon.scrape().get("exporter_events_total", result="sent") == 2)
    described = " ".join(cluster.kubectl("describe", "pod", "-n", name, "web").split())
    assert ("Warning CPUThrottled" in described) is wanted
    assert ("The 100m CPU limit of container app was hit in 60%" in described) is wanted
    assert (f"Run: throttlewatch explain '{name}/web' --cluster 'prod'" in described) is wanted
    assert ("Normal CPUThrottlingEnded" in described) is wanted


def offered(scene, minutes, each_minute=lambda: None):
    events = Events(None, "node-1")
    alerter = Alerter(Condition(scene.monitor.policy, {}, ""), AlertState(0, 0), events=events)
    for _ in range(minutes):
        each_minute()
        alerter.judge(scene.step(60))
    return len(events._queue), events.results["suppressed"]


def test_a_flapping_pod_is_rate_limited():
    scene = Scene(Policy(window=60))
    scene.set_pods(raw_pod("web"))
    app = scene.add("web", "app", 100)

    def flip():
        scene.set_rates(app, (10, 5 if scene.now % 120 else 0))

    assert offered(scene, 11, flip) == (4, 6)


def test_a_lasting_alert_is_told_again_before_its_event_expires():
    scene = Scene()
    scene.set_pods(raw_pod("web"))
    scene.add("web", "app", 100, (10, 5))

    assert offered(scene, 59) == (2, 0)
