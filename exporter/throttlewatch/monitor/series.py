"""The state behind each series, which outlives the cgroups that feed it."""

import math
from dataclasses import dataclass, field

from throttlewatch.cgroup.layout import container_id_at
from throttlewatch.cgroup.readings import Cgroup, CpuCounters, Frame, Readings
from throttlewatch.cgroup.resting import MOST_UNREAD_SECONDS
from throttlewatch.demand.curve import Evidence
from throttlewatch.demand.profile import Profile
from throttlewatch.demand.startup import Run
from throttlewatch.demand.window import Increase, SlidingMaximum, SlidingSums, Window, increase
from throttlewatch.kube.model.pods import Container
from throttlewatch.kube.model.trials import TRIAL_ANNOTATION, Result, result_in
from throttlewatch.monitor.naming import NamedPod
from throttlewatch.monitor.oom import OomLedger
from throttlewatch.monitor.start_meter import StartMeter
from throttlewatch.resources.drift import DriftClock

_ZERO = CpuCounters(0, 0, 0.0, 0.0)
_UNREAD = Readings()
_LIMIT_ARRIVES_WITHIN_SECONDS = 5.0
_STARTED_AFTER_CALM_SECONDS = 5.0
_MOST_STARTS = 32
_MOST_TRIAL_LIMITS, _QUOTA_ROUNDING_MILLICORES = 20, 10
_TRIAL_KEPT_SECONDS = 300.0
_ABOVE_REQUEST, _NOISE_CORES = 1.1, 0.005


@dataclass(slots=True, eq=False)
class Meter:
    """Follows one cgroup's counters from sample to sample."""

    cgroup: Cgroup
    readings: Readings = _UNREAD
    counted: CpuCounters = _UNREAD.counters
    lost_at: float | None = None  # the last good sample, while counters are unreadable
    last_throttled: tuple[float, CpuCounters] | None = None
    waited: float | None = None
    waited_at: float = 0.0
    series: "Series | None" = None

    def __post_init__(self) -> None:
        self.waited_at = self.cgroup.found_at
        # What a cgroup counted before we started is a baseline, not part of any window.
        if self.cgroup.born_watched:
            self.counted, self.waited = _ZERO, 0.0

    def advance(self, before: Readings, since: float, now: float) -> None:
        """Add what changed from `before` to its series."""
        readings = self.readings
        series = self.series if self.series and self.series.meter is self else None
        if readings.counters is not before.counters:
            self._count(series, since, now)
        if readings.waits is not before.waits:
            self._count_waiting(series, now)
        if series and readings.settings is not before.settings:
            series.note_limit(now)

    def run_until(self, now: float) -> Run | None:
        period = self.readings.settings.period_seconds
        if self.last_throttled is None or period is None:
            return None
        at, counters = self.last_throttled
        active = (counters.periods or 0) * period
        return Run(counters.usage_seconds or 0.0, active, now - at > _STARTED_AFTER_CALM_SECONDS)

    def _count(self, series: "Series | None", since: float, now: float) -> None:
        counters = self.readings.counters
        rested = counters.rested_seconds and self.lost_at is None
        if counters.periods is None and self.counted.periods is not None:
            self.lost_at = since if self.lost_at is None else self.lost_at
        elif self.lost_at is not None:
            since, self.lost_at = self.lost_at, None
            if series and now - since > series.window.length:  # it may all be older than the window
                self.counted = CpuCounters()
        if series:
            amounts = increase(self.counted, counters)
            used = amounts.usage_seconds
            if rested:
                used = min(used, counters.rested_peak_seconds or used)
                amounts = self._add_resting_part(series.window, amounts, since, now)
            series.window.add(since, now, amounts)
            if used and now > since:
                if since >= series.start.ends_at:
                    series.peaks.add(now, used / (now - since))
                else:
                    series.start.note_usage(now, used / (now - since))
            series.new_usage += amounts.usage_seconds
            if amounts.throttled_periods:
                series.throttled_at, self.last_throttled = now, (now, counters)
            if self.counted.periods is None and counters.periods is not None:
                series.window.opened_at = now  # until it had a baseline, nothing was measured
        # After an unreadable sample the increase is taken from the last good one.
        if counters.periods is None:
            counters = self.counted._replace(usage_seconds=counters.usage_seconds)
        if counters.usage_seconds is None:
            counters = counters._replace(usage_seconds=self.counted.usage_seconds)
        self.counted = counters

    def _add_resting_part(
        self, window: Window, amounts: Increase, since: float, now: float
    ) -> Increase:
        """Return the last sample's part. Throttling ends a rest, so all of that is in it."""
        periods, throttled, throttled_seconds, usage = amounts
        counters, settings, _, _ = self.readings
        seconds = now - since
        share = seconds / (seconds + counters.rested_seconds)
        last_periods = share * periods
        if throttled:
            last_periods = min(periods, max(throttled, seconds / (settings.period_seconds or 1)))
        last_usage = max(share * usage, usage - MOST_UNREAD_SECONDS)
        earlier = periods - last_periods, 0, 0, usage - last_usage
        window.add(since - counters.rested_seconds, since, earlier)
        return Increase(last_periods, throttled, throttled_seconds, last_usage)

    def _count_waiting(self, series: "Series | None", now: float) -> None:
        if (total := self.readings.waits.waiting_seconds) is None:
            return
        if series:
            if series.waiting is None:
                series.waiting = SlidingSums(series.window.length, now, 1)
            if self.waited is not None and total > self.waited:
                # PSI is read less often than the counters, so the increase has a longer past.
                since = min(now, max(self.waited_at, now - series.window.length))
                series.waiting.add(since, now, (total - self.waited,))
        self.waited, self.waited_at = total, now


