"""What Prometheus knows of the daemons, of its rules and of its Alertmanagers."""

import asyncio
from collections.abc import Mapping
from typing import Any, NamedTuple

from throttlewatch.doctor.objects import items_at
from throttlewatch.errors import UserError
from throttlewatch.history.coverage import scrape_interval
from throttlewatch.kube.model.pods import Json
from throttlewatch.patch.paths import at
from throttlewatch.prometheus.client import Labels, Prometheus, Rows
from throttlewatch.prometheus.scope import Scope
from throttlewatch.prometheus.sources import DAEMON

WEEK = 7 * 86400
_NOTIFICATIONS = "prometheus_notifications"
_HOUR = 3600
_LOOKBACK_SECONDS = 300.0
_MISSED_SCRAPES, _SLACK_SECONDS = 2, 5


class Scraped(NamedTuple):
    """Only of this cluster's daemons. None is what the server does not tell."""

    name: str
    by_node: dict[str, dict[str, Rows]]  # by the name of a query, and then by node
    history_seconds: float | None  # of the last week
    retention: str | None
    groups: list[Json] | None  # ours
    records: bool  # our recording rules have series
    alertmanagers: list[str] | None
    failing_alertmanagers: set[str]
    counts_notifications: bool  # it scrapes itself

    def values(self, query: str, node: str) -> list[float]:
        return [value for _, value in self.by_node[query].get(node, ())]

    def labels(self, query: str) -> list[Labels]:
        return [labels for rows in self.by_node[query].values() for labels, _ in rows]


def _queries(scope: Scope, most_age: float) -> dict[str, str]:
    def own(name: str) -> str:
        return scope.series(f"exporter_{name}")

    target = f"{scope.cluster_label}, job, instance, node"
    usual = scope.selector("up", f'job=~"{DAEMON.usual_jobs}"')
    seen = f"last_over_time({own('build_info')}[15m])"
    info = scope.series("pod_info")
    fresh = f"time() - timestamp({scope.selector('up')}) < {most_age}"
    return {
        "up": f"({usual} or {scope.selector('up')} and on ({target}) {seen}) and {fresh}",
        "version": own("build_info"),
        "age": f"time() - timestamp({own('build_info')})",
        "sample_age": scope.series("exporter_sample_age_seconds", 'loop="cpu"'),
        "blind": f"{own('blind')} == 1",
        "api_up": own("api_up"),
        "namespaces_up": own("api_namespaces_up"),
        "pushed": own("alertmanager_up"),
        "pods": f"count by ({target}) ({info})",
        "limited": f"count by ({target}) ({scope.series('container_cpu_limit_cores')})",
        "ratios": f"count by ({target}) ({scope.series('pod_cpu_significant_throttle_ratio')})",
        **{
            f"renamed_{label}": "count by ({}) ({})".format(
                target, scope.series("pod_info", f'exported_{label}!=""')
            )
            for label in ("namespace", "pod")
        },
    }


async def read_scraped(prometheus: Prometheus, scope: Scope, pods: Mapping[str, Json]) -> Scraped:
    """`pods` are the daemons by node. Without any, every target counts."""
    nodes = {name: name for name in pods}
    nodes |= {ip: name for name, pod in pods.items() if (ip := at(pod, ("status", "podIP")))}

    async def by_node(query: str) -> dict[str, Rows]:
        found: dict[str, Rows] = {}
        for labels, value in await prometheus.query(query):
            instance = labels.get("instance", "")
            names = labels.get("node"), instance, instance.rpartition(":")[0].strip("[]")
            own = next((nodes[each] for each in names if each in nodes), None)
            if node := own if pods else labels.get("node", instance):
                found.setdefault(node, []).append((labels, value))
        return found

    async def status(path: str) -> Any:
        try:
            reply = await prometheus.status(path)
        except UserError:
            return None
        return reply.document.get("data") if reply.status == 200 else None

    runtime, rules, sending = await asyncio.gather(
        *map(status, ("status/runtimeinfo", "rules", "alertmanagers"))
    )
    # The series of a job that has been removed stay in sight for five minutes.
    most_age = _LOOKBACK_SECONDS
    if runtime:  # or its samples may come late, by remote write
        series, now = scope.series("exporter_build_info"), await prometheus.clock()
        if interval := await scrape_interval(prometheus, scope, series, now, 0):
            most_age = _MISSED_SCRAPES * interval + _SLACK_SECONDS
    queries = _queries(scope, most_age)
    answers = dict(zip(queries, await asyncio.gather(*map(by_node, queries.values())), strict=True))
    for rows in answers.values():
        for node in rows.keys() - answers["up"].keys():
            del rows[node]
    groups = [
        g for g in items_at(rules, "groups") if str(g.get("name")).startswith("throttlewatch.")
    ]
    active = [str(each.get("url")) for each in items_at(sending, "activeAlertmanagers")]
    recorded = scope.selector("namespace:throttlewatch_pod_cpu_significant_throttle_ratio:max")
    # Errors count batches, and `sent` counts alerts. An alert is dropped if no replica took it.
    errors, dropped = (
        f"increase({_NOTIFICATIONS}_{e}_total[5m]) > 0" for e in ("errors", "dropped")
    )
    failing = await prometheus.query(f"{errors} and on (job, instance) {dropped}")
    return Scraped(
        name=prometheus.name,
        by_node=answers,
        history_seconds=await _history_seconds(prometheus, scope),
        retention=at(runtime, ("storageRetention",)),
        # A server that only answers queries tells neither, or tells empty lists.
        groups=groups if groups or (runtime and rules is not None) else None,
        records=bool(await prometheus.query(f"count({recorded})")),
        alertmanagers=active if runtime and sending is not None else None,
        failing_alertmanagers={labels.get("alertmanager", "") for labels, _ in failing},
        counts_notifications=bool(await prometheus.query(f"count({_NOTIFICATIONS}_dropped_total)")),
    )


async def _history_seconds(prometheus: Prometheus, scope: Scope) -> float | None:
    """From the first of the hours that has a sample, or for a short history, of the minutes."""
    now, query = await prometheus.clock(), f"count({scope.series('exporter_build_info')})"
    seconds = None
    for span, step in (WEEK, _HOUR), (2 * _HOUR, 60):
        if seconds is None or seconds < span:
            for _, points in await prometheus.query_range(query, now - span, now, step):
                seconds = now - points[0][0]
    return seconds
