"""Prometheus's HTTP API, as its relatives speak it too."""

import asyncio
import math
import re
from collections.abc import Mapping
from typing import Any, Protocol

from throttlewatch.errors import UserError
from throttlewatch.runtime.replies import Reply

Labels = dict[str, str]
Rows = list[tuple[Labels, float]]
Matrix = list[tuple[Labels, list[tuple[float, float]]]]

_WHOLE_ANSWERS = {
    "partial_response": "false",  # Thanos
    "deny_partial_response": "1",  # VictoriaMetrics
    "nocache": "1",  # or VictoriaMetrics answers for 30 s ago
}
_BUSY = (429, 502, 503)
_PAUSES_SECONDS = (0.5, 2.0)
# 422 is all that Prometheus and VictoriaMetrics say of too many samples, and 503 of a timeout.
_PERHAPS_TOO_LARGE = (413, 422, 503, 504)
_METRIC = re.compile(r"\b(?:throttlewatch|container|kube)_\w+")


class TooLargeError(UserError):
    """A smaller query may succeed."""


class Transport(Protocol):
    """A way to one server."""

    name: str
    login_hint: str  # for 401 and 403
    address_hint: str  # for an answer that is not Prometheus's

    async def send(self, path: str, form: Mapping[str, str]) -> Reply: ...

    def without_secrets(self, text: str) -> str: ...


class Prometheus:
    """One server that answers PromQL. `warnings` gathers why its answers may be partial.

    A sample that is NaN or infinite is left out, with a warning. So a query in which 0/0 is normal
    must filter that out itself, as `a / (b > 0)` does.
    """

    def __init__(self, transport: Transport) -> None:
        self.name = transport.name
        self.warnings: list[str] = []
        self.namespace_label = "namespace"  # of the daemons' series; see renamed.py
        self._transport = transport
        self._parameters = _WHOLE_ANSWERS

    async def connect(self) -> None:
        """Log in, and leave other servers' parameters out if this one refuses unknown ones."""
        form = {"query": "vector(time())"}
        reply = await self._send("query", form)
        if reply.status == 400:
            self._parameters = {}
            reply = await self._send("query", form)
        self._read(reply, form["query"])

    async def clock(self) -> float:
        rows = await self.query("vector(time())")
        if not rows:
            raise self._stranger(Reply(200, {}))
        # VictoriaMetrics tells whole seconds. On a step's very edge, that step would count as open.
        return max(rows[0][1], math.floor(rows[0][1]) + 0.02)

    async def query(self, expression: str, moment: float | None = None) -> Rows:
        form = {"query": expression} | ({} if moment is None else {"time": f"{moment:.3f}"})
        rows = self._read(await self._send("query", form), expression)
        return [(labels, points[-1][1]) for labels, points in rows]

    async def samples(self, range_selector: str, moment: float) -> Matrix:
        form = {"query": range_selector, "time": f"{moment:.3f}"}
        return self._read(await self._send("query", form), range_selector)

    async def query_range(self, expression: str, start: float, end: float, step: float) -> Matrix:
        if start == end:
            rows = await self.query(expression, end)
            return [(labels, [(end, value)]) for labels, value in rows]
        times = {"start": f"{start:.3f}", "end": f"{end:.3f}", "step": f"{step:g}"}
        reply = await self._send("query_range", {"query": expression, **times})
        return self._read(reply, expression)

    async def status(self, path: str) -> Reply:
        """Such as `rules`. A request without a form is a GET, which these paths need."""
        return await self._transport.send(f"/api/v1/{path}", {})

    async def _send(self, path: str, form: Mapping[str, str]) -> Reply:
        path, form = f"/api/v1/{path}", {**form, **self._parameters}
        reply = await self._transport.send(path, form)
        for pause in _PAUSES_SECONDS:
            if reply.status not in _BUSY or reply.document.get("errorType") == "timeout":
                break
            await asyncio.sleep(pause)
            reply = await self._transport.send(path, form)
        return reply

    def _read(self, reply: Reply, expression: str) -> Matrix:
        if reply.status != 200 or reply.document.get("status") != "success":
            raise self._refusal(reply)
        try:
            for warning in reply.document.get("warnings") or ():
                self._warn(warning)
            if reply.document.get("isPartial"):
                self._warn("the answer is partial, because some storage nodes did not answer")
            rows = reply.document["data"]["result"] or ()
            series = [
                (dict(row.get("metric") or {}), self._finite(row, expression)) for row in rows
            ]
        except (AttributeError, LookupError, TypeError, ValueError):
            raise self._stranger(reply) from None
        return [(labels, points) for labels, points in series if points]

    def _finite(self, row: Any, expression: str) -> list[tuple[float, float]]:
        samples = row["values"] if "values" in row else [row["value"]]
        points = [(float(moment), float(value)) for moment, value in samples]
        finite = [point for point in points if math.isfinite(point[1])]
        if len(finite) < len(points):
            # Most functions drop a series' name, and then only the query tells it.
            name = (row.get("metric") or {}).get("__name__")
            names = name or " or ".join(dict.fromkeys(_METRIC.findall(expression))) or "a query"
            self._warn(f"samples of {names} are NaN or infinite, and were left out")
        return finite

    def _warn(self, said: object) -> None:
        if (warning := self._quoted(said)) not in self.warnings:
            self.warnings.append(warning)

    def _refusal(self, reply: Reply) -> UserError:
        answered = f"{self.name} answered {reply.status}{self._aside(reply)}"
        if reply.status in (401, 403):
            return UserError(f"{answered}; {self._transport.login_hint}")
        if reply.status in _PERHAPS_TOO_LARGE:
            return TooLargeError(answered)
        if reply.document.get("status") == "error" or reply.status == 429 or reply.status >= 500:
            return UserError(answered)
        return self._stranger(reply)

    def _stranger(self, reply: Reply) -> UserError:
        return UserError(
            f"{self.name} does not answer like Prometheus, but with status {reply.status}"
            f"{self._aside(reply)}; {self._transport.address_hint}"
        )

    def _aside(self, reply: Reply) -> str:
        return f" ({self._quoted(reply.complaint)})" if reply.complaint else ""

    def _quoted(self, said: object) -> str:
        return " ".join(self._transport.without_secrets(str(said)).split())[:500]
