"""The cluster's name, from the chart to the daemon's JSON and the command in an alert."""

import json
import subprocess

import pytest

from tests.alerting.scenarios import HEAVY, one_container
from tests.alerting.test_same_verdicts import STEP, as_input, promtool_test, run_daemon
from tests.chart.helm import render
from tests.support.alertmanager import render_rules
from tests.support.pods import container_path
from tests.support.programs import get

ODD = 'it\'s $(id) `id` "namespace" {{ $value }} \\ <é>'


def test_the_rules_take_the_series_name_then_the_external_one_then_the_charts(tmp_path):
    rules = tmp_path / "rules.yaml"
    rules.write_text(render_rules(clusterName=ODD))

    def case(name, on_the_series, external):
        verdicts, series = run_daemon(
            lambda scene: one_container(scene, HEAVY) and None, labels={"cluster": name}
        )
        (alert,) = verdicts[20 * 60 // STEP]
        script = f'throttlewatch() {{ printf "%s\\n" "$@"; }}; {alert.annotations["command"]}'
        words = subprocess.run(["sh", "-c", script], capture_output=True, text=True).stdout
        assert words.splitlines() == ["explain", "shop/web", "--cluster", name]
        labels = dict(alert.labels) | {"cluster": on_the_series}
        expected = {
            "exp_labels": {key: value for key, value in labels.items() if value},
            "exp_annotations": alert.annotations,
        }
        added = f'{{cluster="{on_the_series}",' if on_the_series else "{"
        return {
            "interval": f"{STEP}s",
            "external_labels": external,
            "input_series": [as_input(k.replace("{", added, 1), v) for k, v in series.items()],
            "alert_rule_test": [
                {"eval_time": "20m", "alertname": "PodCPUThrottled", "exp_alerts": [expected]}
            ],
        }

    external = {"cluster": "b'"}
    cases = [case("a'", "a'", external), case("b'", "", external), case(ODD, "", {})]
    promtool_test(tmp_path, cases, rules)


@pytest.mark.parametrize(
    ("values", "name"),
    [
        ({}, None),
        ({"alerting": {"labels": {"cluster": "a"}}}, "a"),
        ({"alerting": {"labels": {"cluster": "a"}}, "clusterName": "$(b)"}, "$$(b)"),
    ],
)
def test_the_chart_tells_the_daemon(values, name):
    variables = {each["name"]: each.get("value") for each in render(values).container["env"]}

    assert variables.get("THROTTLEWATCH_CLUSTER_NAME") == name


def test_the_json_has_the_name(tree, serve):
    tree.add(container_path("web"), 100)
    options = "--cluster-name", ODD, "--alertmanager.label=cluster=other"
    daemon = serve("--path.cgroup", tree.root, *options)

    node = json.loads(get(f"{daemon.url}/api/v1/pods")[2])

    assert [node["cluster"], *(pod["cluster"] for pod in node["pods"])] == [ODD, ODD]
