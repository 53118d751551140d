"""A raised limit meets the threshold or the delay that is asked for, and suits its runtime."""

from tests.plan.test_week import row_of, values, workload
from tests.plan.week import Week

SINCE = "--since=3h"


def HISTORY():  # noqa: N802
    made = Week()

    def pod(name, need, limit=0.2, hours=(3, 0), **more):
        more = {"namespace": name.split("-")[0], "usage": 0.1, "second": 0.2} | more
        made.replica(name, made.hours(*hours), lambda _: need, limit, **more)

    pod("web-a", 0.6, unthrottled=1.1)
    pod("strict-a", 0.9, threshold=0.01, unthrottled=1.1)
    pod("rare-a", 0.9, 0.8, max_delay=0.02)
    pod("rare-b", 0.95, 0.8, hours=(2, 1.97), max_delay=0.02)  # throttled for a moment
    pod("lax-a", 0.3, 0.3, max_delay=2)
    pod("relaxed-a", 0.9, hours=(3, 1))
    pod("relaxed-b", 0.4, hours=(1, 0), max_delay=0.5)
    pod("loop-a", None, 0.8)
    pod("wide-a", 2.6, 0.8)
    made.replica("old-a", made.hours(3, 0), lambda _: 0.6, 0.2, namespace="old")
    return made


def planned(ask, name, *options):
    return values(ask("plan", f"-n{name}", SINCE, *options)["changes"]).get(name, (None, None))[1]


def test_a_stricter_threshold_gives_a_limit_that_meets_it(ask, files):
    annotated = workload("web", "100m", "200m", annotations={"throttlewatch/threshold": "1%"})

    assert [planned(ask, "web", f"--threshold={each}") for each in (0.2, 0.05)] == [0.6, 0.6]
    assert planned(ask, "web", "--threshold=0.01") == 1.1
    assert planned(ask, "web", *files(annotated)) == 1.1
    assert planned(ask, "strict") == 0.9  # its daemon sized it for that


def test_a_threshold_that_cannot_be_shown_to_be_met_is_said(ask):
    row = row_of(ask("plan", "-nold", SINCE, "--threshold=0.01")["changes"], "old")

    assert "No limit is shown to meet a threshold of 1.0%" in " ".join(row["warnings"])


def test_a_delay_raises_a_limit_that_is_under_the_threshold(ask):
    assert planned(ask, "rare") == 0.95
    assert planned(ask, "lax") is None


def test_the_gate_names_the_delay_that_a_limit_misses(ask, files):
    found = ask("audit", "-nrare", SINCE, *files(workload("rare", "100m", "800m")), status=3)

    [message] = (each["message"] for each in found["findings"] if each["severity"] == "error")
    assert "950m to delay work by no more than 20 ms" in message


def test_only_the_time_with_the_present_annotation_counts(ask):
    assert planned(ask, "relaxed") == 0.4


def test_a_delay_that_has_not_reached_the_pods_counts_too(ask, files):
    def limit(delay):
        annotated = workload("web", "100m", "200m", annotations={"throttlewatch/max-delay": delay})
        return planned(ask, "web", *files(annotated))

    assert limit("20ms") == 1.1
    assert 0.2 < limit("150ms") < 0.6  # it is delayed by 200 ms now
    assert limit("1s") is None


def test_no_limit_rises_past_the_threads_that_could_use_it(ask, files):
    def row(name, variable, value):
        app = {"env": [{"name": variable, "value": value}]}
        given = files(workload(name, "100m", "800m", app=app))
        return row_of(ask("plan", f"-n{name}", SINCE, *given)["changes"], name)

    capped = row("loop", "GOMAXPROCS", "1")

    assert capped["limit_cores"] == 1
    assert "GOMAXPROCS=1" in " ".join(capped["warnings"])
    assert row("loop", "JAVA_OPTS", "-XX:ActiveProcessorCount=2")["limit_cores"] == 2
    assert row("wide", "GOMAXPROCS", "2")["limit_cores"] == 2
    assert row("wide", "JAVA_OPTS", "-XX:ActiveProcessorCount=2")["limit_cores"] == 2.6


def test_crossing_a_whole_core_is_said_unless_the_threads_are_fixed(ask, files):
    def warnings(name, limit, **app):
        given = files(workload(name, "100m", limit, app=app))
        changes = ask("plan", f"-n{name}", SINCE, *given)["changes"]
        return " ".join(row_of(changes, name)["warnings"])

    assert "from 1 to 3" in warnings("wide", "800m")
    assert "serial collector" in warnings("wide", "800m")
    assert warnings("wide", "800m", args=["-XX:ActiveProcessorCount=4"]) == ""
    assert warnings("web", "200m") == ""
