"""Our encoder's output parses to the same as the library's."""

import json

import pytest
from prometheus_client import CollectorRegistry, exposition, parser
from prometheus_client.openmetrics import exposition as open_exposition
from prometheus_client.openmetrics import parser as open_parser

from tests.support.pods import container_path, raw_pod
from tests.support.trees import CAPTURES, Capture
from tests.web.reference import SnapshotCollector
from throttlewatch.daemon.web.encoder import Encoder


def assert_same(encoder, monitor, disabled=()):
    registry = CollectorRegistry()
    registry.register(SnapshotCollector(monitor, disabled))
    for writer, reader, end in (
        (exposition, parser, b""),
        (open_exposition, open_parser, b"# EOF\n"),
    ):
        bodies = (
            b"".join(encoder.encode(monitor.snapshot(), bool(end))) + end,
            writer.generate_latest(registry),
        )

        ours, theirs = (list(reader.text_string_to_metric_families(b.decode())) for b in bodies)

        assert ours == theirs
        assert len(ours) > 5


@pytest.mark.parametrize("disabled", [(), ("memory", "advice")])
@pytest.mark.parametrize("name", CAPTURES)
def test_on_a_real_nodes_series(name, disabled, tmp_path, pipeline):
    capture, encoder = Capture(name, tmp_path), Encoder(disabled)
    pods, raw_node = (json.loads(path.read_text()) for path in (capture.pods, capture.node))
    node = pipeline(capture.root, pods["items"], node=raw_node)

    for moment in (0, 1):
        capture.show(moment)
        node.step(61)
        assert_same(encoder, node.monitor, disabled)


def test_on_names_that_need_escaping_and_change(tree, pipeline):
    tree.add(container_path("web"), 100)
    node, encoder = pipeline(tree.root), Encoder()

    for name in ('a"} 1\nb\\n\\', "größe {x=1},", ""):
        pod = raw_pod("web")
        pod["metadata"]["name"] = name
        node.set_pods(pod)
        node.step()
        assert_same(encoder, node.monitor)
