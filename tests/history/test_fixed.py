"""Did it work? `report` sets the workloads apart whose new limits ended their throttling."""

import asyncio
import csv
import io
import re
import time
from datetime import datetime

import aiohttp
import pytest

from tests.history.made_up import History
from tests.support.prometheus import VictoriaMetrics, gateway
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.direct import Direct
from throttlewatch.prometheus.login import Login
from throttlewatch.prometheus.scope import Scope, at_least
from throttlewatch.prometheus.slices import cut
from throttlewatch.report.timeline import read_timelines
from throttlewatch.runtime.credentials import Credentials

LATER = -15  # minutes ago: it outlasts the tests
FIXED = {"rolled", "resized", "unlimited", "slow-start", "backup", "warms-up"}


def changes():
    history = History()

    def pod(workload, name, *phases, kind="Deployment", namespace="shop", sidecar=0):
        """A phase has its first and last minutes ago, and the limit, ratio and cores used."""
        own = {"namespace": namespace, "pod": f"{workload}-{name}"}
        app, series = own | {"container": "app"}, {}
        ratios, used, moments = [], 0, []

        def put(metric, labels, value):
            series.setdefault((metric, tuple(labels.items())), []).append((value, moments[-1]))

        for start, end, limit, ratio, cores in phases:
            for at in range(history.now - start * 60, history.now - end * 60, 60):
                moments.append(at)
                ratios.append(ratio)
                used += cores * 60
                window = sum(ratios[-5:]) / len(ratios[-5:])
                put("pod_info", own | {"workload": workload, "workload_kind": kind}, 1)
                put("container_cpu_request_cores", app, 0.1 if limit == 0.2 else 0.25)
                put("container_cpu_usage_seconds_total", app, used)
                if limit:
                    put("pod_cpu_significant_throttle_ratio", own, max(window, sidecar))
                    put("container_cpu_limit_cores", app, limit)
                    put("container_cpu_periods_total", app, 600 * len(ratios))
                    put("container_cpu_throttled_periods_total", app, 600 * sum(ratios))
                if ratio > 0.05:
                    put("pod_cpu_worst_quota_cores", own | {"name": "app"}, limit)
                if ratio > 0.25:
                    put("pod_cpu_throttle_delay_seconds", own, 0.12)
        for (metric, labels), samples in series.items():
            for value, at in samples:
                history.add(f"throttlewatch_{metric}", dict(labels), value, [at])

    def rollout(workload, *phases, **more):
        pod(workload, "old", (50, phases[0][0] - 1, 0.2, 0.5, 0.15))
        pod(workload, "new", *phases, **more)

    rollout("rolled", (20, LATER, 0.6, 0, 0.31))
    pod("rolled", "old2", (50, 19, 0.2, 0.3, 0.15))
    pod("resized", "0", (50, 4, 0.2, 0.9, 0.15), (4, LATER, 0.6, 0, 0.16), namespace="alone")
    pod("nudged", "0", (50, 20, 0.2, 0.9, 0.15), (20, LATER, 0.3, 0.3, 0.2))
    rollout("unlimited", (20, LATER, None, 0, 0.16))
    rollout("slow-start", (20, 18, 0.6, 1, 0.6), (18, LATER, 0.6, 0, 0.16))
    rollout("too-little", (20, LATER, 0.3, 0.2, 0.16))
    rollout("relapsed", (30, 15, 0.3, 0, 0.16), (15, 12, 0.3, 0.5, 0.2), (12, LATER, 0.3, 0, 0.16))
    rollout("deserted", (20, 19, 0.6, 0, 0.5), (19, LATER, 0.6, 0, 0.01))
    rollout("sidecar", (20, LATER, 0.6, 0, 0.16), sidecar=0.3)
    rollout("lowered", (20, LATER, 0.1, 0, 0.09))
    rollout("stuck", (20, LATER, 0.6, 0, 0.3))
    pod("stuck", "old2", (50, LATER, 0.2, 0, 0.01))
    pod("quiet", "0", (50, 20, 0.2, 0.5, 0.15), (20, LATER, 0.2, 0, 0.01))
    for start in 40, 30, 20, 10:
        cron = {"kind": "CronJob", "namespace": "cron"}
        slow, fast = (start, start - 4, 0.2, 1, 0.2), (start, start - 1, 1, 0, 0.8)
        pod("backup", start, slow if start > 20 else fast, **cron)
        pod("empty", start, slow if start > 20 else (*fast[:4], 0.01), **cron)
        pod("same", start, slow, **cron)
    pod("warms-up", "old", (44, 22, 0.2, 0.5, 0.15), **cron)
    pod("warms-up", "new", (20, 19, 0.6, 0.6, 0.5), (19, 1, 0.6, 0, 0.16), **cron)
    pod("calm", "0", (50, LATER, 0.2, 0, 0.1), namespace="calm")
    for node, down in ("n1", ()), ("n2", range(30, 42)), ("upgraded", range(5, 7)):
        target = {"job": "monitoring/cpu", "node": node, "instance": node}
        for minute in range(60, LATER, -1):
            history.add("up", target, int(minute not in down), [history.now - 60 * minute])
        moments = [history.now - 60 * m for m in range(60, LATER, -1) if m not in down]
        history.add("throttlewatch_exporter_build_info", target, 1, moments)
    return history


@pytest.fixture(scope="module")
def day():
    return changes()


@pytest.fixture(params=["prometheus", "victoria"])
def url(request):
    return request.getfixturevalue(request.param).url


