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
from throttlewatch.history.revisions.gather import Revisions
from throttlewatch.history.revisions.onset import Onset, onset_of
from throttlewatch.history.revisions.versions import last_throttled
from throttlewatch.history.revisions.words import onset_json
from throttlewatch.history.suspects import Suspects
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import Scope
from throttlewatch.prometheus.sizes import sized
from throttlewatch.prometheus.slices import FEWEST_STEPS, UNSETTLED_SECONDS, cut, for_each
from throttlewatch.prometheus.sources import CADVISOR, DAEMON, Source
from throttlewatch.remedy.evidence import Runs
from throttlewatch.remedy.run_words import runs_json
from throttlewatch.report.advice import NOT_CHECKED, Advised, advised
from throttlewatch.report.cadvisor import CadvisorThrottling, Comparison
from throttlewatch.report.cadvisor_rules import MIXINS, OURS
from throttlewatch.report.changes import read_changes
from throttlewatch.report.outcomes import Outcome, Verdict
from throttlewatch.report.throttling import Tally, Throttling
from throttlewatch.resources.prices import Prices


class Row(NamedTuple):
    """One throttled workload in a report. New fields go last, as CSV is read by position."""

    key: WorkloadKey
    container: str | None  # None for the pod's own limit
    throttled_seconds: float
    most_pods: int
    peak_ratio: float
    present_ratio: float | None  # None if it is not known to be running
    cause: str | None
    request_cores: float | None
    limit_cores: float | None
    advised_request_cores: float | None
    advised_limit_cores: float | None
    advised_limit_is_upper_bound: bool
    running: bool | None  # None if its daemon, or the whole cluster, sends no data now
    delay_seconds: float | None  # the highest, at the 99th percentile
    fixed: bool = False
    # From cAdvisor only: whether each alert would have fired.
    would_alert: bool | None = None
    cpu_throttling_high_would_alert: bool | None = None
    advised_limit_is_next_step: bool = False
    present_below_min_rate: bool = False  # above the threshold, but from too few periods to alert
    not_advised_because: str | None = None
    # The revision and limit that were throttled last. The pods, peak, cause and delay are theirs.
    revision: str | None = None
    revision_is_present: bool | None = None
    revision_throttled_seconds: float | None = None
    onset: Onset | None = None
    runs: Runs | None = None

    def document(self) -> dict[str, object]:
        return {
            **self.key.document(),
            **dict(zip(self._fields[1:], self[1:], strict=True)),
            "onset": self.onset and onset_json(self.onset),
            "runs": self.runs and runs_json(self.runs, self.advised_limit_cores),
        }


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
        changes = await read_changes(
            prometheus,
            scope,
            slices,
            tallies,
            present,
            data.unreadable,
            threshold,
            revisions,
            undone,
        )
        by_label = await by_label.read(prometheus, scope, {*tallies, *changes}, slices)
        tallies = {key: each for key, each in tallies.items() if by_label.selects(key)}
        changes = {key: each for key, each in changes.items() if by_label.selects(key)}

    def row(key: WorkloadKey, tally: Tally) -> Row:
        # The unfinished step overlaps the one before it.
        pods = [count for end, count in tally.pods_by_step.items() if end != now]
        ratio = present.ratio(key, threshold)
        peaks = [tally.peak_ratio]
        if key.is_job:  # a short run has no significant ratio
            peaks += [ratio or 0, changes[key].after.ratio if key in changes else 0]
        settings = tally.last_settings if ratio is None else present.settings.get(key, {})
        container = tally.container
        if ratio is None and key in changes and changes[key].outcome is Outcome.STILL_THROTTLED:
            after = changes[key].after  # the tally has missed the runs that were short
            values = {"request": after.request_cores, "limit": after.limit_cores}
            settings = {(name, container): cores for name, cores in values.items() if cores}
        new = advice.get(key, {}).get(container or None, Advised())
        fires = (
            {alert: key in its for alert, its in comparison.firing.items()} if comparison else {}
        )
        return Row(
            key=key,
            container=container or None,
            throttled_seconds=float(min(since, len(pods) * step)),
            most_pods=max(tally.pods_by_step.values()),
            peak_ratio=max(peaks),
            present_ratio=ratio,
            present_below_min_rate=present.is_below_min_rate(key, threshold),
            cause=tally.cause,
            request_cores=settings.get(("request", container)),
            limit_cores=settings.get(("limit", container)),
            advised_request_cores=new.request_cores,
            advised_limit_cores=new.limit_cores,
            advised_limit_is_upper_bound=new.is_upper_bound,
            advised_limit_is_next_step=new.is_next_step,
            not_advised_because=new.refused_because,
            running=present.is_running(key),
            delay_seconds=tally.delay_seconds,
            fixed=key in changes and changes[key].outcome is Outcome.FIXED,
            would_alert=fires.get(OURS),
            cpu_throttling_high_would_alert=fires.get(MIXINS),
        )

    rows = [row(key, tally) for key, tally in tallies.items()]
    if revisions:
        rows = [_by_revision(each, revisions) for each in rows]
    rows.sort(key=_worst_first)
    if by_delay:
        rows.sort(key=lambda row: row.delay_seconds or 0, reverse=True)
    warnings = prometheus.warnings
    return Report(rows, data, changes, comparison, left_out, warnings, threshold, by_label)


def _by_revision(row: Row, revisions: Revisions) -> Row:
    history, container = revisions.histories.get(row.key), row.container or ""
    if not (history and (version := last_throttled(history, container))):
        return row
    row = row._replace(
        revision=version.revision or None,
        revision_is_present=version.is_present,
        revision_throttled_seconds=row.throttled_seconds,
        onset=onset_of(history, container),
        runs=revisions.runs.get(row.key),
    )
    if not version.is_only:
        row = row._replace(
            revision_throttled_seconds=float(min(row.throttled_seconds, version.throttled_seconds)),
            most_pods=version.most_pods,
            peak_ratio=version.peak_ratio,
            cause=version.cause,
            delay_seconds=version.delay_seconds,
        )
    if row.runs and row.runs.usual and not row.fixed:  # all of a run's pauses add up
        row = row._replace(delay_seconds=round(row.runs.usual.paused_seconds, 1))
    return row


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
