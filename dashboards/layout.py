"""Puts panels on the grid, and gives each dashboard what all have in common."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from grafana_foundation_sdk.builders import dashboard as builders
from grafana_foundation_sdk.models.dashboard import Dashboard, DashboardCursorSync

from dashboards import links, variables
from dashboards.panels import Panel

_GRID_WIDTH = 24


class Mark(NamedTuple):
    """A Grafana annotation: a line across all graphs wherever the query has a value."""

    name: str
    colour: str
    query: str
    title: str

    def annotation(self) -> builders.AnnotationQuery:
        query = builders.AnnotationQuery().name(self.name).datasource(variables.DATASOURCE)
        return query.icon_color(self.colour).expr(self.query).title_format(self.title).step("1m")


def dashboard(
    page: links.Page,
    description: str,
    own_variables: Sequence[variables.Variable],
    rows: dict[str, list[list[Panel]]],
    max_points: int = 500,
    marks: Sequence[Mark] = (),
) -> Dashboard:
    """A row is a list of lines, and the panels of a line share its width."""
    board = (
        builders.Dashboard(f"throttlewatch / {page.title}")
        .uid(page.uid)
        .description(description)
        .tags(["throttlewatch"])
        .readonly()
        .time("now-1h", "now")
        .refresh("1m")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .variables([*variables.target(), *own_variables])
        .links([links.to_page(other) for other in links.PAGES if other != page])
    )
    ids = count(1)
    for title, lines in rows.items():
        board.with_row(builders.Row(title).id(next(ids)))
        for line in lines:
            for panel in line:
                panel.id(next(ids)).span(_GRID_WIDTH // len(line)).max_data_points(max_points)
                board.with_panel(panel)
    for mark in marks:
        board.annotation(mark.annotation())
    built = board.build()
    annotations = (built.annotations and built.annotations.list_val) or ()
    for control in (*(built.links or ()), *annotations):
        # The SDK's default would fold them into a menu.
        control.placement = None
    return built
