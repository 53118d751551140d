"""Lists and watches objects of one kind, as client-go's reflector does."""

import random
import time
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import structlog

from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import Api, ApiError
from throttlewatch.kube.model.pods import Json
from throttlewatch.runtime.backoff import Backoff
from throttlewatch.runtime.loops import TaskLoop

_LONGEST_RETRY_AFTER = 300.0
_REQUEST_SECONDS = 30.0

log = structlog.get_logger()


class Reflector:
    """Keeps the connection. A subclass keeps the objects, which outlive an outage."""

    _RESOURCE: ClassVar[str]
    _MEANWHILE: ClassVar[str]  # what an outage means, for the log

    def __init__(
        self,
        loop: TaskLoop,
        api: Api,
        selection: Mapping[str, str],
        silence: float = 90.0,  # bookmarks come about once a minute
        backoff: Backoff | None = None,
    ) -> None:
        self.up = False
        self.listed = False
        self.errors: Counter[str] = Counter()
        self._api = api
        self._path = f"/api/v1/{self._RESOURCE}"
        self._selection = selection
        self._silence = silence
        self._backoff = backoff or Backoff()
        self._version: str | None = None
        self._logged_status: int | None = None
        self._loop = loop
        loop.start(self._step)

    async def _list(self) -> None:
        """Replaces the objects with those of `_list_each`."""
        raise NotImplementedError

    def _apply(self, change: str, raw: Json) -> None:
        raise NotImplementedError

    async def _list_each(self, selection: Mapping[str, str], take: Callable[[Any], None]) -> None:
        query = dict(selection)
        if not self.listed:  # from the cache, which may be old: fine at first, not after newer data
            query["resourceVersion"] = "0"

        def beat_and_take(raw: Any) -> None:
            self._loop.beat(_REQUEST_SECONDS)
            take(raw)

        self._loop.beat(_REQUEST_SECONDS)
        reply = await self._api.list_each(self._path, query, beat_and_take)
        self._version = reply["metadata"]["resourceVersion"]

    async def _step(self) -> float:
        started, retry_after = time.monotonic(), 0.0
        try:
            if self._version is None:
                await self._list()
                self.listed = True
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

    async def _watch(self) -> None:
        query = {
            **self._selection,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": str(self._version),
            "timeoutSeconds": str(random.randint(300, 600)),
        }
        self._loop.beat(_REQUEST_SECONDS + self._silence)
        async with self._api.stream(self._path, query, self._silence) as events:
            if not self.up:
                log.info(f"watching {self._RESOURCE}")
            self.up, self._logged_status = True, None
            async for event in events:
                self._loop.beat(self._silence)
                if event["type"] == "ERROR":
                    raise ApiError.from_status(event["object"])
                self._version = event["object"]["metadata"]["resourceVersion"]
                self._apply(event["type"], event["object"])

    async def _recover(self, error: ApiError) -> None:
        self.errors[str(error.status or "connection")] += 1
        # Our version is too old, or from the future, as after a restore of etcd.
        if error.status == 410 or "ResourceVersionTooLarge" in error.causes:
            self._version = None
            return
        self.up = False
        if error.status != self._logged_status:
            self._logged_status = error.status
            fixes = {
                401: "check the token or client certificate",
                403: f"allow list and watch on {self._RESOURCE} in a ClusterRole",
            }
            log.warning(
                f"cannot watch {self._RESOURCE}; {self._MEANWHILE}",
                cause=str(error),
                fix=fixes.get(error.status, "none needed if the API server comes back"),
            )
        if error.status in (0, 401):  # a token or a certificate may have been rotated
            try:
                await self._api.load_credentials()
            except UserError as problem:
                log.debug("keeping the old credentials", cause=str(problem))
