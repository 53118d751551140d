"""Jobs are sized by their run time."""

import functools

import pytest

from tests.changes.story import Story, by_workload
from tests.support.pods import resources
from throttlewatch.demand.runs import paused_seconds
from throttlewatch.manifests.schedules import shortest_interval

SINCE = "--since=6h"
FULL = {"limit": 0.2, "usage": 0.2, "needs": None, "kind": "CronJob"}
RUN = {"duration": 20, "cpu_usage": 4, "cpu_limited": 20, "cpu_paused": 16}


@functools.cache
def HISTORY():  # noqa: N802
    story = Story(every=10)
    story.pod("calm", "calm-0", 400)

    def name(workload, ago):
        return f"{workload}-{story.now // 60 - ago}-x"

    def runs(workload, starts, times=1, limit=0.2):
        """Each needs 4 s of CPU time, on one thread."""
        for ago in starts:
            end = ago - times / 3
            own = FULL if limit == FULL["limit"] else FULL | {"limit": limit, "needs": 1}
            story.pod(workload, name(workload, ago), ago, end, **own)
            labels = {"namespace": "shop", "pod": name(workload, ago), "container": "app"}
            labels |= {"workload": workload, "workload_kind": "CronJob"}
            kept = range(story.now - round(60 * end), story.now - round(60 * end) + 300, 10)
            story.add("throttlewatch_run_cpu_limit_cores", labels, limit, kept)
            for metric, seconds in RUN.items():
                story.add(f"throttlewatch_run_{metric}_seconds", labels, times * seconds, kept)

    runs("hourly", range(300, 0, -60))
    runs("unnoticed", [90, 60, 30])
    story.series = [
        (
            name,
            labels,
            0 if "significant" in name and "unnoticed" in labels["pod"] else value,
            moments,
        )
        for name, labels, value, moments in story.series
    ]
    for workload, times in ("slowed", 14), ("harmless", 1):
        for ago in 30, 25:
            story.pod(workload, name(workload, ago), ago, ago - 1, 0.9, 2, needs=1, kind="CronJob")
        runs(workload, [20], times)
    runs("young", [100])
    runs("overdue", [220, 160])
    runs("cut", [220, 160], limit=2)
    for workload in "overdue", "cut":
        story.pod(workload, name(workload, 100), 100, **FULL)
    runs("crowded", range(30, 10, -5), times=14)
    for ago in range(300, 0, -60):  # no daemon has exported the ends of these

        def so_far(a_second, ago=ago):
            return lambda now: round(a_second * (60 * (ago - now) + 5), 3)

        counters = {"periods": so_far(10), "seconds": so_far(0.8)}
        more = {f"container_cpu_throttled_{n}_total": each for n, each in counters.items()}
        story.pod("scraped", name("scraped", ago), ago, ago - 2, more=more, **FULL)
    return story


def cron_job(name, schedule="@hourly", annotations=None, **job):
    container = {"name": "app", "image": "job", "resources": resources("100m", "200m")}
    template = {
        "metadata": {"annotations": annotations or {}},
        "spec": {"restartPolicy": "Never", "containers": [container]},
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"schedule": schedule, "jobTemplate": {"spec": {"template": template, **job}}},
    }


def test_report_speaks_of_runs(ask):
    rows = by_workload(ask("report", SINCE)["workloads"])

    names = "count", "seconds", "throttled_seconds", "seconds_at_advised_limit"
    runs = {name: [row["runs"][each] for each in names] for name, row in rows.items()}
    assert runs["hourly"] == [5, 20, 16, None]
    assert runs["scraped"] == [5, 120, 96, None]
    assert runs["crowded"] == [4, 280, 224, pytest.approx(147.4)]
    assert [each["seconds"] for each in rows["hourly"]["runs"]["at_other_limits"]] == [10, 5, 4]
    assert (rows["hourly"]["delay_seconds"], rows["hourly"]["onset"]) == (16, None)
    assert "needs no change" in rows["hourly"]["not_advised_because"]
    assert "2 more runs" in rows["young"]["not_advised_because"]


