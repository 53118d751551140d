"""The shop in e2e/shop goes from its alerts to a merged change. The tests follow its order."""

import contextlib
import json
import shutil
import subprocess
import time
from typing import NamedTuple

import pytest

from e2e.alerts import alerting_prometheus
from e2e.node import Namespace, output
from e2e.resource_metrics import resource_metrics_api
from tests.support.programs import ROOT, eventually, need
from tests.support.prometheus import Prometheus

NAMESPACES = ("shop", "backoffice")
SERVICES = {"cart", "checkout", "search", "mail"}
SERVICE_PODS = 6
WORKLOADS = SERVICES | {"export"}
OURS = f'namespace=~"{"|".join(NAMESPACES)}"'


class Shop:
    """A Git folder, and the commands with which its owners deploy it."""

    def __init__(self, node, folder):
        self.node, self.folder = node, folder
        self.opened_at = time.monotonic()
        shutil.copytree(ROOT / "e2e/shop", folder)
        self.git("init")
        self.commit("Open the shop")

    def git(self, *arguments):
        author = "-c", "user.name=SRE", "-c", "user.email=sre@example.com"
        return output("git", "-C", self.folder, *author, *arguments)

    def commit(self, subject):
        self.git("add", "--all")
        self.git("commit", "--message", subject)

    def helm_upgrade(self):
        search = self.folder / "search"
        release = "upgrade", "--install", "search", search / "chart", "--namespace=backoffice"
        helm = need("helm"), f"--kubeconfig={self.node.kubeconfig}"
        command = [*helm, *release, "--values", search / "values.yaml"]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    def deploy(self):
        self.node.kubectl("apply", "-f", self.folder / "plain")
        self.node.kubectl("apply", "-k", self.folder / "checkout/production")
        upgrade = self.helm_upgrade()
        assert upgrade.returncode == 0, upgrade.stderr

    def start_a_run(self):
        """The daemon tells a CronJob's runs by this name, which the controller would give it."""
        run = f"export-{int(time.time() // 60)}"
        self.node.kubectl("-n", "shop", "create", "job", run, "--from=cronjob/export")

    def wait_for_rollouts(self):
        for namespace in NAMESPACES:
            kinds = "deployments,statefulsets"
            self.node.kubectl("-n", namespace, "rollout", "status", kinds, "--timeout=480s")

    def ask(self, command, prometheus, *options):
        """About all the time since the shop opened."""
        since = f"--since={time.monotonic() - self.opened_at:.0f}s"
        where = f"--prometheus={prometheus.url}", *(f"--namespace={n}" for n in NAMESPACES)
        result = self.node.cli(command, since, *where, "--output=json", *options)
        assert result.returncode == 0, result.stderr
        print(f"{command} {since}", json.dumps(json.loads(result.stdout)))
        return json.loads(result.stdout)

    def plan(self, prometheus, *options):
        files = "-f", self.folder, f"--kubeconfig={self.node.kubeconfig}"
        return self.ask("plan", prometheus, *files, *options)

    def autoscaler(self):
        return self.node.get("-n", "shop", "hpa", "checkout")

    def pods(self, app):
        pods = self.node.get("pods", "--all-namespaces", f"--selector=app={app}")["items"]
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]


class Merged(NamedTuple):
    """What `plan --write` said and did."""

    changes: dict  # by workload
    plan: dict
    files: set
    required_limits: dict  # by pod, just before the plan


def firing(prometheus):
    query = f'ALERTS{{alertname="PodCPUThrottled",alertstate="firing",{OURS}}}'
    return {labels["workload"] for labels, _ in prometheus.query(query)}


def utilization(autoscaler):
    """The target, and what the controller has measured."""
    [wanted], [seen] = autoscaler["spec"]["metrics"], autoscaler["status"]["currentMetrics"] or [{}]
    return (
        wanted["resource"]["target"]["averageUtilization"],
        seen["resource"]["current"]["averageUtilization"],
    )


