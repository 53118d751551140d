"""Asks Prometheus what Grafana would, always about the same moment."""

import json
import re
import urllib.parse

from tests.dashboards.boards import BOARDS, any_of, interpolate, panels, targets, variables
from tests.support.programs import get


class Viewer:
    def __init__(self, prometheus, moment, boards=BOARDS):
        self.boards = boards
        self.prometheus = prometheus
        self.moment = moment

    def _ask(self, route, form=None):
        query = urllib.parse.urlencode(form or {})
        reply = json.loads(get(f"{self.prometheus.url}/api/v1/{route}?{query}")[2])
        assert reply["status"] == "success", (form, reply)
        return reply["data"]

    def options(self, variable, values):
        query = interpolate(variable["query"], values)
        if found := re.fullmatch(r"label_values\((.+), (\w+)\)", query):
            return self._ask(f"label/{found[2]}/values", {"match[]": found[1]})
        if found := re.fullmatch(r"label_names\((.+)\)", query):
            names = self._ask("labels", {"match[]": found[1]})
            return [name for name in names if re.search(variable["regex"].strip("/"), name)]
        rows = self.run({"expr": re.fullmatch(r"query_result\((.+)\)", query)[1]}, {})
        texts = (",".join(f'{key}="{text}"' for key, text in labels.items()) for labels, _ in rows)
        return [re.search(variable["regex"].strip("/"), text)[1] for text in texts]

    def choose(self, board, **chosen):
        """The value of each variable: what was chosen, or else everything that it offers."""
        values = {}
        for name, variable in variables(self.boards[board]).items():
            if variable["type"] == "custom":
                values[name] = chosen.get(name, variable["current"]["value"])
            elif variable["type"] == "query":
                offered = self.options(variable, values)
                if name in chosen:
                    # A link can ask for the series without a label, which no list offers.
                    assert set(chosen[name]) <= {*offered, ""}
                    values[name] = any_of(chosen[name]) if variable["multi"] else chosen[name][0]
                else:
                    assert offered or chosen or name in ("cluster", "label"), (
                        f"${name} offers nothing"
                    )
                    values[name] = variable.get("allValue") or any_of(offered)
        return values

    def run(self, target, values):
        """Return each series' labels and last value."""
        form = {"query": interpolate(target["expr"], values)}
        if target.get("range"):
            form |= {"start": self.moment - 2, "end": self.moment, "step": 1}
            rows = self._ask("query_range", form)["result"]
            return [(row["metric"], float(row["values"][-1][1])) for row in rows]
        return [(row["metric"], float(row["value"][1])) for row in self._instant(target, values)]

    def _instant(self, target, values):
        form = {"query": interpolate(target["expr"], values), "time": self.moment}
        return self._ask("query", form)["result"]

    def tables(self, board, **chosen):
        """Each table, with Prometheus's answer to each of its queries."""
        values = self.choose(board, **chosen)
        return [
            (panel, {target["refId"]: self._instant(target, values) for target in panel["targets"]})
            for panel in panels(self.boards[board])
            if panel["type"] == "table"
        ]

    def panel(self, board, title, **chosen):
        """The result of its first query."""
        target = next(t for panel, t in targets(self.boards[board]) if panel["title"] == title)
        return self.run(target, self.choose(board, **chosen))
