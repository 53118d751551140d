"""`report` shows the real ratio where the one for alerts is 0, under the minimum rate."""

import csv
import io

import pytest

from tests.history.made_up import History

LATER = -15  # minutes ago: it outlasts the tests
SETS = ("full", "lean")


def few_periods():
    history = History()

    def pod(workload, name, start, end, limit, throttled, periods, cores, kind="Deployment"):
        """From `start` to `end` minutes ago, with so many periods a minute."""
        moments = range(history.now - start * 60, history.now - end * 60, 60)
        for namespace in SETS:
            own = {"namespace": namespace, "pod": f"{workload}-{name}"}
            app = own | {"container": "app"}
            for minutes, at in enumerate(moments, 1):
                significant = throttled * min(5, minutes) >= 90
                series = [
                    ("pod_info", own | {"workload": workload, "workload_kind": kind}, 1),
                    ("pod_cpu_throttle_ratio", own, throttled / periods),
                    ("pod_cpu_significant_throttle_ratio", own, throttled / periods * significant),
                    ("container_cpu_limit_cores", app, limit),
                    ("container_cpu_usage_seconds_total", app, 60 * cores * minutes),
                ]
                if significant and throttled / periods > 0.05:
                    series += [("pod_cpu_worst_quota_cores", own | {"name": "app"}, limit)]
                if namespace == "full":
                    series += [
                        ("container_cpu_periods_total", app, periods * minutes),
                        ("container_cpu_throttled_periods_total", app, throttled * minutes),
                    ]
                for metric, labels, value in series:
                    history.add(f"throttlewatch_{metric}", labels, value, [at])

    for name, throttled, periods in ("busy", 6, 500), ("idle", 2, 8):
        pod(name, "old", 50, 19, 0.2, 100, 500, 0.05)
        pod(name, "new", 20, LATER, 0.6, throttled, periods, 0.05)
    for name, throttled in ("short", 43), ("cured", 1):
        for start in 40, 30:
            pod(name, start, start, start - 1, 0.2, 160, 200, 0.07, "CronJob")
        for start in 20, 10:
            pod(name, start, start, start - 1, 0.8, throttled, 50, 0.07, "CronJob")

    for name, throttled, periods in ("busy-0", 6, 500), ("idle-0", 2, 8):
        labels = {"namespace": "cadvisor", "pod": name, "container": "app"}
        for minute, at in enumerate(history.hours(1, 0)):
            for metric, then, now in (
                ("throttled_periods", 100, throttled),
                ("periods", 500, periods),
            ):
                total = then * min(minute, 40) + now * max(0, minute - 40)
                history.add(f"container_cpu_cfs_{metric}_total", labels, total, [at])
    return history


@pytest.fixture(scope="module")
def day():
    return few_periods()


@pytest.mark.parametrize("metrics", SETS)
def test_a_change_is_judged_by_the_real_ratio(report, prometheus, metrics):
    result = report(prometheus.url, "-n", metrics, "--since=45m")

    changes = result.json["fixed"] + result.json["changed"]
    assert {
        each["workload"]: (each["outcome"], each["before"]["ratio"], each["after"]["ratio"])
        for each in changes
    } == {
        "short": ("still_throttled", 0.8, 0.86),
        "cured": ("fixed", 0.8, 0.02),
        "busy": ("fixed", 0.2, 0.012),
        "idle": ("rarely_throttled", 0.2, 0.25),
    }
    peaks = {name: row["peak_ratio"] for name, row in result.rows.items()}
    assert peaks == {"short": 0.86, "cured": 0.8, "busy": 0.2, "idle": 0.2}
    assert result.rows["short"]["limit_cores"] == 0.8


@pytest.mark.parametrize("namespace", [*SETS, "cadvisor"])
def test_the_present_ratio_is_real_and_marked_where_it_cannot_alert(report, prometheus, namespace):
    def run(output):
        source = "--source=cadvisor" if namespace == "cadvisor" else "--source=daemon"
        return report(prometheus.url, "-n", namespace, "--since=45m", source, output=output)

    rows = run("json").rows
    now = {name: (r["present_ratio"], r["present_below_min_rate"]) for name, r in rows.items()}
    assert (now["busy"], now["idle"]) == ((0.012, False), (0.25, True))
    assert "25.0%*" in run("table").out
    columns = next(csv.reader(io.StringIO(run("csv").out)))
    assert (columns.index("changed_at"), columns.index("present_below_min_rate")) == (21, 35)
