"""A value is lowered, and a limit added, only as far as the history shows to be safe."""

import pytest

from tests.plan.test_week import row_of, values, workload
from tests.plan.week import MIB, Week
from tests.support import manifests as make

SINCE = "--since=6h"
TIGHTEN = "--downsize", "--limits=tighten"
ALLOWS_40 = {"tcpSocket": {"port": 80}, "initialDelaySeconds": 20}
PROBES = {"readinessProbe": {"tcpSocket": {"port": 80}}, "livenessProbe": ALLOWS_40}


def HISTORY():  # noqa: N802
    made = Week()
    made.add("throttlewatch_node_cpu_allocatable_cores", {}, 7.9, made.hours(1, 0))

    def calm(name, limit=1.9, request=1.9, hours=(6, 0), need=lambda _: 0.15, **more):
        more = {"namespace": name.split("-")[0], "usage": 0.04, "second": 0.05} | more
        made.replica(name, made.hours(*hours), need, limit, request, **more)

    def once(usual, rare):
        return lambda at: rare if 0 <= made.now - 7200 - at < 300 else usual

    calm("plain-a", memory=200 * MIB)
    calm("seen-a", start=(8, 9, True))
    calm("unseen-a", start=(19, 9, False))
    calm("restarted-a", hours=(6, 3), start=(19, 9, False))
    calm("restarted-b", hours=(3, 0), start=(8, 9, True))
    calm("stateful-0", hours=(6, 3), start=(600, 9, False))
    calm("stateful-0", hours=(3, 0), start=(8, 9, True))
    calm("starting-a", start=(19, 9, False))
    calm("starting-b", hours=(0.1, 0), start=(0.3, None, True))
    calm("grown-a", hours=(6, 3), start=(2, 3, True))
    calm("grown-b", hours=(3, 0), start=(19, 11, False))
    for name, wall in ("tightened", 17), ("crawling", 35):
        calm(f"{name}-a", 0.5, 0.25, start=(8, wall, True))
        for hour in range(1, 6):
            starting = {"need": lambda _: None, "cause": "startup", "start": (8, wall, True)}
            calm(f"{name}-{hour}", 0.5, 0.25, (hour, hour - 0.1), **starting)
    calm("waits-a", start=(2, 19, True))
    calm("reserved-a", start=(8, 9, True), qos="Guaranteed")
    calm("rare-a", second=once(0.05, 0.9), profiled=0.05)
    calm("spike-a", need=once(0.15, 0.8))
    calm("free-a", None, 0.1, second=once(0.05, 0.4), profiled=0.05)
    calm("slow-a", None, 0.1, start=(8, 9, True))
    calm("batch-a", kind="CronJob", second=0.3, unthrottled=0.55)
    calm("upgraded-a", second=lambda at: 0.05 if made.now - at < 600 else None)
    calm("old-a", second=None)
    return made


@pytest.fixture
def plan(ask, files):
    def of(name, *options, manifest=None, app=PROBES, limit="1900m", **more):
        manifest = manifest or workload(name, "1900m", limit, app=app, **more)
        found = ask("plan", f"-n{name}", SINCE, *files(manifest), *options)
        said = [each["reason"] for each in found["unchanged"]]
        said += [text for each in found["changes"] for text in each["warnings"]]
        return values(found["changes"]).get(name), " ".join(said)

    return of


def test_a_limit_is_lowered_only_on_request(plan):
    assert plan("plain", "--downsize")[0] == (0.05, 1.9)
    assert plan("plain", *TIGHTEN)[0] == (0.05, 0.19)
    assert plan("plain", "--limits=tighten")[0] is None  # the request is in the way


def test_a_guaranteed_pod_follows_downsize_and_not_tighten(plan):
    memory = "1Gi", "1Gi"

    (request, limit), _ = plan("reserved", "--downsize", memory=memory)

    assert request == limit
    assert 8 / 20 < limit < 0.7
    assert plan("reserved", "--limits=tighten", memory=memory)[0] is None


@pytest.mark.parametrize(
    ("name", "work"),
    [("seen", 8), ("restarted", 8), ("stateful", 8), ("unseen", 19), ("starting", 19)],
)
def test_the_start_ends_in_half_of_what_the_probe_allows(plan, name, work):
    (request, limit), said = plan(name, *TIGHTEN)

    assert 12 < work / limit <= 20
    assert 25 < work / request <= 40
    assert "On a full node" in said


def test_an_earlier_versions_start_does_not_speak_for_the_present_one(plan):
    (_, limit), _ = plan("grown", *TIGHTEN)

    assert 19 / limit <= 20


def test_the_next_plan_leaves_starts_alone_that_end_in_time(plan):
    def after_rollouts(name):
        return plan(name, manifest=workload(name, "250m", "500m", app=PROBES))

    changed, said = after_rollouts("tightened")

    assert changed is None
    assert "only while it starts" in said
    assert after_rollouts("crawling")[0][1] == 1.5


def test_a_sidecar_starts_within_the_probe_of_the_container_beside_it(plan):
    manifest = workload("seen", "1900m", "1900m")
    manifest["spec"]["template"]["spec"]["containers"].append(make.container(name="main", **PROBES))

    (request, limit), _ = plan("seen", *TIGHTEN, manifest=manifest)

    assert 8 / request <= 40
    assert 8 / limit <= 20


