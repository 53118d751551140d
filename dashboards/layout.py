"""Puts panels on the grid, and gives each dashboard what all have in common."""

from collections.abc import Sequence
from itertools import count

from grafana_foundation_sdk.builders import dashboard as builders
from grafana_foundation_sdk.models.dashboard import Dashboard, DashboardCursorSync

from dashboards import links, variables
from dashboards.panels import Panel

_GRID_WIDTH = 24


def dashboard(
    page: links.Page,
    description: str,
    own_variables: Sequence[variables.Variable],
    rows: dict[str, list[list[Panel]]],
    max_points: int = 500,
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
    built = board.build()
    for link in built.links or ():
        # The SDK's default would fold the links into a menu.
        link.placement = None  # type: ignore[assignment]
    return built
