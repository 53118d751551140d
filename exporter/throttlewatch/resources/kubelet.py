"""What a node's kubelet can do. Feature gates are taken to be at their defaults."""

from typing import NamedTuple

from throttlewatch.kube.node import Version

_RESIZE_SINCE = (1, 33)  # InPlacePodVerticalScaling
_POD_LEVEL_SINCE = (1, 36)  # InPlacePodLevelResourcesVerticalScaling, and kubectl's totals


class Kubelet(NamedTuple):
    """A kubelet's version, and whether its CPU manager has the static policy."""

    version: Version | None = None
    pins_cpus: bool = False

    @property
    def resizes(self) -> bool:
        return self.version is None or self.version >= _RESIZE_SINCE

    @property
    def knows_pod_level(self) -> bool:
        """It resizes pods with spec.resources, and `kubectl describe node` counts those."""
        return self.version is not None and self.version >= _POD_LEVEL_SINCE


UNKNOWN_KUBELET = Kubelet()
