"""Four daemons, as one cluster and as three. A new signal goes into `made_up_node`."""

import contextlib
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.dashboards import grafana_data
from tests.dashboards.boards import CLUSTERS, LOOKALIKE, ODD
from tests.dashboards.viewer import Viewer
from tests.support.clock import jump_until, with_jumping_clock
from tests.support.daemon import Daemon
from tests.support.pods import container_path, pod_path, raw_node, raw_pod, resources, write_pods
from tests.support.programs import eventually
from tests.support.prometheus import Prometheus
from tests.support.trees import Capture, FakeTree
from throttlewatch.kube.model.trials import RESULT_ANNOTATION, TRIAL_ANNOTATION, Result


def captured_node(name, directory):
    """Return the daemon's options, and a function that advances the counters."""
    directory.mkdir()
    capture = Capture(name, directory)
    pods = json.loads(capture.pods.read_text())["items"]
    for pod in pods:
        # The captures hold the same pods.
        pod["metadata"]["namespace"] = name
    path = write_pods(directory / "pods.json", *pods)
    options = ["--path.cgroup", capture.root, "--path.pods", path, "--path.node", capture.node]
    return options, lambda: capture.show(1)


def made_up_node(directory, cluster, alertmanager, stack):
    """What the captures lack: the API, pushes, a Deployment, annotations and rare settings."""
    tree = FakeTree(directory / "cgroup")
    cluster.request("POST", "/api/v1/nodes", raw_node("made-up", kernel="5.4.0"))
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d8f", "uid": "1"}
    counts = {ODD: (1000, 900), LOOKALIKE: (1000, 800)}
    for name, annotations, periods in [
        ("web-hot", {"throttlewatch/plan": "off", "throttlewatch/max-limit": "2"}, (1000, 500)),
        (
            "web-tolerant",
            {"throttlewatch/threshold": "0.5", "throttlewatch/max-delay": "1s"},
            (1000, 300),
        ),
        (
            "web-idle",
            {TRIAL_ANNOTATION: "{}", RESULT_ANNOTATION: Result("app", 200, 50).text},
            (9, 3),
        ),
    ]:
        pod = raw_pod(
            name,
            {"app": resources("100m", "200m")},
            namespace="dashboards",
            spec={"nodeName": "made-up"},
            annotations=annotations,
            labels={"pod-template-hash": "5d8f", "team": "a" if name == "web-hot" else "b"},
            ownerReferences=[owner | {"controller": True}],
        )
        pod["spec"]["containers"][0]["readinessProbe"] = {"tcpSocket": {"port": 80}}
        running = {"running": {"startedAt": "2020-01-01T00:00:00Z"}}
        pod["status"]["containerStatuses"][0]["state"] = running
        uid = cluster.create_pod(pod)
        tree.add(pod_path(name, uid))
        container = container_path(name, uid=uid)
        counts[container] = periods
    spec = {"nodeName": "made-up", "resources": resources("100m", "200m")}
    uid = cluster.create_pod(raw_pod("pod-level", namespace="dashboards-more", spec=spec))
    pod_level = pod_path("pod-level", uid)
    tree.add(pod_level, 200)
    tree.count(pod_level, 0, 0)
    bursty = raw_pod(
        "bursty",
        {"app": resources("100m", "200m")},
        namespace="dashboards-more",
        spec={"nodeName": "made-up"},
    )
    bursty = container_path("bursty", uid=cluster.create_pod(bursty))
    tree.add(bursty, 200)
    owners = [
        {"apiVersion": "batch/v1", "kind": "Job", "name": "batch", "uid": "2", "controller": True}
    ]
    job = raw_pod(
        "batch-x", namespace="dashboards-more", spec={"nodeName": "made-up"}, ownerReferences=owners
    )
    uid = cluster.create_pod(job)
    run = container_path("batch-x", uid=uid), pod_path("batch-x", uid)
    tree.add(run[0], 200)
    rivals = {}
    for name in "victim", "hog":
        spec = {"nodeName": "made-up"}
        pod = raw_pod(name, {"app": resources("100m")}, namespace="dashboards-more", spec=spec)
        uid = cluster.create_pod(pod)
        rivals[name] = pod_path(name, uid), container_path(name, uid=uid)
        for path in rivals[name]:
            tree.add(path)

    def wait(seconds):
        line = f"avg10=0.00 avg60=0.00 avg300=0.00 total={seconds * 10**6}\n"
        tree.write(rivals["victim"][1], {"cpu.pressure": f"some {line}full {line}"})

    wait(0)
    saturated = "/saturated"
    tree.add(saturated, 500)  # it stalls for the other half of each period
    memory = {f"memory.{name}": "1048576\n" for name in ("current", "min", "low", "high", "max")}

    def oom(path, kills):
        events = f"low 0\nhigh 0\nmax 0\noom {kills}\noom_kill {kills}\noom_group_kill 0\n"
        tree.write(path, {"memory.events": events})

    for path in counts:
        tree.add(path, 200)
        tree.write(path, {"cpu.max.burst": "5000\n", "memory.stat": "inactive_file 0\n", **memory})
        tree.write(path, {"cpu.stat.local": "throttled_usec 0\n"})
        oom(path, 0)

    def advance():
        for path, (periods, throttled) in counts.items():
            tree.count(path, periods, throttled)
        oom(container, 1)
        for path in run:
            tree.remove(path)
        wait(300)
        tree.count(rivals["hog"][0], 100_000, 0)
        for path in (pod_level, bursty):
            tree.count(path, 500, 100)
        stack.enter_context(tree.bursting(pod_level, bursty))
        tree.count(saturated, 500, 500)
        stack.enter_context(tree.bursting(saturated, every=1))

    return [
        *("--path.cgroup", tree.root, "--host-cgroups", "always"),
        *("--kubeconfig", cluster.kubeconfig, "--node-name", "made-up", "--labels.allow=team"),
        *("--alertmanager.url", f"http://{alertmanager}"),
    ], advance


