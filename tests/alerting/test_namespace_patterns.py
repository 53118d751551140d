"""The daemon, the chart and Prometheus read a pattern alike."""

import json
import subprocess

import pytest

from tests.chart.helm import CHART, template
from tests.support.programs import need
from throttlewatch.demand.namespaces import SYNTAX, checked_pattern, matches_any

TAKEN = [
    *("kube-system", "123", "ci-.*", "^ci-.+$", "ci|cd", "team-(a|b)-[0-9]+", r"pr-\d{1,3}"),
    *("(my-)?ci-[^a-z]", "[a-z-]{3,}", "c.", ".*-(a|)", "_host"),
]
REFUSED = [
    *("ci-*", "*", "ci-(", "a)|(b", "[z-a]", "a{3,1}"),  # a shell's pattern, or broken
    *("(?!prod).*", r"(a)\1", "a*+", "a{,3}", "a{01}", r"a\Z"),  # Python's
    *("[[:alpha:]]+", r"\pL", r"\Qa\E"),  # RE2's
    *("(a+)+b", "(?i)a", 'a"}', "a\n"),
]
NAMES = [
    *("kube-system", "kube-system-2", "123", "ci", "cd", "cid", "ci-", "ci-1", "ci-x", "my-ci-1"),
    *("team-a-12", "team-c-1", "pr-123", "pr-1234", "_host"),
]


def test_prometheus_matches_the_same_names(tmp_path):
    def check(pattern):
        names = [name for name in NAMES if matches_any(frozenset({pattern}), name)]
        assert 0 < len(names) < len(NAMES), pattern
        joined = json.dumps(f"_unknown|{checked_pattern(pattern)}|other")  # as in the rules
        samples = [{"labels": f'one{{namespace="{name}"}}', "value": 1} for name in names]
        return {"expr": f"one{{namespace=~{joined}}}", "exp_samples": samples}

    series = [{"series": f'one{{namespace="{name}"}}', "values": "1"} for name in NAMES]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": list(map(check, TAKEN))}
    (tmp_path / "test.yml").write_text(json.dumps({"tests": [test]}))

    command = [need("promtool"), "test", "rules", tmp_path / "test.yml"]
    result = subprocess.run(command, capture_output=True, text=True)

    assert result.returncode == 0, result.stdout + result.stderr


def test_the_chart_takes_the_same_syntax():
    assert f"`{SYNTAX}`" in (CHART / "templates/_validate.tpl").read_text()
    assert template({"alerting": {"excludeNamespaces": TAKEN}}).returncode == 0


@pytest.mark.parametrize("pattern", REFUSED)
def test_both_refuse_the_rest(pattern):
    with pytest.raises(ValueError, match="write it like"):
        checked_pattern(pattern)
    assert "write it like ci-.*" in template({"alerting": {"excludeNamespaces": [pattern]}}).stderr
