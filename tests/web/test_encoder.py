"""Our encoder's output parses to the same as the library's."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from prometheus_client import CollectorRegistry, exposition, parser
from prometheus_client.openmetrics import exposition as open_exposition
from prometheus_client.openmetrics import parser as open_parser

from tests.support.daemon import Scrape
from tests.support.pods import container_path, raw_pod
from tests.support.scene import Scene
from tests.support.trees import CAPTURES, Capture
from throttlewatch.web.collector import SnapshotCollector
from throttlewatch.web.encoder import Encoder
from throttlewatch.web.scrapes import Metrics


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


async def test_a_scraper_on_schedule_finds_the_latest_sample_encoded():
    class Counting(Encoder):
        calls = 0

        def encode(self, *arguments):
            self.calls += 1
            return super().encode(*arguments)

    scene, encoder, app = Scene(), Counting(), web.Application()
    scene.add("web", "app", 100, (10, 5))
    app.router.add_get("/", Metrics(scene.monitor, encoder, CollectorRegistry()).handle)

    async def periods():
        [sample] = Scrape(await (await client.get("/")).text()).find("container_cpu_periods_total")
        return sample.value

    async def until_encoded(calls):
        async with asyncio.timeout(30):
            while encoder.calls < calls:  # noqa: ASYNC110
                await asyncio.sleep(0.002)

    async with TestClient(TestServer(app)) as client:
        scene.step()
        await periods()
        await asyncio.sleep(2.3)
        await periods()
        await until_encoded(3)
        assert (await periods(), encoder.calls) == (10, 3)

        await until_encoded(4)
        scene.step()
        assert await periods() == 20
