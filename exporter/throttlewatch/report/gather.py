"""A report: one row for each throttled workload, and the time that the rows cover."""

import itertools
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.history.coverage import NoDataError, Span, Survey, survey
from throttlewatch.history.demand import Demand
from throttlewatch.history.grid import Grid
from throttlewatch.history.labels import ByLabel
from throttlewatch.history.present import Present, read_present
from throttlewatch.history.suspects import Suspects
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import Scope
from throttlewatch.prometheus.sizes import sized
from throttlewatch.prometheus.slices import FEWEST_STEPS, UNSETTLED_SECONDS, cut, for_each
from throttlewatch.prometheus.sources import CADVISOR, DAEMON, Source
from throttlewatch.report.advice import NOT_CHECKED, Advised, advised
from throttlewatch.report.cadvisor import CadvisorThrottling, Comparison
from throttlewatch.report.changes import Judge
from throttlewatch.report.outcomes import Verdict
from throttlewatch.report.rows import Row, Table
from throttlewatch.report.throttling import Throttling
from throttlewatch.resources.prices import Prices


class Report(NamedTuple):
    """The rows, worst first, and what they rest on."""

    rows: list[Row]
    data: Survey
    changes: dict[WorkloadKey, Verdict]
    comparison: Comparison | None  # from cAdvisor only
    clusters_without_daemon: list[str]
    warnings: list[str]  # why Prometheus's answers may be partial
    threshold: float
    by_label: ByLabel = ByLabel()
    prices: Prices = Prices()

    @property
    def groups(self) -> dict[str | None, list[Row]]:
        groups = self.by_label.groups_of([*(row.key for row in self.rows), *self.changes])
        return {g: [r for r in self.rows if self.by_label.group_of(r.key) == g] for g in groups}

    def changes_of(self, group: str | None) -> dict[WorkloadKey, Verdict]:
        return {k: each for k, each in self.changes.items() if self.by_label.group_of(k) == group}

    @property
    def not_checked(self) -> list[str]:
        return [NOT_CHECKED] if any(row.advised_limit_cores for row in self.rows) else []

    @property
    def complete(self) -> bool:
        """Only then does a report without rows mean that nothing was throttled."""
        if self.comparison and not self.comparison.has_pod_cgroups:
            return False
        return self.data.complete and not (self.clusters_without_daemon or self.warnings)


def default_step(since: float) -> int:
    return round(min(300, max(1, since / 60)))


async def gather_report(
    prometheus: Prometheus,
    scope: Scope,
    since: float,
    step: int,
    threshold: float,
    progress: Callable[[int, int], None],
    source: Source | None,
    by_delay: bool,
    by_label: ByLabel,
) -> Report:
    """Without a `source`, cAdvisor is used where the daemon has no data."""
    now = await prometheus.clock()
    scope = await sized(prometheus, scope, now)
    slices, done = cut(now, since, step), itertools.count(1)
    total = 3 * len(slices)

    def advance() -> None:
        progress(min(next(done), total - 1), total)

    look = partial(survey, prometheus, scope, slices, Span(now - since, now), advance)
    data = await (look(source) if source else _either_source(look))
    window = max(step, data.scrape_interval)  # or steps between two scrapes would look calm
    newest = slices[0]._replace(window=max(window, min(since, UNSETTLED_SECONDS)))
    slices = [newest, *(part._replace(window=window) for part in slices[1:])]
    slices = list(filter(data.overall.touches, slices))
    changes: dict[WorkloadKey, Verdict] = {}
    advice: dict[WorkloadKey, dict[str | None, Advised]] = {}
    comparison, revisions = None, None
    left_out: list[str] = []
    if data.source is CADVISOR:
        if by_label.label_keys:
            raise UserError(
                "--selector and --group-by need the daemon's series, and this report is from "
                "cAdvisor; leave them out, or run 'throttlewatch doctor'"
            )
        counters = CadvisorThrottling(prometheus, scope.for_cadvisor, threshold)
        # Its queries evaluate every pod at every minute.
        slices = [each for part in slices for each in part.pieces(FEWEST_STEPS)]
        total += len(slices) - 2 * total // 3
        await for_each(slices, counters.add, advance)
        data_end = max((span.end for span in data.overall.spans), default=now)
        comparison = await counters.comparison(data_end)
        if not (tallies := counters.tallies):
            return Report([], data, changes, comparison, left_out, prometheus.warnings, threshold)
        present = await counters.present(now)
    else:
        suspects = Suspects(prometheus, scope, now)
        await suspects.find(slices, advance)
        throttling = Throttling(prometheus, scope, threshold, suspects)
        await for_each(slices, throttling.add, advance)
        left_out = await _clusters_without_daemon(prometheus, scope, data, now)
        tallies = throttling.tallies
        demand = Demand(prometheus, scope, Grid.of(now, since, data.scrape_interval), threshold)
        await demand.read(data, suspects=suspects, changes=True, muted=tallies)
        revisions = demand.revisions
        present = Present({}, {}, {}, set(), set())
        if tallies:
            present = await read_present(
                prometheus, scope.within(k.namespace for k in tallies), now
            )
        ended = [key for key in tallies if key not in present.ratios]
        await for_each(slices, partial(throttling.add_last_settings, ended))
        advice = {key: advised(demand, key) for key in demand.workloads.keys() & tallies.keys()}
        undone = [k for k, own in advice.items() if any(e.undoes_a_lowering for e in own.values())]
        judge = Judge(prometheus, scope, slices, data.unreadable, threshold, revisions)
        changes = await judge.verdicts(tallies, present, undone)
        by_label = await by_label.read(prometheus, scope, {*tallies, *changes}, slices)
        tallies = {key: each for key, each in tallies.items() if by_label.selects(key)}
        changes = {key: each for key, each in changes.items() if by_label.selects(key)}
    table = Table(now, since, step, threshold, present, changes, advice, comparison, revisions)
    rows = sorted((table.row(key, tally) for key, tally in tallies.items()), key=_worst_first)
    if by_delay:
        rows.sort(key=lambda row: row.delay_seconds or 0, reverse=True)
    warnings = prometheus.warnings
    return Report(rows, data, changes, comparison, left_out, warnings, threshold, by_label)


async def _either_source(look: Callable[[Source], Awaitable[Survey]]) -> Survey:
    try:
        return await look(DAEMON)
    except NoDataError as ours:
        try:
            return await look(CADVISOR)
        except NoDataError as theirs:
            if ours.elsewhere or theirs.elsewhere:
                raise (ours if ours.elsewhere else theirs) from None
            raise UserError(f"{ours}. {theirs}") from None


async def _clusters_without_daemon(
    prometheus: Prometheus, scope: Scope, data: Survey, now: float
) -> list[str]:
    label = scope.cluster_label
    if not any(data.clusters):
        return []
    series = scope.for_cadvisor.selector(CADVISOR.pod_metric, f'{label}!=""')
    rows = await prometheus.query(f"group by ({label}) ({series})", now)
    return sorted({scope.pod(labels).cluster for labels, _ in rows} - data.clusters.keys())


def _worst_first(row: Row) -> tuple[float, float, str, str, WorkloadKey]:
    return -row.throttled_seconds, -row.peak_ratio, row.key.namespace, row.key.name, row.key
