"""Delivery to one Alertmanager replica. Each has its own queue, so a dead one delays no other."""

import contextlib
import json
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
import structlog

from throttlewatch.daemon.alerting.condition import Labels, identity
from throttlewatch.daemon.alerting.state import Alert
from throttlewatch.errors import UserError
from throttlewatch.runtime.backoff import Backoff
from throttlewatch.runtime.credentials import Credentials
from throttlewatch.runtime.loops import UNTIL_WOKEN, TaskLoop
from throttlewatch.runtime.replies import read_capped
from throttlewatch.text import one_line

MAX_QUEUED = 2000
MAX_REPLY_BYTES = 8 * 2**20
LEASE_IN_RESENDS = 4  # as Prometheus: a firing alert outlives three lost resends
_BACKDATE_SECONDS = 3.0  # an end that lies in Alertmanager's future resolves nothing
_TOLERATED_SKEW_SECONDS = 2.0

log = structlog.get_logger()


class DeliveryError(Exception):
    """Alertmanager could not be reached, or refused a request."""


class Replica:
    """One Alertmanager, with the alerts that wait to be sent to it."""

    def __init__(
        self, url: str, credentials: Credentials, resend_interval: float, timeout: float = 10.0
    ) -> None:
        self.url = url.removesuffix("/api/v2/alerts")
        self.lease = LEASE_IN_RESENDS * resend_interval
        self.up: bool | None = None
        self.errors = 0
        self.dropped = 0
        self.queue: dict[Labels, Alert] = {}  # an alert's newest state replaces the one before
        self._credentials = credentials
        self.resend_interval = resend_interval
        self._timeout = aiohttp.ClientTimeout(total=timeout)
        self._backoff = Backoff(longest=min(30.0, resend_interval))
        self._due = False
        self._wake: Callable[[], None] = lambda: None
        # Alertmanager judges by its own clock, so we follow that and not the node's.
        self._clock_offset = time.time() - time.monotonic()
        credentials.headers()  # a wrong path should fail at the start, not at the first alert
        credentials.tls_for(url)

    def submit(self, alerts: Iterable[Alert]) -> None:
        """Even with no alerts it sends, so that a dead replica shows before it is needed."""
        self.queue.update((alert.labels, alert) for alert in alerts)
        if (excess := len(self.queue) - MAX_QUEUED) > 0:
            # A lost resolve costs little: the alert's lease runs out.
            by_worth = sorted(self.queue.values(), key=lambda alert: alert.resolved_at is None)
            for alert in by_worth[:excess]:
                del self.queue[alert.labels]
            self.dropped += excess
        if not self._due:  # else it is sending, or backing off
            self._due = True
            self._wake()

    def start(self, loop: TaskLoop) -> None:
        self._wake = loop.wake
        loop.start(self._deliver)

    async def _deliver(self) -> float:
        if not self._due:
            return UNTIL_WOKEN
        batch, offset = list(self.queue.values()), self._clock_offset
        try:
            await self._request("POST", json=[self._encode(alert) for alert in batch])
        except DeliveryError as error:
            self._failed(error)
            return self._backoff.delay()
        self._backoff.reset()
        if self.up is False:
            log.info("Alertmanager is back", url=self.url)
        self.up = True
        if offset != self._clock_offset:
            return 1.0  # its times were off: send the batch again
        for alert in batch:
            if self.queue.get(alert.labels) is alert:
                del self.queue[alert.labels]
        self._due = bool(self.queue)
        return 0.0

    async def active_alerts(self, matching: Mapping[str, str]) -> list[Alert]:
        """Raises DeliveryError."""
        filters = [
            ("filter", f"{name}={json.dumps(value, ensure_ascii=False)}")
            for name, value in matching.items()
        ]
        body = await self._request("GET", params=filters)
        try:
            return [
                Alert(
                    identity(entry["labels"]),
                    dict(entry["annotations"]),
                    datetime.fromisoformat(entry["startsAt"]).timestamp() - self._clock_offset,
                )
                for entry in json.loads(body)
                if matching.items() <= entry["labels"].items()
            ][:MAX_QUEUED]
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise DeliveryError("the reply is not a list of alerts") from None

    def _encode(self, alert: Alert) -> dict[str, Any]:
        ends_at = time.monotonic() + self.lease
        if alert.resolved_at is not None:
            ends_at = alert.resolved_at - _BACKDATE_SECONDS
        return {
            "labels": dict(alert.labels),
            "annotations": alert.annotations,
            "startsAt": self._stamp(min(alert.fired_at, ends_at)),
            "endsAt": self._stamp(ends_at),
        }

    def _stamp(self, moment: float) -> str:
        return datetime.fromtimestamp(moment + self._clock_offset, UTC).isoformat()

    async def _request(self, method: str, **details: Any) -> bytes:
        try:
            async with (
                aiohttp.ClientSession(timeout=self._timeout) as session,
                session.request(
                    method,
                    f"{self.url}/api/v2/alerts",
                    headers=self._credentials.headers(),
                    ssl=self._credentials.tls_for(self.url),
                    allow_redirects=False,
                    **details,
                ) as reply,
            ):
                self._follow_clock(reply.headers.get("Date", ""))
                body = await read_capped(reply, MAX_REPLY_BYTES)
        except TimeoutError:
            raise DeliveryError("no answer in time") from None
        except (aiohttp.ClientError, OSError, UserError, UnicodeError) as error:
            raise DeliveryError(one_line(error)) from None
        if reply.status >= 300:
            raise DeliveryError(f"{reply.status}: {body[:200].decode(errors='replace').strip()}")
        return body

    def _follow_clock(self, date: str) -> None:
        with contextlib.suppress(ValueError, OverflowError):
            offset = parsedate_to_datetime(date).timestamp() + 0.5 - time.monotonic()
            if abs(offset - self._clock_offset) > _TOLERATED_SKEW_SECONDS:
                self._clock_offset = offset

    def _failed(self, error: DeliveryError) -> None:
        self.errors += 1
        if self.up is not False:
            log.warning("cannot reach Alertmanager; retrying", url=self.url, cause=str(error))
        self.up = False
        expired = time.monotonic() - self.lease
        for alert in list(self.queue.values()):
            if alert.resolved_at is not None and alert.resolved_at < expired:
                del self.queue[alert.labels]  # Alertmanager has ended it by itself
