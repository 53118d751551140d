"""A stand-in for the Prometheus Operator, which neither Debian nor conda-forge packages.

It runs a real Prometheus for one Prometheus object. The API server does the selecting.
"""

import contextlib
import json
import re
import signal
import urllib.parse

from tests.support.programs import ROOT
from tests.support.prometheus import Prometheus
from tests.support.threads import repeating

CRDS = ROOT / "tests/chart/operator-crds.yaml"
API = "/apis/monitoring.coreos.com/v1"
RECEIVER = {"namespace": "monitoring", "name": "alertmanager-operated", "port": "http-web"}


def stock_prometheus(release="kps", name=None, namespace="monitoring", **spec):
    """With the selectors that kube-prometheus-stack gives it by default."""
    selectors = {}
    for kind in "podMonitor", "serviceMonitor", "rule":
        selectors[f"{kind}Selector"] = {"matchLabels": {"release": release}}
        selectors[f"{kind}NamespaceSelector"] = {}
    spec = selectors | {"retention": "10d", "alerting": {"alertmanagers": [RECEIVER]}} | spec
    return {
        "apiVersion": "monitoring.coreos.com/v1",
        "kind": "Prometheus",
        "metadata": {"name": name or release, "namespace": namespace},
        "spec": {key: value for key, value in spec.items() if value is not None},
    }


def snake_case(rule):
    return {re.sub("[A-Z]", lambda m: f"_{m[0].lower()}", key): rule[key] for key in rule}


def _query(selector):
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for each in selector.get("matchExpressions", ()):
        key, values = each["key"], ",".join(each.get("values", ()))
        forms = {"Exists": key, "DoesNotExist": f"!{key}"}
        terms.append(forms.get(each["operator"]) or f"{key} {each['operator'].lower()} ({values})")
    return "?" + urllib.parse.urlencode({"labelSelector": ",".join(terms)})


def selected(read, server, kind):
    """The objects that a Prometheus object takes. `read` gets a path from the API server."""
    spec, plural = server["spec"], "prometheusrules" if kind == "rule" else f"{kind.lower()}s"
    if f"{kind}Selector" not in spec:
        return []
    names = [server["metadata"]["namespace"]]
    if (where := spec.get(f"{kind}NamespaceSelector")) is not None:
        names = [
            each["metadata"]["name"] for each in read(f"/api/v1/namespaces{_query(where)}")["items"]
        ]
    found = read(f"{API}/{plural}{_query(spec[f'{kind}Selector'])}")["items"]
    return [each for each in found if each["metadata"]["namespace"] in names]


class Operator(contextlib.ExitStack):
    def __init__(
        self, read, directory, address_of, alertmanager, interval="1s", host="127.0.0.1", every=0.5
    ):
        """`address_of` gives where a pod is reached, or None."""
        super().__init__()
        self._read, self._directory, self._address_of = read, directory, address_of
        self._alertmanager, self._interval, self._every = alertmanager, interval, every
        self.prometheus = Prometheus(directory, host=host)
        self._command, self._written = self.prometheus.command, None

    def __enter__(self):
        super().__enter__()
        self._reconcile()
        self.callback(self.prometheus.kill)
        self.enter_context(repeating(self._reconcile, every=self._every))
        return self

    def _reconcile(self):
        server = self._read(f"{API}/namespaces/monitoring/prometheuses/kps")
        spec = server["spec"]
        jobs, targets = [], {}
        for monitor in selected(self._read, server, "podMonitor"):
            jobs.append(self._job(monitor, spec))
            targets = self._targets(monitor)
        rules = [g for each in selected(self._read, server, "rule") for g in each["spec"]["groups"]]
        config = {
            "global": {"scrape_interval": self._interval, "evaluation_interval": self._interval},
            "scrape_configs": jobs,
            "rule_files": ["rules.json"],
        }
        if RECEIVER in spec.get("alerting", {}).get("alertmanagers", ()):
            config["alerting"] = self._alertmanager.in_prometheus
        command = [*self._command, f"--storage.tsdb.retention.time={spec['retention']}"]
        files = {
            "prometheus.yml": config,
            "rules.json": {"groups": rules},
            "targets.json": targets or [],
        }
        if (files, command) == self._written:
            return
        for name, content in files.items():
            (self._directory / f"{name}.new").write_text(json.dumps(content))
            (self._directory / f"{name}.new").replace(self._directory / name)
        if self._written and self._written[1] == command:
            self.prometheus.process.send_signal(signal.SIGHUP)
        else:
            if self._written:
                self.prometheus.stop()
            self.prometheus.command = command
            self.prometheus.start()
        self._written = files, command

    def _job(self, monitor, spec):
        [endpoint] = monitor["spec"]["podMetricsEndpoints"]
        job = {
            "job_name": "podMonitor/{namespace}/{name}/0".format(**monitor["metadata"]),
            "honor_labels": endpoint["honorLabels"] and not spec.get("overrideHonorLabels"),
            "file_sd_configs": [{"files": ["targets.json"]}],
            "relabel_configs": [*map(snake_case, endpoint["relabelings"])],
            "metric_relabel_configs": [*map(snake_case, endpoint.get("metricRelabelings", ()))],
        }
        if label := spec.get("enforcedNamespaceLabel"):
            last = {"target_label": label, "replacement": monitor["metadata"]["namespace"]}
            job["relabel_configs"].append(last)
        return job | ({"scrape_timeout": t} if (t := endpoint.get("scrapeTimeout")) else {})

    def _targets(self, monitor):
        [namespace] = monitor["spec"]["namespaceSelector"]["matchNames"]
        path = f"/api/v1/namespaces/{namespace}/pods{_query(monitor['spec']['selector'])}"
        return [
            {
                "targets": [address],
                "labels": {
                    "__meta_kubernetes_pod_node_name": pod["spec"]["nodeName"],
                    "namespace": namespace,
                    "pod": pod["metadata"]["name"],
                    "container": "throttlewatch",
                },
            }
            for pod in self._read(path)["items"]
            if (address := self._address_of(pod))
        ]
