"""What a table must show, worked out from Prometheus's answers without Grafana."""

import functools
import urllib.parse
from collections import Counter

from tests.dashboards import grafana_data

# The variables that a link on each column must set.
LINKS = {
    "pod": ("cluster", "namespace", "pod"),
    "workload": ("cluster", "namespace", "workload"),
    "namespace": ("cluster", "namespace"),
    "node": ("cluster", "node"),
}


def with_gaps(answers):
    """The answers as they are, and with each kind of gap."""
    nothing = {query: [] for query in answers}
    yield "complete", answers
    yield "all empty", nothing
    for query, series in answers.items() if len(answers) > 1 else ():
        unlabelled = [each for each in series if "cluster" not in each["metric"]]
        yield f"{query} empty", answers | {query: []}
        yield f"only {query}", nothing | {query: series}
        yield f"half of {query}", answers | {query: series[::2]}
        if unlabelled != series:
            yield f"{query} from the unlabelled cluster", answers | {query: unlabelled}


@functools.cache
def link_variables(url):
    # Version 13 decodes the link that it was given, so a browser reads a name's + as a space. No
    # dashboard can prevent that, and no Kubernetes name has one.
    query = urllib.parse.urlsplit(url).query.replace("+", "%2B")
    pairs = urllib.parse.parse_qsl(query, keep_blank_values=True)
    return {name.removeprefix("var-"): value for name, value in pairs if name.startswith("var-")}


def _labels(series):
    return {"cluster": ""} | {k: v for k, v in series["metric"].items() if k != "row"}


def _column(series, rows):
    """For each row, the value of the series that has the row's labels."""
    labels = [_labels(each) for each in series]
    names = sorted({name for each in labels for name in each})

    def key(of):
        return tuple(of.get(name, "") for name in names)

    values = {key(of): float(each["value"][1]) for of, each in zip(labels, series, strict=True)}
    return [values.get(key(row)) for row in rows]


def _check(panel, answers, frames):
    assert len(frames) <= 1, f"{len(frames)} frames"
    if not answers["A"]:
        assert not any(frame["rows"] for frame in frames), "rows without a rank"
        return
    assert frames, "no frame"
    columns, units, rows = (frames[0][part] for part in ("columns", "units", "rows"))
    renamed = panel["transformations"][-1]["options"]["renameByName"]
    titles = {title: name.partition("#")[2] or "A" for name, title in sorted(renamed.items())}
    labels = columns[: -len(titles)]
    assert columns[len(labels) :] == list(titles), "columns of values"
    answered = {name for series in answers.values() for each in series for name in each["metric"]}
    assert sorted(labels) == sorted(answered - {"row"}), "columns of labels"
    assert "string" not in units[len(labels) :], "a value without its unit"
    ranked = [_labels(series) for series in answers["A"]]
    expected = zip(
        *([row.get(name, "") for row in ranked] for name in labels),
        *(_column(answers[query], ranked) for query in titles.values()),
        strict=True,
    )
    assert Counter(tuple(row["cells"]) for row in rows) == Counter(expected), "rows"
    for row in rows:
        cells = {"cluster": ""} | dict(zip(columns, row["cells"], strict=True))
        wanted = {name: {v: cells[v] for v in LINKS[name]} for name in labels if name in LINKS}
        assert {name: link_variables(url) for name, url in row["links"].items()} == wanted, "links"


def faults(library, tables):
    """Show each (panel, answers) with each kind of gap, and return what is wrong."""
    cases = [(panel, *gap) for panel, answers in tables for gap in with_gaps(answers)]
    shown = grafana_data.show(library, [(panel, answers) for panel, _, answers in cases])
    found = []
    for (panel, gap, answers), frames in zip(cases, shown, strict=True):
        try:
            _check(panel, answers, frames)
        except AssertionError as error:
            found.append(f"{panel['title']}, {gap}: {error}")
    return found