def scrape_configs(daemons, refusing):
    """Each daemon is scraped twice, as if its replacement were already running."""

    def target(address, node, instance):
        return {"targets": [address], "labels": {"node": node, "instance": instance}}

    addresses = {node: f"127.0.0.1:{daemon.port}" for node, daemon in daemons.items()}
    ours = [target(at, n, f"{n}-{age}") for n, at in addresses.items() for age in ("old", "new")]
    ours.append(target(refusing, "dead", "dead"))
    return [
        {"job_name": "throttlewatch", "honor_labels": True, "static_configs": ours},
        {"job_name": "other", "static_configs": [target(refusing, "dead", "other")]},
    ]


def fleet_configs(daemons, refusing):
    """Clusters with the same names for everything. In 007 the names have each other's values."""

    def swap(label, one, other):
        steps = [(one, "swapping"), (other, one), ("swapping", other)]
        return [
            {"source_labels": [label], "regex": old, "target_label": label, "replacement": new}
            for old, new in steps
        ]

    captures = ("v1-cgroupfs", "v2-memqos")
    swaps = [*swap("node", *captures), *swap("namespace", *captures)]
    swaps += swap("pod", "web-hot", "web-idle")
    addresses = {node: f"127.0.0.1:{daemon.port}" for node, daemon in daemons.items()}
    return [
        {
            "job_name": f"cluster-{name}",
            "honor_labels": True,
            "metric_relabel_configs": swaps if name == "007" else [],
            "static_configs": [
                {
                    "targets": [at],
                    "labels": {"cluster": name, "job": "throttlewatch", "node": n, "instance": n},
                }
                for n, at in (addresses | {"dead": refusing}).items()
            ],
        }
        for name in CLUSTERS
    ]


def at_a_complete_moment(prometheus, needed, copies):
    """On a busy machine scrapes time out. Look at a past moment at which none had."""
    complete = " and ".join(
        [
            'min(up{node!="dead"}) == 1',
            *(f"count(group by (cluster, instance) ({name})) >= {copies}" for name in needed),
        ]
    )

    def look():
        # Scrapes that began before this moment have ended.
        viewer = Viewer(prometheus, time.time() - 2.5)
        return viewer if viewer.run({"expr": complete}, {}) else None

    return eventually(look, 90)


