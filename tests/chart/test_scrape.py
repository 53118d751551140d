"""The monitors' relabelling and the documented scrape config, on a real Prometheus."""

import re

import yaml

from tests.chart.helm import render
from tests.support.operator import snake_case
from tests.support.pods import container_path, pod_path, raw_pod, write_pods
from tests.support.programs import ROOT, eventually, free_port
from tests.support.prometheus import Prometheus


def as_the_operator_would(endpoint, port):
    """The operator sets these labels first, and then applies the monitor's own rules."""
    labels = {
        "__meta_kubernetes_pod_node_name": "node-1",
        "job": "watch/tw-throttlewatch",
        "namespace": "watch",
        "pod": "tw-throttlewatch-abcde",
        "container": "throttlewatch",
        "service": "tw-throttlewatch",
        "endpoint": "metrics",
    }
    return {
        "job_name": "monitor",
        "honor_labels": endpoint["honorLabels"],
        "metrics_path": endpoint["path"],
        "static_configs": [{"targets": [f"127.0.0.1:{port}"], "labels": labels}],
        "relabel_configs": [snake_case(rule) for rule in endpoint["relabelings"]],
    }


def assert_labels_are_the_workloads(prometheus):
    def labels(name):
        ((found, _),) = eventually(lambda: prometheus.query(name))
        del found["__name__"]
        return found

    target = {"job": "throttlewatch", "node": "node-1", "instance": "node-1"}
    pod = target | {"namespace": "shop", "pod": "web"}
    assert labels("throttlewatch_pod_cpu_throttle_ratio") == pod
    assert labels("throttlewatch_container_cpu_throttle_ratio") == pod | {"container": "app"}
    assert labels("up == 1") == target


def documented(key):
    page = (ROOT / "docs/install.md").read_text()
    return yaml.safe_load(re.search(f"```yaml\n{key}:\n(.*?)```", page, re.DOTALL)[1])


def start_daemon(tmp_path, tree, serve):
    tree.add(pod_path("web"), 100)
    tree.add(container_path("web"), 100)
    pods = write_pods(tmp_path / "pods.json", raw_pod("web"))
    return serve("--path.cgroup", tree.root, "--path.pods", pods)


def test_a_monitor_keeps_pod_labels_and_adds_none_of_the_exporters(tmp_path, stack, tree, serve):
    endpoint = render().endpoint
    job = as_the_operator_would(endpoint, start_daemon(tmp_path, tree, serve).port)

    assert_labels_are_the_workloads(stack.enter_context(Prometheus(tmp_path, scrape_configs=[job])))
    assert render({"prometheus": {"monitor": {"enabled": True}}}).endpoint == endpoint


def test_the_documented_job_keeps_pod_labels(tmp_path, stack, tree, serve):
    (job,) = documented("scrape_configs")
    objects = render(operator=False)
    # Debian builds Prometheus without Kubernetes discovery, so its labels are given here.
    key, value = job.pop("kubernetes_sd_configs")[0]["selectors"][0]["label"].split("=")
    labels = {
        "__meta_kubernetes_pod_node_name": "node-1",
        "__meta_kubernetes_pod_container_port_name": objects.container["ports"][0]["name"],
    }
    port = start_daemon(tmp_path, tree, serve).port
    job["static_configs"] = [{"targets": [f"127.0.0.1:{port}"], "labels": labels}]

    assert objects.pod["metadata"]["labels"][key] == value
    assert_labels_are_the_workloads(stack.enter_context(Prometheus(tmp_path, scrape_configs=[job])))


def test_the_documented_rules_for_a_shared_job_change_only_our_targets(
    tmp_path, stack, tree, serve
):
    def target(name, port):
        labels = {
            "__meta_kubernetes_pod_label_app_kubernetes_io_name": name,
            "__meta_kubernetes_pod_node_name": "node-1",
        }
        return {"targets": [f"127.0.0.1:{port}"], "labels": labels | attached}

    attached = {"namespace": "watch", "pod": "scraped", "container": "scraped"}
    port, other = start_daemon(tmp_path, tree, serve).port, free_port()
    job = {
        "job_name": "shared",
        "honor_labels": True,
        "static_configs": [target("throttlewatch", port), target("other", other)],
        "relabel_configs": documented("relabel_configs"),
    }
    prometheus = stack.enter_context(Prometheus(tmp_path, scrape_configs=[job]))

    assert_labels_are_the_workloads(prometheus)
    ((labels, _),) = eventually(lambda: prometheus.query("up == 0"))
    assert labels == attached | {
        "__name__": "up",
        "job": "shared",
        "instance": f"127.0.0.1:{other}",
    }
