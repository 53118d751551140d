"""The daemon against a real kube-apiserver and etcd."""

from tests.support.cluster import Cluster
from tests.support.pods import container_path, link_log, raw_pod, resources
from tests.support.programs import eventually

PODS = "/api/v1/namespaces/shop/pods"


def test_pods_come_change_and_go_across_a_restart_of_the_server(tmp_path, stack, tree, serve):
    cluster = stack.enter_context(Cluster(tmp_path))

    def start(name, node="node-1"):
        pod = raw_pod(name, {"app": resources("100m", "1")}, spec={"nodeName": node})
        uid = cluster.create_pod(pod)
        tree.add(container_path(name, uid=uid), 1000)
        return uid

    def named():
        return {pod for pod in daemon.scrape().pods() if not pod.startswith("_")}

    def resize(name, cpu):
        patch = {"spec": {"containers": [{"name": "app", "resources": resources(cpu)}]}}
        cluster.request("PATCH", f"{PODS}/{name}/resize", patch)

    start("first")
    start("elsewhere", node="node-2")
    options = "--kubeconfig", cluster.kubeconfig, "--node-name", "node-1"
    daemon = serve("--path.cgroup", tree.root, *options)
    eventually(lambda: named() == {"shop/first"})
    start("second")
    eventually(lambda: named() == {"shop/first", "shop/second"})
    resize("second", "300m")
    eventually(lambda: daemon.scrape()["container_cpu_request_cores", "second"] == 0.3)
    cluster.request("DELETE", f"{PODS}/second?gracePeriodSeconds=0")
    eventually(lambda: named() == {"shop/first"})

    cluster.apiserver.kill()
    eventually(lambda: daemon.scrape()["exporter_api_up"] == 0)
    assert named() == {"shop/first"}
    cluster.apiserver.start()

    start("third")
    resize("third", "400m")
    cluster.request("DELETE", f"{PODS}/first?gracePeriodSeconds=0")
    eventually(lambda: named() == {"shop/third"}, 70)
    eventually(lambda: daemon.scrape()["container_cpu_request_cores", "third"] == 0.4)
    eventually(lambda: daemon.scrape()["exporter_api_up"] == 1)
    assert daemon.stop() == 0


def test_a_rotated_token_and_a_late_permission_are_picked_up(cluster, tmp_path, tree, serve):
    cluster.namespace("rotation")
    cluster.kubectl("-n", "rotation", "create", "serviceaccount", "reader")
    token = tmp_path / "token"
    token.write_text("expired")
    kubeconfig = cluster.kubeconfig_for("rotation", {"tokenFile": str(token)})
    tree.add(container_path("web"), 100)
    link_log(tmp_path / "links", "web")
    daemon = serve(
        *("--path.cgroup", tree.root, "--path.container-logs", tmp_path / "links"),
        *("--kubeconfig", kubeconfig, "--node-name", "rotation"),
    )

    eventually(lambda: daemon.scrape().get("exporter_api_errors_total", reason="401"))
    assert daemon.scrape().pods() == {"shop/web"}

    token.write_text(cluster.kubectl("-n", "rotation", "create", "token", "reader").strip())
    eventually(lambda: daemon.scrape().get("exporter_api_errors_total", reason="403"))
    assert any("allow list and watch" in entry.get("fix", "") for entry in daemon.logs())

    cluster.kubectl("create", "clusterrole", "rotation", "--verb=list,watch", "--resource=pods")
    binding = "--clusterrole=rotation", "--serviceaccount=rotation:reader"
    cluster.kubectl("create", "clusterrolebinding", "rotation", *binding)
    eventually(lambda: daemon.scrape()["exporter_api_up"] == 1, 60)
