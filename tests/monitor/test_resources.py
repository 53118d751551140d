"""QoS, OOM scores, drift and eviction, on captures of a real node and on made-up corners."""

import json
import re

import pytest

from tests.support.pods import container_path, pod_path, raw_node, raw_pod, resources
from tests.support.trees import CAPTURES, Capture

MI = 2**20


@pytest.fixture(params=CAPTURES)
def capture(request, tmp_path):
    return Capture(request.param, tmp_path)


@pytest.fixture
def node(capture, pipeline):
    pods, node = (json.loads(path.read_text()) for path in (capture.pods, capture.node))
    return pipeline(capture.root, pods["items"], node=node)


def drift(scrape):
    found = (s.labels for s in scrape.samples if s.name.endswith("_cgroup_drift"))
    return {(each["pod"], each.get("container"), each["setting"]) for each in found}


def test_classes_and_scores_are_the_real_nodes(capture, node):
    lines = (capture.source / "oom_score_adj.txt").read_text().splitlines()[1:]
    real = {re.findall("[0-9a-f]{64}", line)[-1]: int(line.split()[0]) for line in lines}

    scrape = node.step()

    containers = [sample.labels for sample in scrape.find("container_info")]
    differing = {
        c["pod"]
        for c in containers
        if scrape["container_oom_score_adj", c["pod"], c["container"]] != real[c["container_id"]]
    }
    assert (len(containers), differing) == (21, {"resized"})
    assert scrape["node_qos_mismatches"] == 0
    assert sum(sample.value for sample in scrape.find("node_pods")) == 17


def test_the_only_drift_is_the_stale_protection_after_a_resize(capture, node):
    node.step()

    real = {("resized", None, "memory.min")} if capture.source.name == "v2-memqos" else set()
    assert drift(node.step(61)) == real


def test_an_edited_quota_is_reported_after_a_minute_and_until_it_is_mended(capture, node):
    cgroup = capture.moments[0]["cadvisor"]["lab/burstable/app"]["id"]
    file = capture.file(cgroup, "cpu.cfs_quota_us" if capture.v1 else "cpu.max")
    before, edited = file.read_text(), ("burstable", "app", "cpu.max")
    node.step()

    file.write_text(before.replace("50000", "70000"))
    assert edited not in drift(node.step(10)) | drift(node.step(55))
    assert edited in drift(node.step(6))

    file.write_text(before)
    assert edited not in drift(node.step(6))


def test_shares_add_up_and_static_pods_have_no_rank(node):
    scrape = node.step()

    shares = [sample.value for sample in scrape.find("pod_cpu_contention_share_ratio")]
    assert (len(shares), sum(shares)) == (17, pytest.approx(1, abs=1e-4))
    assert sorted(s.value for s in scrape.find("pod_eviction_rank")) == list(range(1, 17))
    assert scrape.get("pod_eviction_rank", "static-lab-node") is None


GUARANTEED = resources(None, ("2", "1Gi"))
BURSTABLE = resources(("250m", "256Mi"), ("255m", "1Gi"))


@pytest.mark.parametrize(
    ("amounts", "files", "setting"),
    [
        (BURSTABLE, {"cpu.max": "26000 100000"}, None),
        (BURSTABLE, {"cpu.max": "5100 20000"}, None),
        (BURSTABLE, {"cpu.max": "27000 100000"}, "cpu.max"),
        (BURSTABLE, {"cpu.max": "max 100000"}, "cpu.max"),
        (GUARANTEED, {"cpu.max": "max 100000"}, None),
        (resources("1"), {"cpu.max": "1000 100000"}, "cpu.max"),
        (BURSTABLE, {"cpu.weight": "10"}, None),
        (BURSTABLE, {"cpu.weight": "35"}, None),
        (BURSTABLE, {"cpu.weight": "100"}, "cpu.weight"),
        (BURSTABLE, {"memory.max": "max"}, "memory.max"),
        (BURSTABLE, {"memory.max": "garbage"}, None),
        (resources(None, (None, "100M")), {"memory.max": "99999744"}, None),
        (BURSTABLE, {"memory.high": str(640 * MI), "memory.low": str(256 * MI)}, None),
        (BURSTABLE, {"memory.high": str(200 * MI)}, "memory.high"),
        (GUARANTEED, {"memory.high": str(900 * MI)}, "memory.high"),
        (BURSTABLE, {"memory.low": str(MI)}, "memory.low"),
    ],
)
def test_legitimate_differences_are_no_drift(tree, pipeline, amounts, files, setting):
    tree.add(container_path("other"), 100)
    tree.add(container_path("web"))
    (tree.root / container_path("web")[1:] / "cpu.max").unlink()
    tree.write(container_path("web"), files)
    node = pipeline(tree.root, [raw_pod("web", {"app": amounts})])
    node.step()

    assert drift(node.step(61)) == ({("web", "app", setting)} if setting else set())


