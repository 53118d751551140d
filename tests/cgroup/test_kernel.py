import os

import pytest
from structlog.testing import capture_logs

from tests.support.pods import container_path, pod_path, raw_pod, write_atomically
from tests.support.programs import eventually
from throttlewatch.cgroup import discovery
from throttlewatch.cgroup.mounts import find_mounts
from throttlewatch.errors import UserError

APP = container_path("web")


def test_files_that_a_kernel_lacks_are_absent_and_no_error(tree, pipeline):
    tree.add(APP, 100)
    node = pipeline(tree.root, [raw_pod("web")])

    scrape = node.step()

    assert scrape["container_cpu_limit_cores", "web"] == 0.1
    assert not scrape.find("container_memory_working_set_bytes")
    assert not scrape.find("container_oom_kills_total")
    assert node.kernel.health().read_errors == {}


def test_v2_files_become_seconds_cores_and_bytes(tree, pipeline):
    tree.add(APP)
    pressure = "some avg10=0.00 avg60=0.00 avg300=0.00 total=3000000\n"
    files = {
        "cpu.max": "5000 20000\n",
        "cpu.max.burst": "2000\n",
        "cpu.weight": "35\n",
        "cpu.stat.local": "throttled_usec 1500000\n",
        "cpu.pressure": pressure,
        "memory.current": "1000\n",
        "memory.stat": "anon 1\ninactive_file 300\n",
        "memory.max": "4096\n",
        "memory.high": "max\n",
        "memory.min": "0\n",
        "memory.low": "512\n",
        "memory.events": "low 0\nhigh 7\nmax 9\noom 2\noom_kill 6\noom_group_kill 2\n",
        "memory.pressure": pressure.replace("3000000", "500000"),
    }
    tree.write(APP, files)

    scrape = pipeline(tree.root, [raw_pod("web")]).step()

    expected = {
        "cpu_limit_cores": 0.25,
        "cpu_burst_allowance_seconds": 0.002,
        "cpu_weight": 35,
        "cpu_shares": None,
        "cpu_held_seconds_total": 1.5,
        "cpu_pressure_waiting_seconds_total": 3,
        "memory_working_set_bytes": 700,
        "memory_limit_bytes": 4096,
        "memory_high_bytes": None,
        "memory_min_bytes": 0,
        "memory_low_bytes": 512,
        "oom_kills_total": 2,
        "memory_pressure_waiting_seconds_total": 0.5,
    }
    assert {name: scrape.get(f"container_{name}", "web") for name in expected} == expected


@pytest.mark.parametrize("content", ["", "banana\n", "-5\n", "1" * 100_000])
def test_a_bad_file_costs_its_reading_only_and_is_logged_once(tree, pipeline, content):
    tree.add(APP, 100)
    tree.write(APP, {"memory.max": content, "memory.low": "5\n"})
    node = pipeline(tree.root, [raw_pod("web")])

    with capture_logs() as logs:
        node.step()
        scrape = node.step()

    assert scrape.get("container_memory_limit_bytes", "web") is None
    assert scrape["container_memory_low_bytes", "web"] == 5
    assert node.kernel.health().read_errors.keys() == {"memory.max"}
    assert node.kernel.health().read_errors["memory.max"] >= 2
    assert [entry["path"] for entry in logs] == [f"{tree.root}{APP}/memory.max"]


def test_an_unreadable_limit_does_not_cost_the_ratio(tree, pipeline):
    tree.add(APP, 100)
    tree.write(APP, {"cpu.max": "?\n"})
    node = pipeline(tree.root, [raw_pod("web")])
    node.step()
    tree.count(APP, 10, 5)

    scrape = node.step()

    assert scrape["pod_cpu_throttle_ratio", "web"] == 0.5
    assert scrape.get("container_cpu_limit_cores", "web") is None


@pytest.mark.parametrize(
    "content",
    [
        "",
        "usage_usec 9\nnr_periods 1",
        "usage_usec 9\nnr_periods 1\nnr_throttled 1\nthrottled_usec 2",
    ],
)
def test_a_cut_counter_file_is_not_taken_for_a_reset(tree, pipeline, content):
    tree.add(APP, 100, 1000, 1000)
    node = pipeline(tree.root, [raw_pod("web")])
    node.step()

    tree.write(APP, {"cpu.stat": content})
    assert node.step().get("pod_cpu_throttle_ratio", "web") is None

    tree.count(APP, 1010, 1001)
    assert node.step()["pod_cpu_throttle_ratio", "web"] == 0.1


