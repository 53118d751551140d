"""With cgroupsPerQOS off, containers lie outside any pod's cgroup."""

import pytest

from tests.support.pods import id_of, link_log, raw_pod, resources, uid_of
from throttlewatch.demand.policy import Policy

WEB = raw_pod("web", {"app": resources(limits="200m")})
APP = id_of("web")


def names(node):
    return {(pod.namespace, pod.name) for pod in node.monitor.snapshot().pods}


@pytest.mark.parametrize("source", ["specs", "log links"])
@pytest.mark.parametrize(
    "path",
    [f"/k8s.io/{APP}", f"/system.slice/docker-{APP}.scope", f"/a.slice/crio-{APP}.scope/container"],
)
def test_a_container_leads_to_its_pod_by_its_id(tree, pipeline, tmp_path, path, source):
    tree.add(path, 200)
    tree.add(f"/k8s.io/{id_of('web', 'sandbox')}")
    if source == "log links":
        link_log(tmp_path / "links", "web")
    pods = [WEB] if source == "specs" else None
    node = pipeline(tree.root, pods, tmp_path / "links", Policy(window=10))
    node.step()
    tree.count(path, 100, 40)

    scrape = node.step(10)

    assert names(node) == {("shop", "web")}
    assert scrape["container_cpu_throttle_ratio", "web", "app"] == 0.4
    assert scrape["pod_cpu_significant_throttle_ratio", "web"] == 0.4
    assert scrape.get("pod_info", "web", uid=uid_of("web"))
    assert not scrape.find("pod_cpu_throttle_threshold_ratio")  # so it may alert
    assert node.monitor.snapshot().blindness == ()


def test_a_container_that_no_pod_claims_stays_the_hosts(tree, pipeline):
    other = f"/docker/{id_of('other')}"
    tree.add(other, 100)
    tree.add(f"/k8s.io/{APP}", 200)
    node = pipeline(tree.root, [])
    node.step()
    node.set_pods(WEB)

    node.step()

    assert names(node) == {("shop", "web"), ("_host", other)}


def test_an_oom_kill_that_the_status_repeats_counts_once(tree, pipeline):
    tree.add(f"/k8s.io/{APP}")
    tree.write(f"/k8s.io/{APP}", {"memory.events": "oom 1\noom_kill 1\n"})
    killed = {"state": {"terminated": {"reason": "OOMKilled"}}}
    statuses = [WEB["status"]["containerStatuses"][0] | killed]

    scrape = pipeline(tree.root, [raw_pod("web", status={"containerStatuses": statuses})]).step()

    assert scrape["container_oom_kills_total", "web", "app"] == 1
    assert scrape["pod_oom_kills_total", "web"] == 1