def test_quotas_that_are_off_for_the_node_are_no_drift(tree, pipeline):
    tree.add(container_path("web"))
    node = pipeline(tree.root, [raw_pod("web", {"app": BURSTABLE})])
    node.step()

    assert drift(node.step(61)) == set()


def test_a_waiting_resize_and_an_old_spec_are_no_drift(tree, pipeline):
    tree.add(container_path("web"), 200)
    pod = raw_pod("web", {"app": resources("100m", "900m")})
    pod["status"]["containerStatuses"][0]["resources"] = resources("100m", "200m")
    node = pipeline(tree.root, [pod])
    node.step()
    assert drift(node.step(61)) == set()

    node.stale = True
    tree.limit(container_path("web"), 500)
    assert drift(node.step(10)) | drift(node.step(61)) == set()

    node.stale = False
    node.step(10)
    assert drift(node.step(61)) == {("web", "app", "cpu.max")}


def test_eviction_goes_by_request_then_priority_then_excess(tree, pipeline):
    order = [
        ("far-above", "100Mi", 400, 0),
        ("best-effort", None, 50, 0),
        ("important-above", "100Mi", 900, 1000),
        ("at-its-request", "500Mi", 500, 0),
        ("far-below", "500Mi", 10, 0),
        ("important-below", "500Mi", 499, 1000),
        ("critical", None, 900, 2_000_000_000),
    ]
    pods = []
    for name, request, used, priority in order:
        tree.add(pod_path(name))
        tree.write(
            pod_path(name), {"memory.current": str(used * MI), "memory.stat": "inactive_file 0"}
        )
        pods.append(raw_pod(name, {"app": resources((None, request))}, spec={"priority": priority}))

    scrape = pipeline(tree.root, pods).step()

    assert [scrape.get("pod_eviction_rank", name) for name, *_ in order] == [1, 2, 3, 4, 5, 6, None]


@pytest.mark.parametrize(("kernel", "risk"), [("5.4.0-1-aws", 1), ("5.9.0", 0), ("5.15.1", 0)])
def test_memory_high_is_a_risk_on_old_kernels(tree, pipeline, kernel, risk):
    tree.add(container_path("web"))
    node = pipeline(tree.root, [raw_pod("web")], node=raw_node(kernel=kernel))
    assert node.step().get("node_memory_high_livelock_risk") is None

    tree.write(container_path("web"), {"memory.high": str(MI)})

    assert node.step()["node_memory_high_livelock_risk"] == risk


def test_a_file_of_the_whole_cluster_counts_this_node_only(tree, pipeline):
    tree.add(container_path("web"))
    elsewhere = raw_pod("far", {"app": resources("1")}, spec={"nodeName": "node-2"})
    web = raw_pod("web", {"app": resources("300m")}, status={"qosClass": "Guaranteed"})

    scrape = pipeline(tree.root, [elsewhere, web]).step()

    assert (scrape["node_cpu_requests_cores"], scrape["node_qos_mismatches"]) == (0.3, 1)
    assert scrape.get("node_cpu_unrequested_cores") is None


def test_on_v1_an_old_kill_does_not_arrive_as_a_new_one(tmp_path, pipeline):
    capture = Capture("v1-cgroupfs", tmp_path)
    node = pipeline(capture.root, [], links=capture.links)
    assert node.step().get("pod_oom_kills_total", "oom-once") is None

    node.set_pods(*json.loads(capture.pods.read_text())["items"])

    assert node.step()["pod_oom_kills_total", "oom-once"] == 1
