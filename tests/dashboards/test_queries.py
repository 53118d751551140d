"""Every query, against a real Prometheus, and every table in Grafana's own library.

One module, so that a parallel run starts the daemons once.
"""

import copy
import json
import re

import pytest

from tests.dashboards import grafana_data
from tests.dashboards.boards import BOARDS, CLUSTERS, ODD, targets
from tests.dashboards.tables import faults, link_variables

pytestmark = pytest.mark.usefixtures("installing")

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
def test_legends_links_and_columns_name_labels_that_the_results_have(fleet, board):
    values = fleet.choose(board, **EVERYTHING)
    for panel, target in targets(BOARDS[board]):
        wanted = set(re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", "")))
        if target["refId"] == "A":
            wanted |= set(re.findall(r"(?:fields|labels)\.(\w+):", json.dumps(panel)))
            for step in panel.get("transformations", [])[-1:]:
                wanted |= {n for n in step["options"]["indexByName"] if n.islower()}
        found = {name for labels, _ in fleet.run(target, values) for name in labels}
        assert wanted <= found, panel["title"]
        if panel["type"] == "timeseries" and "cluster" in found:
            assert "{{cluster}}" in target["legendFormat"], panel["title"]


def test_every_metric_that_the_daemons_serve_has_a_panel(viewer):
    served = viewer.run({"expr": 'group by (__name__) ({__name__=~"throttlewatch_.+"})'}, {})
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
        if "noisy_neighbor" in target["expr"]:  # the made-up hog's one burst gives no steady value
            twice, once = len(twice), len(once)
        assert twice == pytest.approx(once, rel=tolerance), panel["title"]


@pytest.mark.parametrize("board", ["cluster", "workload", "node", "resources"])
def test_top_bounds_the_pods_in_every_panel(viewer, board):
    chosen = {"namespace": ["v2-memqos"]} if board == "workload" else {}
    values = viewer.choose(board, top="1", **chosen)
    for panel, target in targets(BOARDS[board]):
        rows = viewer.run(target | {"range": False}, values)
        assert len({labels.get("pod") for labels, _ in rows}) <= 1, panel["title"]


@pytest.mark.parametrize(("team", "pods"), [("a", {"web-hot"}), ("b", {"web-tolerant"})])
def test_a_label_narrows_the_pods(viewer, team, pods):
    chosen = {"namespace": ["dashboards"], "label": ["label_team"], "value": [team]}

    assert by_pod(viewer.panel("cluster", "Most throttled pods now", **chosen)).keys() == pods
    assert by_pod(viewer.panel("workload", "CPU limit to change", **chosen)).keys() >= pods
    for board in "cluster", "workload":
        values = viewer.choose(board, **chosen)
        rows = (row for _, target in targets(BOARDS[board]) for row in viewer.run(target, values))
        shown = {labels.get("pod") for labels, _ in rows} - {None}
        assert pods <= shown <= (pods if team == "a" else pods | {"web-idle"})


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


def every_table(viewer):
    return [table for board in BOARDS for table in viewer.tables(board, **EVERYTHING)]


def table_rows(library, viewer, board, title, **chosen):
    """A table's rows by column, and their links."""
    table = next(t for t in viewer.tables(board, **chosen) if t[0]["title"] == title)
    ((frame,),) = grafana_data.show(library, [table])
    cells = [dict(zip(frame["columns"], row["cells"], strict=True)) for row in frame["rows"]]
    return cells, [row["links"] for row in frame["rows"]]


@pytest.mark.parametrize("source", ["viewer", "fleet"])
def test_every_table_has_its_columns_rows_and_links_whichever_query_is_empty(
    library, viewers, source
):
    tables = every_table(viewers[source])
    assert all(all(answers.values()) for _, answers in tables)
    assert faults(library, tables) == []


def test_a_table_that_drops_time_before_merging_is_caught(library, viewer):
    tables = copy.deepcopy([t for t in viewer.tables("workload", **WEB) if t[0]["title"] == "Pods"])
    drop = {"id": "organize", "options": {"excludeByName": {"Time": True}}}
    tables[0][0]["transformations"].insert(0, drop)
    assert any(fault.startswith("Pods, B empty: 4 frames") for fault in faults(library, tables))


@pytest.mark.parametrize(
    ("capture", "filled", "empty"),
    [("v1-cgroupfs", "Shares", "Weight"), ("v2-memqos", "Weight", "Shares")],
)
def test_the_pods_table_shows_weights_or_shares(library, viewer, capture, filled, empty):
    rows, _ = table_rows(
        library, viewer, "workload", "Pods", namespace=[capture], pod=["busy-100m"]
    )
    (row,) = rows
    assert list(row)[:3] == ["namespace", "pod", "node"]
    assert list(row)[-4:] == ["uid", "Limit", "Weight", "Shares"]
    assert (row["Limit"], row[empty]) == (0.1, None)
    assert row[filled] > 0


def combined(expression, parts):
    """What the clusters' own results add up to."""
    operator = re.match(r"(?:round\()?(\w*)", expression)[1]
    values = {}
    for labels, value in (row for part in parts for row in part):
        values.setdefault(frozenset(labels.items()), []).append(value)
    combine = {"count": sum, "sum": sum, "min": min, "max": max, "vector": max}.get(operator)
    assert combine or all(len(each) == 1 for each in values.values()), expression
    return {labels: (combine or sum)(each) for labels, each in values.items()}


@pytest.mark.parametrize("board", BOARDS)
def test_clusters_with_the_same_names_give_together_what_they_give_alone(fleet, board):
    together = fleet.choose(board, **EVERYTHING)
    alone = [fleet.choose(board, cluster=[name], **EVERYTHING) for name in CLUSTERS]
    for panel, target in targets(BOARDS[board]):
        now = target | {"range": False}
        parts = [fleet.run(now, values) for values in alone]
        for name, part in zip(CLUSTERS, parts, strict=True):
            assert part, (panel["title"], name)
            assert all(labels.get("cluster", name) == name for labels, _ in part), panel["title"]
        found = {frozenset(labels.items()): value for labels, value in fleet.run(now, together)}
        # A total is rounded once, and its parts once each.
        rounding = len(CLUSTERS) / 2 if target["expr"].startswith("round(sum") else 1e-9
        expected = combined(target["expr"], parts)
        assert found == pytest.approx(expected, abs=rounding), panel["title"]


def test_pods_of_the_same_name_are_counted_and_ranked_apart(fleet):
    assert fleet.panel("workload", "Pods over threshold", **WEB) == [({}, 3)]
    assert fleet.panel("workload", "Pods over threshold", cluster=["east"], **WEB) == [({}, 1)]
    rows = fleet.panel("cluster", "Most throttled pods in the range", namespace=["dashboards"])
    worst = {(labels.get("cluster"), labels["pod"]) for labels, value in rows if value == 0.5}
    assert worst == {("east", "web-hot"), ("007", "web-idle"), (None, "web-hot")}
    for name, pod in [("east", "web-hot"), ("007", "web-idle")]:
        rows = fleet.panel("workload", "Throttle ratio", cluster=[name], top="1", **WEB)
        assert by_pod(rows) == {pod: 0.5}


@pytest.mark.parametrize("source", ["viewer", "fleet"])
def test_a_link_opens_the_pod_of_its_row_and_no_other(library, viewers, source):
    viewer, chosen = viewers[source], {"namespace": ["dashboards", "_host"], "top": "50"}
    rows, links = table_rows(library, viewer, "cluster", "Most throttled pods now", **chosen)
    assert {row.get("cluster", "") for row in rows} == set(CLUSTERS if source == "fleet" else [""])
    for row, link in zip(rows, links, strict=True):
        opened = {name: [value] for name, value in link_variables(link["pod"]).items()}
        ((labels, ratio),) = viewer.panel("workload", "Throttle ratio", **opened)
        assert (labels.get("cluster", ""), labels["pod"]) == (row.get("cluster", ""), row["pod"])
        assert ratio == row["Ratio"]
