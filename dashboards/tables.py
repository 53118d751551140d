"""Tables: a query for each column, which Grafana's transformations join into rows."""

from string import ascii_uppercase
from typing import NamedTuple

from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import table as tables
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig as Transformation
from grafana_foundation_sdk.models.dashboard import DynamicConfigValue as Property
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from dashboards import links
from dashboards.panels import COUNT, Panel, query
from dashboards.variables import DATASOURCE


class Column(NamedTuple):
    """A column of numbers. A hidden first column only chooses the rows."""

    title: str
    expression: str
    unit: str = COUNT
    hidden: bool = False


def table(
    title: str,
    description: str,
    key: str,
    *columns: Column,
    details: str = "",
    ranking: str = "",
    lowest_first: bool = False,
) -> Panel:
    """The first column chooses the rows and their order. Any other may lack some rows, or all.

    `key` names the labels that identify a row, which every column has, and `details` those that
    only the first has. `ranking` narrows the other columns to the rows that it returns.
    """
    panel = tables.Panel().title(title).description(description).datasource(DATASOURCE)
    # Any other unit would turn a name such as 007 into a number, in its cell and in links.
    panel.unit("string").height(10).filterable(True)
    if not columns[0].hidden:
        by_first = options.TableSortByFieldState().display_name(columns[0].title)
        panel.sort_by([by_first.desc(not lowest_first)])
    for index, column in enumerate(columns):
        expression = column.expression
        if index and ranking:
            expression = f"({expression}) and on ({key}) ({ranking})"
        if len(columns) > 1:
            expression = _with_row_label(expression, key)
        panel.with_target(query(index, expression).instant().format(PromQueryFormat.TABLE))
        if not column.hidden:
            panel.override_by_name(column.title, [Property("unit", column.unit)])
    labels = (f"{key}, {details}" if details else key).split(", ")
    for label in labels:
        if label in links.LINKED_LABELS:
            panel.override_by_name(label, [Property("links", [links.from_cell(label).build()])])
    return panel.transformations(_transformations(labels, columns))


def _with_row_label(expression: str, key: str) -> str:
    """To `merge`, a label that a whole result lacks matches anything, and this one is never absent.

    Without it, a value from a cluster with no `cluster` label would show in other clusters' rows.
    """
    labels = ", ".join(f'"{label}"' for label in key.split(", "))
    return f'label_join({expression}, "row", "/", {labels})'


def _transformations(labels: list[str], columns: tuple[Column, ...]) -> list[Transformation]:
    # Grafana names the value after its query only where there are several.
    fields = [f"Value #{letter}" for letter in ascii_uppercase] if columns[1:] else ["Value"]
    titles = {name: c.title for name, c in zip(fields, columns, strict=False) if not c.hidden}
    order = {name: index for index, name in enumerate([*labels, *titles])}
    steps: dict[str, object] = {}
    if columns[1:]:
        # It must come first: it needs a field that all results have, and in an empty one that is
        # only Time.
        steps["merge"] = {}
        # Other columns can have more rows, as when two queries break a tie in topk differently.
        unranked = {"fieldName": fields[0], "config": {"id": "isNull", "options": {}}}
        steps["filterByValue"] = {"type": "exclude", "match": "any", "filters": [unranked]}
    steps["filterFieldsByName"] = {"include": {"names": list(order)}}
    steps["organize"] = {"indexByName": order, "renameByName": titles}
    return [Transformation(name, options=settings) for name, settings in steps.items()]