def test_a_variable_in_a_probe_stops_only_the_lowering(plan):
    templated = PROBES | {"livenessProbe": ALLOWS_40 | {"initialDelaySeconds": "${DELAY}"}}

    changed, said = plan("seen", *TIGHTEN, app=templated)

    assert changed is None
    assert "are not numbers" in said


def test_time_that_a_start_spends_waiting_counts(plan):
    (_, limit), _ = plan("waits", *TIGHTEN)

    assert 19 - 2 / 1.9 + 2 / limit <= 20


def test_a_probe_that_leaves_no_room_keeps_both_values(plan):
    strict = PROBES | {
        "livenessProbe": ALLOWS_40 | {"initialDelaySeconds": 8, "failureThreshold": 1}
    }

    changed, said = plan("seen", *TIGHTEN, app=strict)

    assert changed is None
    assert said.count("livenessProbe can end it after 8s") == 2


def test_without_a_spec_a_slow_start_keeps_its_limit(ask):
    found = ask("plan", "-nseen", SINCE, *TIGHTEN)

    row = row_of(found["changes"], "seen")
    assert row["limit_cores"] == 1.9
    assert "what its probes allow" in " ".join(row["warnings"])
    assert ask("plan", "-nslow", SINCE, "--limits=require")["changes"] == []


def test_a_job_that_no_profile_saw_keeps_the_limit_unless_it_may_wait(plan):
    (_, limit), said = plan("rare", *TIGHTEN)
    (_, relaxed), _ = plan("rare", *TIGHTEN, "--max-delay=2s")

    assert limit == 1.9
    assert "used 900m" in said
    assert 0.9 < relaxed < 1.2


def test_the_annotation_takes_the_place_of_the_option(plan):
    lax = {"throttlewatch/max-delay": "2s"}

    assert plan("rare", *TIGHTEN, annotations=lax)[0] == plan("rare", *TIGHTEN, "--max-delay=2s")[0]


def test_a_short_spike_counts(plan):
    assert plan("spike", *TIGHTEN)[0] == (0.05, 1.0)


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_an_added_limit_allows_for_any_number_of_threads(plan, threads):
    free = workload("free", "100m", None, app=PROBES)

    (_, limit), _ = plan("free", "--limits=require", manifest=free)

    assert 0.4 / limit - 0.4 / threads <= 0.05
    assert limit < 8


def test_gomaxprocs_bounds_those_threads(plan):
    app = PROBES | {"env": [{"name": "GOMAXPROCS", "value": "1"}]}

    (_, limit), _ = plan(
        "free", "--limits=require", manifest=workload("free", "100m", None, app=app)
    )

    assert 0.9 < limit <= 1


@pytest.mark.parametrize("name", ["old", "upgraded"])
def test_without_a_history_of_peaks_only_the_request_falls(plan, name):
    changed, said = plan(name, *TIGHTEN)

    assert changed == (0.05, 1.9)
    assert "have not exported its peak usage" in said


def cron_job(**job):
    template = workload("batch", "1900m", "1900m")["spec"]["template"]
    template["spec"]["restartPolicy"] = "Never"
    spec = {"schedule": "@hourly", "jobTemplate": {"spec": {"template": template, **job}}}
    return {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": "batch"},
        "spec": spec,
    }


def test_a_job_keeps_its_full_speed_whatever_delay_is_allowed(plan):
    assert plan("batch", *TIGHTEN, "--max-delay=1m", manifest=cron_job())[0] == (0.3, 0.55)


def test_a_job_with_a_deadline_stays(plan):
    replaced = cron_job()
    replaced["spec"]["concurrencyPolicy"] = "Replace"

    for manifest in cron_job(activeDeadlineSeconds=90), replaced:
        changed, said = plan("batch", *TIGHTEN, manifest=manifest)

        assert changed is None
        assert "it has a deadline" in said


def test_an_init_container_stays(plan):
    manifest = workload("plain", "1900m", "1900m")
    pod = manifest["spec"]["template"]["spec"]
    pod["initContainers"], pod["containers"] = pod["containers"], [make.container(name="main")]

    changed, said = plan("plain", *TIGHTEN, manifest=manifest)

    assert changed is None
    assert "init container" in said


@pytest.mark.parametrize(
    ("app", "heap_mib"),
    [
        ({}, 200),
        ({"env": [{"name": "JAVA_TOOL_OPTIONS", "value": "-Xms256m -Xmx512m"}]}, 512),
        ({"command": ["java", "-XX:MaxRAMPercentage=25", "-jar", "a.jar"]}, 1024),
        ({"args": ["--max-old-space-size=768"]}, 768),
        ({"env": [{"name": "GOMEMLIMIT", "value": "1GiB"}]}, 1024),
    ],
)
def test_no_memory_request_falls_under_a_fixed_heap(ask, files, app, heap_mib):
    given = files(workload("plain", "1900m", "1900m", ("3Gi", "4Gi"), app=app))

    [row] = ask("plan", "-nplain", SINCE, "--downsize", *given)["changes"]

    assert heap_mib < row["memory_request_bytes"] / MIB < 1.4 * heap_mib
