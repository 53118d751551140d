"""Lists and watches one node's pods, as client-go's reflector does."""

import asyncio
import random
import time
from collections import Counter

import structlog

from throttlewatch.errors import UserError
from throttlewatch.kube.client import Api, ApiError
from throttlewatch.kube.pods import Json, Pod, parse_pod
from throttlewatch.runtime.backoff import Backoff

_PATH = "/api/v1/pods"
_LONGEST_RETRY_AFTER = 300.0
_FIXES = {
    401: "check the token or client certificate",
    403: "allow list and watch on pods in a ClusterRole",
}

log = structlog.get_logger()


class PodWatch:
    def __init__(
        self,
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
        self._selector = {"fieldSelector": f"spec.nodeName={node_name}"}
        self._silence = silence
        self._backoff = backoff or Backoff()
        self._by_uid: dict[str, Pod] = {}
        self._version: str | None = None
        self._logged_status: int | None = None

    async def run(self) -> None:
        while True:
            started = time.monotonic()
            retry_after = 0.0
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
            # Only a watch that lasted shows health; one that closes at once must not spin.
            if time.monotonic() - started > min(self._silence / 2, 30):
                self._backoff.reset()
            await asyncio.sleep(retry_after + self._backoff.delay())

    async def _list(self) -> None:
        # Version 0 is served from the cache but may be old: fine at first, not after newer data.
        query = self._selector if self.listed else {**self._selector, "resourceVersion": "0"}
        reply = await self._api.call("GET", _PATH, query)
        version = reply["metadata"]["resourceVersion"]
        pods = filter(None, map(self._parse, reply.get("items") or ()))
        self._by_uid = {pod.uid: pod for pod in pods}
        self.pods = tuple(self._by_uid.values())
        self._version = version
        self.listed = True

    async def _watch(self) -> None:
        query = {
            **self._selector,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": str(self._version),
            "timeoutSeconds": str(random.randint(300, 600)),
        }
        async with self._api.stream(_PATH, query, self._silence) as events:
            if not self.up:
                log.info("watching pods", pods=len(self.pods))
            self.up, self._logged_status = True, None
            async for event in events:
                self._apply(event["type"], event["object"])

    def _apply(self, change: str, raw: Json) -> None:
        if change == "ERROR":
            raise ApiError.from_status(raw)
        self._version = raw["metadata"]["resourceVersion"]
        if change == "DELETED":
            self._by_uid.pop(raw["metadata"]["uid"], None)
        elif (
            change != "BOOKMARK" and (pod := self._parse(raw)) and pod != self._by_uid.get(pod.uid)
        ):
            self._by_uid[pod.uid] = pod
        else:
            return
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
        # 504 with this text: our version is from the future, as after a restore of etcd.
        if error.status == 410 or "Too large resource version" in str(error):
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