@pytest.mark.parametrize("cpu", ["cpu", "cpu,cpuacct", "cpuacct,cpu"])
def test_v1_controllers_together_or_apart_and_at_other_paths(tmp_path, pipeline, cpu):
    name = f"kubepods-pod{'a' * 32}.slice:cri-containerd:{'b' * 64}"
    elsewhere = f"system.slice/containerd.service/{name}"
    usage = f"cpuacct/{elsewhere}" if cpu == "cpu" else f"{cpu}/{name}"
    files = {
        f"{cpu}/{name}/cpu.stat": "nr_periods 4\nnr_throttled 2\nthrottled_time 500000000\n",
        f"{cpu}/{name}/cpu.cfs_quota_us": "25000\n",
        f"{cpu}/{name}/cpu.cfs_period_us": "50000\n",
        f"{cpu}/{name}/cpu.shares": "512\n",
        f"{usage}/cpuacct.usage": "3000000000\n",
        f"memory/{elsewhere}/memory.limit_in_bytes": "8192\n",
        f"unified/{name}/cpu.stat": "usage_usec 1\n",
        f"unified/{name}/cpu.pressure": "some avg10=0.00 total=2000000\n",
    }
    for path, text in files.items():
        write_atomically(tmp_path / path, text)

    scrape = pipeline(tmp_path).step()

    assert scrape["container_cpu_usage_seconds_total"] == 3
    assert scrape["container_cpu_throttled_seconds_total"] == 0.5
    assert scrape["container_cpu_limit_cores"] == 0.5
    assert scrape["container_cpu_shares"] == 512
    assert scrape["container_memory_limit_bytes"] == 8192
    assert scrape["container_cpu_pressure_waiting_seconds_total"] == 2


def test_the_unified_half_of_a_hybrid_system_is_refused(tmp_path):
    write_atomically(tmp_path / "cpu/cpu.shares", "1024\n")
    write_atomically(tmp_path / "unified/cgroup.controllers", "")

    with pytest.raises(UserError, match="hybrid"):
        find_mounts(str(tmp_path / "unified"))


def test_host_quotas_show_only_without_pods_unless_asked(tree, pipeline):
    tree.add("/system.slice/backup.service", 200)
    tree.add("/system.slice/ssh.service")
    auto, always = pipeline(tree.root), pipeline(tree.root, host_cgroups="always")

    assert [sample.labels for sample in auto.step().find("container_cpu_usage_seconds_total")] == [
        {"namespace": "_host", "pod": "/system.slice/backup.service", "container": "backup.service"}
    ]

    tree.add(pod_path("web"))
    assert not auto.step().find("pod_cpu_throttle_ratio", namespace="_host")
    assert always.step().find("pod_cpu_throttle_ratio", namespace="_host")


def test_any_directory_name_stays_text(tree, pipeline):
    tree.add(os.fsdecode(b'/a"b\\c\n\x1b[31m\xff'), 100)

    (sample,) = pipeline(tree.root).step().find("container_cpu_limit_cores")

    assert sample.labels["container"] == 'a"b\\c\\n\\x1b[31m\\udcff'


def test_what_lies_past_the_limits_is_counted(tree, pipeline, monkeypatch):
    tree.add("/d" * (discovery.MAX_DEPTH + 1), 100)
    deep = pipeline(tree.root)
    assert not deep.step().samples
    assert deep.kernel.health().left_out == 1

    tree.remove("/d")
    monkeypatch.setattr(discovery, "MAX_DIRECTORIES", 3)
    for name in "abcde":
        tree.add(f"/{name}", 100)
    wide = pipeline(tree.root)
    assert len(wide.step().find("container_cpu_limit_cores")) == 3
    assert wide.kernel.health().left_out == 2


def test_the_next_sample_sees_a_real_cgroup_replaced_by_another(real_node, pipeline):
    """The parent's link count stays the same, so only the removal can give it away."""
    first = real_node.container("web", 100)
    node = pipeline(real_node.root, links=real_node.links)
    for _ in range(7):
        node.step()

    real_node.sandbox.remove(first)
    real_node.container("web", 200, name="other")

    found = node.step().find("container_cpu_limit_cores")
    assert [(sample.labels["container"], sample.value) for sample in found] == [("other", 0.2)]


def test_descriptors_are_held_on_the_real_kernel_and_given_back(real_node, pipeline):
    def held():
        links = (f"/proc/self/fd/{number}" for number in os.listdir("/proc/self/fd"))
        return [link for link in links if real_node.sandbox.name in os.path.realpath(link)]

    real_node.container("web", 100)
    node = pipeline(real_node.root, host_cgroups="never")
    node.step()
    counters = [link for link in held() if os.path.realpath(link).endswith("/cpu.stat")]
    assert len(counters) == 3

    real_node.sandbox.remove(pod_path("web"))
    node.step()
    assert [link for link in held() if os.path.realpath(link).endswith("/cpu.stat")] == []
    node.close()
    eventually(lambda: held() == [])


@pytest.mark.parametrize(
    ("events", "incidents"),
    [
        ("oom 3\noom_kill 4\noom_group_kill 1\n", 1),
        ("oom 1\noom_kill 4\noom_group_kill 0\n", 1),
        ("oom 2\noom_kill 9\n", 2),
        ("oom 0\noom_kill 1\noom_group_kill 0\n", 1),  # by the node's OOM killer
    ],
)
def test_oom_kills_count_incidents_and_not_processes(tree, pipeline, events, incidents):
    tree.add(APP, 100)
    tree.write(APP, {"memory.events": events})

    scrape = pipeline(tree.root, [raw_pod("web")]).step()

    assert scrape["container_oom_kills_total", "web"] == incidents
