"""Every query, against a real Prometheus that scrapes real daemons."""

import json
import re

import pytest

from tests.dashboards.boards import BOARDS, ODD, targets

EVERYTHING = {"top": "1000"}
WEB = {"namespace": ["dashboards"], "workload": ["web"]}


def by_pod(rows):
    return {labels["pod"]: value for labels, value in rows}


def in_trouble(viewer, problem):
    rows = viewer.panel("health", "Exporters in trouble")
    return {labels["instance"] for labels, _ in rows if labels["problem"] == problem}


@pytest.mark.parametrize("board", BOARDS)
def test_every_query_returns_data(viewer, board):
    viewer.choose(board)
    values = viewer.choose(board, **EVERYTHING)
    empty = [
        (panel["title"], target["refId"])
        for panel, target in targets(BOARDS[board])
        if not viewer.run(target, values)
    ]
    assert empty == []


@pytest.mark.parametrize("board", BOARDS)
def test_legends_links_and_columns_name_labels_that_the_results_have(viewer, board):
    values = viewer.choose(board, **EVERYTHING)
    for panel, target in targets(BOARDS[board]):
        wanted = set(re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", "")))
        if target["refId"] == "A":
            wanted |= set(re.findall(r"(?:fields|labels)\.(\w+):", json.dumps(panel)))
            for step in panel.get("transformations", [])[:1]:
                wanted |= {n for n in step["options"]["include"]["names"] if n.islower()}
        found = {name for labels, _ in viewer.run(target, values) for name in labels}
        assert wanted <= found, panel["title"]


def test_every_metric_that_the_daemons_serve_has_a_panel(viewer):
    served = viewer.prometheus.query('group by (__name__) ({__name__=~"throttlewatch_.+"})')
    shown = re.findall(r"(\w+)\{", json.dumps(BOARDS))
    assert served
    assert {labels["__name__"] for labels, _ in served} - set(shown) == set()


@pytest.mark.parametrize("board", ["cluster", "workload", "node", "resources"])
def test_a_second_exporter_on_each_node_changes_no_result(viewer, board):
    both = viewer.choose(board, **EVERYTHING)
    single = both | {"instance": ".+-new"}
    for panel, target in targets(BOARDS[board]):
        twice, once = (sorted(v for _, v in viewer.run(target, vs)) for vs in (both, single))
        # The two are scraped at different moments, so ratios differ a little and rates more.
        tolerance = 0.4 if "_total{" in target["expr"] else 0.01
        assert twice == pytest.approx(once, rel=tolerance), panel["title"]


@pytest.mark.parametrize("board", ["cluster", "workload", "node", "resources"])
def test_top_bounds_the_pods_in_every_panel(viewer, board):
    chosen = {"namespace": ["v2-memqos"]} if board == "workload" else {}
    values = viewer.choose(board, top="1", **chosen)
    for panel, target in targets(BOARDS[board]):
        rows = viewer.run(target | {"range": False}, values)
        assert len({labels.get("pod") for labels, _ in rows}) <= 1, panel["title"]


def test_the_ranking_names_owners_and_leaves_out_a_nearly_idle_pod(viewer):
    rows = viewer.panel("cluster", "Most throttled pods now", namespace=["dashboards"])
    assert by_pod(rows) == {"web-hot": 0.5, "web-tolerant": 0.3}
    assert {(labels["workload"], labels["node"]) for labels, _ in rows} == {("web", "made-up")}
    idle = viewer.panel("cluster", "High ratio, nearly idle", namespace=["dashboards"])
    assert set(by_pod(idle)) == {"web-idle"}


def test_a_pods_own_threshold_wins(viewer):
    assert viewer.panel("workload", "Pods over threshold", **WEB) == [({}, 1)]
    assert viewer.panel("workload", "Pods over threshold", threshold="0.6", **WEB) == [({}, 0)]


def test_a_workload_shows_its_own_pods_and_the_worst_first(viewer):
    def shown(**chosen):
        return set(by_pod(viewer.panel("workload", "Throttle ratio", **chosen)))

    namespaces = {"namespace": ["dashboards", "v2-memqos"]}
    assert shown(**WEB | namespaces) == {"web-hot", "web-tolerant", "web-idle"}
    assert shown(**WEB, top="1") == {"web-hot"}


def test_a_name_with_regex_characters_stays_text(viewer):
    rows = viewer.panel("workload", "Throttle ratio", namespace=["_host"], pod=[ODD])
    assert by_pod(rows) == {ODD: 0.9}
    assert ODD in by_pod(viewer.panel("cluster", "Most throttled pods now", namespace=["_host"]))


@pytest.mark.parametrize("capture", ["v1-cgroupfs", "v2-memqos"])
def test_a_captured_busy_pod_has_throttled_periods(viewer, capture):
    rows = viewer.panel("workload", "Periods of pod CPU limits", namespace=[capture])
    assert by_pod(rows)["busy-100m"] > 0


def test_another_jobs_dead_target_is_no_dead_exporter(viewer):
    assert viewer.panel("health", "Down") == [({}, 1)]
    assert in_trouble(viewer, "down") == {"dead"}


def test_a_blind_exporter_is_counted_and_listed(viewer):
    assert viewer.panel("health", "Blind") == [({}, 2)]
    assert in_trouble(viewer, "blind") == {"blind-old", "blind-new"}


def test_exporters_that_work_are_not_in_trouble(viewer):
    assert viewer.panel("health", "Stuck") == [({}, 0)]
    rows = viewer.panel("health", "Exporters in trouble")
    assert {labels["node"] for labels, _ in rows} == {"dead", "blind"}
