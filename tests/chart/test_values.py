"""Bad values are refused by name, and every value is in the schema and the docs."""

import json
import re

import pytest
import yaml

from tests.chart.helm import CHART, nested, render, template
from tests.support.programs import ROOT

SCHEMA = json.loads((CHART / "values.schema.json").read_text())
DEFAULTS = yaml.safe_load((CHART / "values.yaml").read_text())

# Required by a template, whose message names the way to upgrade.
ADDED = (
    *("metrics", "openshift", "excludeVirtualNodes", "prometheusRule.namespaceLabel"),
    *("alerting.scope", "alerting.annotationWait", "alerting.severity"),
)


def leaves(schema=SCHEMA, prefix=""):
    """Yield each value's path, and whether null is refused for it."""
    assert schema["additionalProperties"] is False, f"{prefix} lets misspelt keys through"
    for key, inner in schema["properties"].items():
        if "properties" in inner:
            yield from leaves(inner, f"{prefix}{key}.")
        else:
            yield prefix + key, key in schema.get("required", []) or prefix + key in ADDED


def refusal(values, variant="default"):
    result = template(values, variant=variant)
    assert result.returncode != 0
    return result.stderr


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("hostNetwork", True),
        ("alerting.treshold", 0.1),
        ("alerting.threshold", 5),
        ("alerting.threshold", "5%"),
        ("alerting.threshold", None),
        ("alerting.mode", "both"),
        ("alerting.for", 10),
        ("alerting.for", ""),
        ("alerting.for", "30s5m"),
        ("alerting.severity", "{{ $value }}"),
        ("alerting.labels", {"team": 1}),
        ("alerting.excludeNamespaces", [""]),
        ("alerting.runbookUrl", "https://wiki.example/{{ $value }}"),
        ("alertmanager.urls", ["alertmanager:9093"]),
        ("alertmanager.urls", ["https://user:secret@alertmanager"]),
        ("alertmanager.labels.cluster", "a\nb"),
        ("fullnameOverride", "a\nb: c"),
        ("image.repository", "throttlewatch:1.0"),
        ("image.digest", "abc"),
        ("api.enabled", "false"),
        ("podLabels", {"team": 1}),
        ("prometheus.podMonitor.enabled", "yes"),
        ("livenessProbe.periodSeconds", 0),
        ("updateStrategy.rollingUpdate.maxSurge", 1),
    ],
)
def test_a_malformed_value_is_refused_by_name(path, value):
    message = refusal(nested(path, value))

    assert "schema" in message
    assert path.rpartition(".")[2] in message


@pytest.mark.parametrize(
    ("variant", "path", "value", "advice"),
    [
        ("default", "alerting.mode", "push", "list every Alertmanager replica"),
        ("push", "alerting.scope", "workload", "group by workload in Alertmanager"),
        ("push", "alerting.mode", "rules", "only with alerting.mode=push"),
        ("push", "alertmanager.basicAuth.secretName", "both", "keep one"),
        ("push", "alertmanager.tls.keyItem", "", "secretName, certItem and keyItem"),
        ("push", "alertmanager.labels", {"pod": "x"}, "alertmanager.labels.pod"),
        ("push", "alertmanager.resendInterval", "2h", "use 1s to 1h"),
        ("default", "alerting.for", "367d", "use 0s to 366d"),
        ("default", "alerting.annotationWait", "367d", "use 0s to 366d"),
        ("default", "alerting.labels", {"severity": "page"}, "set alerting.severity"),
        ("default", "alerting.labels", {"workload": "x"}, "choose another name"),
        ("default", "alerting.labels", {"__name__": "x"}, "choose another name"),
        ("push-basic-auth", "alertmanager.basicAuth.username", "", "both username and secretName"),
        ("pod-monitor", "prometheus.monitor.enabled", True, "scrape every pod twice"),
        ("pod-monitor", "prometheus.podMonitor.scrapeTimeout", "1m", "longer than its interval"),
        ("default", "tlsSecret.enabled", True, "needs tlsSecret.secretName"),
        ("default", "tlsSecret.secretName", "tls", "TLS is off"),
        ("default", "serviceAccount.create", False, "default account"),
        ("default", "env.NODE_NAME", "one", "the same node"),
        ("default", "sample.interval", "1m1ms", "use 10ms to 1m"),
        ("default", "sample.window", "2d", "use 100ms to 1d"),
        ("default", "sample.window", "999ms", "shorter than sample.interval"),
    ],
)
def test_a_contradiction_is_refused_with_the_fix(variant, path, value, advice):
    assert advice in refusal(nested(path, value), variant)


@pytest.mark.parametrize("path", ADDED)
def test_a_value_that_an_older_release_lacks_is_asked_for_with_the_way_to_upgrade(path):
    message = refusal(nested(path, None))

    assert path in message
    assert "--reset-then-reuse-values" in message


def test_every_value_that_may_be_null_can_be():
    def has_default(path):
        value = DEFAULTS
        for key in path.split("."):
            value = value.get(key)
        return value is not None

    nulls = [f"--set={path}=null" for path, needed in leaves() if not needed and has_default(path)]

    assert not re.search(r"<nil>|%!|null", json.dumps(render(None, *nulls).pod))


def test_every_value_is_documented():
    section = (ROOT / "docs/configuration.md").read_text().partition("\n## Chart values\n")[2]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)

    assert set(re.findall(r"`(.*?)`", " ".join(cells))) == {path for path, _ in leaves()}


@pytest.mark.parametrize("alert", ["memoryNearLimit", "memoryHigh", "drift"])
def test_an_alert_that_the_lean_set_cannot_raise_is_refused(alert):
    values = {"metrics": {"lean": True}, "alerting": {alert: {"enabled": True}}}

    assert f"alerting.{alert} can never fire with metrics.lean" in refusal(values)
