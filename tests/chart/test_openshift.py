"""The values for OpenShift, with its user workload monitoring imitated on a real Prometheus.

That Prometheus has overrideHonorLabels and enforcedNamespaceLabel (cluster-monitoring-operator,
assets/prometheus-user-workload/prometheus.yaml), which the operator's pkg/namespacelabeler applies.
"""

import json
import re
import time

from tests.chart.helm import render
from tests.chart.test_scrape import as_the_operator_would
from tests.dashboards.viewer import Viewer
from tests.support.alertmanager import Alertmanager, Webhook
from tests.support.daemon import run
from tests.support.pods import container_path, raw_pod, resources, uid_of, write_pods
from tests.support.programs import eventually
from tests.support.prometheus import Prometheus

SELECTOR = re.compile(r"(?<![\w:])((?:\w+:)?throttlewatch_[\w:]+|ALERTS|up|process_\w+)\b(\{?)")


def enforced(spec):
    def confined(match):
        return f'{match[1]}{{namespace="watch"{"," if match[2] else "}"}'

    for rule in (rule for group in spec["groups"] for rule in group["rules"]):
        rule["expr"] = SELECTOR.sub(confined, rule["expr"])
        rule.setdefault("labels", {})["namespace"] = "watch"
    return spec


def test_the_pod_stays_within_its_scc():
    objects = render({"tlsSecret": {"enabled": True, "secretName": "tls"}}, variant="openshift")
    scc, spec = objects.one("SecurityContextConstraints"), objects.pod["spec"]

    assert objects.pod["metadata"]["annotations"] == {
        "openshift.io/required-scc": scc["metadata"]["name"]
    }
    kinds = {key for volume in spec["volumes"] for key in volume} - {"name"}
    assert kinds | {"projected"} == set(scc["volumes"])  # the token's volume is added at admission
    assert spec["securityContext"]["runAsUser"] > 0
    assert spec["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}


def assert_the_commands_tell_them_apart(url):
    def ask(*words):
        done = run(*words, "--prometheus", url, "--since=1m", "-ojson", env={"HOME": "/none"})
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def namespaces(*options):
        return sorted(each["namespace"] for each in ask("report", *options)["workloads"])

    eventually(lambda: namespaces() == ["bank", "ci-1", "shop"])
    assert namespaces("-nbank") == ["bank"]
    plan = ask("plan", "-nbank")
    assert [each["namespace"] for each in plan["changes"] + plan["unchanged"]] == ["bank"]
    assert ask("explain", "bank/web")["pod"]["namespace"] == "bank"


def assert_the_dashboards_tell_them_apart(prometheus, objects):
    files = (each["data"].popitem() for each in objects if each["kind"] == "ConfigMap")
    boards = {name.split("-")[-1].removesuffix(".json"): json.loads(text) for name, text in files}
    viewer = Viewer(prometheus, time.time(), boards)

    def shown(board, title, **chosen):
        rows = viewer.panel(board, title, job=["throttlewatch"], **chosen)
        return sorted(labels["exported_namespace"] for labels, _ in rows)

    assert shown("cluster", "Most throttled pods now") == ["bank", "ci-1", "shop"]
    assert shown("workload", "CPU limit to change", exported_namespace=["bank"]) == ["bank"]
    assert not re.search(r"\bnamespace\b", json.dumps(boards))


def test_alerts_name_the_pods_own_namespace_and_outlive_the_daemon(tmp_path, stack, tree, serve):
    alerting = {"for": "0s", "keepFiringFor": "0s", "excludeNamespaces": ["ci-.*"]}
    alerting |= {name: {"enabled": True} for name in ("oomKill", "memoryNearLimit", "drift")}
    objects = render({"alerting": alerting}, variant="openshift")
    pods, paths = [], []
    for namespace in ("shop", "bank", "ci-1"):  # the same name in each
        pod = raw_pod(namespace, {"app": resources(limits="100m")}, namespace=namespace)
        pods.append(pod | {"metadata": pod["metadata"] | {"name": "web"}})
        paths.append(container_path(namespace, uid=uid_of(namespace)))
        tree.add(paths[-1], 100)
    stack.enter_context(tree.bursting(*paths))
    names = write_pods(tmp_path / "pods.json", *pods)
    daemon = serve("--path.cgroup", tree.root, "--path.pods", names, "--sample.window=2s")
    job = as_the_operator_would(objects.endpoint, daemon.port)
    last = {"target_label": "namespace", "replacement": "watch"}
    job["relabel_configs"].append(last)
    job |= {"honor_labels": False, "metric_relabel_configs": [last]}
    (tmp_path / "rules").write_text(json.dumps(enforced(objects.one("PrometheusRule")["spec"])))
    server = stack.enter_context(Alertmanager(tmp_path, stack.enter_context(Webhook())))
    config = {"scrape_configs": [job], "rule_files": ["rules"], "alerting": server.in_prometheus}
    prometheus = stack.enter_context(Prometheus(tmp_path, **config))

    def saying(text):
        alerts = [a for a in server.alerts() if text in a["annotations"]["description"]]
        return len(alerts) > 1 and {a["labels"]["exported_namespace"]: a for a in alerts}

    alerts = eventually(lambda: saying("The 100m CPU limit of container app"))
    assert alerts.keys() == {"shop", "bank"}
    assert alerts["shop"]["annotations"]["command"] == "throttlewatch explain 'shop/web'"
    assert "Pod shop/web " in alerts["shop"]["annotations"]["summary"]

    assert_the_commands_tell_them_apart(prometheus.url)
    assert_the_dashboards_tell_them_apart(prometheus, objects)

    daemon.stop()

    assert eventually(lambda: saying("when last measured")).keys() == {"shop", "bank"}
