"""`report` on a Prometheus that has only cAdvisor's series, and perhaps kube-state-metrics'."""

import asyncio
import csv
import io
import itertools

import pytest
from aiohttp import web

from tests.history.kubelet_capture import captured_series, page
from tests.history.made_up import History
from tests.support.cluster import write_kubeconfig
from tests.support.programs import eventually, free_port, get
from tests.support.prometheus import Prometheus, VictoriaMetrics, gateway
from throttlewatch.prometheus.scope import PodKey
from throttlewatch.report.cadvisor_owners import guess_workload

PERIODS, THROTTLED = "container_cpu_cfs_periods_total", "container_cpu_cfs_throttled_periods_total"
STACK = {"job": "kubelet", "metrics_path": "/metrics/cadvisor", "node": "n1", "instance": "a:10250"}
CHART = {"job": "kubernetes-nodes-cadvisor", "instance": "n1", "kubernetes_io_os": "linux"}
# The container to blame in the capture, with the kernel's own ratio and limit.
CAPTURED = {
    "busy-100m": ("app", 0.99, 0.1),
    "two-limited": ("hot", 0.99, 0.05),
    "pod-level": (None, 0.94, 0.1),
    "mixed": ("limited", 0.89, 0.05),
    "sidecar": ("proxy", 0.26, 0.1),
    "bursty-500m": ("app", 0.24, 0.5),
    "static-lab-node": ("app", 0.11, 0.1),
}


def fleet():
    """Each cluster is one case."""
    history = History()
    moments = history.hours(1, 0)

    def add(name, labels, value, during=moments):
        for at in during:
            history.add(name, labels, value((at - moments[0]) / 60), [at])

    def limited(pod, throttled, periods=600, minutes=(0, 99), during=moments, **labels):
        """So many periods a minute, of which some are throttled between those minutes."""
        own = {"cluster": "shop", "namespace": "shop", "pod": pod, "container": "app", **STACK}
        a, b = minutes
        add(PERIODS, own | labels, lambda t: periods * t, during)
        add(THROTTLED, own | labels, lambda t: throttled * (min(max(t, a), b) - a), during)

    def state(name, value=1, **labels):
        history.add(name, {"cluster": "shop", "namespace": "shop", **labels}, value, moments)

    for name, labels, first, growth in captured_series():
        add(name, labels | CHART | {"cluster": "lab"}, lambda t, a=first, b=growth: a + 60 * b * t)
    for cluster, target in ("lab", CHART), ("shop", STACK):
        history.add("up", target | {"cluster": cluster}, 1, moments)
    history.add("up", STACK | {"cluster": "shop", "metrics_path": "/metrics/probes"}, 0, moments)
    for service in "kubelet", "old-kubelet":  # one kubelet, scraped twice
        limited("probes-0", 12, 30, service=service)
        for replica in "x2x7k", "b4b4b":
            limited(f"web-5d8f7c9b4-{replica}", 60, service=service)
    limited("brief-0", 540, minutes=(20, 23))
    limited("longer-0", 540, minutes=(20, 29))
    limited("crashing-0", 300, during=moments[:30], id="/first")
    limited("crashing-0", 300, during=moments[30:], id="/second")
    limited("agent-x2x7k", 300)
    limited("backup-29970000-x2x7k", 600, during=moments[10:14], namespace="cron")
    limited("calm-0", 6, namespace="calm")
    limited("calm-0", 6, namespace="calm", container="")
    for replica in "x2x7k", "b4b4b":
        pod = {"pod": f"web-5d8f7c9b4-{replica}"}
        state("kube_pod_owner", **pod, owner_kind="ReplicaSet", owner_name="web-5d8f7c9b4")
        for name, value in ("limits", 0.2), ("requests", 0.1):
            state(
                f"kube_pod_container_resource_{name}", value, **pod, container="app", resource="cpu"
            )
    state(
        "kube_replicaset_owner", replicaset="web-5d8f7c9b4", owner_kind="Rollout", owner_name="web"
    )
    state("kube_pod_owner", pod="agent-x2x7k", owner_kind="DaemonSet", owner_name="agent")
    state("kube_pod_owner", pod="brief-0", owner_kind="<none>", owner_name="<none>")
    return history


@pytest.fixture(scope="module")
def day():
    return fleet()


