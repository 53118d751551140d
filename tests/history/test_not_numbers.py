"""NaN and infinite samples give neither an all-clear nor a traceback."""

import itertools
import json
import math
import sys

import pytest

from tests.history.made_up import History
from throttlewatch.cli.main import main

RATIO = "pod_cpu_significant_throttle_ratio"
APP = {"container": "app"}
# A throttled pod, with every series that `report` or `plan` reads. None is a counter that grows.
SERIES = {
    "pod_info": ({"workload": "web", "workload_kind": "Deployment", "qos": "Burstable"}, 1),
    RATIO: ({}, 0.5),
    "pod_cpu_throttle_ratio": ({}, 0.5),
    "pod_cpu_throttle_threshold_ratio": ({}, 0.1),
    "pod_cpu_throttle_cause": ({"cause": "bursty"}, 1),
    "pod_cpu_throttle_delay_seconds": ({}, 0.1),
    "pod_cpu_worst_quota_cores": ({"name": "app"}, 0.2),
    "pod_cpu_recommended_limit_cores": ({}, 0.6),
    "pod_cpu_limit_cores": ({}, 0.2),
    "container_cpu_limit_cores": (APP, 0.2),
    "container_cpu_request_cores": (APP, 0.1),
    "container_cpu_required_limit_cores": (APP, 0.6),
    "container_cpu_recommended_limit_cores": (APP, 0.6),
    "container_cpu_recommended_request_cores": (APP, 0.15),
    "container_cpu_throttle_delay_seconds": (APP, 0.1),
    "container_cpu_throttle_cause": (APP | {"cause": "bursty"}, 1),
    "container_cpu_usage_seconds_total": (APP, None),
    "container_memory_working_set_bytes": (APP, 2**27),
    "container_memory_limit_bytes": (APP, 2**30),
    "container_oom_kills_total": (APP, 1),
}
COUNTERS = "container_cpu_cfs_periods_total", "container_cpu_cfs_throttled_periods_total"
BAD = "nan", "inf"


def namespace_of(metric, bad):
    return f"{metric}-{bad}".replace("_", "-")


def broken():
    """Each namespace is one case."""
    history = History()
    moments = history.hours(1, 0)

    def pod(namespace, values, during=moments, name="web-0"):
        for metric, (labels, usual) in SERIES.items():
            own = {"namespace": namespace, "pod": name, **labels}
            for at in during:
                value = values.get(metric, (at - moments[0]) / 10 if usual is None else usual)
                history.add(f"throttlewatch_{metric}", own, value, [at])

    pod("sound", {})
    for bad in BAD:
        for metric in SERIES:
            pod(namespace_of(metric, bad), {metric: float(bad)})
        pod(f"once-{bad}", {RATIO: 0}, [*moments[:30], *moments[31:]])
        pod(f"once-{bad}", {RATIO: float(bad)}, moments[30:31])
        for counter in COUNTERS:
            own = {"namespace": namespace_of(counter, bad), "pod": "web-0", **APP}
            for name, at in itertools.product(COUNTERS, moments):
                history.add(name, own, float(bad) if name == counter else at, [at])
    pod("throttled-too", {}, moments[:30])
    pod("throttled-too", {RATIO: math.nan}, moments[30:])
    pod("not-removed", {}, moments[:30])
    pod("not-removed", {RATIO: 0, "container_cpu_limit_cores": math.nan}, moments[30:], "web-1")
    pod("no-ratio", {})
    history.series = [
        each
        for each in history.series
        if not (each[0].endswith("throttle_ratio") and each[1]["namespace"] == "no-ratio")
    ]
    return history


@pytest.fixture(scope="module")
def day():
    return broken()


@pytest.fixture
def plan(report, prometheus, capfd, monkeypatch):
    """In the environment that `report` sets up."""

    def run(namespace):
        words = ["plan", "--prometheus", prometheus.url, "--since=50m", "--downsize", "-o", "json"]
        monkeypatch.setattr(sys, "argv", ["throttlewatch", *words, "-n", namespace])
        capfd.readouterr()
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capfd.readouterr()
        assert ending.value.code == 0, err
        return strict_json(out)

    return run


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def warnings_in(planned):
    return [each for each in planned["not_checked"] if "Prometheus warns" in each]


def test_sound_series_give_no_warning(report, plan, prometheus):
    assert report(prometheus.url, "--since=50m", "-n", "sound").json["warnings"] == []
    assert warnings_in(plan("sound")) == []


@pytest.mark.parametrize("bad", BAD)
@pytest.mark.parametrize("metric", SERIES)
def test_a_bad_metric_changes_nothing_or_is_named(report, plan, prometheus, metric, bad):
    namespace = namespace_of(metric, bad)

    result = report(prometheus.url, "--since=50m", "-n", namespace)
    planned = plan(namespace)

    assert result.status == 0, result.err
    document = strict_json(result.out)
    if not document["warnings"]:
        [row] = document["workloads"]
        figures = "peak_ratio", "present_ratio", "limit_cores", "advised_limit_cores"
        assert [row[name] for name in figures] == [0.5, 0.5, 0.2, 0.6]
    if not warnings_in(planned):
        assert [each["limit_cores"] for each in planned["changes"]] == [0.6]
    if metric == RATIO or "memory" in metric or "oom" in metric:
        assert warnings_in(planned)


@pytest.mark.parametrize(
    "namespace",
    [
        *(namespace_of(metric, bad) for metric in (RATIO, *COUNTERS) for bad in BAD),
        *(f"once-{bad}" for bad in BAD),
        "no-ratio",  # VictoriaMetrics stores no NaN
    ],
)
def test_a_ratio_that_is_no_number_is_no_all_clear(report, prometheus, namespace):
    options = prometheus.url, "--since=50m", "-n", namespace

    assert "incomplete" in report(*options, output="table").out
    assert any(f"{namespace}/web-0" in each for each in report(*options).json["warnings"])


def test_the_sound_samples_of_such_a_pod_still_count(report, prometheus):
    result = report(prometheus.url, "--since=50m", "-n", "throttled-too")

    assert result.rows["web"]["peak_ratio"] == 0.5
    assert result.json["warnings"]


def test_a_limit_that_is_no_number_has_not_been_removed(report, prometheus):
    document = report(prometheus.url, "--since=50m", "-n", "not-removed").json

    assert (document["fixed"], document["changed"]) == ([], [])
    assert document["warnings"]
