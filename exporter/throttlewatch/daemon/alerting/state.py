"""Pending, firing and resolved, as Prometheus keeps them for a rule. Times are monotonic."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from throttlewatch.daemon.alerting.condition import Labels, PodKey, pod_key


class Alert(NamedTuple):
    """An alert that fires, or has just resolved."""

    labels: Labels
    annotations: Mapping[str, str]
    fired_at: float
    resolved_at: float | None = None


@dataclass(slots=True)
class _Active:
    annotations: Mapping[str, str]
    met_since: float
    fired_at: float | None = None
    lapsed_at: float | None = None


class AlertState:
    """The alerts of one node."""

    def __init__(self, hold: float, keep_firing: float) -> None:
        self._hold = hold
        self._keep_firing = keep_firing
        self._active: dict[Labels, _Active] = {}
        self._deferred_until: dict[PodKey, float] = {}

    @property
    def pending(self) -> int:
        return sum(active.fired_at is None for active in list(self._active.values()))

    def firing(self) -> list[Alert]:
        return [
            Alert(labels, active.annotations, active.fired_at)
            for labels, active in list(self._active.items())  # scrapes read from another thread
            if active.fired_at is not None
        ]

    def update(self, now: float, met: Mapping[Labels, Mapping[str, str]]) -> list[Alert]:
        """Return the alerts that began to fire or resolved."""
        changed = []
        for labels, annotations in met.items():
            active = self._active.setdefault(labels, _Active(annotations, now))
            active.annotations, active.lapsed_at = annotations, None
            deferred = now < self._deferred_until.get(pod_key(labels), now)
            if active.fired_at is None and now - active.met_since >= self._hold and not deferred:
                active.fired_at = now
                changed.append(Alert(labels, annotations, now))
        for labels in self._active.keys() - met.keys():
            active = self._active[labels]
            if active.lapsed_at is None:
                active.lapsed_at = now
            if active.fired_at is None:
                del self._active[labels]
            elif now >= active.lapsed_at + self._keep_firing:
                del self._active[labels]
                changed.append(Alert(labels, active.annotations, active.fired_at, now))
        return changed

    def defer(self, labels: Labels, until: float) -> None:
        """Fire no new alert for that alert's pod until then."""
        self._deferred_until[pod_key(labels)] = until

    def adopt(self, alert: Alert) -> None:
        """Carry on an earlier daemon's alert, unless we have one firing for its pod."""
        key = pod_key(alert.labels)
        if all(pod_key(ours.labels) != key for ours in self.firing()):
            self._active[alert.labels] = _Active(alert.annotations, alert.fired_at, alert.fired_at)
