"""All sources of names behind one value that the sampler can read without waiting."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import structlog

from throttlewatch.kube.loglinks import LogLink, LogLinks
from throttlewatch.kube.node import Node, NodePoll
from throttlewatch.kube.podfile import PodFile
from throttlewatch.kube.pods import Pod
from throttlewatch.kube.watch import PodWatch

log = structlog.get_logger()


class Names(NamedTuple):
    pods: Sequence[Pod] | None = None  # None where neither the API nor a file is configured
    links: Sequence[LogLink] = ()
    node: Node | None = None
    stale: bool = False  # the API is out of reach, so the pods may have changed since


class NameSources:
    def __init__(
        self, pods: PodFile | PodWatch | None, links: LogLinks, node: Node | NodePoll | None = None
    ) -> None:
        self._pods = pods
        self._links = links
        self._node = node
        self._stop = threading.Event()
        self._read_once = threading.Event()

    def current(self) -> Names:
        return Names(
            self._pods.pods if self._pods else None,
            self._links.links,
            self._node.node if isinstance(self._node, NodePoll) else self._node,
            isinstance(self._pods, PodWatch) and not self._pods.up,
        )

    def start(self, interval: float) -> None:
        """Follow the files on a thread, since a node's disk can stall."""
        threading.Thread(target=self._follow, args=(interval,), name="names", daemon=True).start()
        self._read_once.wait(1.0)

    def stop(self) -> None:
        self._stop.set()

    def _follow(self, interval: float) -> None:
        while True:
            try:
                self._links.refresh()
                if isinstance(self._pods, PodFile):
                    self._pods.refresh()
            except Exception:
                log.exception("reading names failed")
            self._read_once.set()
            if self._stop.wait(interval):
                return