@pytest.fixture(scope="module")
def installing():
    """Ask for it before the viewers, so that npm runs while they wait for data."""
    with ThreadPoolExecutor() as pool:
        yield {v: pool.submit(grafana_data.install, v) for v in grafana_data.VERSIONS}


@pytest.fixture(params=grafana_data.VERSIONS, ids="grafana-{}".format)
def library(request, installing):
    return installing[request.param].result()


@pytest.fixture
def viewer(viewers):
    """One cluster, with no `cluster` label."""
    return viewers["viewer"]


@pytest.fixture
def fleet(viewers):
    return viewers["fleet"]


@pytest.fixture(scope="module")
def viewers(tmp_path_factory, cluster):
    directory = tmp_path_factory.mktemp("dashboards")
    with contextlib.ExitStack() as servers, contextlib.ExitStack() as stack:
        # Bound and not listening: a port of our own that refuses every connection.
        closed = servers.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))
        refusing = f"127.0.0.1:{closed.getsockname()[1]}"
        nodes = {n: captured_node(n, directory / n) for n in ("v1-cgroupfs", "v2-memqos")}
        nodes["made-up"] = made_up_node(directory, cluster, refusing, stack)
        daemons = {
            name: Daemon(
                directory, *options, "--sample.slow-interval=200ms", env=with_jumping_clock()
            )
            for name, (options, _) in nodes.items()
        }
        blind = Daemon(directory, "--path.cgroup", FakeTree(directory / "no-pods").root)
        for daemon in (blind, *daemons.values()):
            stack.enter_context(daemon)

        def drifted():
            scrapes = [daemon.scrape() for daemon in daemons.values()]
            names = "pod_cgroup_drift", "container_cgroup_drift"
            return all(any(scrape.find(name) for scrape in scrapes) for name in names)

        jump_until(drifted, *daemons.values(), wall_clock_too=False)
        configs = scrape_configs(daemons | {"blind": blind}, refusing)
        prometheus = servers.enter_context(Prometheus(directory, scrape_configs=configs))
        (directory / "fleet").mkdir()
        configs = fleet_configs(daemons | {"blind": blind}, refusing)
        fleet = Prometheus(directory / "fleet", interval="2s", scrape_configs=configs)
        servers.enter_context(fleet)

        def wait_for_scrapes(selector, scrapes):
            ready = f"count by (instance) (count_over_time(({selector})[1m:500ms]) >= {scrapes})"
            eventually(lambda: len(prometheus.query(ready)) == 2 * len(daemons))

        wait_for_scrapes('throttlewatch_container_oom_kills_total{namespace!~"_.*"}', 4)
        # Counters must be seen before they rise, and the fleet is scraped less often.
        seen = 'count(count_over_time(up{node!="dead"}[1m]) >= 2)'
        eventually(lambda: fleet.query(f"{seen} == {len(CLUSTERS) * (len(daemons) + 1)}"))
        for _, advance in nodes.values():
            advance()
        wait_for_scrapes("throttlewatch_pod_cpu_significant_throttle_ratio > 0", 6)
        advised = [f"throttlewatch_{at}_cpu_recommended_limit_cores" for at in ("pod", "container")]
        advised += ["throttlewatch_container_cpu_noisy_neighbor_cores"]
        for name in advised:
            eventually(lambda n=name: prometheus.query(n), 90)
        bounded = 'throttlewatch_pod_cpu_worst_quota_cores{advice="upper_bound"}'
        eventually(lambda: len(prometheus.query(bounded)) >= 2)
        needed = [bounded, *advised, "throttlewatch_container_cpu_required_limit_cores"]
        needed.append("throttlewatch_run_duration_seconds")
        viewers = {
            "viewer": at_a_complete_moment(prometheus, needed, copies=2),
            "fleet": at_a_complete_moment(fleet, needed, copies=len(CLUSTERS)),
        }
        stack.close()  # the viewers look at a past moment, so the daemons can go
        yield viewers
