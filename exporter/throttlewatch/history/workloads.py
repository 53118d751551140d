"""Throttling by workload over days. Prometheus aggregates it, a slice of time for each query."""

import asyncio
import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.history.prometheus import Prometheus, Rows, TooLargeError

_POD = "cluster, namespace, pod"
_WORKLOAD = "cluster, namespace, workload_kind, workload"
_RATIO = "throttlewatch_pod_cpu_significant_throttle_ratio"
# 150,000 pods then make 11 million samples a selector; Prometheus allows a query 50 million.
_STEPS_A_QUERY = 72
_AT_ONCE = 2

Key = tuple[str, ...]


class Row(NamedTuple):
    """One throttled workload in a report."""

    cluster: str | None
    namespace: str
    workload_kind: str | None
    workload: str
    container: str | None  # None for the pod's own limit
    throttled_seconds: float
    most_pods: int
    peak_ratio: float
    present_ratio: float | None  # None if it is not running
    cause: str | None
    request_cores: float | None
    limit_cores: float | None
    advised_request_cores: float | None
    advised_limit_cores: float | None
    advised_limit_is_upper_bound: bool


@dataclass
class _Tally:
    steps: float = 0
    last_seen: float = 0
    upper_bound: bool = False
    highest: dict[tuple[str, str], float] = field(default_factory=dict)
    causes: Counter[str] = field(default_factory=Counter)
    blamed: Counter[str] = field(default_factory=Counter)


