"""A report's row for one throttled workload."""

from typing import NamedTuple

from throttlewatch.history.present import Present
from throttlewatch.history.revisions.gather import Revisions
from throttlewatch.history.revisions.onset import Onset, onset_of
from throttlewatch.history.revisions.versions import last_throttled
from throttlewatch.history.revisions.words import onset_json
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.remedy.evidence import Runs
from throttlewatch.remedy.run_words import runs_json
from throttlewatch.report.advice import Advised
from throttlewatch.report.cadvisor import Comparison
from throttlewatch.report.cadvisor_rules import MIXINS, OURS
from throttlewatch.report.outcomes import Outcome, Verdict
from throttlewatch.report.throttling import Tally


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


class Table(NamedTuple):
    """What the rows are made from."""

    now: float
    since: float
    step: int
    threshold: float
    present: Present
    changes: dict[WorkloadKey, Verdict]
    advice: dict[WorkloadKey, dict[str | None, Advised]]
    comparison: Comparison | None  # from cAdvisor only
    revisions: Revisions | None  # from the daemon only

    def row(self, key: WorkloadKey, tally: Tally) -> Row:
        row = self._over_all_revisions(key, tally)
        return _by_revision(row, self.revisions) if self.revisions else row

    def _over_all_revisions(self, key: WorkloadKey, tally: Tally) -> Row:
        now, since, step, threshold, present, changes, advice, comparison, _ = self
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
