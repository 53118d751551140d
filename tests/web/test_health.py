import time
from types import SimpleNamespace

import pytest
from aiohttp.test_utils import TestClient, TestServer
from prometheus_client import CollectorRegistry

from throttlewatch.cgroup.slow import Pass
from throttlewatch.demand.policy import Policy
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.web.encoder import Encoder
from throttlewatch.web.scrapes import Metrics
from throttlewatch.web.server import make_app


@pytest.mark.parametrize(("age", "status"), [(60, 200), (130, 503)])
async def test_health_fails_only_when_sampling_stands_still(age, status):
    sampler = SimpleNamespace(interval=1.0, last_pass=Pass(time.monotonic() - age, 0))
    monitor = Monitor(Policy())
    app = make_app(Metrics(monitor, Encoder(), CollectorRegistry()), monitor, sampler)

    async with TestClient(TestServer(app)) as client:
        assert (await client.get("/healthz")).status == status
        assert (await client.get("/readyz")).status == 503