class History:
    """Gathers the rows of a report."""

    def __init__(
        self, prometheus: Prometheus, namespaces: Sequence[str], threshold: float, step: int
    ) -> None:
        self._prometheus = prometheus
        self._threshold = threshold
        self._step = step
        self._namespaces = namespaces
        self._scope = _among(namespaces)
        self._tallies: dict[Key, _Tally] = defaultdict(_Tally)

    async def rows(self, since: float, progress: Callable[[int, int], None]) -> list[Row]:
        [(_, clock)] = await self._prometheus.query("vector(time())")
        # Between two steps, so that no step falls on the edge of two slices.
        now, total = math.floor(clock - 0.5) + 0.5, math.ceil(since / self._step)
        turns, done = asyncio.Semaphore(_AT_ONCE), 0

        async def one_slice(back: int) -> None:
            nonlocal done
            steps = min(_STEPS_A_QUERY, total - back)
            async with turns:
                await self._add(now - back * self._step, steps)
            done += steps
            progress(done, total)

        try:
            async with asyncio.TaskGroup() as group:
                for back in range(0, total, _STEPS_A_QUERY):
                    group.create_task(one_slice(back))
        except* UserError as failures:
            raise failures.exceptions[0] from None
        await self._add(clock, 0)  # what began after the last step
        await self._require_data(since)
        if not self._tallies:
            return []
        rows = await self._with_settings(clock)
        return sorted(
            rows, key=lambda row: (-row.throttled_seconds, -row.peak_ratio, row[1], row[3])
        )

    async def _add(self, end: float, steps: int) -> None:
        try:
            found = await self._slice(end, steps)
        except TooLargeError as error:
            if steps < 2:
                raise UserError(f"Prometheus says: {error}; narrow the report with -n") from None
            await self._add(end, steps // 2)
            await self._add(end - steps // 2 * self._step, steps - steps // 2)
            return
        for name, rows in found.items():
            for labels, value in rows:
                tally = self._tallies[_key(labels)]
                if name == "steps":
                    tally.steps += value if steps else 0
                elif name == "last_seen":
                    tally.last_seen = max(tally.last_seen, value)
                elif name == "cause":
                    tally.causes[labels.get("cause", "")] += round(value)
                elif name == "bound":
                    tally.upper_bound |= "advice" in labels
                elif name == "blamed":
                    tally.blamed[labels.get("name", "")] += round(value)
                else:
                    key = name, labels.get("container") or labels.get("name", "")
                    tally.highest[key] = max(value, tally.highest.get(key, 0))

    async def _slice(self, end: float, steps: int) -> dict[str, Rows]:
        async def ask(function: str, expression: str) -> Rows:
            span = f"[{steps * self._step}s:{self._step}s]"
            query = f"{function}_over_time(({expression}){span})" if steps else expression
            return await self._prometheus.query(query, end)

        throttled = f"max by ({_POD}) ({_RATIO}{{{self._scope}}} > {self._threshold})"
        if not (namespaces := await ask("max", f"max by (namespace) ({throttled})")):
            return {}
        scope = _among([labels.get("namespace", "") for labels, _ in namespaces])
        throttled = f"max by ({_POD}) ({_RATIO}{{{scope}}} > {self._threshold})"

        def while_throttled(aggregate: str, name: str, label: str) -> str:
            series = f"max by ({_POD}, {label}) (throttlewatch_{name}{{{scope}}})"
            return _by_workload(aggregate, f"({series} and on ({_POD}) {throttled})", scope, label)

        def advised(name: str) -> str:
            return while_throttled("max", name, "container")

        peak = _by_workload("max", throttled, scope)
        limits = (advised(f"{at}_cpu_recommended_limit_cores") for at in ("container", "pod"))
        queries = {
            "steps": ("count", peak),
            "peak": ("max", peak),
            "last_seen": ("max", f"timestamp({peak})"),
            "pods": ("max", _by_workload("count", throttled, scope)),
            "cause": ("sum", while_throttled("count", "pod_cpu_throttle_cause", "cause")),
            "blamed": ("sum", while_throttled("count", "pod_cpu_worst_quota_cores", "name")),
            "bound": ("max", while_throttled("max", "pod_cpu_worst_quota_cores", "advice")),
            "throttled_at": ("max", while_throttled("max", "pod_cpu_worst_quota_cores", "name")),
            "limit": ("max", " or ".join(limits)),
            "request": ("max", advised("container_cpu_recommended_request_cores")),
        }
        return {name: await ask(*query) for name, query in queries.items()}

    async def _with_settings(self, now: float) -> list[Row]:
        scope = _among([key[1] for key in self._tallies])
        running = _by_workload("max", f"max by ({_POD}) ({_RATIO}{{{scope}}})", scope)
        # A workload whose limit was removed has no ratio, and is not throttled.
        alive = _by_workload(
            "max", f"(0 * max by ({_POD}) (throttlewatch_pod_info{{{scope}}}))", scope
        )
        rows = await self._prometheus.query(f"{running} or {alive}", now)
        ratios = {_key(labels): value for labels, value in rows}
        # One that is not running, such as a CronJob, has the values of when it was throttled.
        moments = defaultdict(list)
        for key, tally in self._tallies.items():
            moments[now if key in ratios else tally.last_seen].append(key)
        result = []
        for moment, keys in moments.items():
            settings = await self._settings(_among([key[1] for key in keys]), moment)
            result += [self._row(key, ratios.get(key), settings) for key in keys]
        return result

    async def _settings(self, scope: str, moment: float) -> dict[tuple[Key, str, str], float]:
        found = {}
        for name in ("container_cpu_request", "container_cpu_limit", "pod_cpu_limit"):
            series = f"max by ({_POD}, container) (throttlewatch_{name}_cores{{{scope}}})"
            query = _by_workload("max", series, scope, "container")
            for labels, value in await self._prometheus.query(query, moment):
                found[_key(labels), name.rpartition("_")[2], labels.get("container", "")] = value
        return found

    def _row(
        self, key: Key, ratio: float | None, settings: dict[tuple[Key, str, str], float]
    ) -> Row:
        tally = self._tallies[key]
        container = _commonest(tally.blamed)
        limit = settings.get((key, "limit", container))
        # Advice for a limit that has since been raised or removed, with success, is spent.
        then = tally.highest.get(("throttled_at", container), math.inf)
        spent = ratio is not None and ratio <= self._threshold and (limit or math.inf) > then
        advice = {} if spent else tally.highest
        return Row(
            key[0] or None,
            key[1],
            key[2] or None,
            key[3],
            container or None,
            tally.steps * self._step,
            round(tally.highest.get(("pods", ""), 0)),
            tally.highest.get(("peak", ""), 0),
            ratio,
            _commonest(tally.causes) or None,
            settings.get((key, "request", container)),
            limit,
            advice.get(("request", container)),
            advice.get(("limit", container)),
            tally.upper_bound and ("limit", container) in advice,
        )

    async def _require_data(self, since: float) -> None:
        """No data must not read as no throttling."""
        seen = {key[1] for key in self._tallies}
        if not seen and not await self._prometheus.has_series("throttlewatch_pod_info", since):
            raise UserError(
                f"{self._prometheus.url} has no throttlewatch pods in this time; check on its "
                "Targets page that it scrapes the daemons, as docs/install.md describes"
            )
        for name in self._namespaces:
            pods = f"throttlewatch_pod_info{{{_among([name])}}}"
            if name not in seen and not await self._prometheus.has_series(pods, since):
                raise UserError(
                    f"Prometheus has no pods of namespace {name} in this time; check -n"
                )


def _by_workload(aggregate: str, pods: str, scope: str, label: str = "") -> str:
    """A pod whose workload is unknown stands for itself."""
    named = ", ".join(filter(None, ['workload!=""', scope]))
    known = f"max by ({_WORKLOAD}, pod) (throttlewatch_pod_info{{{named}}})"
    itself = f'label_replace(group by ({_POD}) ({pods}), "workload", "$1", "pod", "(?s)(.*)")'
    owner = f"topk by ({_POD}) (1, {known} or on ({_POD}) {itself})"
    joined = f"{pods} * on ({_POD}) group_left (workload_kind, workload) {owner}"
    return f"{aggregate} by ({', '.join(filter(None, [_WORKLOAD, label]))}) ({joined})"


def _among(namespaces: Sequence[str]) -> str:
    def literal(name: str) -> str:
        return "".join(f"\\{c}" if c in r"\.+*?()|[]{}^$" else c for c in name)

    pattern = "|".join(map(literal, sorted(set(namespaces))))
    return f"namespace=~{json.dumps(pattern, ensure_ascii=False)}" if namespaces else ""


def _key(labels: dict[str, str]) -> Key:
    return tuple(labels.get(name, "") for name in _WORKLOAD.split(", "))


def _commonest(counts: Counter[str]) -> str:
    return max(sorted(counts), key=counts.__getitem__, default="")
