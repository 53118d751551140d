"""One node's pods, kept current."""

import time
from typing import Any

import structlog

from throttlewatch.kube.client.api import Api
from throttlewatch.kube.client.reflector import Reflector
from throttlewatch.kube.model.pods import Json, Pod, parse_pod
from throttlewatch.runtime.backoff import Backoff
from throttlewatch.runtime.loops import TaskLoop

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
# Its cgroup can outlast its end, and its status can tell of an OOM kill.
_KEEP_FINISHED_SECONDS = 60.0

log = structlog.get_logger()


class PodWatch(Reflector):
    """The pods of one node that have not finished."""

    _RESOURCE = "pods"
    _MEANWHILE = "measuring goes on with names from log links"

    def __init__(
        self,
        loop: TaskLoop,
        api: Api,
        node_name: str,
        *,
        silence: float = 90.0,
        backoff: Backoff | None = None,
    ) -> None:
        self.pods: tuple[Pod, ...] = ()
        self._on_the_node = f"spec.nodeName={node_name}"
        self._by_uid: dict[str, Pod] = {}
        self._finished_at: dict[str, float] = {}
        # Finished pods are watched too: a selector would hide the last status of one that we know.
        super().__init__(loop, api, {"fieldSelector": self._on_the_node}, silence, backoff)

    async def _list(self) -> None:
        found: dict[str, Pod] = {}

        def take(raw: Any) -> None:
            if (pod := self._parse(raw)) and not pod.finished:
                found[pod.uid] = pod

        await self._list_each({"fieldSelector": f"{self._on_the_node},{_UNFINISHED}"}, take)
        self._by_uid, self._finished_at = found, {}
        self.pods = tuple(found.values())

    def _apply(self, change: str, raw: Json) -> None:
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
