"""How each kind of workload replaces its pods."""

from itertools import pairwise

from pydantic import Field

from throttlewatch.manifests.parts import Count, CountOrShare, Items, Part


class RollingUpdate(Part):
    """The bounds of a rolling update, in a Deployment or a DeploymentConfig."""

    max_surge: CountOrShare = "25%"
    max_unavailable: CountOrShare = "25%"


class Step(Part):
    """One of a canary's steps."""

    set_weight: Count | None = None


class Canary(RollingUpdate):
    """An Argo Rollout's canary strategy."""

    traffic_routing: Part | None = None
    dynamic_stable_scale: bool = False
    steps: Items[Step] = Field(default_factory=list)

    @property
    def routed_surge_percent(self) -> int:
        """With a traffic router, old pods go only after their traffic has, or at the very end."""
        if not self.dynamic_stable_scale:
            return 100
        weights = (min(100, each.set_weight) for each in self.steps if each.set_weight is not None)
        return max(later - earlier for earlier, later in pairwise((0, *weights, 100)))


class Strategy(Part):
    """The `strategy` of a Deployment, a Rollout or a DeploymentConfig."""

    type: str = "RollingUpdate"
    rolling_update: RollingUpdate = Field(default_factory=RollingUpdate)
    rolling_params: RollingUpdate = Field(default_factory=RollingUpdate)
    canary: Canary | None = None
    blue_green: Part | None = None

    @property
    def has_bounds(self) -> bool:
        """Whether maxSurge and maxUnavailable have any effect."""
        routed = self.canary is not None and self.canary.traffic_routing is not None
        return self.type != "Recreate" and self.blue_green is None and not routed

    def as_deployment(self, kind: str) -> "Strategy | None":
        """The strategy with which a Deployment would add and remove as many pods."""
        if kind == "Rollout":
            bounds: RollingUpdate = self.canary or RollingUpdate()
            if not self.has_bounds:
                surge = f"{self.canary.routed_surge_percent if self.canary else 100}%"
                bounds = RollingUpdate.model_validate({"maxSurge": surge, "maxUnavailable": 0})
            return Strategy().model_copy(update={"rolling_update": bounds})
        if kind == "DeploymentConfig" and self.type in ("Rolling", "RollingUpdate"):
            return Strategy().model_copy(update={"rolling_update": self.rolling_params})
        if kind == "DeploymentConfig":
            return self if self.type == "Recreate" else None  # Custom runs the user's program
        return self if kind == "Deployment" else None


class PodByPodUpdate(Part):
    """The bounds of a StatefulSet's or a DaemonSet's rolling update; their defaults agree."""

    max_surge: CountOrShare = 0
    max_unavailable: CountOrShare = 1
    partition: Count = 0


class UpdateStrategy(Part):
    """The `updateStrategy` of a StatefulSet or a DaemonSet."""

    type: str = "RollingUpdate"
    rolling_update: PodByPodUpdate = Field(default_factory=PodByPodUpdate)
