import itertools
import json
import re
import urllib.parse

import jsonschema
import pytest

from dashboards import output
from tests.dashboards.boards import BOARDS, panels, targets, variables
from tests.support.programs import ROOT
from throttlewatch.daemon.web.catalogue import CONTAINER_METRICS, POD_METRICS, RUN_METRICS

SCHEMAS = ROOT.parent / "shared/grafana-schema"
UNITS = {"string", "short", "percentunit", "bytes", "s"}
SOURCE = {"type": "prometheus", "uid": "${datasource}"}
QUERIES = " ".join(t["expr"] for board in BOARDS.values() for _, t in targets(board))


@pytest.fixture(params=BOARDS)
def board(request):
    return BOARDS[request.param]


def overrides(panel, key):
    return [
        setting["value"]
        for override in panel["fieldConfig"]["overrides"]
        for setting in override["properties"]
        if setting["id"] == key
    ]


@pytest.mark.parametrize("directory", output.DIRECTORIES, ids=lambda path: path.name)
def test_the_committed_files_are_current(directory):
    committed = {path.name: path.read_text() for path in directory.iterdir()}
    current = committed == output.render()
    assert current, "run: python -m dashboards"


def test_writing_removes_a_dashboard_that_is_no_longer_generated(tmp_path):
    (tmp_path / "old.json").write_text("{}")
    output.write(tmp_path)
    assert {path.stem for path in tmp_path.iterdir()} == set(BOARDS)


@pytest.mark.may_skip
@pytest.mark.skipif(not SCHEMAS.is_dir(), reason="../shared/grafana-schema is absent")
def test_grafanas_schemas_accept_it(board):
    def check(value, name, definition):
        definitions = json.loads((SCHEMAS / f"{name}.jsonschema.json").read_text())["definitions"]
        if name == "dashboard":
            # The schema says "object" where the SDK's types, and its own overrides, say "anything".
            del definitions["MatcherConfig"]["properties"]["options"]["type"]
            del definitions["DynamicConfigValue"]["properties"]["value"]["type"]
        schema = {"definitions": definitions, "$ref": f"#/definitions/{definition}"}
        jsonschema.Draft7Validator(schema).validate(value)

    check(board, "dashboard", "Dashboard")
    for panel in panels(board):
        check(panel["options"], panel["type"], "Options")
        if custom := panel["fieldConfig"]["defaults"].get("custom"):
            check(custom, panel["type"], "FieldConfig")
        for target in panel["targets"]:
            check(target, "prometheus", "Dataquery")


def test_variables_follow_the_linters_rules(board):
    found = variables(board)
    assert board["editable"] is False
    assert (found["datasource"]["type"], found["datasource"]["query"]) == (
        "datasource",
        "prometheus",
    )
    for name in ("job", "instance"):
        assert (found[name]["includeAll"], found[name]["allValue"]) == (True, ".+")
    for variable in found.values():
        if variable["type"] == "query":
            assert variable["refresh"] == 2
            assert variable["datasource"] == SOURCE
            assert variable["multi"] or variable["includeAll"], "Grafana would not escape it"


def test_panels_follow_the_linters_rules(board):
    for panel in panels(board):
        assert panel["title"]
        assert panel["description"]
        assert panel["targets"]
        assert all(part["datasource"] == SOURCE for part in [panel, *panel["targets"]])
        for unit in [panel["fieldConfig"]["defaults"]["unit"], *overrides(panel, "unit")]:
            assert unit in UNITS or unit.startswith("suffix:")


def test_queries_follow_the_linters_rules(board):
    for _, target in targets(board):
        query = target["expr"]
        assert not re.search(r"\b(throttlewatch|process|scrape)_\w+(?![\w{|\"])", query)
        for matchers in re.findall(r"\{(.*?)\}", query):
            assert 'cluster=~"$cluster", job=~"$job", instance=~"$instance"' in matchers
        assert set(re.findall(r"\[(.*?)\]", query)) <= {"$__rate_interval", "$__range"}
        assert not re.search(r"\brate\([^)]*\$__range", query)
        assert len(re.findall(r"\b(rate|increase)\(\w+_total\{", query)) == query.count("_total{")
        assert not re.search(r'="\$', query), "an escaped value needs =~"
        assert ":" not in query, "a recording rule"


def test_no_query_matches_on_the_metric_name(board):
    """Google's managed Prometheus refuses a regex there."""
    assert "__name__" not in json.dumps(board)


def test_the_chosen_clusters_narrow_every_variable_and_follow_every_link(board):
    found = variables(board)
    assert list(found)[:2] == ["datasource", "cluster"]
    for variable in list(found.values())[2:]:
        if variable["type"] == "query":
            selectors = re.findall(r"throttlewatch_\w+(\{.*?\})?", variable["query"])
            assert all('cluster=~"$cluster"' in matchers for matchers in selectors)
    assert all("${cluster:queryparam}" in link["url"] for link in board["links"])
    for panel in panels(board):
        for (link,) in overrides(panel, "links"):
            assert re.findall(r"cluster\b[=:]\S", link["url"]) == ["cluster=$", "cluster:p"]


def test_panels_fill_the_grid_and_do_not_overlap(board):
    cells = [
        cell
        for at in (panel["gridPos"] for panel in board["panels"])
        for cell in itertools.product(
            range(at["x"], at["x"] + at["w"]), range(at["y"], at["y"] + at["h"])
        )
    ]
    assert sorted(cells) == list(itertools.product(range(24), range(len(cells) // 24)))
    assert len({panel["id"] for panel in board["panels"]}) == len(board["panels"])


def test_links_lead_to_dashboards_and_variables_that_exist(board):
    by_path = {f"/d/{other['uid']}": other for other in BOARDS.values()}
    in_panels = [link for p in panels(board) for links in overrides(p, "links") for link in links]
    assert in_panels
    for link in board["links"] + in_panels:
        url = urllib.parse.urlsplit(link["url"])
        passed = set(re.findall(r"\$\{(\w+):queryparam\}", url.query))
        assert passed <= set(variables(board))
        assert passed | set(re.findall(r"var-(\w+)=", url.query)) <= set(
            variables(by_path[url.path])
        )
    linked = {link["url"].partition("?")[0] for link in board["links"]}
    assert linked == set(by_path) - {f"/d/{board['uid']}"}


def test_every_metric_has_a_panel():
    wanted = {f"throttlewatch_container_{metric.name}" for metric in CONTAINER_METRICS}
    wanted |= {f"throttlewatch_pod_{metric.name}" for metric in POD_METRICS}
    wanted |= {f"throttlewatch_run_{metric.name}" for metric in RUN_METRICS}
    assert wanted - set(re.findall(r"(\w+)\{", QUERIES)) == set()
