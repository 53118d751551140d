"""A monitor in this process as a source of pods, for `--local`, recordings and the demo."""

from throttlewatch.api.listing import Wanted
from throttlewatch.api.schema import Node, Pod, Problem
from throttlewatch.client.sources import OneNode
from throttlewatch.daemon.builder import Builder
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.runtime.loops import Supervisor


class MonitorSource(OneNode):
    """A monitor in this process."""

    def __init__(
        self, monitor: Monitor, node: str | None = None, supervisor: Supervisor | None = None
    ) -> None:
        self._monitor = monitor
        self._node = node
        self._supervisor = supervisor or Supervisor()

    async def _list(self, wanted: Wanted) -> Node:
        if builder := self._builder():
            return builder.node(wanted.namespace)
        return Node(pods=[], problems=[Problem(reason="loop", message="there is no sample yet")])

    async def _detail(self, namespace: str, name: str) -> Pod | None:
        return builder.pod(namespace, name) if (builder := self._builder()) else None

    def _builder(self) -> Builder | None:
        snapshot, loops = self._monitor.snapshot(), self._supervisor.health()
        return Builder(snapshot, self._monitor.policy, self._node, loops) if snapshot else None
