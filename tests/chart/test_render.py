"""What the templates make of good values."""

import json
import re

import pytest

from tests.chart.helm import CHART, OPERATOR_KINDS, every_variant, nested, render
from throttlewatch.cli.options.alerts import check_alert_options
from throttlewatch.cli.serve import serve
from throttlewatch.daemon.settings import Settings

HOSTILE = "x\"' #: {{ fail 1 }} $(NODE_NAME) $$ \\ é\n---\nkind: Secret\nhostPID: true"


def as_the_kubelet_passes(text):
    return re.sub(r"\$\$|\$\(\w+\)", lambda m: "$" if m[0] == "$$" else "expanded", text)


def options_of(objects):
    command, *arguments = map(as_the_kubelet_passes, objects.container["args"])
    assert command == "serve"
    options = serve.make_context("serve", arguments).params
    check_alert_options(Settings(**{k: v for k, v in options.items() if not k.startswith("log_")}))
    return options


@every_variant
def test_the_pod_is_unprivileged_and_serve_takes_its_arguments(variant):
    objects = render(variant=variant)
    spec, container = objects.pod["spec"], objects.container

    assert not {"hostPID", "hostNetwork", "hostIPC", "initContainers"} & spec.keys()
    assert spec["securityContext"]["runAsNonRoot"]
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    assert all(mount["readOnly"] for mount in container["volumeMounts"])
    host_paths = {volume["hostPath"]["path"] for volume in spec["volumes"] if "hostPath" in volume}
    assert host_paths == {"/sys/fs/cgroup", "/var/log/containers"}
    assert container["resources"]["limits"].keys() == {"memory"}
    assert container["resources"]["requests"].keys() == {"cpu", "memory"}
    assert spec["nodeSelector"]["kubernetes.io/os"] == "linux"

    options = options_of(objects)
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    assert options["web_listen_address"].port == container["ports"][0]["containerPort"]
    assert options["path_cgroup"] == mounts["cgroup"]
    assert options["path_container_logs"] == mounts["container-logs"]
    assert options["api"] == spec["automountServiceAccountToken"] == (variant != "no-api")
    assert {str(path) for name, path in options.items() if name.endswith("_file") and path} == {
        f"{mounts[volume['name']]}/{item['path']}"
        for volume in spec["volumes"]
        for item in volume.get("secret", {}).get("items", [])
    }


def test_the_charts_defaults_are_the_daemons():
    ours, plain = options_of(render()), serve.make_context("serve", []).params

    differing = {name for name in plain if ours[name] != plain[name]}
    assert differing == {"web_listen_address", "path_cgroup", "path_container_logs"}


def test_alert_values_reach_the_daemon():
    options = options_of(render(variant="pod-monitor"))

    assert (options["sample_interval"], options["sample_window"]) == (0.5, 150)
    assert (options["alert_threshold"], options["alert_min_rate"]) == (0.1, 0)
    assert (options["alert_for"], options["alert_keep_firing_for"]) == (0, 3600)
    assert options["alert_exclude_namespace"] == ("batch", "123")
    assert options["alert_host_cgroups"]


def test_a_pushed_alert_gets_the_severity_and_both_sets_of_labels():
    alerting = {"severity": "page", "annotationWait": "1m", "labels": {"a": "b", "cluster": "x"}}
    objects = render({"alerting": alerting}, variant="push")
    options = options_of(objects)

    assert (options["alert_severity"], options["alert_annotation_wait"]) == ("page", 60)
    assert options["alertmanager_label"] == (("a", "b"), ("cluster", "production"))
    [*_, own] = objects.one("PrometheusRule")["spec"]["groups"]
    for rule in own["rules"]:
        assert rule["labels"] == {"severity": "warning", "a": "b", "cluster": "x"}


@pytest.mark.parametrize(
    ("variant", "rule", "replicas"),
    [("default", True, 0), ("push", False, 2), ("no-api", False, 0)],
)
def test_the_alert_is_delivered_one_way_at_most(variant, rule, replicas):
    objects = render({"prometheusRule": {"enabled": True}}, variant=variant)

    groups = objects.one("PrometheusRule")["spec"]["groups"]
    assert ("PodCPUThrottled" in [r.get("alert") for g in groups for r in g["rules"]]) == rule
    assert len(options_of(objects)["alertmanager_url"]) == replicas


