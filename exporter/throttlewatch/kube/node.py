"""The parts of a Node that we use, and keeping them current."""

import random
import re
from typing import NamedTuple
from urllib.parse import quote

import structlog

from throttlewatch.kube.client.api import Api, ApiError
from throttlewatch.kube.model.pods import Json
from throttlewatch.kube.model.quantities import Amounts, parse_amounts
from throttlewatch.runtime.backoff import Backoff
from throttlewatch.runtime.loops import TaskLoop

# Allocatable changes only when the kubelet restarts. A watch would carry every heartbeat.
_POLL_SECONDS = 600.0
_REQUEST_SECONDS = 60.0

Version = tuple[int, int]  # major, minor

log = structlog.get_logger()


class Node(NamedTuple):
    """A Node's size and versions."""

    name: str
    capacity: Amounts
    allocatable: Amounts
    kernel: str | None = None
    kubelet_version: Version | None = None  # the API server is never older


def parse_node(raw: Json) -> Node:
    """Raises ValueError for anything that is not a node."""
    try:
        status = raw.get("status") or {}
        info = status.get("nodeInfo") or {}
        version = re.match(r"v?([0-9]{1,4})\.([0-9]{1,4})", str(info.get("kubeletVersion")))
        return Node(
            str(raw["metadata"]["name"]),
            parse_amounts(status.get("capacity")),
            parse_amounts(status.get("allocatable")),
            str(info.get("kernelVersion") or "") or None,
            (int(version[1]), int(version[2])) if version else None,
        )
    except (KeyError, TypeError, AttributeError):
        raise ValueError("it is not a Node with a name") from None


class NodePoll:
    """This daemon's Node, read again every few minutes."""

    def __init__(self, loop: TaskLoop, api: Api, name: str) -> None:
        self.node: Node | None = None  # outlives an outage
        self._api = api
        self._path = f"/api/v1/nodes/{quote(name, safe='')}"
        self._backoff = Backoff()
        self._warned = False
        self._loop = loop
        loop.start(self._step)

    async def _step(self) -> float:
        self._loop.beat(_REQUEST_SECONDS)
        try:
            node = parse_node(await self._api.call("GET", self._path, {"resourceVersion": "0"}))
        except (ApiError, ValueError) as error:
            status = error.status if isinstance(error, ApiError) else 0
            if status in (403, 404) and not self._warned:
                self._warned = True
                log.warning(
                    "cannot read the node; its allocatable and most OOM scores are left out",
                    cause=str(error),
                    fix="allow get on nodes" if status == 403 else "check --node-name",
                )
            return self._backoff.delay() * (10 if status in (403, 404, 429) else 1)
        self._backoff.reset()
        if node != self.node:
            self.node = node
        return _POLL_SECONDS * random.uniform(0.8, 1.2)