def firing(document, alert):
    return {each["workload"] for each in document["cadvisor"]["alerts"][alert]["workloads"]}


@pytest.mark.parametrize(("server", "since"), [("prometheus", "7d"), ("victoria", "50m")])
def test_a_real_kubelets_series_give_the_kernels_ratios(report, request, server, since):
    result = report(request.getfixturevalue(server).url, "--cluster=lab", "--since", since)

    rows = result.rows
    assert {name: (row["container"], row["limit_cores"]) for name, row in rows.items()} == {
        name: (container, limit) for name, (container, _, limit) in CAPTURED.items()
    }
    for name, (_, ratio, _) in CAPTURED.items():
        assert rows[name]["present_ratio"] == pytest.approx(ratio, abs=0.06)
    assert firing(result.json, "PodCPUThrottled") == set(CAPTURED)
    assert not firing(result.json, "CPUThrottlingHigh") & {"pod-level", "static-lab-node", "idle"}
    assert result.json["coverage"]["complete"] == (since == "50m")


@pytest.mark.parametrize(("server", "since"), [("prometheus", "55m"), ("victoria", "12h")])
def test_each_rule_has_its_own_ratio_rate_and_for(report, request, server, since):
    url = request.getfixturevalue(server).url

    result = report(url, "--cluster=shop", "-n", "shop", "--since", since)

    assert set(result.rows) == {"web", "brief-0", "longer", "crashing", "agent"}
    assert firing(result.json, "PodCPUThrottled") == {"web", "longer", "crashing", "agent"}
    assert firing(result.json, "CPUThrottlingHigh") == {"probes", "crashing", "agent"}
    assert result.json["cadvisor"]["alerts"]["PodCPUThrottled"]["pod_count"] == 5
    assert (result.rows["longer"]["peak_ratio"], result.rows["longer"]["present_ratio"]) == (0.9, 0)


def test_workloads_come_from_kube_state_metrics_or_else_from_names(report, prometheus):
    result = report(prometheus.url, "--since=55m")

    rows = {name: row for name, row in result.rows.items() if row["cluster"] == "shop"}
    assert {name: row["workload_kind"] for name, row in rows.items()} == {
        "web": "Rollout",
        "agent": "DaemonSet",
        "brief-0": "Pod",
        "longer": "StatefulSet",
        "crashing": "StatefulSet",
        "backup": "CronJob",
    }
    guessed = {each["workload"] for each in result.json["cadvisor"]["guessed_workloads"]}
    assert guessed == {"longer", "crashing", "backup", "probes", *CAPTURED}
    figures = "most_pods", "peak_ratio", "request_cores", "limit_cores", "cause", "running"
    assert [rows["web"][name] for name in figures] == [2, 0.1, 0.1, 0.2, None, True]
    assert (rows["agent"]["limit_cores"], rows["backup"]["running"]) == (None, False)


@pytest.mark.parametrize(
    ("pod", "kind", "name"),
    [
        ("web-api-5d8f7c9b4-x2x7k", "Deployment", "web-api"),
        ("backup-29974455-x2x7k", "CronJob", "backup"),
        ("kafka-2-10", "StatefulSet", "kafka-2"),
        ("node-exporter-x2x7k", "", "node-exporter"),
        ("redis-cache", "", "redis-cache"),
    ],
)
def test_a_pods_name_hints_at_its_workload(pod, kind, name):
    assert guess_workload(PodKey("", "shop", pod))[2:] == (kind, name)


def test_every_format_has_the_counts_and_says_what_needs_the_daemon(report, prometheus):
    results = {
        output: report(prometheus.url, "-n", "shop", "--since=55m", output=output)
        for output in ("table", "markdown", "csv")
    }

    for text in results["table"].out, results["markdown"].out, results["csv"].err:
        assert (
            "CPUThrottlingHigh (25% for 15m) would have fired for 3 workloads (3 pods); 1" in text
        )
        assert "for 10m) would have fired for 4 workloads (5 pods); 2 of" in text
        assert "3 workloads are guessed from pod names" in text
        assert text.count("need the daemon") == 1
    rows = {row["workload"]: row for row in csv.DictReader(io.StringIO(results["csv"].out))}
    verdicts = rows["web"]["would_alert"], rows["web"]["cpu_throttling_high_would_alert"]
    assert (len(rows), verdicts) == (5, ("True", "False"))


