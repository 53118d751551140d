import pytest

from tests.support.pods import container_path, id_of, link_log, pod_path, raw_pod, uid_of

POD, APP, PROXY = pod_path("web"), container_path("web"), container_path("web", "proxy")
RATIO = "pod_cpu_throttle_ratio", "web"


@pytest.fixture
def node(tree, pipeline):
    """A pod with two containers and large totals from before the daemon's start."""
    tree.add(POD, 300, 1000, 900)
    tree.add(APP, 200, 1000, 900)
    tree.add(PROXY, 100, 1000, 900)
    node = pipeline(tree.root, [raw_pod("web", {"app": {}, "proxy": {}})])
    node.step()
    return node


def test_counters_from_before_the_start_are_a_baseline(node):
    scrape = node.step()

    assert scrape[RATIO] == 0
    assert scrape["container_cpu_throttled_periods_total", "web", "app"] == 900


def test_a_calm_sidecar_does_not_dilute_the_pod(tree, node):
    tree.count(APP, 1100, 950)
    tree.count(PROXY, 4000, 900)

    assert node.step()[RATIO] == 0.5


def test_the_pods_own_quota_counts(tree, node):
    tree.count(POD, 1100, 990)

    assert node.step()[RATIO] == 0.9


def test_the_floor_is_judged_for_each_quota(tree, node):
    tree.count(PROXY, 1267, 989)
    tree.count(APP, 4000, 990)

    scrape = node.step()

    assert scrape[RATIO] == pytest.approx(1 / 3)
    assert scrape["pod_cpu_significant_throttle_ratio", "web"] == 0.03


def test_unlimited_is_told_apart_from_unthrottled(tree, node):
    for path in (POD, APP, PROXY):
        tree.limit(path, None)

    scrape = node.step()

    of_pods = [sample.name for sample in scrape.samples if "pod" in sample.labels]
    assert not [name for name in of_pods if "throttl" in name or "limit" in name]
    assert scrape["container_cpu_usage_seconds_total", "web", "app"] == 10


def test_a_counter_reset_starts_from_zero(tree, node):
    tree.count(APP, 10, 4)

    assert node.step()[RATIO] == 0.4


def test_a_changed_quota_keeps_the_window(tree, node):
    tree.count(APP, 1010, 910)
    node.step()
    tree.limit(APP, 150)
    tree.count(APP, 1020, 910)

    scrape = node.step()

    assert (scrape[RATIO], scrape["container_cpu_limit_cores", "web", "app"]) == (0.5, 0.15)


def test_a_restart_continues_the_window_even_if_the_name_comes_late(tree, node):
    tree.count(APP, 1100, 1000)
    node.step()
    tree.remove(APP)
    assert not node.step().find("container_cpu_throttle_ratio", container="app")

    tree.add(container_path("web", run=1), 200, 300, 0)
    assert node.step()["container_cpu_throttle_ratio", "web", id_of("web", run=1)[:12]] == 0

    pod = raw_pod("web", {"app": {}, "proxy": {}})
    pod["status"]["containerStatuses"][0]["containerID"] = f"cri-o://{id_of('web', run=1)}"
    node.set_pods(pod)
    scrape = node.step()
    assert scrape["container_cpu_throttle_ratio", "web", "app"] == 0.25
    assert {s.labels["container"] for s in scrape.find("container_info")} == {"app", "proxy"}


def test_a_removed_pod_loses_its_series(tree, node):
    tree.remove(POD)

    assert not [sample for sample in node.step().samples if "pod" in sample.labels]


def test_of_two_runs_at_once_the_newer_wins(tree, pipeline, tmp_path):
    for run in (1, 0):
        tree.add(container_path("web", run=run), 100 + run)
        link_log(tmp_path / "links", "web", run=run)

    scrape = pipeline(tree.root, links=tmp_path / "links").step()

    assert scrape["container_cpu_limit_cores", "web", "app"] == 0.101


def test_of_two_pods_with_one_name_the_newer_wins(tree, pipeline, tmp_path):
    node = pipeline(tree.root, links=tmp_path / "links")
    for run, uid in enumerate([uid_of("old"), uid_of("new")]):
        tree.add(container_path("db-0", run=run, uid=uid), 100)
        link_log(tmp_path / "links", "db-0", run=run, uid=uid)
        scrape = node.step()

    assert [sample.labels["uid"] for sample in scrape.find("pod_info")] == [uid_of("new")]


def test_measuring_never_waits_for_names(tree, pipeline):
    tree.add(APP, 100)
    tree.add(container_path("web", "pause"))
    node = pipeline(tree.root, [])
    node.step()
    tree.count(APP, 10, 5)

    scrape = node.step()
    assert scrape.pods() == {f"_unknown/{uid_of('web')}"}
    assert scrape["container_cpu_throttle_ratio", uid_of("web"), id_of("web")[:12]] == 0.5

    node.set_pods(raw_pod("web"))
    scrape = node.step()
    assert scrape[RATIO] == 0.5
    assert [sample.labels["container"] for sample in scrape.find("container_info")] == ["app"]


def test_a_container_at_two_paths_counts_once(tree, node):
    tree.add(f"/docker/{'f' * 64}{APP}", 200, 1000, 900)
    node.step()
    for prefix in ("", f"/docker/{'f' * 64}"):
        tree.count(prefix + APP, 1060, 960)

    scrape = node.step()

    assert scrape["container_cpu_throttle_ratio", "web", "app"] == 1
    assert scrape["pod_cpu_significant_throttle_ratio", "web"] == 0  # 120 would pass the floor


@pytest.mark.parametrize("throttled", [APP, f"{APP}/container"])
def test_of_a_scope_and_cruns_child_the_one_that_throttles_counts(tree, pipeline, throttled):
    tree.add(APP, 100)
    tree.add(f"{APP}/container", 100)
    node = pipeline(tree.root, [raw_pod("web")])
    node.step()
    tree.count(throttled, 10, 7)

    assert node.step()["container_cpu_throttle_ratio", "web", "app"] == 0.7


def test_a_sandboxed_pod_is_reported_at_pod_level(tree, pipeline):
    tree.add(POD, 500)
    tree.add(f"{POD}/kata_{'c' * 64}")
    node = pipeline(tree.root, [raw_pod("web")])
    node.step()
    tree.count(POD, 10, 3)

    scrape = node.step()

    assert scrape[RATIO] == 0.3
    assert not scrape.find("container_info")


def test_an_oom_kill_seen_by_the_kernel_and_the_status_is_one(tree, node):
    tree.write(APP, {"memory.events": "oom 1\noom_kill 3\noom_group_kill 1\n"})
    node.step()
    tree.remove(APP)
    tree.add(container_path("web", run=1), 200)
    pod = raw_pod("web", run=1)
    killed = {"reason": "OOMKilled", "containerID": f"containerd://{id_of('web')}"}
    pod["status"]["containerStatuses"][0]["lastState"] = {"terminated": killed}
    node.set_pods(pod)

    scrape = node.step()

    assert scrape["pod_oom_kills_total", "web"] == 1
    assert scrape["container_oom_kills_total", "web", "app"] == 1
