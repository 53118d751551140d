"""The generated dashboards, and what Grafana does to a query before it sends it."""

import json
import re

from dashboards.output import render

BOARDS = {name.removesuffix(".json"): json.loads(text) for name, text in render().items()}
BUILT_IN = {"__rate_interval": "1m", "__range": "300s"}
# One name looks like a number, and one cluster has no label.
CLUSTERS = ("east", "007", "")
# A systemd unit, with a backslash and other regex characters, and one that it matches as a regex.
ODD, LOOKALIKE = r"/system.slice/a\x2db+(c).service", "/system.slice/a-bbc.service"


def panels(board):
    return [panel for panel in board["panels"] if panel["type"] != "row"]


def variables(board):
    return {variable["name"]: variable for variable in board["templating"]["list"]}


def targets(board):
    return [(panel, target) for panel in panels(board) for target in panel["targets"]]


def any_of(names):
    """Escaped once for the regex, and once for the PromQL string around it."""
    escaped = (re.sub(r"[\\$^*{}\[\]+?.()|]", r"\\\g<0>", name) for name in names)
    return "(" + "|".join(escaped).replace("\\", "\\\\") + ")"


def interpolate(text, values):
    return re.sub(r"\$(\w+)", lambda found: (BUILT_IN | values)[found[1]], text)
