"""The state behind one series, which outlives the cgroups that feed it."""

import math

from throttlewatch.cgroup.readings import Cgroup, CpuCounters
from throttlewatch.demand.profile import Profile
from throttlewatch.demand.window import Window, increase
from throttlewatch.monitor.oom import OomLedger
from throttlewatch.resources.drift import DriftClock

_ZERO = CpuCounters(0, 0, 0.0, 0.0)


class Meter:
    """Follows one cgroup's counters from sample to sample."""

    __slots__ = ("cgroup", "counters", "known", "series")

    def __init__(self, cgroup: Cgroup) -> None:
        self.cgroup = cgroup
        self.counters = CpuCounters()  # as last seen
        # What a cgroup counted before we started is a baseline, not part of any window.
        self.known = _ZERO if cgroup.born_watched else CpuCounters()
        self.series: Series | None = None

    def advance(self, since: float, now: float) -> None:
        self.counters = counters = self.cgroup.counters
        if (series := self.series) and series.meter is self:
            amounts = increase(self.known, counters)
            series.window.add(since, now, amounts)
            if amounts[1]:
                series.throttled_at = now
        # After an unreadable sample the increase is taken from the last good one.
        if counters.periods is None:
            counters = self.known._replace(usage_seconds=counters.usage_seconds)
        if counters.usage_seconds is None:
            counters = counters._replace(usage_seconds=self.known.usage_seconds)
        self.known = counters


class Series:
    __slots__ = (
        "drift",
        "last_meter",
        "meter",
        "meters",
        "oom",
        "pressure",
        "profile",
        "quota",
        "quota_since",
        "throttled_at",
        "traced_at",
        "vacated_at",
        "window",
    )

    def __init__(self, window: float, now: float) -> None:
        self.window = Window(window, now)
        self.oom = OomLedger()
        self.drift = DriftClock()
        self.meters: list[Meter] = []  # the paths at which its cgroup is visible
        self.meter: Meter | None = None  # the one that counts
        self.last_meter: Meter | None = None  # while it has none
        self.vacated_at = now
        self.throttled_at = self.traced_at = self.quota_since = -math.inf
        self.quota: tuple[float | None, float | None] | None = None
        self.profile: Profile | None = None
        self.pressure: list[tuple[float, Cgroup, float]] = []  # a few marks across the window

    def note_quota(self, now: float) -> None:
        """Advice starts afresh after a change."""
        quota = self.meter.cgroup.settings[:2] if self.meter else self.quota
        if quota != self.quota and quota and quota[1]:
            # The runtime writes a restarted container's quota a moment after making its cgroup.
            if self.meter and not quota[0] and now - self.meter.cgroup.found_at < 5:
                return
            if self.quota:
                self.quota_since, self.traced_at, self.profile = now, -math.inf, None
            self.quota = quota

    def feed_from(self, meters: list[Meter], now: float) -> None:
        if self.meters and not meters:
            self.vacated_at, self.last_meter = now, self.meter
        self.meters = meters
        for meter in meters:
            meter.series = self
        if self.meter not in meters:
            self.meter = meters[0] if meters else None
        self.choose_meter()

    def choose_meter(self) -> None:
        """Of a scope and crun's child in it, take the one that throttles. Change only on a clear
        lead, since each change makes the exported counters jump."""
        for other in self.meters:
            if self.meter and other is not self.meter and other.cgroup.limited:
                theirs = other.cgroup.counters.throttled_periods or 0
                ours = self.meter.known.throttled_periods or 0
                ours = max(ours, self.meter.cgroup.counters.throttled_periods or 0)
                if not self.meter.cgroup.limited or theirs > 2 * ours:
                    self.meter = other
