"""Judges snapshots and hands the alerts on. Runs on the event loop, apart from sampling."""

import itertools
import time
from collections.abc import Awaitable, Callable, Sequence

import structlog

from throttlewatch.daemon.alerting.alertmanager import DeliveryError, Replica
from throttlewatch.daemon.alerting.condition import ALERT_NAME, Condition, Labels, pod_key
from throttlewatch.daemon.alerting.events import Events
from throttlewatch.daemon.alerting.notices import Notices
from throttlewatch.daemon.alerting.state import Alert, AlertState
from throttlewatch.monitor.snapshot import Snapshot
from throttlewatch.runtime.backoff import Backoff
from throttlewatch.runtime.loops import UNTIL_WOKEN, Supervisor, TaskLoop

_WHOLE_NODE_EVERY = 4  # turns, for what is not urgent
_REMIND_SECONDS = 45 * 60  # the API server forgets an Event after an hour

log = structlog.get_logger()


class Alerter:
    """Turns snapshots into alerts. It resolves none at its end: the next daemon reloads them."""

    def __init__(
        self,
        condition: Condition,
        state: AlertState,
        replicas: Sequence[Replica] = (),
        events: Events | None = None,
    ) -> None:
        self.state = state
        self.replicas = replicas
        self.events = events
        self._condition = condition
        self._announced_at: dict[Labels, float] = {}
        self._seen_at: dict[Labels, float] = {}  # the pod of each firing alert
        self._notices = Notices()

    def start(
        self,
        supervisor: Supervisor,
        whole_node: Callable[[], Awaitable[Snapshot | None]],
        throttled_only: Callable[[], Awaitable[Snapshot | None]],
        every: float,
    ) -> None:
        loop, turns = supervisor.task("alerts", retry=every), itertools.count()

        async def step() -> float:
            snapshot = await throttled_only() if next(turns) % _WHOLE_NODE_EVERY else None
            # Only the whole node tells whether a firing alert's pod is calm, gone or out of sight.
            if not (snapshot and self._has_all_firing(snapshot)) and (
                snapshot := await whole_node()
            ):
                self._notices.log_new(snapshot)
                if self.events and not (snapshot.failures or snapshot.blindness):
                    self.events.keep_only(pod.spec for pod in snapshot.pods if pod.spec)
            if snapshot:
                self.judge(snapshot)
                for failure in snapshot.failures:
                    loop.failed(failure)
            return every

        loop.start(step)
        for replica in self.replicas:
            replica.start(supervisor.task("alertmanager"))
            self._keep_resending(supervisor.task("alertmanager_resend"), replica)
            self._reload(supervisor.task("alertmanager_reload"), replica)
        if self.events:
            self.events.start(supervisor.task("events"))

    def judge(self, snapshot: Snapshot) -> None:
        now, present = snapshot.time, {(pod.namespace, pod.name) for pod in snapshot.pods}
        self._seen_at = {
            labels: now if pod_key(labels) in present else self._seen_at.get(labels, now)
            for labels in (alert.labels for alert in self.state.firing())
        }
        changed = self.state.update(now, self._condition.met_by(snapshot, self._seen_at))
        if changed:
            for replica in self.replicas:
                replica.submit(changed)
        for alert in changed:
            namespace, pod = pod_key(alert.labels)
            log.info(
                "alert firing" if alert.resolved_at is None else "alert resolved",
                namespace=namespace,
                pod=pod,
                description=alert.annotations.get("description"),
            )
        if self.events:
            self._announce(self.events, snapshot, changed)

    def _has_all_firing(self, snapshot: Snapshot) -> bool:
        present = {(pod.namespace, pod.name) for pod in snapshot.pods}
        return all(pod_key(alert.labels) in present for alert in self.state.firing())

    def _announce(self, events: Events, snapshot: Snapshot, changed: list[Alert]) -> None:
        specs = {(pod.namespace, pod.name): pod.spec for pod in snapshot.pods}
        firing, now = self.state.firing(), snapshot.time
        self._announced_at = {a.labels: self._announced_at.get(a.labels, now) for a in firing}
        due = [a for a in firing if now - self._announced_at[a.labels] >= _REMIND_SECONDS]
        self._announced_at.update((alert.labels, now) for alert in due)
        for alert in changed + due:
            if spec := specs.get(pod_key(alert.labels)):
                if alert.resolved_at is None:
                    text = alert.annotations
                    events.throttled(spec, text.get("description", ""), text.get("command", ""))
                elif all(pod_key(each.labels) != pod_key(alert.labels) for each in firing):
                    events.ended(spec)

    def _keep_resending(self, loop: TaskLoop, replica: Replica) -> None:
        async def step() -> float:
            replica.submit(self.state.firing())
            return replica.resend_interval

        loop.start(step)

    def _reload(self, loop: TaskLoop, replica: Replica) -> None:
        """Carry on the alerts that this node's last daemon left firing."""
        started, backoff = time.monotonic(), Backoff(longest=5.0)
        ours = self._condition.common_labels
        matching = {"alertname": ALERT_NAME, "node": ours["node"]}

        async def step() -> float:
            try:
                found = await replica.active_alerts(matching)
            except DeliveryError as error:
                if time.monotonic() - started <= replica.lease:
                    return backoff.delay()
                log.warning("cannot reload firing alerts", url=replica.url, cause=str(error))
                return UNTIL_WOKEN  # by now they have expired
            alerts = []
            for alert in found:
                if ours.items() <= set(alert.labels):
                    alerts.append(alert)
                else:
                    # Either our labels have changed, or another cluster has a node of this name.
                    # So it is neither resolved nor carried on, and ours waits until it has expired.
                    self.state.defer(alert.labels, started + replica.lease)
            for alert in alerts:
                if alert.labels not in replica.queue:  # else it is our own, with news under way
                    self.state.adopt(alert)
            if alerts:
                log.info("reloaded firing alerts", url=replica.url, alerts=len(alerts))
                for each in self.replicas:
                    each.submit(self.state.firing())
            return UNTIL_WOKEN

        loop.start(step)
