"""What a monitor is fed with."""

from collections.abc import Callable
from typing import NamedTuple

from throttlewatch.cgroup.kernel import Source
from throttlewatch.kube.client.api import Api
from throttlewatch.kube.client.watch import PodWatch
from throttlewatch.kube.names import Names
from throttlewatch.kube.namespaces import NamespaceWatch


class Inputs(NamedTuple):
    """Where a daemon's frames and names come from."""

    source: Source
    names: Callable[[], Names]
    watch: PodWatch | None = None
    api: Api | None = None
    node_name: str | None = None
    namespaces: NamespaceWatch | None = None
