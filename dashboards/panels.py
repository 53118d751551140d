"""Graphs and single figures, and the units of all panels."""

from string import ascii_uppercase
from typing import NamedTuple

from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import stat as stats
from grafana_foundation_sdk.builders import table as tables
from grafana_foundation_sdk.builders import timeseries
from grafana_foundation_sdk.builders.dashboard import ThresholdsConfig
from grafana_foundation_sdk.builders.prometheus import Dataquery
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models.dashboard import DynamicConfigValue as Property
from grafana_foundation_sdk.models.dashboard import Threshold, ThresholdsMode

from dashboards import links
from dashboards.variables import DATASOURCE

Panel = timeseries.Panel | stats.Panel | tables.Panel

RATIO = "percentunit"
CORES = "suffix: cores"
COUNT = "short"
BYTES = "bytes"
SECONDS = "s"
PER_SECOND = "suffix:/s"
SECONDS_PER_SECOND = "suffix: s/s"


class Line(NamedTuple):
    """A bound, such as a limit, is dashed."""

    legend: str
    expression: str
    bound: bool = False
    colour: str = ""


THRESHOLD = Line("threshold", "vector($threshold)", bound=True, colour="red")


def query(index: int, expression: str) -> Dataquery:
    return Dataquery().ref_id(ascii_uppercase[index]).datasource(DATASOURCE).expr(expression)


def _steps(*steps: tuple[float | None, str]) -> ThresholdsConfig:
    levels = [Threshold(value, colour) for value, colour in steps]
    return ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(levels)


def graph(title: str, description: str, unit: str, *lines: Line, link: str = "") -> Panel:
    """`link` is the label whose dashboard a click on a line opens."""
    legend = options.VizLegendOptions().show_legend(True).calcs(["lastNotNull", "max"])
    legend.display_mode(common.LegendDisplayMode.TABLE).placement(common.LegendPlacement.BOTTOM)
    tooltip = options.VizTooltipOptions().mode(common.TooltipDisplayMode.MULTI)
    panel = timeseries.Panel().title(title).description(description).datasource(DATASOURCE)
    panel.unit(unit).min(0).height(10).show_points(common.VisibilityMode.NEVER)
    panel.legend(legend).tooltip(tooltip.sort(common.SortOrder.DESCENDING))
    for index, line in enumerate(lines):
        panel.with_target(query(index, line.expression).legend_format(line.legend).range())
        style = []
        if line.bound:
            style.append(Property("custom.lineStyle", {"fill": "dash", "dash": [10, 10]}))
        elif link:
            style.append(Property("links", [links.from_line(link).build()]))
        if line.colour:
            style.append(Property("color", {"mode": "fixed", "fixedColor": line.colour}))
        if style:
            panel.override_by_query(ascii_uppercase[index], style)
    return panel


def stat(
    title: str, description: str, unit: str, expression: str, bad_from: float | None = None
) -> Panel:
    colours = _steps((None, "text"))
    if bad_from is not None:
        colours = _steps((None, "green"), (bad_from, "red"))
    panel = stats.Panel().title(title).description(description).datasource(DATASOURCE)
    panel.unit(unit).height(4).thresholds(colours).graph_mode(common.BigValueGraphMode.NONE)
    panel.reduce_options(options.ReduceDataOptions().calcs(["lastNotNull"]))
    return panel.with_target(query(0, expression).instant())