def test_explain_speaks_of_runs(ask):
    text = " ".join(ask("explain", "cj/hourly", "-n", "shop", SINCE, output="text").stdout.split())

    assert "Each of its 5 runs under 200m took about 20s for 4s of CPU time" in text
    assert ("replicas" in text, "Raise the CPU limit" in text) == (False, False)


@pytest.mark.parametrize(
    ("job", "limit", "seconds"),
    [
        (cron_job("hourly"), None, None),
        (cron_job("hourly", activeDeadlineSeconds=60), None, None),
        (cron_job("hourly", activeDeadlineSeconds=25), 0.32, 12.5),
        (cron_job("hourly", activeDeadlineSeconds=100, completions=8, parallelism=2), 0.32, 12.5),
        (cron_job("hourly", annotations={"throttlewatch/max-delay": "5s"}), 0.5, 8),
        (cron_job("hourly", annotations={"throttlewatch/max-delay": "30s"}), None, None),
        (cron_job("crowded", "*/5 * * * *"), 0.38, 147.4),
        (cron_job("crowded", "0 * * * *"), None, None),
        (cron_job("slowed", "*/5 * * * *"), 2, 56),
        (cron_job("harmless", "*/5 * * * *"), None, None),
        (cron_job("unnoticed", activeDeadlineSeconds=25), 0.32, 12.5),
        (cron_job("young", activeDeadlineSeconds=25), None, None),
        (cron_job("young", activeDeadlineSeconds=21), 0.39, 10.3),
    ],
)
def test_plan_raises_only_a_job_that_ends_late(ask, files, job, limit, seconds):
    plan = ask("plan", SINCE, f"cronjob/{job['metadata']['name']}", *files(job))

    found = [(e["limit_cores"], e["runs"]["seconds_at_advised_limit"]) for e in plan["changes"]]
    assert found == [(limit, seconds)] * bool(limit)
    assert len(plan["unchanged"]) == (limit is None)


def test_a_run_that_is_late_counts_before_it_has_ended(ask, files):
    jobs = files(cron_job("overdue"), cron_job("cut"))

    plan = ask("plan", SINCE, "cj/overdue", "cj/cut", *jobs)

    assert [(each["workload"], each["limit_cores"]) for each in plan["changes"]] == [("cut", 2)]
    assert "a run is late: it has been going for 1h" in plan["unchanged"][0]["reason"]


def test_a_job_that_is_muted_in_the_files_is_left_alone(ask, files):
    job = cron_job("crowded", "*/5 * * * *", {"throttlewatch/alert": "off"})

    assert ask("plan", SINCE, "cj/crowded", *files(job))["changes"] == []


def test_a_lower_limit_does_harm_to_a_job_only_if_it_ends_late(ask):
    changed = ask("report", SINCE)["changed"]

    assert [(e["workload"], e["did_harm"]) for e in changed] == [
        ("cut", True),
        ("slowed", True),
        ("harmless", False),
    ]


@pytest.mark.parametrize(
    ("schedule", "seconds"),
    [
        ("*/5 * * * *", 300),
        ("0,25 9-17 * * MON-FRI", 1500),
        ("30 3 ? * 0", 7 * 86400),
        ("CRON_TZ=Europe/Berlin @daily", 86400),
        ("@every 90m", 5400),
        ("{{ .Values.schedule }}", None),
    ],
)
def test_a_schedule_gives_its_shortest_interval(schedule, seconds):
    assert shortest_interval(schedule) == seconds


@pytest.mark.parametrize(
    ("bounds", "limit", "paused"),
    [((0.4, 0.8), 0.2, 0.8), ((0.8, 1.6), 0.2, 0.8), ((1.5, 1.8), 0.2, 0.9), ((6, 6), 2, 0.75)],
)
def test_throttled_time_of_several_threads_and_limits_is_one_pause(bounds, limit, paused):
    assert paused_seconds(*bounds, 1, limit) == pytest.approx(paused)
