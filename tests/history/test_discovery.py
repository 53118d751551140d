"""Finding Prometheus among a real API server's Services, and querying it through that server."""

import asyncio
import contextlib

import pytest
from aiohttp import web

from tests.history.made_up import History, shop_day
from tests.kube.test_portforward import forward
from tests.support.cluster import Cluster, write_kubeconfig
from tests.support.network import ADDRESS, private_network
from tests.support.pods import raw_pod
from tests.support.programs import eventually, free_port, get
from tests.support.prometheus import Prometheus, VictoriaMetrics, gateway
from throttlewatch.prometheus.services import recognize

NAME, COMPONENT = "app.kubernetes.io/name", "app.kubernetes.io/component"


def demand_tenant(request):
    return None if request.headers["X-Scope-OrgID"] == "shop" else (401, b"no org id")


def service(name, labels, ports, namespace="monitoring", **spec):
    ports = [{"name": key, "port": number} for key, number in ports.items()]
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"metadata": metadata, "spec": {"ports": ports, **spec}}


@pytest.mark.parametrize(
    ("name", "labels", "ports", "expected"),
    [
        (
            "kps-kube-prometheus-stack-prometheus",
            {"app": "kube-prometheus-stack-prometheus"},
            {"reloader-web": 8080, "http-web": 9090},
            "9090",
        ),
        ("prometheus-operated", {"operated-prometheus": "true"}, {"web": 9090}, "9090"),
        ("prometheus-k8s", {}, {"web": 9090, "reloader-web": 8080}, "9090"),
        ("metrics-server", {NAME: "prometheus", COMPONENT: "server"}, {"http": 80}, "80"),
        ("query", {NAME: "thanos-query"}, {"grpc": 10901, "http": 9090}, "9090"),
        ("t-query", {NAME: "thanos", COMPONENT: "query"}, {"http": 9090}, "9090"),
        ("vmsingle-stack", {NAME: "vmsingle"}, {"http": 8429}, "8429"),
        ("vm-server", {NAME: "victoria-metrics-single"}, {"http": 8428}, "8428"),
        ("select", {"app": "vmselect"}, {"http": 8481}, "8481/select/0/prometheus"),
        ("m-gw", {NAME: "mimir", COMPONENT: "gateway"}, {"http-metrics": 80}, "80/prometheus"),
        ("mimir-query-frontend", {}, {"grpc": 9095, "http-metrics": 8080}, "8080/prometheus"),
        ("thanos-query-grpc", {NAME: "thanos", COMPONENT: "query"}, {"grpc": 10901}, None),
        ("prometheus-operator", {NAME: "prometheus-operator"}, {"https": 8443}, None),
        ("kps-coredns", {"app": "kube-prometheus-stack-coredns"}, {"http-metrics": 9153}, None),
        ("loki-query-frontend", {NAME: "loki", COMPONENT: "query-frontend"}, {"http": 80}, None),
        ("mimir-ingester", {NAME: "mimir", COMPONENT: "ingester"}, {"http-metrics": 80}, None),
    ],
)
def test_the_usual_services_are_known(name, labels, ports, expected):
    found = recognize(service(name, labels, ports))

    assert (found and f"{found.target.port}{found.prefixes[0]}") == expected


async def test_a_port_forward_is_used_where_the_proxy_is_blocked(report, tmp_path):
    """There is no kubelet here, so a stand-in for the API server forwards the port."""
    shop_day().write_blocks(tmp_path)
    server = Prometheus(tmp_path)
    found = service("prometheus-k8s", {}, {"web": 9090}, selector={"app": "prometheus"})
    found["spec"]["ports"][0]["targetPort"] = "web"
    pod = raw_pod("ready", status={"conditions": [{"type": "Ready", "status": "True"}]})

    async def answer(request):
        lists = {"services": [found], "pods": [raw_pod("starting"), pod]}
        if items := lists.get(request.path.rpartition("/")[2]):
            return web.json_response({"items": items})
        return web.json_response({"kind": "Status", "message": "no route to host"}, status=503)

    app = web.Application()
    app.router.add_get("/api/v1/namespaces/monitoring/pods/ready/portforward", forward)
    app.router.add_get("/{path:.*}", answer)
    runner, port = web.AppRunner(app), free_port()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    config = write_kubeconfig(tmp_path / "config", f"http://127.0.0.1:{port}", {"token": "t"})
    options = "--kubeconfig", config, "--since=1h", "--header=X-Scope-OrgID: shop"
    with server, gateway(server.url, demand_tenant) as url:
        web_port = {"name": "web", "containerPort": int(url.rpartition(":")[2])}
        pod["spec"]["containers"][0]["ports"] = [web_port]
        result = await asyncio.to_thread(report, None, *options)
    await runner.cleanup()

    assert "web" in result.rows


def test_without_a_kubeconfig_or_with_a_login_it_asks_for_the_url(report):
    assert "no kubeconfig to find Prometheus with; give --prometheus" in report(None).err
    assert "--header-file needs --prometheus" in report(None, "--header-file=a").err
    assert "Impersonate-User needs --prometheus" in report(None, "--header=Impersonate-User: a").err


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    new = tmp_path_factory.mktemp
    with contextlib.ExitStack() as stack:
        stack.enter_context(private_network())
        cluster = stack.enter_context(Cluster(new("cluster")))
        hour, directory = History(), new("young")
        hour.pod("young-0", "young", 0.5, hour.hours(1, 0))
        hour.write_blocks(directory)
        young = Prometheus(directory, host=ADDRESS, options=["--web.route-prefix=/prometheus"])
        young.ready = lambda: get(f"{young.url}/prometheus/-/ready")[0] == 200
        locked = VictoriaMetrics(new("locked"), ["-httpAuth.username=sre"], ADDRESS)
        old = VictoriaMetrics(new("old"), ["-http.pathPrefix=/select/0/prometheus"], ADDRESS)
        old.url += "/select/0/prometheus"
        servers = {"empty": Prometheus(new("empty"), host=ADDRESS), "young": young}
        servers |= {"locked": locked, "old": old}
        cluster.ports = {name: stack.enter_context(each).port for name, each in servers.items()}
        cluster.old_url = old.url
        shop_day().send_to(old)
        yield cluster


