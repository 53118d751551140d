"""Permissions and tokens that change under a running daemon, on a real API server."""

from tests.support.pods import container_path, raw_node, raw_pod, write_atomically
from tests.support.programs import eventually


def test_403_then_permission_then_a_rotated_token(cluster, tree, serve, tmp_path):
    def account(name):
        cluster.kubectl("-n", "access", "create", "serviceaccount", name)
        write_atomically(token, cluster.kubectl("-n", "access", "create", "token", name).strip())

    def grant(name):
        subject = f"--serviceaccount=access:{name}"
        cluster.kubectl(
            "create", "clusterrolebinding", f"access-{name}", "--clusterrole=access", subject
        )

    def start(name):
        uid = cluster.create_pod(raw_pod(name, namespace="access", spec={"nodeName": "access"}))
        tree.add(container_path(name, uid=uid), 100)

    token = tmp_path / "token"
    cluster.request("POST", "/api/v1/nodes", raw_node("access"))
    cluster.kubectl("create", "clusterrole", "access", "--verb=list,watch", "--resource=pods")
    start("first")
    account("old")
    kubeconfig = cluster.kubeconfig_for("access", {"tokenFile": str(token)})
    daemon = serve("--path.cgroup", tree.root, "--kubeconfig", kubeconfig, "--node-name=access")
    eventually(lambda: daemon.scrape().get("exporter_api_errors_total", reason="403"))
    assert len(daemon.scrape().find("pod_cpu_throttle_ratio", namespace="_unknown")) == 1

    grant("old")
    eventually(lambda: daemon.scrape().pods() == {"access/first"}, 60)
    assert daemon.scrape().get("node_cpu_allocatable_cores") is None
    assert "allow get on nodes" in [line.get("fix") for line in daemon.logs()]

    account("new")
    grant("new")
    cluster.kubectl("-n", "access", "delete", "serviceaccount", "old")
    cluster.apiserver.kill()  # an open watch would outlive its token
    cluster.apiserver.start()
    start("second")
    eventually(lambda: daemon.scrape().pods() == {"access/first", "access/second"}, 90)
