"""The page through a real API server's proxy, and what it gives to paste, applied there."""

import contextlib
import json
import shlex

import pytest
from playwright.sync_api import expect

from tests.support.cluster import Cluster
from tests.support.daemon import Daemon, run
from tests.support.network import ADDRESS, private_network
from tests.support.pods import container_path, raw_node, raw_pod, resources
from tests.support.programs import eventually, free_port
from tests.support.trees import FakeTree
from tests.web.browser import chromium, copied, new_page
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import parse_pod
from throttlewatch.patch.commands import patch_yaml
from throttlewatch.remedy.evidence import ContainerEvidence, Need
from throttlewatch.remedy.fixes import offers_now
from throttlewatch.remedy.workload import Workload

POD = "web-5d8f-abcde"
LIMITED = {"app": resources(("100m", "64Mi"), ("200m", "128Mi"))}
LABELS = {"app": "web", "pod-template-hash": "5d8f"}
PROXY = "/api/v1/namespaces/watch/pods/daemon:{port}/proxy/"


def workload(kind, name, spec):
    template = {"metadata": {"labels": LABELS}, "spec": spec}
    if kind == "CronJob":
        spec["restartPolicy"] = "Never"
        body = {"schedule": "0 0 * * *", "jobTemplate": {"spec": {"template": template}}}
    else:
        body = {"selector": {"matchLabels": LABELS}, "template": template}
    return {"metadata": {"name": name}, "spec": body}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("page")
    with contextlib.ExitStack() as stack:
        stack.enter_context(private_network())
        cluster = stack.enter_context(Cluster(directory))
        cluster.request("POST", "/api/v1/nodes", raw_node())
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d8f", "uid": "1"}
        pod = raw_pod(POD, LIMITED, labels=LABELS, ownerReferences=[owner | {"controller": True}])
        tree, path = (
            FakeTree(directory / "cgroup"),
            container_path(POD, uid=cluster.create_pod(pod)),
        )
        deployment = workload("Deployment", "web", pod["spec"])
        cluster.request("POST", "/apis/apps/v1/namespaces/shop/deployments", deployment)
        tree.add(path, 200)
        port = free_port()
        options = [
            *("--path.cgroup", tree.root, "--kubeconfig", cluster.kubeconfig, "--node-name=node-1"),
            *("--sample.window=30s", f"--web.listen-address=:{port}"),
        ]
        cluster.daemon = stack.enter_context(Daemon(directory, *options, port=port))
        stack.enter_context(tree.bursting(path))
        own = raw_pod(
            "daemon",
            namespace="watch",
            status={"podIP": ADDRESS, "podIPs": [{"ip": ADDRESS}]},
            labels={"app.kubernetes.io/name": "throttlewatch"},
        )
        own["spec"]["containers"][0]["ports"] = [{"name": "metrics", "containerPort": port}]
        cluster.create_pod(own)
        eventually(lambda: cluster.daemon.scrape().find("container_cpu_throttle_delay_seconds"))
        yield cluster


def after(cluster, *arguments, stdin=None):
    return json.loads(cluster.kubectl(*arguments, "--dry-run=server", "-o=json", stdin=stdin))


def patched(cluster, kind, name, yaml):
    return after(cluster, "-n", "shop", "patch", kind, name, "--patch-file=/dev/stdin", stdin=yaml)


def test_through_the_proxy_all_that_is_copied_works_and_an_outage_shows(cluster):
    def explained(command):
        result = run(*shlex.split(command)[1:], env={"KUBECONFIG": str(cluster.kubeconfig)})
        assert result.returncode == 0, result.stderr
        return result.stdout

    login = {"Authorization": f"Bearer {cluster._token}"}
    with (
        chromium() as browser,
        new_page(browser, extra_http_headers=login, ignore_https_errors=True) as page,
    ):
        page.goto(f"{cluster.daemon.url}/#shop/{POD}")  # as behind a port-forward
        assert "patch deployment web" in explained(copied(page, "explain command"))

        page.goto(cluster.url + PROXY.format(port=cluster.daemon.port))
        page.get_by_role("link", name=POD).click()
        expect(page.get_by_role("slider", name="What if")).to_be_visible()
        yaml, command, resize, explain, plan = (
            copied(page, name)
            for name in ("YAML", "command", "resize command", "explain command", "plan command")
        )
        assert "patch deployment web" in explained(explain)
        assert shlex.split(plan)[1:] == ["plan", "-n", "shop"]

        cluster.request("DELETE", "/api/v1/namespaces/watch/pods/daemon?gracePeriodSeconds=0")
        expect(page.get_by_role("alert")).to_contain_text("does not answer (status 404)")

    for text, result in (
        (yaml, patched(cluster, "deployment", "web", yaml)["spec"]["template"]),
        (command, after(cluster, *shlex.split(command)[1:])["spec"]["template"]),
        (resize, after(cluster, *shlex.split(resize)[1:])),
    ):
        limits = result["spec"]["containers"][0]["resources"]["limits"]
        assert limits["memory"] == "128Mi"
        assert limits["cpu"] != "200m"
        assert limits["cpu"] in text


def test_the_yaml_of_a_removal_a_sidecar_and_a_pods_own_limit_is_taken(cluster):
    spec = raw_pod("any", LIMITED, spec={"resources": resources("200m", "500m")})["spec"]
    # Without quotes YAML would read these names as a boolean and a number.
    sidecar = {"name": "no", "image": "none", "restartPolicy": "Always"}
    spec["initContainers"] = [sidecar | {"resources": resources("50m", "100m")}]
    job = workload("CronJob", "1e3", spec)
    cluster.request("POST", "/apis/batch/v1/namespaces/shop/cronjobs", job)
    pod = parse_pod(raw_pod("any", spec=spec))
    workload_of = Workload(WorkloadKey("", "shop", "CronJob", "1e3"), pod, pod)
    need = Need(limit=1000, request=60, throttled_at=100, ends_throttling=1000)

    raised, removed = (
        patched(cluster, "cronjob", "1e3", patch_yaml(each.change))["spec"]["jobTemplate"]["spec"][
            "template"
        ]
        for each, _ in offers_now(workload_of, {"no": ContainerEvidence(need)})
    )

    assert removed["spec"]["initContainers"][0]["resources"] == {"requests": {"cpu": "60m"}}
    assert raised["spec"]["initContainers"][0]["resources"] == resources("60m", "1")
    assert raised["spec"]["resources"] == resources("200m", "1400m")
