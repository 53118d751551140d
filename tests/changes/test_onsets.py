"""When the throttling began and what changed then, over three days in a real Prometheus."""

import csv
import functools
import io
import time

import pytest

from tests.changes.story import DAY, LATER, Story, by_workload, minutes_ago

START, AT = 3 * DAY + 30, 300  # minutes ago


def step(before, after, at=AT):
    return lambda ago: before if ago > at else after


def peak(calm, busy):
    """For two hours a day, the last of which began AT."""
    return lambda ago: busy if AT - 120 < ago % DAY <= AT else calm


def ramp(ago):
    return 0.08 + 0.12 * min(1, max(0, (AT + 30 - ago) / 80))


@functools.cache
def HISTORY():  # noqa: N802
    story = Story(every=120)
    pod, rollouts = story.pod, story.rollouts

    def release(workload, old, new, at=AT, **more):
        rollouts(workload, ("a1", START, {"usage": old}), ("b2", at, {"usage": new}), **more)

    release("costly", 0.084, 0.211)
    release("just-now", 0.084, 0.211, at=16, replicas=1)
    release("at-night", peak(0.03, 0.08), peak(0.075, 0.2), at=AT + 400)
    release("canary", 0.08, 0.2, overlap=40)
    rollouts("lowered", ("a1", START, {}), ("b2", AT, {"limit": 0.15}))
    pod("resized", "resized-0", START, limit=step(0.4, 0.15), revision="a1")
    for number in range(3):
        end = LATER if number == 0 else AT
        pod("fewer", f"fewer-{number}", START, end, step(0.08, 0.24), revision="a1")
        usage = step(0.08, 0.2 if number == 0 else 0.08)
        pod("one-node", f"one-node-{number}", START, usage=usage, node=f"n{number}", revision="a1")
    rollouts("rush", ("a1", START, {"usage": step(0.08, 0.2)}))
    rollouts("always", ("a1", START, {"usage": 0.2}), ("b2", AT, {"usage": 0.2}))

    # Harmless releases.
    release("in-a-ramp", ramp, ramp)
    release("before-a-rush", 0.08, step(0.08, 0.2, AT - 8))
    release("after-a-rush", step(0.08, 0.2, AT + 6), 0.2)
    release("side-by-side", step(0.08, 0.2), 0.2, overlap=40)
    release("daily", peak(0.08, 0.2), peak(0.08, 0.2))
    release("warms-up", 0.08, step(0.3, 0.08, AT - 8))
    rollouts(
        "slower-node", ("a1", START, {}), ("b2", AT, {"usage": 0.13, "node": "n2"}), replicas=1
    )
    for number in range(2):  # the daemon's upgrade gives the same pods a revision
        for start, end, revision in (START, AT, None), (AT, LATER, "a1"):
            pod("upgraded", f"upgraded-{number}", start, end, step(0.08, 0.2), revision=revision)
    for _, labels, *_ in story.series:
        if "uid" in labels and labels["workload"] == "upgraded":
            labels["uid"] = labels["pod"]

    busy, broken = {"usage": 0.2}, {"usage": 0.02}
    rollouts("restored", ("a1", START, busy), ("b2", AT + 100, broken), ("a1", AT, busy))
    mended = {"usage": step(0.08, 0.2, 150)}
    rollouts("mended", ("a1", START, {}), ("b2", AT + 100, broken), ("c3", AT, mended))
    for number, usage in enumerate([0.05, 0.05, 0.2]):  # only its busiest pod is replaced
        more = {"usage": usage, "kind": "StatefulSet"}
        pod("shard", f"shard-{number}", START, AT if number == 2 else LATER, revision="a1", **more)
    pod("shard", "shard-2", AT, revision="b2", **more)
    for name, start, end, revision, usage in (
        ("0", START, LATER, "a1", 0.08),
        ("1", START, 100, "a1", 0.08),
        ("2", 100, LATER, "a1", 0.08),
        ("3", AT, LATER, "b2", 0.2),
    ):
        pod("stuck", f"stuck-{name}", start, end, usage, revision=revision)

    old = {"limit": 0.1, "ratio": 0.9, "delay": 0.877}
    rollouts("fixed-once", ("a1", START, old), ("b2", DAY, {}), ("c3", AT, {"usage": 0.24}))
    rollouts("rolled-back", ("a1", START, {}), ("b2", AT, {"usage": 0.24}), ("a1", 120, {}))
    rollouts("alike", ("a1", START, {"usage": peak(0.08, 0.2)}), ("b2", 90, {}))
    return story


@pytest.fixture(scope="module")
def answers():
    return {}


@pytest.fixture
def once(ask, answers):
    def asked(command, output="json"):
        if (command, output) not in answers:
            answers[command, output] = ask(command, "--since=3d", output=output)
        return answers[command, output]

    return asked


@pytest.fixture
def rows(once):
    return by_workload(once("report")["workloads"])


