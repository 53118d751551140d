"""Lists and watches one node's pods, as client-go's reflector does."""

import random
import time
from collections import Counter
from typing import Any

import structlog

from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import Api, ApiError
from throttlewatch.kube.model.pods import Json, Pod, parse_pod
from throttlewatch.runtime.backoff import Backoff
from throttlewatch.runtime.loops import TaskLoop

_PATH = "/api/v1/pods"
_LONGEST_RETRY_AFTER = 300.0
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
_KEEP_FINISHED_SECONDS = (
    60.0  # its cgroup can outlast its end, and its status can tell of an OOM kill
)
_REQUEST_SECONDS = 30.0
_FIXES = {
    401: "check the token or client certificate",
    403: "allow list and watch on pods in a ClusterRole",
}

log = structlog.get_logger()


class PodWatch:
    """The pods of one node that have not finished, kept current."""

    def __init__(
        self,
        loop: TaskLoop,
        api: Api,
        node_name: str,
        *,
        silence: float = 90.0,  # bookmarks come about once a minute
        backoff: Backoff | None = None,
    ) -> None:
        self.pods: tuple[Pod, ...] = ()  # outlives an outage
        self.up = False
        self.listed = False
        self.errors: Counter[str] = Counter()
        self._api = api
        self._selector = f"spec.nodeName={node_name}"
        self._silence = silence
        self._backoff = backoff or Backoff()
        self._by_uid: dict[str, Pod] = {}
        self._finished_at: dict[str, float] = {}
        self._version: str | None = None
        self._logged_status: int | None = None
        self._loop = loop
        loop.start(self._step)

    async def _step(self) -> float:
        started, retry_after = time.monotonic(), 0.0
        try:
            if self._version is None:
                await self._list()
            await self._watch()
        except ApiError as error:
            retry_after = min(error.retry_after, _LONGEST_RETRY_AFTER)
            await self._recover(error)
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            self._version = None
            await self._recover(ApiError(0, f"unexpected reply: {error!r}"))
        except Exception:
            self.up, self._version = False, None
            raise
        # Only a watch that lasted shows health; one that closes at once must not spin.
        if time.monotonic() - started > min(self._silence / 2, 30):
            self._backoff.reset()
        return retry_after + self._backoff.delay()

    async def _list(self) -> None:
        query = {"fieldSelector": f"{self._selector},{_UNFINISHED}"}
        if not self.listed:  # from the cache, which may be old: fine at first, not after newer data
            query["resourceVersion"] = "0"
        found: dict[str, Pod] = {}

        def take(raw: Any) -> None:
            self._loop.beat(_REQUEST_SECONDS)
            if (pod := self._parse(raw)) and not pod.finished:
                found[pod.uid] = pod

        self._loop.beat(_REQUEST_SECONDS)
        reply = await self._api.list_each(_PATH, query, take)
        self._version = reply["metadata"]["resourceVersion"]
        self._by_uid, self._finished_at = found, {}
        self.pods = tuple(found.values())
        self.listed = True

    async def _watch(self) -> None:
        query = {
            # Finished pods too: a selector would hide the last status of one that we know.
            "fieldSelector": self._selector,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": str(self._version),
            "timeoutSeconds": str(random.randint(300, 600)),
        }
        self._loop.beat(_REQUEST_SECONDS + self._silence)
        async with self._api.stream(_PATH, query, self._silence) as events:
            if not self.up:
                log.info("watching pods", pods=len(self.pods))
            self.up, self._logged_status = True, None
            async for event in events:
                self._loop.beat(self._silence)
                self._apply(event["type"], event["object"])

    def _apply(self, change: str, raw: Json) -> None:
        if change == "ERROR":
            raise ApiError.from_status(raw)
        self._version = raw["metadata"]["resourceVersion"]
        now = time.monotonic()
        gone = [uid for uid, at in self._finished_at.items() if now - at >= _KEEP_FINISHED_SECONDS]
        changed = False
        if change == "DELETED":
            gone.append(raw["metadata"]["uid"])
        elif change != "BOOKMARK" and (pod := self._parse(raw)):
            known = self._by_uid.get(pod.uid)
            if changed := pod != known and bool(known or not pod.finished):
                self._by_uid[pod.uid] = pod
                if pod.finished:
                    self._finished_at.setdefault(pod.uid, now)
        for uid in gone:
            self._finished_at.pop(uid, None)
            changed |= self._by_uid.pop(uid, None) is not None
        if changed:
            self.pods = tuple(self._by_uid.values())

    def _parse(self, raw: Json) -> Pod | None:
        try:
            return parse_pod(raw)
        except ValueError as error:
            self.errors["bad_pod"] += 1
            log.warning("skipping a pod from the API", cause=str(error))
            return None

    async def _recover(self, error: ApiError) -> None:
        self.errors[str(error.status or "connection")] += 1
        # Our version is too old, or from the future, as after a restore of etcd.
        if error.status == 410 or "ResourceVersionTooLarge" in error.causes:
            self._version = None
            return
        self.up = False
        if error.status != self._logged_status:
            self._logged_status = error.status
            log.warning(
                "cannot watch pods; measuring goes on with names from log links",
                cause=str(error),
                fix=_FIXES.get(error.status, "none needed if the API server comes back"),
            )
        if error.status in (0, 401):  # a token or a certificate may have been rotated
            try:
                await self._api.load_credentials()
            except UserError as problem:
                log.debug("keeping the old credentials", cause=str(problem))
