"""From a node's files and its Node to the fixes that its kubelet would take."""

import pytest

from tests.remedy.test_fixes import fixes_of, need
from tests.support.pods import id_of, raw_node, raw_pod, resources, uid_of
from throttlewatch.demand.policy import Policy
from throttlewatch.kube.names import Names
from throttlewatch.kube.node import parse_node
from throttlewatch.monitor.node import pins_cpus
from throttlewatch.recording.codec import LineDecoder, LineEncoder, parse_line
from throttlewatch.resources.kubelet import Kubelet

POD_LEVEL = raw_pod("web", spec={"resources": resources("100m", "200m")})


def node_of(version):
    node = raw_node()
    node["status"]["nodeInfo"]["kubeletVersion"] = version
    return node


def guaranteed(name, cpu):
    both = cpu, "1Gi"
    return raw_pod(name, {"app": resources(both, both)}, status={"qosClass": "Guaranteed"})


def obstacle(raw, kubelet):
    name = None if raw is POD_LEVEL else "app"
    return fixes_of(raw, name, {name: need()}, kubelet=kubelet)[0].not_in_place_because


@pytest.mark.parametrize(
    ("version", "for_a_container", "for_the_pod"),
    [
        ("v1.32.9-eks-113cf36", "needs Kubernetes 1.33", "needs Kubernetes 1.33"),
        ("v1.35.0+k3s1", None, "from Kubernetes 1.36"),
        ("v1.36.1-gke.100", None, None),
        ("v1.100.0", None, None),
        ("unknown", None, "from Kubernetes 1.36"),
    ],
)
def test_a_resize_follows_the_kubelets_version(version, for_a_container, for_the_pod):
    kubelet = Kubelet(parse_node(node_of(version)).kubelet_version)

    for raw, text in ((guaranteed("web", "200m"), for_a_container), (POD_LEVEL, for_the_pod)):
        found = obstacle(raw, kubelet)
        assert text in found if text else found is None


def test_pinning_stops_the_resize_of_guaranteed_pods_only():
    pinning = Kubelet((1, 34), pins_cpus=True)

    assert "pins CPUs" in obstacle(guaranteed("web", "200m"), pinning)
    assert obstacle(raw_pod("web", {"app": resources("100m", "200m")}), pinning) is None


@pytest.mark.parametrize(
    ("cpuset", "neighbours_quota", "pins"),
    [("\n", 1000, False), ("0,2-3\n", 1000, True), (None, None, True), (None, 1000, False)],
)
def test_pinning_shows_in_the_cgroups(tree, pipeline, cpuset, neighbours_quota, pins):
    web, db = (f"/kubepods/pod{uid_of(name)}/{id_of(name)}" for name in ("web", "db"))
    tree.add(web, 200)
    tree.add(db, neighbours_quota)
    if cpuset:
        tree.write(web, {"cpuset.cpus": cpuset})
    pods = guaranteed("web", "200m"), guaranteed("db", "1")
    node = pipeline(tree.root, pods, policy=Policy(window=10), node=node_of("v1.34.3"))
    node.step()
    tree.count(web, 100, 100)

    node.step(10)

    assert pins_cpus(node.monitor.snapshot().pods) is pins


@pytest.mark.parametrize(("version", "millicores"), [("v1.35.2", 0), ("v1.36.0", 100)])
def test_the_nodes_totals_follow_its_version(tree, pipeline, version, millicores):
    node = pipeline(tree.root, [POD_LEVEL], node=node_of(version))

    node.step()

    totals = node.monitor.snapshot().allocation
    assert (totals.requests.millicores, totals.limits.millicores) == (millicores, 2 * millicores)
    assert totals.unrequested.millicores == 1900


def test_a_recording_keeps_the_version(tree, pipeline):
    names = Names(node=parse_node(node_of("v1.36.0")))

    line = LineEncoder().encode(pipeline(tree.root).kernel.sample(), names)

    assert LineDecoder(2).decode(parse_line(line))[1].node.kubelet_version == (1, 36)
