"""From real throttling to advice that ends it."""

import json
import time

from tests.support.alertmanager import Alertmanager, Webhook, render_rules
from tests.support.cgroups import SATURATED
from tests.support.daemon import run
from tests.support.pods import pod_path, raw_pod, resources, write_pods
from tests.support.programs import eventually, get
from tests.support.prometheus import Prometheus
from throttlewatch.demand.policy import Policy
from throttlewatch.recording.files import Recording
from throttlewatch.recording.playback import analyse


def test_advice_reaches_metrics_json_and_alerts_and_works(real_node, serve, stack, tmp_path):
    path = real_node.container("web", 100, (0.025, 0.43), pod_millicores=100)
    real_node.container("hog", 50, SATURATED, pod_millicores=50)
    pods = [raw_pod(name, {"app": resources("20m", "100m")}) for name in ("web", "hog")]
    webhook = stack.enter_context(Webhook())
    alertmanager = stack.enter_context(Alertmanager(tmp_path, webhook))
    daemon = serve(
        *real_node.options,
        *("--path.pods", write_pods(tmp_path / "pods.json", *pods), "--sample.window=20s"),
        *("--alert.for=0", "--alertmanager.resend-interval=1s"),
        f"--alertmanager.url={alertmanager.url}",
    )
    (tmp_path / "rules.yaml").write_text(render_rules(alerting__for="0s"))
    prometheus = stack.enter_context(Prometheus(tmp_path, daemon.port, rule_files=["rules.yaml"]))

    def document(pod):
        return json.loads(get(f"{daemon.url}/api/v1/pods/shop/{pod}")[2])["containers"][0]

    def told(alerts):
        scrape = daemon.scrape()
        limit = scrape["container_cpu_recommended_limit_cores", "web"]
        delay = scrape["pod_cpu_throttle_delay_seconds", "web"]
        ending = (
            f"Cause: bursty. It delays work by {delay * 1000:.0f}ms at the 99th percentile. "
            f"Raise the limit: {limit * 1000:.0f}m should suffice."
        )
        return any(ending in alert["annotations"]["description"] for alert in alerts)

    eventually(lambda: told(alertmanager.alerts()), 90)
    eventually(
        lambda: told(json.loads(get(f"{prometheus.url}/api/v1/alerts")[2])["data"]["alerts"])
    )
    eventually(lambda: document("hog")["advice"]["limit_is_upper_bound"])
    assert (document("hog")["cause"], document("hog")["profile"]["curve"]) == ("saturated", [])
    web = document("web")
    assert [way["action"] for way in web["ways_out"]] == ["raise_limit", "remove_limit"]
    assert any(period["throttled"] for period in web["profile"]["periods"])
    advised = round(1000 * web["advice"]["limit_cores"])
    assert 150 <= advised <= 600

    for level in (pod_path("web"), path):
        real_node.sandbox.limit(level, advised)
    eventually(lambda: document("web")["advice"] is None)
    before = real_node.cpu_stat(path)
    time.sleep(4)

    assert real_node.cpu_stat(path)["nr_throttled"] - before["nr_throttled"] <= 1


def test_the_required_limit_of_an_unlimited_container_does_not_throttle_it(real_node, serve):
    path = real_node.container("web", None, (0.025, 0.43))
    daemon = serve(*real_node.options, "--sample.window=20s")

    def profile():
        answer = json.loads(get(f"{daemon.url}/api/v1/pods/shop/web")[2])
        found = answer["containers"][0]["profile"]
        return found and found["seconds"] > 9 and found

    real_node.sandbox.limit(path, advised := round(1000 * eventually(profile, 60)["limit_cores"]))
    time.sleep(4)

    assert 150 <= advised <= 600
    assert real_node.cpu_stat(path)["nr_throttled"] <= 2


def test_a_recording_gives_the_same_diagnosis_later(real_node, tmp_path):
    real_node.container("hog", 50, SATURATED)
    file = tmp_path / "node.jsonl.gz"

    result = run("record", file, "--duration=5s", "--sample.window=5s", *real_node.options)

    assert result.returncode == 0, result.stderr
    (pod,) = analyse(Recording(str(file)), Policy()).snapshot().pods
    assert (pod.name, pod.bottleneck.diagnosis.cause) == ("hog", "saturated")
    assert pod.bottleneck.diagnosis.profile.demand_hidden


def test_record_overwrites_nothing(tree, tmp_path):
    (tmp_path / "old").write_text("precious")

    result = run("record", tmp_path / "old", "--path.cgroup", tree.root)

    assert (result.returncode, (tmp_path / "old").read_text()) == (1, "precious")
    assert "add --force" in result.stderr


def test_json_routes(tree, serve):
    tree.add("/system.slice/a b.service", 100)
    daemon = serve("--path.cgroup", tree.root)
    closed = serve("--path.cgroup", tree.root, "--web.metrics-only")

    (pod,) = json.loads(get(f"{daemon.url}/api/v1/pods")[2])["pods"]

    assert (pod["pod"], pod["throttle_ratio"]) == ("/system.slice/a b.service", 0)
    assert get(f"{daemon.url}/api/v1/pods/_host/%2Fsystem.slice%2Fa%20b.service")[0] == 200
    assert get(f"{daemon.url}/api/v1/pods/shop/absent")[0] == 404
    assert get(f"{closed.url}/api/v1/pods")[0] == 404
