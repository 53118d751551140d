"""The README's commands beside a stock stack, up to an alert in Alertmanager. It runs first."""

import json

from e2e.node import Namespace, output
from e2e.workloads import container, deployment
from tests.doctor.test_links import readme_commands
from tests.support.alertmanager import Alertmanager, Webhook
from tests.support.operator import CRDS, Operator, stock_prometheus
from tests.support.programs import ROOT, eventually
from throttlewatch import __version__
from throttlewatch.kube.client.tunnel import is_ready

OURS = "-n", "throttlewatch"


def test_the_readmes_commands_lead_to_an_alert(node, stack, tmp_path):
    node.kubectl("delete", "namespace", "throttlewatch", "--ignore-not-found")
    node.kubectl("apply", "-f", CRDS)
    stack.callback(node.kubectl, "delete", "-f", CRDS, "--ignore-not-found")
    node.kubectl("delete", "crd", "securitycontextconstraints.security.openshift.io")
    node.kubectl("wait", "--for=condition=Established", "crd", "--all")
    stack.enter_context(Namespace(node, "monitoring")).apply(stock_prometheus())
    shop = stack.enter_context(Namespace(node, "first-hour"))
    shop.apply(deployment("spinner", container("spin", cpu="50m")))
    # The lab has no registry, so the image is already on the node, and the builder does nothing.
    names = (
        f"localhost/throttlewatch:{node.image_tag} registry.example.com/throttlewatch:{__version__}"
    )
    node.shell(f"ctr -n k8s.io images tag --force {names}")

    output("bash", "-ec", f"cd {ROOT}; export BUILDER=true\n{readme_commands()}")

    stack.callback(node.helm, "uninstall", "throttlewatch", *OURS, "--wait")
    # The default of 10 minutes would only make the test wait. Getting started shortens it too.
    chart, shorter = ROOT / "deploy/helm/throttlewatch", "--set=alerting.for=5s"
    node.helm("upgrade", "throttlewatch", chart, *OURS, "--reset-then-reuse-values", shorter)
    node.kubectl(*OURS, "rollout", "status", "daemonset/throttlewatch", "--timeout=300s")
    [name] = (e["metadata"]["name"] for e in node.get(*OURS, "pods")["items"] if is_ready(e))
    forward = stack.enter_context(node.forward("throttlewatch", name, 19847))
    webhook = stack.enter_context(Webhook())
    operator = Operator(
        lambda path: json.loads(node.kubectl("get", "--raw", path)),
        tmp_path,
        lambda pod: pod["metadata"]["name"] == name and f"127.0.0.1:{forward.port}",
        stack.enter_context(Alertmanager(tmp_path, webhook)),
        interval="3s",
        every=10,
    )
    url = stack.enter_context(operator).prometheus.url

    def alerts():
        every = (alert for _, _, body in webhook.requests for alert in body["alerts"])
        return [each["labels"] for each in every if each["labels"].get("workload") == "spinner"]

    labels = eventually(alerts, 180, every=1)[0]
    assert (labels["alertname"], labels["namespace"]) == ("PodCPUThrottled", "first-hour")
    done = node.cli("doctor", "--prometheus", url, "-ojson")
    others = [each for each in json.loads(done.stdout)["checks"] if each["status"] != "ok"]
    assert (done.returncode, [each["id"] for each in others]) == (0, ["dashboards"]), others