@dataclass(slots=True)
class Turns:
    """A series' past turns at fast sampling."""

    began_at: float = -math.inf  # the last one, finished or not
    ended_at: float = -math.inf
    evidence: Evidence | None = None  # from the finished ones
    throttled_since: float | None = None
    peak_cores: float = 0.0  # the highest load that has been profiled lately
    peak_at: float = -math.inf
    jumped: bool = False  # the last one needed far more than the one before


@dataclass(slots=True, eq=False)
class Series:
    """What is remembered of one container, or of a pod's own cgroup."""

    window: Window
    peaks: SlidingMaximum  # of the usage in one sample, outside its starts
    vacated_at: float
    waiting: SlidingSums | None = None  # seconds of CPU PSI, where there is PSI
    oom: OomLedger = field(default_factory=OomLedger)
    drift: DriftClock = field(default_factory=DriftClock)
    meters: list[Meter] = field(default_factory=list)  # the paths at which its cgroup is visible
    meter: Meter | None = None  # the one that counts
    last_meter: Meter | None = None  # while it has none
    throttled_at: float = -math.inf
    limit: tuple[float | None, float] | None = None  # the CFS quota and period
    limit_since: float = -math.inf
    profile: Profile | None = None
    turns: Turns = field(default_factory=Turns)
    new_usage: float = 0.0  # in the frame that is being folded
    starts: tuple[float, ...] = ()  # Unix times, by the pod's status
    earlier_run: Run | None = None
    start: StartMeter = field(default_factory=StartMeter)
    tried: Result | None = None
    trial_limits: tuple[float, ...] = ()  # that it has had in a trial, in millicores

    def note_result(self, result: Result | None) -> None:
        """Anyone who may annotate a pod can claim one, so the kernel must have had that limit."""
        cores = self.meter and self.meter.readings.settings.limit_cores
        if cores and 1000 * cores not in self.trial_limits:
            self.trial_limits = (*self.trial_limits, 1000 * cores)[-_MOST_TRIAL_LIMITS:]
        for limit in self.trial_limits:
            if result and abs(limit - result.limit_millicores) < _QUOTA_ROUNDING_MILLICORES:
                self.tried = result

    def note_limit(self, now: float) -> None:
        """Advice starts afresh after a change."""
        if self.meter is None or (period := self.meter.readings.settings.period_seconds) is None:
            return
        quota = self.meter.readings.settings.quota_seconds
        # The runtime writes a restarted container's limit a moment after making its cgroup.
        awaited = not quota and now - self.meter.cgroup.found_at < _LIMIT_ARRIVES_WITHIN_SECONDS
        if (quota, period) != self.limit and not awaited:
            if self.limit:
                self.limit_since = now
                self.profile = self.turns.evidence = None
            self.limit = quota, period

    def note_starts(self, container: Container) -> None:
        if new := {container.started_at, container.previous_started_at} - {None, *self.starts}:
            self.starts = tuple(sorted(filter(None, {*self.starts, *new})))[-_MOST_STARTS:]

    def feed_from(self, meters: list[Meter], now: float) -> None:
        if self.meter and self.meter not in meters:
            self.earlier_run = self.meter.run_until(now) or self.earlier_run
        if self.meters and not meters:
            self.vacated_at, self.last_meter = now, self.meter
        self.meters = meters
        for meter in meters:
            meter.series = self
        if meters and self.meter is None and self.last_meter is None:
            self.window.opened_at = now  # a declared container may have waited long to start
        if self.meter not in meters:
            self.meter = meters[0] if meters else None
        self.choose_meter()

    def choose_meter(self) -> None:
        """Of a scope and crun's child in it, take the one that throttles. Change only on a clear
        lead, since each change makes the exported counters jump."""
        for other in self.meters:
            if self.meter and other is not self.meter and other.readings.limited:
                theirs = other.readings.counters.throttled_periods or 0
                ours = self.meter.counted.throttled_periods or 0
                ours = max(ours, self.meter.readings.counters.throttled_periods or 0)
                if not self.meter.readings.limited or theirs > 2 * ours:
                    self.meter = other

    def absorb(self, other: "Series") -> None:
        """Take over what a restarted container counted before its name arrived."""
        self.window.absorb(other.window)
        self.throttled_at = max(self.throttled_at, other.throttled_at)
        if self.waiting and other.waiting:
            self.waiting.absorb(other.waiting)