def test_no_throttling_is_told_from_missing_series(report, prometheus):
    def without(dropped):
        def drop(request):
            empty = b'{"status": "success", "data": {"result": []}}'
            return (200, empty) if dropped in request.form["query"] else None

        with gateway(prometheus.url, drop) as proxy:
            return report(proxy, "-n", "calm", "--since=55m", output="table")

    assert "No workload was throttled" in without("nothing").out
    assert f"but not {THROTTLED}" in without(THROTTLED).err
    assert f"has no {PERIODS}" in without(PERIODS).err
    assert "incomplete" in without('container=""').out
    assert report(prometheus.url, "-n", "cron", "--since=55m").json["coverage"]["complete"]
    assert "namespace typo in this time; check -n" in report(prometheus.url, "-n", "typo").err
    assert "it has: lab, shop" in report(prometheus.url, "--cluster=typo").err
    assert "no throttlewatch pods" in report(prometheus.url, "--source=daemon").err


def test_a_cluster_without_the_daemon_is_not_passed_over(report, tmp_path):
    history = History()
    history.pod("calm", "calm", 0, history.hours(1, 0), cluster="eu")
    for at in history.hours(1, 0):
        for name, cluster in itertools.product((PERIODS, THROTTLED), ("eu", "us")):
            labels = {"cluster": cluster, "namespace": "shop", "pod": "web-0", "container": "app"}
            history.add(name, labels, at * 10, [at])
    history.series.sort(key=lambda series: str(series[1]))
    history.write_blocks(tmp_path)

    with Prometheus(tmp_path) as server:
        both = report(server.url, "--since=30m", output="table")
        assert "web" in report(server.url, "--since=30m", "--cluster=us").rows
        assert len(report(server.url, "--since=30m", "--source=cadvisor").json["workloads"]) == 2

    assert ("incomplete" in both.out, "left out: us." in both.err) == (True, True)


def test_the_kubelets_page_as_both_usual_charts_scrape_it(report, tmp_path):
    series, scrapes = list(captured_series()), itertools.count()
    drops = [
        {"source_labels": ["__name__"], "regex": "container_spec.*", "action": "drop"},
        {"source_labels": ["id", "pod"], "regex": ".+;", "action": "drop"},
    ]
    with gateway("", lambda _: (200, page(series, 100 * next(scrapes)))) as kubelet:

        def job(cluster, labels, **more):
            target = {"targets": [kubelet[7:]], "labels": labels | {"cluster": cluster}}
            return {"job_name": cluster, "static_configs": [target], **more}

        jobs = [job("stack", STACK, metric_relabel_configs=drops), job("chart", CHART)]
        with Prometheus(tmp_path, scrape_configs=jobs) as server:
            eventually(lambda: len(server.query("sum_over_time(up[1m]) > 3")) == 2)
            rows = report(server.url, "--since=1m").json["workloads"]

    assert {(r["cluster"], r["workload"]): (r["container"], r["limit_cores"]) for r in rows} == {
        (cluster, name): (container, limit if cluster == "chart" else None)
        for name, (container, _, limit) in CAPTURED.items()
        for cluster in ("stack", "chart")
    }


async def test_discovery_prefers_a_server_with_cadvisors_series(report, prometheus, tmp_path):
    """A stand-in for the API server, since a real one does not proxy to loopback."""
    spec = {"ports": [{"name": "web", "port": 9090}]}
    services = [
        {"metadata": {"name": "prometheus-k8s", "namespace": name}, "spec": spec} for name in "ab"
    ]

    async def answer(request):
        place, _, path = request.path_qs.partition("/proxy")
        if not path:
            return web.json_response({"items": services})
        server = prometheus if "/namespaces/b/" in place else empty
        reply = await asyncio.to_thread(get, server.url + path, data=await request.read() or None)
        return web.Response(status=reply[0], body=reply[2])

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    runner, port = web.AppRunner(app), free_port()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    config = write_kubeconfig(tmp_path / "config", f"http://127.0.0.1:{port}", {"token": "t"})
    with VictoriaMetrics(tmp_path) as empty:
        result = await asyncio.to_thread(report, None, "--kubeconfig", config, "--since=30m")
    await runner.cleanup()

    assert "busy-100m" in result.rows
    assert "b/prometheus-k8s" in result.err