@pytest.fixture
def publish(cluster):
    """Makes a Service for one of the servers, or with no endpoint."""
    paths = []

    def add(namespace, name, server=None, labels=None):
        cluster.namespace(namespace)
        base = f"/api/v1/namespaces/{namespace}"
        cluster.request("POST", f"{base}/services", service(name, labels, {"http": 80}, namespace))
        paths.append(f"{base}/services/{name}")
        if server:
            pod = f"{name}-{free_port()}"
            ips = {"podIP": ADDRESS, "podIPs": [{"ip": ADDRESS}]}
            cluster.create_pod(raw_pod(pod, namespace=namespace, status=ips))
            target = {"kind": "Pod", "namespace": namespace, "name": pod}
            subset = {
                "addresses": [{"ip": ADDRESS, "targetRef": target}],
                "ports": [{"name": "http", "port": cluster.ports[server]}],
            }
            endpoints = {"metadata": {"name": name}, "subsets": [subset]}
            cluster.request("POST", f"{base}/endpoints", endpoints)

    yield add
    for path in paths:
        cluster.request("DELETE", path)


def test_the_service_with_our_series_and_the_longest_history_wins(report, cluster, publish):
    def found(*options):
        return report(None, "--kubeconfig", cluster.kubeconfig, "--since=11h", *options)

    assert "found no Service of Prometheus" in found().err
    publish("monitoring", "thanos-query")
    publish("mimir", "mimir-query-frontend", "locked")
    failed = found()
    assert failed.status == 1
    assert "cannot reach monitoring/thanos-query:80 by proxy: " in failed.err
    assert "-n mimir port-forward service/mimir-query-frontend 9090:80`" in failed.err

    publish("monitoring", "prometheus-server", "empty")
    assert "It has no current throttlewatch series" in found().err

    publish("team", "prometheus-operated", "young")
    young = found()
    assert "Using Prometheus at team/prometheus-operated:80/prometheus," in young.err
    assert list(young.rows) == ["young"]

    publish("vm", "select", "old", {NAME: "vmselect"})
    before = report(cluster.old_url, "--since=11h").rows
    old = found()
    assert "Using VictoriaMetrics at vm/select:80/select/0/prometheus," in old.err
    assert "Also with throttlewatch series: team/prometheus-operated:80" in old.err
    assert old.rows in (before, report(cluster.old_url, "--since=11h").rows)
    assert list(found("--prometheus-service=team/prometheus-operated").rows) == ["young"]


def test_a_service_that_the_user_names(report, cluster, publish):
    def named(text):
        return report(None, "--kubeconfig", cluster.kubeconfig, "--prometheus-service", text)

    publish("own", "metrics", "young")

    assert "young" in named("own/metrics:http/prometheus").rows
    assert "NAMESPACE/NAME:PORT/PATH" in named("own/metrics").err
    assert "has no port 81; its ports are: 80" in named("own/metrics:81").err
    assert '"typo" not found' in named("own/typo").err


def test_a_tenant_reaches_a_service_and_no_secret_does(report, cluster, publish, monkeypatch):
    monkeypatch.setenv("THROTTLEWATCH_PROMETHEUS_HEADERS", "X-Api-Key: hidden")
    monkeypatch.setenv("THROTTLEWATCH_PROMETHEUS_BEARER_TOKEN", "hidden")
    options, sent = ("--kubeconfig", cluster.kubeconfig, "--since=1h"), set()

    def mimir(request):
        sent.update(map(str.lower, request.headers))
        return demand_tenant(request)

    with gateway(cluster.old_url.removesuffix("/prometheus"), mimir, host=ADDRESS) as url:
        cluster.ports["tenants"] = int(url.rpartition(":")[2])
        publish("tenants", "mimir-query-frontend", "tenants")

        assert "(no org id); give a tenant with --header" in report(None, *options).err
        assert "web" in report(None, *options, "--header=X-Scope-OrgID: shop").rows
    assert not sent & {"authorization", "x-api-key"}


def test_the_documented_permissions_are_enough(report, cluster, publish):
    publish("monitoring", "prometheus-k8s", "young")
    cluster.kubectl("-n", "monitoring", "create", "serviceaccount", "sre")
    token = cluster.kubectl("-n", "monitoring", "create", "token", "sre").strip()
    config = cluster.kubeconfig_for("sre", {"token": token})

    def grant(name, *rule):
        cluster.kubectl("-n", "monitoring", "create", "role", name, *rule)
        binding = "rolebinding", name, f"--role={name}", "--serviceaccount=monitoring:sre"
        cluster.kubectl("-n", "monitoring", "create", *binding)

    assert "you may not list Services" in report(None, "--kubeconfig", config).err
    grant("find", "--verb=list", "--resource=services")
    eventually(lambda: '"services/proxy"' in report(None, "--kubeconfig", config).err)
    grant("query", "--verb=get", "--resource=services/proxy")
    eventually(lambda: '"young"' in report(None, "--kubeconfig", config).out)
