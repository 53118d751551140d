"""Samples that are NaN or infinite, in a real Prometheus."""

import math

import aiohttp
import pytest

from tests.history.made_up import History
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.direct import Direct
from throttlewatch.prometheus.login import Login
from throttlewatch.prometheus.scope import Scope
from throttlewatch.report.cadvisor_rules import MIXINS, OURS, Rules
from throttlewatch.runtime.credentials import Credentials

LIMIT = "throttlewatch_container_cpu_limit_cores"


@pytest.fixture(scope="module")
def day():
    day = History()
    hour = day.hours(1, 0)
    for name, limit in {"nan": math.nan, "plus": math.inf, "minus": -math.inf, "fine": 0.2}.items():
        day.pod(name, name, 0.5, hour, limit, namespace=name)
    mended = {"namespace": "mended", "pod": "mended"}
    day.add(LIMIT, mended, math.nan, day.hours(1, 0.5))
    day.add(LIMIT, mended, 0.3, day.hours(0.5, 0))
    idle = {"namespace": "idle", "pod": "idle", "container": "app"}
    for counter in ("periods", "throttled_periods"):
        day.add(f"container_cpu_cfs_{counter}_total", idle, 7, hour)
    return day


@pytest.fixture
async def client(prometheus):
    async with aiohttp.ClientSession() as session:
        yield Prometheus(Direct(session, prometheus.url, Credentials(), Login(), ""))


async def test_only_numbers_come_back_and_the_metric_is_named(client, day):
    rows = await client.query(f"max by (pod) (last_over_time({LIMIT}[5m]))", day.now)

    assert {labels["pod"]: value for labels, value in rows} == {"fine": 0.2, "mended": 0.3}
    assert [LIMIT in warning for warning in client.warnings] == [True]


async def test_a_series_keeps_its_other_samples(client, day):
    ranged = await client.query_range(LIMIT, day.now - 3000, day.now, 60)
    raw = await client.samples(f"{LIMIT}[50m]", day.now)

    for rows in ranged, raw:
        values = {labels["pod"]: {value for _, value in points} for labels, points in rows}
        assert values == {"fine": {0.2}, "mended": {0.3}}
    assert len(client.warnings) == 1


async def test_zero_by_zero_of_an_idle_container_is_no_warning(client, day):
    rules = Rules(Scope(), 0.05)

    for query in rules.suspects, rules.throttled, *(rules.fired(a, 600) for a in (OURS, MIXINS)):
        assert await client.query(query, day.now) == []
    assert client.warnings == []


@pytest.mark.parametrize("namespace", ["nan", "plus", "minus", "fine"])
def test_a_report_with_such_a_limit_is_partial(report, prometheus, namespace):
    result = report(prometheus.url, "-n", namespace, "--since=50m")

    assert list(result.rows) == [namespace]
    assert any(LIMIT in warning for warning in result.json["warnings"]) == (namespace != "fine")
