"""Kubernetes Events, so that `kubectl describe pod` shows the throttling. Best effort."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

import structlog

from throttlewatch.kube.client.api import Api, ApiError
from throttlewatch.kube.model.pods import Json, Pod
from throttlewatch.runtime.backoff import Backoff
from throttlewatch.runtime.loops import UNTIL_WOKEN, TaskLoop

_TRIES = 4
_MAX_NOTE_BYTES = 1024
_MAX_QUEUED = 256
_LONGEST_RETRY_AFTER = 60.0

log = structlog.get_logger()


class _Allowance:
    """A token bucket."""

    def __init__(self, burst: int, refill_seconds: float) -> None:
        self._span = burst * refill_seconds
        self._refill = refill_seconds
        self.full_at = float("-inf")

    def delay(self, now: float) -> float:
        return max(0.0, self.full_at + self._refill - self._span - now)

    def take(self, now: float) -> None:
        self.full_at = max(self.full_at, now) + self._refill


class Events:
    """Creates Events on pods, within rate limits for each pod and for the node."""

    def __init__(self, api: Api, node: str) -> None:
        self.results = Counter({"sent": 0, "failed": 0, "suppressed": 0})
        self._api = api
        self._node = node
        self._queue: deque[Json] = deque()
        self._wake: Callable[[], None] = lambda: None
        self._of_node = _Allowance(burst=25, refill_seconds=10)
        self._of_pods: dict[str, _Allowance] = {}
        self._logged_status: int | None = None

    def throttled(self, pod: Pod, description: str, command: str) -> None:
        note = f"{description} Run: {command}"
        fits = len(note.encode()) <= _MAX_NOTE_BYTES  # a command that is cut off would mislead
        self._offer(pod, "Warning", "CPUThrottled", note if command and fits else description)

    def ended(self, pod: Pod) -> None:
        self._offer(pod, "Normal", "CPUThrottlingEnded", "The throttling alert has resolved.")

    def keep_only(self, pods: Iterable[Pod]) -> None:
        """Nobody reads the Events of a pod that is gone, and at our rate they can take an hour."""
        uids = {pod.cgroup_uid for pod in pods}
        kept = deque(each for each in self._queue if each["regarding"]["uid"] in uids)
        self.results["suppressed"] += len(self._queue) - len(kept)
        self._queue = kept

    def _offer(self, pod: Pod, kind: str, reason: str, note: str) -> None:
        now = time.monotonic()
        self._of_pods = {uid: kept for uid, kept in self._of_pods.items() if kept.full_at > now}
        allowance = self._of_pods.setdefault(pod.uid, _Allowance(burst=4, refill_seconds=600))
        if allowance.delay(now) or len(self._queue) >= _MAX_QUEUED:
            self.results["suppressed"] += 1
            return
        allowance.take(now)
        self._queue.append(
            {
                "apiVersion": "events.k8s.io/v1",
                "kind": "Event",
                # A fixed name makes a retry harmless.
                "metadata": {"name": f"{pod.name[:200].rstrip('.-')}.{time.time_ns():x}"},
                "eventTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
                "type": kind,
                "reason": reason,
                "action": "Measure",
                "note": note.encode()[:_MAX_NOTE_BYTES].decode(errors="ignore"),
                "reportingController": "throttlewatch",
                "reportingInstance": self._node[:128],
                "regarding": {
                    "apiVersion": "v1",
                    "kind": "Pod",
                    "namespace": pod.namespace,
                    "name": pod.name,
                    "uid": pod.cgroup_uid,  # kubectl looks up a static pod's Events by its hash
                },
            }
        )
        self._wake()

    def start(self, loop: TaskLoop) -> None:
        async def step() -> float:
            if not self._queue:
                return UNTIL_WOKEN
            if delay := self._of_node.delay(time.monotonic()):
                return delay
            self._of_node.take(time.monotonic())
            loop.beat(_TRIES * 2 * _LONGEST_RETRY_AFTER)  # each try has a request and a wait
            self.results["sent" if await self._create(self._queue.popleft()) else "failed"] += 1
            return 0.0

        self._wake = loop.wake
        loop.start(step)

    async def _create(self, event: Json) -> bool:
        path = f"/apis/events.k8s.io/v1/namespaces/{event['regarding']['namespace']}/events"
        backoff = Backoff()
        for tries_left in reversed(range(_TRIES)):
            try:
                await self._api.call("POST", path, body=event)
            except ApiError as error:
                if error.status == 409:  # the try before got through
                    return True
                if not tries_left or (400 <= error.status < 500 and error.status != 429):
                    self._log_once(error)
                    break
                await asyncio.sleep(min(error.retry_after, _LONGEST_RETRY_AFTER) + backoff.delay())
            else:
                return True
        return False

    def _log_once(self, error: ApiError) -> None:
        if error.status != self._logged_status:
            self._logged_status = error.status
            fix = "allow create on events.k8s.io events, or run with --no-events"
            log.warning("cannot create an Event", cause=str(error), fix=fix)
