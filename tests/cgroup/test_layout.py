import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.trees import FIXTURES
from throttlewatch.cgroup.layout import Kind, classify

LAYOUTS = json.loads((FIXTURES / "layouts.json").read_text())
each_layout = pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout["name"])


@each_layout
def test_real_layouts(layout):
    place = classify(layout["path"])

    assert (place.kind, place.pod_uid, place.qos and place.qos.lower(), place.container_id) == (
        layout["kind"],
        layout["pod_uid"],
        layout["qos"],
        layout["container_id"],
    )


@each_layout
def test_what_lies_above_a_pod_does_not_matter(layout):
    assert classify("/my.slice/podman/x" + layout["path"]) == classify(layout["path"])


def test_every_layout_is_discovered_once(tree, pipeline):
    for layout in sorted(LAYOUTS, key=lambda layout: layout["path"]):
        tree.add(layout["path"], 100)

    scrape = pipeline(tree.root).step()

    found = [sample.labels["container_id"] for sample in scrape.find("container_info")]
    assert sorted(found) == sorted({layout["container_id"] for layout in LAYOUTS} - {None})


@pytest.mark.parametrize(
    ("parent", "qos"), [("kubepods-burstable", "Burstable"), ("kubepods", "Guaranteed")]
)
def test_a_slice_may_keep_the_dashes_of_its_uid(parent, qos):
    uid, container = "0a1b2c3d-1111-4222-8333-444455556666", "a" * 64

    place = classify(f"/kubepods.slice/{parent}-pod{uid}.slice/docker-{container}.scope")

    assert place == (Kind.CONTAINER, uid, qos, container)


def test_a_static_pod_may_choose_any_uid():
    assert classify("/kubepods/burstable/podmy-etcd").pod_uid == "my-etcd"
    assert classify("/kubepods.slice/kubepods-podmy_etcd.slice").pod_uid == "my-etcd"
    assert classify("/system.slice/podmy-etcd").kind is Kind.OTHER


@given(
    st.lists(st.sampled_from(["/", "pod", "kubepods", "-", ".slice", ":", "a" * 32]) | st.text())
)
def test_any_path_has_a_consistent_reading(parts):
    place = classify("".join(parts))

    assert (place.pod_uid is None) == (place.kind is Kind.OTHER)
    assert (place.container_id is not None) == (place.kind in (Kind.CONTAINER, Kind.INNER))