def test_only_a_new_limit_that_bears_the_old_load_is_a_fix(report, url, day):
    result = report(url, "--since=45m")

    fixed = {each["workload"]: each for each in result.json["fixed"]}
    assert set(fixed) == {name for name, row in result.rows.items() if row["fixed"]} == FIXED
    assert {each["workload"]: each["outcome"] for each in result.json["changed"]} == {
        "lowered": "no_harm",
        "nudged": "still_throttled",
        "relapsed": "still_throttled",
        "sidecar": "still_throttled",
        "deserted": "load_fell",
        "empty": "load_fell",
        "stuck": "too_early",
        "too-little": "still_throttled",
    }
    assert {"quiet", "lowered", "same"} < set(result.rows)
    for name, each in fixed.items():
        ago = day.now - datetime.fromisoformat(each["changed_at"]).timestamp()
        assert ago == pytest.approx(180 if name == "resized" else 1200, abs=60)
    assert [list(fixed["rolled"][side].values())[:6] for side in ("before", "after")] == [
        [0.5, 0.12, 0.1, 0.2, 0.2, 2],
        [0, None, 0.25, 0.6, 0.25, 1],
    ]
    assert fixed["unlimited"]["after"]["limit_cores"] is None


def test_a_week_shows_the_same_fixes(report, prometheus):
    fixed = {each["workload"] for each in report(prometheus.url, "--since=7d").json["fixed"]}

    assert fixed - {"resized"} == FIXED - {"resized"}  # it is younger than a step


def test_fixed_workloads_have_their_own_table(report, prometheus):
    table, markdown, values = (
        report(prometheus.url, "--since=45m", output=output).out
        for output in ("table", "markdown", "csv")
    )

    *_, throttled, _, fixed, notes = table.split("\n\n")
    assert {line.split()[0].partition("/")[2] for line in fixed.splitlines()[1:]} == FIXED
    assert ("shop/rolled" in throttled, "shop/quiet" in throttled) == (False, True)
    assert re.search("deserted changed at .*, but the load that throttled it has not", notes)
    assert "| 200m -> 600m | 50.0% -> 0.0% | 120ms -> none | 200m -> 250m | 2 -> 1 |" in markdown
    [row] = (each for each in csv.DictReader(io.StringIO(values)) if each["workload"] == "rolled")
    assert (row["fixed"], row["before_replicas"], row["after_limit_cores"]) == ("True", "2", "0.6")


def test_a_fix_under_a_looser_threshold_has_no_delay_left(report, prometheus):
    table = report(prometheus.url, "--since=45m", "--threshold=0.25", output="markdown").out

    assert "| 200m -> 300m | 50.0% -> 20.0% | 120ms -> none |" in table


def test_one_daemon_that_was_down_for_long_is_no_all_clear(report, prometheus):
    def calm(since, output="table"):
        return report(prometheus.url, "-n", "calm", "--since", since, output=output)

    assert "No workload was throttled" in calm("25m").out
    longer = calm("45m")
    assert "incomplete" in longer.out
    assert "could not scrape the daemon on n2," in longer.err
    assert calm("45m", "json").json["coverage"]["down_nodes"] == ["n2"]


def test_the_time_between_a_cronjobs_runs_is_no_gap(report, url):
    assert report(url, "-n", "cron", "--since=55m").json["coverage"]["gaps"] == []
    assert not report(url, "-n", "cron", "--since=2h").json["coverage"]["complete"]


def test_only_the_ratio_of_calm_pods_is_read_over_time(report, prometheus):
    def queries(*options):
        asked = []
        with gateway(prometheus.url, lambda request: asked.append(request.form)) as proxy:
            assert report(proxy, "--since=45m", "--step=1m", *options).json["fixed"]
        return asked

    asked = queries()
    long = (
        f["query"] for f in asked if "start" in f or re.search(r"\[2\d{3}(\d{3}m)?s", f["query"])
    )
    wide = [q for q in long if re.search("_(pod|container)_", q) and not re.search("[=!]~", q)]
    wide = [query for query in wide if not re.search("unreadable|:max30m|CronJob", query)]
    wide = [query for query in wide if "pod_info" not in query]  # so few pods are all listed
    assert ["significant_throttle_ratio" in query for query in wide] == [True]
    # For 15 times the workloads, some of them ended. The count varies with where the steps fall.
    assert len(asked) <= 1.5 * len(queries("-n", "alone"))


def test_thousands_of_names_make_a_short_matcher_that_misses_none():
    names = [f"team{n % 40}-web-{n % 300}-5d8f7c9b4-{n:05}" for n in range(4000)]

    pattern = at_least("pod", names).partition("=~")[2].strip('"')

    assert len(pattern) <= 2500
    assert all(re.fullmatch(pattern, name) for name in names)
    assert not re.fullmatch(pattern, "other-web-0")


def test_a_counter_is_read_exactly_in_the_newest_steps(tmp_path):
    history, own = History(), {"namespace": "shop", "pod": "web-0"}
    now, key = int(time.time()), WorkloadKey("", "shop", "Deployment", "web")
    moments = range(now - 300, now + 600)
    history.add(
        "throttlewatch_pod_info", own | {"workload": "web", "workload_kind": key.kind}, 1, moments
    )
    for at in moments:
        history.add("throttlewatch_pod_cpu_usage_seconds_total", own, at - now + 300, [at])

    async def usage(url):
        async with aiohttp.ClientSession() as session:
            prometheus = Prometheus(Direct(session, url, Credentials(), Login(), ""))
            slices = cut(await prometheus.clock(), 120, 10)
            [readings] = (await read_timelines(prometheus, Scope(), {key: 0}, slices))[key].values()
            return {step: reading.usage_seconds[""] for step, reading in readings.items()}

    with VictoriaMetrics(tmp_path) as victoria:
        history.send_to(victoria)
        found = asyncio.run(usage(victoria.url))

    assert len(found) >= 12
    assert found == {step: int(step) - now + 300 for step in found}