@dataclass(slots=True, eq=False)
class PodSeries:
    """What is remembered of one pod."""

    named: NamedPod
    own: Series
    spec_missing_since: float
    containers: dict[str, Series] = field(default_factory=dict)
    # By id, so that a kill seen before the name arrived counts once.
    oom: OomLedger = field(default_factory=lambda: OomLedger(runs=64))
    oom_kills: int | None = None
    throttled_at: float = -math.inf  # any of its cgroups
    compared_with: object = None  # for drift; None once its spec or its files have changed
    request_cores: float | None = None
    # CPU seconds beyond its request, and the wall time in which it used them.
    excess: SlidingSums | None = None
    in_trial_until: float = -math.inf

    def all_series(self) -> list[Series]:
        return [self.own, *self.containers.values()]

    def series_of(self, container: str | None) -> Series:
        return self.containers[container] if container else self.own

    def note_trial(self, now: float) -> None:
        """It is remembered while the window holds it, and long enough to be scraped."""
        annotations = self.named.spec.annotations if self.named.spec else {}
        if TRIAL_ANNOTATION in annotations:
            self.in_trial_until = now + max(self.own.window.length, _TRIAL_KEPT_SECONDS)
            result = result_in(annotations)
            for name, series in self.containers.items():
                series.note_result(result if result and name == result.container else None)
        elif -math.inf < self.in_trial_until < now:
            self.in_trial_until = -math.inf
            for series in self.containers.values():
                series.tried, series.trial_limits = None, ()

    def note_start_costs(self, frame: Frame, cpus: float) -> None:
        for named in self.named.containers:
            series = self.containers[named.name]
            meter, start = series.meter, series.start
            if meter and start.settled is not meter.cgroup:
                start.follow(named, meter.cgroup, meter.readings, frame, cpus)
                if start.ends_at >= frame.time:  # it was measured before its spec was known
                    series.peaks.forget_after(meter.cgroup.found_at - 1e-6)

    def note_excess(self, since: float, now: float) -> None:
        """Sample by sample, since a mean would hide a pod that is greedy only at times."""
        used, self.own.new_usage, of_containers = self.own.new_usage, 0.0, 0.0
        for series in self.containers.values():
            of_containers, series.new_usage = of_containers + series.new_usage, 0.0
        used, seconds, request = max(used, of_containers), now - since, self.request_cores
        if request is not None and used > (_ABOVE_REQUEST * request + _NOISE_CORES) * seconds > 0:
            self.excess = self.excess or SlidingSums(self.own.window.length, since, 2)
            self.excess.add(since, now, (used - request * seconds, seconds))

    def note_oom_kills(self) -> None:
        counted = False
        for series in self.all_series():
            meter = series.meter
            if meter and (incidents := meter.readings.memory.oom_incidents) is not None:
                container_id = container_id_at(meter.cgroup.path, meter.cgroup.place)
                series.oom.note(container_id or "", incidents)
                if container_id:
                    self.oom.note(container_id, incidents)
                counted = True
        for container in self.named.spec.containers if self.named.spec else ():
            for container_id in container.oom_killed_ids:
                self.oom.note(container_id, 1)
                if container.name in self.containers:
                    self.containers[container.name].oom.note(container_id, 1)
        # On v2 the pod's file includes its containers' kills; on v1 only they know.
        total = max(self.own.oom.total, self.oom.total)
        if counted or total:
            self.oom_kills = max(total, self.oom_kills or 0)