@pytest.mark.parametrize(
    ("variant", "operator", "kinds"),
    [
        ("default", True, {"PodMonitor", "PrometheusRule"}),
        ("default", False, set()),
        ("pod-monitor", False, {"PodMonitor", "PrometheusRule"}),
        ("service-monitor-tls", True, {"ServiceMonitor", "PrometheusRule"}),
        ("annotations", True, set()),
    ],
)
def test_the_operators_kinds_follow_its_api(variant, operator, kinds):
    assert render(variant=variant, operator=operator).kinds() & set(OPERATOR_KINDS) == kinds


def test_probes_and_the_monitor_follow_tls():
    objects = render(variant="service-monitor-tls")

    for probe in "startupProbe", "readinessProbe", "livenessProbe":
        assert objects.container[probe]["httpGet"]["scheme"] == "HTTPS"
    assert objects.endpoint["scheme"] == "https"
    assert objects.endpoint["tlsConfig"] == {
        "serverName": "tw-throttlewatch.watch.svc",
        "ca": {"secret": {"name": "throttlewatch-tls", "key": "ca.crt"}},
    }


def test_labels_cannot_detach_the_pods_from_their_selectors():
    clash = {"app.kubernetes.io/name": "other", "app.kubernetes.io/instance": "other"}
    objects = render({"podLabels": clash, "commonLabels": clash}, variant="service-monitor-tls")

    service = objects.one("Service")
    for selector, target in [
        (objects.one("DaemonSet")["spec"]["selector"]["matchLabels"], objects.pod),
        (objects.one("NetworkPolicy")["spec"]["podSelector"]["matchLabels"], objects.pod),
        (service["spec"]["selector"], objects.pod),
        (objects.one("ServiceMonitor")["spec"]["selector"]["matchLabels"], service),
    ]:
        assert selector.items() <= target["metadata"]["labels"].items()


@pytest.mark.parametrize(("version", "mode"), [("1.30.9", None), ("1.31.2-eks-1", "IfPossible")])
def test_mounts_are_recursively_read_only_where_kubernetes_can(version, mode):
    mounts = render(None, f"--kube-version={version}").container["volumeMounts"]

    assert {mount.get("recursiveReadOnly") for mount in mounts} == {mode}


def test_each_dashboard_is_in_a_config_map_unchanged():
    maps = [item for item in render() if item["kind"] == "ConfigMap"]

    files = sorted(path.read_text() for path in CHART.glob("dashboards/*.json"))
    assert files
    assert sorted(text for item in maps for text in item["data"].values()) == files
    assert {item["metadata"]["labels"]["grafana_dashboard"] for item in maps} == {"1"}


def test_hostile_strings_stay_text():
    def rendered(text):
        values = {
            "podAnnotations": {"note": text},
            "daemonsetAnnotations": {"note": text},
            "serviceAccount": {"annotations": {"note": text}},
            "dashboards": {"annotations": {"note": text}},
            "hostPaths": {"cgroup": f"/{text}"},
            "env": {"NOTE": text},
            "extraArgs": [text],
            **nested("prometheus.podMonitor.relabelings", [{"replacement": text}]),
        }
        objects = render(values, variant="push")
        container = objects.container
        container["args"] = [as_the_kubelet_passes(argument) for argument in container["args"]]
        container["env"][-1]["value"] = as_the_kubelet_passes(container["env"][-1]["value"])
        return json.dumps(objects)

    assert rendered(HOSTILE) == rendered("PLAIN").replace("PLAIN", json.dumps(HOSTILE)[1:-1])


@pytest.mark.parametrize("name", ["123", "true", "null"])
def test_names_that_look_like_other_types_stay_text(name):
    objects = render({"fullnameOverride": name, "namespaceOverride": name})

    assert objects.one("ClusterRoleBinding")["subjects"] == [
        {"kind": "ServiceAccount", "name": name, "namespace": name}
    ]
    assert {item["metadata"].get("namespace", name) for item in objects} == {name}
    assert all(item["metadata"]["name"].startswith(name) for item in objects)


def test_one_value_gives_the_lean_set():
    assert options_of(render({"metrics": {"lean": True}}))["metrics_lean"]
    assert "--metrics.lean" not in render().container["args"]
