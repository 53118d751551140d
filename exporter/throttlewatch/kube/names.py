"""All sources of names behind one value that the sampler can read without waiting."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

from throttlewatch.kube.client.watch import PodWatch
from throttlewatch.kube.loglinks import LogLink, LogLinks
from throttlewatch.kube.model.pods import Pod
from throttlewatch.kube.namespaces import NamespaceWatch
from throttlewatch.kube.node import Node, NodePoll
from throttlewatch.kube.podfile import PodFile
from throttlewatch.runtime.loops import ThreadLoop


class Names(NamedTuple):
    """What Kubernetes says about the node. Each part stays the same object until it changes."""

    pods: Sequence[Pod] | None = None  # None where neither the API nor a file is configured
    links: Sequence[LogLink] = ()
    node: Node | None = None
    stale: bool = False  # the API is out of reach, so the pods may have changed since


class NameSources:
    """Gathers Names from the API, files and log links."""

    def __init__(
        self,
        pods: PodFile | PodWatch | None,
        links: LogLinks,
        node: Node | NodePoll | None = None,
        namespaces: NamespaceWatch | None = None,
    ) -> None:
        self._namespaces = namespaces
        self._pods = pods
        self._links = links
        self._node = node
        self._read_once = threading.Event()

    def current(self) -> Names:
        pods: Sequence[Pod] | None = self._pods.pods if self._pods else None
        return Names(
            self._namespaces.completed(pods) if pods and self._namespaces else pods,
            self._links.links,
            self._node.node if isinstance(self._node, NodePoll) else self._node,
            isinstance(self._pods, PodWatch) and not self._pods.up,
        )

    def follow(self, loop: ThreadLoop, interval: float) -> None:
        """Follow the files on a thread, since a node's disk can stall."""

        def step() -> float:
            try:
                self._links.refresh()
                if isinstance(self._pods, PodFile):
                    self._pods.refresh()
            finally:
                self._read_once.set()
            return interval

        loop.start(step)
        self._read_once.wait(1.0)
