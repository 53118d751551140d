"""The benchmark's fleet at a small size: its blocks, the recording rule, and the way around it."""

import re
import subprocess

import pytest

from benchmarks.fleet.blocks import Series, write_blocks
from benchmarks.fleet.made_up import HOUR, NOW
from benchmarks.fleet.server import serving
from benchmarks.fleet.truth import faults_of_report
from tests.history.made_up import History
from tests.support.programs import need
from tests.support.prometheus import Prometheus
from throttlewatch.history.suspects import RECORDED, RULE_INTERVAL, RULE_WINDOW


def test_promtool_reads_back_what_was_written(tmp_path):
    moments = (*range(1000, 70_000, 60), 70_001, 70_010, 70_100, 70_700, 200_000)

    def value(at):
        return (0.0, 1e-9, -at / 7, 1e300, 5.0, 5.0)[at // 60 % 6]

    series = [Series("b", (("x", "é"),), moments, value), Series("a", (), range(5, 6), 2)]
    assert write_blocks(tmp_path, series) == len(moments) + 1
    (tmp_path / "wal").mkdir()

    dump = subprocess.check_output([need("promtool"), "tsdb", "dump", tmp_path], text=True)

    found = [(k, float(v), int(at)) for k, v, at in (x.rsplit(" ", 2) for x in dump.splitlines())]
    expected = [('{__name__="b", x="é"}', value(at), at * 1000) for at in moments]
    assert found == [('{__name__="a"}', 2, 5000), *expected]


def test_the_rule_spares_the_scan_and_its_gaps_change_no_answer(report, tmp_path):
    def ask():
        with server.stopped_clock() as (url, queries):
            answer = report(url).json
        ratio = (
            r"_time\(throttlewatch_pod_cpu_significant_throttle_ratio(?:{cluster=~\S*})?\[(\d+)s"
        )
        return answer, sum(map(int, re.findall(ratio, "\n".join(queries))))

    with serving(tmp_path, 120, 12 * HOUR) as server:
        recorded, evaluated = server.recorded_and_evaluated()
        assert recorded == evaluated
        answer, scanned = ask()
        assert faults_of_report(server.fleet, answer) == []
        assert scanned < HOUR

        [run] = (its for key, its in server.fleet.truth.throttled.items() if key.kind == "Job")
        server.forget_recorded(start=min(run), end=min(NOW, max(run) + RULE_WINDOW))
        again, scanned = ask()
        assert again == answer
        assert HOUR < scanned < 3 * HOUR

        server.forget_recorded()
        again, scanned = ask()
        assert again == answer
        assert 12 * HOUR <= scanned < 13 * HOUR


@pytest.mark.parametrize("options", [(), ("--cluster-label=site",)])
def test_what_the_rule_did_not_see_is_still_found(report, tmp_path, options):
    history = History()

    def cluster(name, throttled, *recorded, node="a"):
        target = {"cluster": name, "site": name, "instance": node}
        history.add("throttlewatch_exporter_build_info", target, 1, history.hours(12, 0))
        history.pod(
            f"{name}-{node}",
            name,
            0.5 * bool(throttled),
            history.hours(*throttled or (12, 0)),
            **target,
        )
        for hours in recorded:
            moments = history.hours(*hours)[:: RULE_INTERVAL // 60]
            history.add(RECORDED, {"cluster": name, "instance": node}, 0, moments)

    cluster("without", (6, 5.9))
    cluster("since-upgrade", (6, 5.9), (3, 0))
    cluster("half", None, (12, 0))
    cluster("half", (6, 5.9), node="b")
    cluster("late", (6, 5.95), (12, 5.8), (5, 0))  # from 6 hours ago, its samples came an hour late
    cluster("just-now", (0.05, 0), (12, 0))
    history.write_blocks(tmp_path)

    with Prometheus(tmp_path) as server:
        names = set(report(server.url, *options).rows)
        alone = set(report(server.url, "--cluster=late", *options).rows)

    assert names == {"without", "since-upgrade", "half", "late", "just-now"}
    assert alone == {"late"}
