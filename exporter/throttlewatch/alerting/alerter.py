"""Judges snapshots and hands the alerts on. Runs on the event loop, apart from sampling."""

import asyncio
import functools
import time
from collections.abc import Sequence

import structlog

from throttlewatch.alerting.alertmanager import DeliveryError, Replica
from throttlewatch.alerting.condition import ALERT_NAME, Condition, Labels
from throttlewatch.alerting.events import Events
from throttlewatch.alerting.state import Alert, AlertState
from throttlewatch.demand.policy import annotation_problems
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.monitor.snapshot import Snapshot
from throttlewatch.runtime.backoff import Backoff
from throttlewatch.runtime.worker import off_the_loop

_REMIND_SECONDS = 45 * 60  # the API server forgets an Event after an hour

log = structlog.get_logger()


class Alerter:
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
        self._problems: set[tuple[str, str, str]] = set()

    async def run(self, monitor: Monitor, every: float, resend_interval: float) -> None:
        """Resolves nothing when cancelled: the next daemon takes the alerts back."""
        async with asyncio.TaskGroup() as group:
            for replica in self.replicas:
                group.create_task(self._take_back(replica, every))
                group.create_task(replica.deliver_forever())
                group.create_task(self._resend(replica, resend_interval))
            if self.events:
                group.create_task(self.events.deliver_forever())
            while True:
                labels = (dict(alert.labels) for alert in self.state.firing())
                firing = {(each.get("namespace", ""), each.get("pod", "")) for each in labels}
                if snapshot := await off_the_loop(functools.partial(monitor.suspects, firing)):
                    self.judge(snapshot)
                await asyncio.sleep(every)

    def judge(self, snapshot: Snapshot) -> None:
        changed = self.state.update(snapshot.time, self._condition.met_by(snapshot))
        for alert in changed:
            labels = dict(alert.labels)
            log.info(
                "alert firing" if alert.resolved_at is None else "alert resolved",
                namespace=labels.get("namespace"),
                pod=labels.get("pod"),
                description=alert.annotations.get("description"),
            )
        if changed:
            for replica in self.replicas:
                replica.submit(changed)
        if self.events:
            self._announce(self.events, snapshot, changed)
        self._log_problems(snapshot)

    def _announce(self, events: Events, snapshot: Snapshot, changed: list[Alert]) -> None:
        specs = {(pod.namespace, pod.name): pod.spec for pod in snapshot.pods}
        firing, now = self.state.firing(), snapshot.time
        self._announced_at = {a.labels: self._announced_at.get(a.labels, now) for a in firing}
        due = [a for a in firing if now - self._announced_at[a.labels] >= _REMIND_SECONDS]
        self._announced_at.update((alert.labels, now) for alert in due)
        for alert in changed + due:
            labels = dict(alert.labels)
            if spec := specs.get((labels.get("namespace", ""), labels.get("pod", ""))):
                if alert.resolved_at is None:
                    events.throttled(spec, alert.annotations.get("description", ""))
                else:
                    events.ended(spec)

    def _log_problems(self, snapshot: Snapshot) -> None:
        problems = {
            (pod.namespace, pod.name, problem)
            for pod in snapshot.pods
            if pod.spec
            for problem in annotation_problems(pod.spec.annotations)
        }
        for namespace, pod, problem in problems - self._problems:
            log.warning("bad annotation", namespace=namespace, pod=pod, cause=problem)
        self._problems = problems

    async def _resend(self, replica: Replica, interval: float) -> None:
        while True:
            replica.submit(self.state.firing())
            await asyncio.sleep(interval)

    async def _take_back(self, replica: Replica, every: float) -> None:
        started, backoff = time.monotonic(), Backoff(longest=5.0)
        matching = {"alertname": ALERT_NAME, **self._condition.common_labels}
        while True:
            try:
                alerts = await replica.active_alerts(matching)
                break
            except DeliveryError as error:
                if time.monotonic() - started > replica.lease:  # by now they have run out
                    log.warning("cannot take alerts back", url=replica.url, cause=str(error))
                    return
                await asyncio.sleep(backoff.delay())
        for alert in alerts:
            if alert.labels not in replica.queue:  # else it is our own, with news under way
                self.state.adopt(alert, started + self._condition.policy.window + 2 * every)
        if alerts:
            log.info("took alerts back", url=replica.url, alerts=len(alerts))
            for each in self.replicas:
                each.submit(self.state.firing())