@pytest.fixture(scope="module")
def shop(node, daemon, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        for name in NAMESPACES:
            stack.enter_context(Namespace(node, name))
        stack.enter_context(resource_metrics_api(node))
        shop = Shop(node, tmp_path_factory.mktemp("git") / "shop")
        shop.deploy()
        shop.start_a_run()
        node.kubectl("-n", "shop", "scale", "deployment/checkout", "--replicas=2")
        yield shop


@pytest.fixture(scope="module")
def prometheus(shop, daemon, tmp_path_factory):
    home = tmp_path_factory.mktemp("prometheus")
    with alerting_prometheus(home, daemon, interval="10s") as server:
        yield server


@pytest.fixture(scope="module")
def cadvisor(node, shop, tmp_path_factory):
    """A Prometheus that knows nothing of throttlewatch."""
    job = {
        "job_name": "cadvisor",
        "scheme": "https",
        "metrics_path": f"/api/v1/nodes/{node.name}/proxy/metrics/cadvisor",
        "static_configs": [{"targets": ["127.0.0.1:6443"]}],
        "tls_config": {
            "ca_file": str(node.directory / "ca.crt"),
            "cert_file": str(node.directory / "admin.crt"),
            "key_file": str(node.directory / "admin.key"),
        },
    }
    home = tmp_path_factory.mktemp("cadvisor")
    with Prometheus(home, interval="30s", scrape_configs=[job]) as server:
        yield server


@pytest.fixture(scope="module")
def throttled(shop, cadvisor, prometheus):
    """Every workload has alerted, and the services have left their start-up behind."""
    alerted = set()

    def all_have_alerted():
        alerted.update(firing(prometheus))
        return alerted >= WORKLOADS

    eventually(all_have_alerted, 480, every=2)
    advised = f'throttlewatch_container_cpu_recommended_limit_cores{{{OURS},pod!~"export.*"}}'
    eventually(lambda: len(prometheus.query(advised)) >= SERVICE_PODS, 300, every=2)


@pytest.fixture(scope="module")
def merged(shop, prometheus, throttled):
    def is_settled():
        changes = shop.plan(prometheus)["changes"]
        known = {each["workload"] for each in changes if not each["limit_is_next_step"]}
        return known == SERVICES

    eventually(is_settled, 180, every=5)
    assert shop.git("status", "--porcelain") == ""
    required = prometheus.by_pod(f"throttlewatch_container_cpu_required_limit_cores{{{OURS}}}")

    plan = shop.plan(prometheus, "--write")

    files = {line[3:] for line in shop.git("status", "--porcelain").splitlines()}
    shop.commit("Raise the CPU limits that throttle")
    print(shop.git("show"))
    return Merged({each["workload"]: each for each in plan["changes"]}, plan, files, required)


@pytest.fixture(scope="module")
def rolled_out(shop, merged, cadvisor):
    cadvisor.stop()  # its scrapes slow the kubelet down
    shop.deploy()
    shop.wait_for_rollouts()


def test_the_hpa_asks_for_two_replicas(shop, throttled):
    eventually(lambda: shop.autoscaler()["status"]["desiredReplicas"] == 2, 90, every=2)

    assert [pod["status"]["qosClass"] for pod in shop.pods("checkout")] == ["Guaranteed"] * 2


def test_every_change_is_written_where_its_owner_keeps_it(shop, merged):
    assert [each["not_in_files_because"] for each in merged.plan["changes"]] == [None] * 4
    assert merged.plan["blocked"] == []
    assert merged.files == {
        "plain/backoffice.yaml",
        "plain/cart.yaml",
        "checkout/production/kustomization.yaml",
        "checkout/production/throttlewatch-deployment-checkout.yaml",
        "checkout/production/throttlewatch-horizontalpodautoscaler-checkout.yaml",
        "search/values.yaml",
    }
    assert merged.changes["search"]["container"] == "proxy"
    assert "m  # copied from another service\n" in (shop.folder / "plain/cart.yaml").read_text()


def test_one_run_is_too_few_to_size_the_cronjob(merged):
    [reason] = (each["reason"] for each in merged.plan["unchanged"] if each["workload"] == "export")

    assert "more runs" in reason


def test_one_limit_covers_the_busier_replica(merged):
    quiet, busy = merged.required_limits["cart-1"], merged.required_limits["cart-2"]

    assert merged.changes["cart"]["limit_cores"] >= busy > quiet


def test_a_request_stays_where_the_quota_has_no_room(merged):
    both = merged.changes["mail"], merged.changes["search"]
    kept, raised = sorted(both, key=lambda each: each["request_cores"])

    assert kept["request_cores"] == kept["present_request_cores"]
    assert raised["request_cores"] > raised["present_request_cores"]
    assert all(each["limit_cores"] > each["present_limit_cores"] for each in both)
    assert "Its request stays" in kept["warnings"][0]
    assert "ResourceQuota compute" in kept["warnings"][0]


def test_report_needs_only_cadvisor(shop, cadvisor, throttled):
    assert cadvisor.query('{__name__=~"(throttlewatch|kube)_.+"}') == []

    report = shop.ask("report", cadvisor)

    rows = {each["workload"]: each for each in report["workloads"]}
    assert report["source"] == "cadvisor"
    assert SERVICES <= set(rows) <= WORKLOADS
    assert (rows["search"]["container"], rows["cart"]["most_pods"]) == ("proxy", 2)
    assert all(rows[name]["peak_ratio"] > 0.25 for name in SERVICES)


def test_the_pods_run_with_the_planned_values(shop, merged, rolled_out):
    for name in SERVICES:
        change = merged.changes[name]
        values = {
            (each["resources"]["requests"]["cpu"], each["resources"]["limits"]["cpu"])
            for pod in shop.pods(name)
            for each in pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
            if each["name"] == change["container"]
        }

        planned = change["request_cores"], change["limit_cores"]
        assert values == {tuple(f"{1000 * cores:.0f}m" for cores in planned)}
    assert {pod["status"]["qosClass"] for pod in shop.pods("checkout")} == {"Guaranteed"}


def test_the_alerts_resolve_and_report_shows_the_fixes(shop, prometheus, merged, rolled_out):
    eventually(lambda: not firing(prometheus) & SERVICES, 240, every=2)

    def all_fixed():
        fixed = {each["workload"]: each for each in shop.ask("report", prometheus)["fixed"]}
        return set(fixed) == SERVICES and fixed

    for name, each in eventually(all_fixed, 240, every=8).items():
        assert each["before"]["ratio"] > 0.05 >= each["after"]["ratio"]
        assert each["before"]["limit_cores"] == 0.1
        assert each["after"]["limit_cores"] == merged.changes[name]["limit_cores"]
    assert not firing(prometheus) & SERVICES


def test_a_second_plan_is_empty(shop, prometheus, rolled_out):
    plan = shop.plan(prometheus, "--write")

    assert (plan["changes"], plan["blocked"], plan["files"]) == ([], [], [])
    assert shop.git("status", "--porcelain") == ""


def test_the_hpa_keeps_its_replicas_because_its_target_moved(node, shop, merged, rolled_out):
    [moved] = merged.changes["checkout"]["autoscaler_targets"]

    def drops_to_one():
        rescaled = "--field-selector=reason=SuccessfulRescale"
        events = node.get("-n", "shop", "events", rescaled)["items"]
        return [each for each in events if each["message"].startswith("New size: 1;")]

    def measures_the_new_pods():
        target, seen = utilization(autoscaler := shop.autoscaler())
        print("HPA:", target, seen, autoscaler["status"])
        return seen <= target == moved["percent"] and autoscaler["status"]["desiredReplicas"] == 2

    eventually(measures_the_new_pods, 90, every=3)
    assert moved["percent"] < moved["present_percent"] / 1.5
    assert drops_to_one() == []

    path = "/spec/metrics/0/resource/target/averageUtilization"
    old_target = [{"op": "replace", "path": path, "value": moved["present_percent"]}]
    node.kubectl("-n", "shop", "patch", "hpa/checkout", "--type=json", "-p", json.dumps(old_target))

    eventually(drops_to_one, 120, every=1)


def test_the_printed_patch_makes_the_next_helm_upgrade_conflict(shop, merged, rolled_out):
    change = merged.changes["search"]
    assert "with Helm 4 it fails with a conflict" in " ".join(change["warnings"])
    shop.git("revert", "--no-edit", "HEAD")
    assert shop.helm_upgrade().returncode == 0

    output("bash", "-ec", "\n".join(change["commands"]))

    upgrade = shop.helm_upgrade()
    assert upgrade.returncode != 0
    assert 'with "kubectl-patch"' in upgrade.stderr