@pytest.mark.parametrize(
    ("workload", "because", "ago"),
    [
        ("costly", "release", AT),
        ("just-now", "release", 16),
        ("at-night", "release", AT),
        ("canary", "release", AT),
        ("stuck", "release", AT),
        ("mended", "load_rose", 150),
        ("fixed-once", "release", AT),
        ("lowered", "limit_lowered", AT),
        ("resized", "limit_lowered", AT),
        ("fewer", "replicas_fell", AT),
        ("one-node", "node", AT),
        ("rush", "load_rose", AT),
        ("side-by-side", "load_rose", AT),
        ("upgraded", "load_rose", AT),
        ("daily", "load_rose", AT + 2 * DAY),
    ],
)
def test_the_onset_is_named(rows, workload, because, ago):
    onset = rows[workload]["onset"]

    assert onset["because"] == because, onset
    assert minutes_ago(HISTORY().now, onset["at"]) == pytest.approx(ago, abs=10)


@pytest.mark.parametrize(
    "workload", ["in-a-ramp", "before-a-rush", "after-a-rush", "warms-up", "slower-node"]
)
def test_a_harmless_release_is_not_blamed(rows, once, workload):
    change = by_workload(once("plan")["changes"]).get(workload, {})

    assert rows[workload]["onset"]["because"] in ("load_rose", "unknown")
    assert not (change.get("pays_for_release") or {}).get("is_certain")


def test_where_a_release_and_the_load_cannot_be_told_apart_both_are_named(rows):
    onset = rows["slower-node"]["onset"]

    assert (onset["because"], onset["revision"]) == ("unknown", "b2")
    assert "that release or the load" in onset["summary"]


def test_an_onset_has_its_revision_and_the_usage_of_each_pod(rows):
    names = "revision", "previous_revision", "usage_before_cores", "usage_after_cores"

    assert [rows["costly"]["onset"][name] for name in names] == ["b2", "a1", 0.084, 0.211]
    assert rows["one-node"]["onset"]["node"] == "n0"
    assert rows["always"]["onset"] is None


def test_report_and_explain_lead_with_it(once, ask):
    table = once("report", "table").stdout
    explained = ask("explain", "deploy/costly", "-n", "shop", "--since=3d", output="text").stdout

    said = "with revision b2. Usage for each pod went from 84m to 211m, under the same limit."
    lead = table.partition("\n\n")[0].splitlines()
    assert any(line.startswith("shop/costly: Began at ") and line.endswith(said) for line in lead)
    text = " ".join(explained.split())
    order = said, "CPU limit of container app was hit", "1. Look at revision b2", "2. Raise the CPU"
    assert sorted(order, key=text.index) == list(order)


def test_the_csv_has_the_onset_in_its_last_columns(once):
    lines = csv.DictReader(io.StringIO(once("report", "csv").stdout))

    assert by_workload(lines)["costly"]["onset_because"] == "release"
    assert lines.fieldnames.index("onset_at") > lines.fieldnames.index("not_advised_because")


def test_an_earlier_fix_is_not_blamed_for_a_later_release(once, rows):
    change = by_workload(once("report")["changed"])["fixed-once"]

    assert (change["outcome"], change["after"]["ratio"]) == ("release_followed", 0)
    assert not rows["fixed-once"]["fixed"]


def test_figures_are_from_the_present_revision(once, rows):
    row, evidence = (
        rows["fixed-once"],
        by_workload(once("plan")["changes"])["fixed-once"]["evidence"],
    )

    for figures in row, evidence:
        assert [figures[n] for n in ("revision", "peak_ratio", "delay_seconds")] == ["c3", 0.3, 0.1]
    for seconds in row["revision_throttled_seconds"], evidence["throttled_seconds"]:
        assert seconds == pytest.approx(60 * AT + time.time() - HISTORY().now, abs=600)
    assert row["throttled_seconds"] > 2 * 60 * DAY


def test_plan_marks_what_pays_for_a_release(once):
    changes = by_workload(once("plan")["changes"])
    description = once("plan", "markdown").stdout

    paying = {
        n for n, each in changes.items() if (each["pays_for_release"] or {}).get("is_certain")
    }
    assert paying == {"costly", "just-now", "at-night", "canary", "fixed-once", "stuck"}
    assert changes["just-now"]["limit_cores"] == 0.844
    assert [changes[n]["pays_for_release"] for n in ("rush", "restored", "shard")] == [None] * 3
    assert description.index("### Look at a release first") < description.index("### What is slow")
    assert "877" not in description


def test_the_peaks_of_an_earlier_revision_count_only_if_its_usage_was_alike(once):
    plan = once("plan")

    alike = by_workload(plan["changes"])["alike"]
    assert alike["limit_cores"] == 0.8
    assert [alike["evidence"][n] for n in ("present_revision", "peak_revision")] == ["b2", "a1"]
    assert "rolled-back" not in by_workload(plan["changes"])
    assert "only in revision b2" in by_workload(plan["unchanged"])["rolled-back"]["reason"]
