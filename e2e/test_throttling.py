"""One set of pods is throttled and then stilled. Tests that ask for `stilled` come last."""

import pytest

from e2e.workloads import container, deployment, pod
from tests.support.programs import eventually
from tests.support.prometheus import Prometheus

COUNTERS = ("periods_total", "throttled_periods_total", "throttled_seconds_total")


@pytest.fixture(scope="module")
def pods(namespace):
    """The name of each pod by its `app` label."""
    namespace.apply(
        deployment("starved", container("spin", cpu="50m")),
        pod(
            "shared",
            container("spin", "one"),
            container("spin", "two"),
            resources={"limits": {"cpu": "60m"}},
        ),
        # Under emulation, starting a container would exhaust a smaller limit for seconds.
        pod("healthy", container("burst 2 100", cpu="2", requests={"cpu": "50m"})),
    )
    eventually(lambda: len(namespace.get("pods")["items"]) == 3, every=0.5)
    namespace.wait_ready()
    metadata = [item["metadata"] for item in namespace.get("pods")["items"]]
    return {each["labels"]["app"]: each["name"] for each in metadata}


@pytest.fixture(scope="module")
def throttled(pods):
    return {pods["starved"], "shared"}


@pytest.fixture(scope="module")
def firing(namespace, throttled, daemon):
    """A scrape from when both throttled pods have their Event, and a window has passed."""
    periods = ("container_cpu_periods_total", "healthy", "app")
    eventually(lambda: daemon.scrape()[periods] > 150, 90, every=1)
    eventually(lambda: set(notes(namespace, "CPUThrottled")) >= throttled, 120, every=1)
    return daemon.scrape()


@pytest.fixture(scope="module")
def stilled(namespace, pods, firing):
    namespace.signal("STOP", *pods.values())


def notes(namespace, reason):
    return {event["regarding"]["name"]: event["note"] for event in namespace.events(reason)}


def ratios(scrape, namespace):
    found = scrape.find("pod_cpu_significant_throttle_ratio", namespace=namespace.name)
    return {sample.labels["pod"]: sample.value for sample in found}


def test_throttled_pods_are_found_by_name(firing, namespace, pods):
    assert ratios(firing, namespace) == {
        pods["starved"]: pytest.approx(1, abs=0.3),
        "shared": pytest.approx(1, abs=0.3),
        "healthy": 0,
    }
    assert firing["container_cpu_limit_cores", pods["starved"], "app"] == 0.05
    assert firing.get("pod_info", pods["starved"], workload="starved", workload_kind="Deployment")


def test_a_pod_level_limit_is_blamed(firing):
    assert firing.get("pod_cpu_worst_quota_cores", "shared", level="pod") == 0.06


def test_a_healthy_pod_is_measured_and_stays_quiet(firing, namespace):
    assert firing["pod_cpu_throttle_ratio", "healthy"] < 0.05
    assert "healthy" not in notes(namespace, "CPUThrottled")


def test_kubectl_describe_shows_the_event(firing, namespace, throttled):
    for name in throttled:
        lines = namespace.kubectl("describe", "pod", name).splitlines()

        assert ["Warning", "CPUThrottled"] in [line.split()[:2] for line in lines]


def test_prometheus_on_the_host_scrapes_the_daemon(firing, daemon, namespace, throttled, tmp_path):
    query = f'throttlewatch_pod_cpu_throttle_ratio{{namespace="{namespace.name}"}} > 0.5'

    with Prometheus(tmp_path, daemon.port, interval="3s") as prometheus:
        assert set(eventually(lambda: prometheus.by_pod(query), 60)) == throttled


def test_the_daemon_reads_this_kind_of_cgroup_without_errors(firing, node):
    filesystem = node.shell("stat -f -c %T /sys/fs/cgroup").strip()
    [build] = firing.find("exporter_build_info")

    assert filesystem == {2: "cgroup2fs", 1: "tmpfs"}[node.cgroup_version]
    assert build.labels["cgroup_version"].removeprefix("v") == str(node.cgroup_version)
    assert firing["exporter_api_up"] == 1
    assert [sample for sample in firing.find("exporter_read_errors_total") if sample.value] == []


def test_the_daemon_runs_unprivileged(release, node):
    [state] = release.pod()["status"]["containerStatuses"]
    identifier = state["containerID"].partition("://")[2]
    [process] = node.processes(identifier)
    lines = [line.split() for line in node.shell(f"cat {process}/status").splitlines()]
    status = {name.rstrip(":"): values for name, *values in lines}
    mounts = [line.split() for line in node.shell(f"cat {process}/mounts").splitlines()]
    modes = {mount[1]: mount[3][:2] for mount in mounts}
    spaces = node.shell(f"readlink {process}/ns/{{net,pid}} /proc/1/ns/{{net,pid}}").split()

    assert state["restartCount"] == 0
    assert set(status["Uid"] + status["Gid"]) == {"65534"}
    assert {int(status[name][0], 16) for name in ("CapEff", "CapPrm", "CapBnd")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])
    assert len(set(spaces)) == 4
    for path in ("/", "/host/sys/fs/cgroup", "/host/var/log/containers"):
        assert modes[path] == "ro", path


def test_counters_equal_cadvisors(stilled, node, daemon, namespace, pods):
    """cAdvisor serves old samples, so only counters that stand still can be equal."""
    quotas = [(name, "") for name in pods.values()] + [(pods["starved"], "app"), ("healthy", "app")]
    keys = [(counter, *quota) for counter in COUNTERS for quota in quotas]
    ours, theirs = {}, {}

    def agree():
        cadvisor, scrape = node.cadvisor(namespace.name), daemon.scrape()
        for key in keys:
            counter, name, inner = key
            theirs[key] = cadvisor[f"container_cpu_cfs_{counter}", name, inner]
            series = (f"container_cpu_{counter}", name, inner)
            ours[key] = scrape[series if inner else (f"pod_cpu_{counter}", name)]
        return ours == pytest.approx(theirs, rel=0, abs=1e-5)

    try:
        eventually(agree, 90, every=3)
    finally:
        print("throttlewatch:", ours, "cAdvisor:", theirs, sep="\n")

    assert ours["throttled_periods_total", "shared", ""] > 50
    assert ours["throttled_periods_total", pods["starved"], "app"] > 50


def test_an_event_tells_when_throttling_ends(stilled, namespace, throttled):
    eventually(lambda: set(notes(namespace, "CPUThrottlingEnded")) >= throttled, 90, every=1)

    for reason in ("CPUThrottled", "CPUThrottlingEnded"):
        names = [event["regarding"]["name"] for event in namespace.events(reason)]
        assert sorted(names) == sorted(throttled)
