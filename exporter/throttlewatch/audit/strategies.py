"""How each kind of workload replaces its pods."""

from pydantic import Field

from throttlewatch.audit.parts import Count, CountOrShare, Part


class RollingUpdate(Part):
    """The bounds of a rolling update, in a Deployment or a DeploymentConfig."""

    max_surge: CountOrShare = "25%"
    max_unavailable: CountOrShare = "25%"


class Canary(RollingUpdate):
    """An Argo Rollout's canary strategy."""

    traffic_routing: Part | None = None
    dynamic_stable_scale: bool = False

    @property
    def keeps_old_pods(self) -> bool:
        """With a traffic router the bounds do not apply, and the stable pods all stay."""
        return self.traffic_routing is not None and not self.dynamic_stable_scale


class Strategy(Part):
    """The `strategy` of a Deployment, a Rollout or a DeploymentConfig."""

    type: str = "RollingUpdate"
    rolling_update: RollingUpdate = Field(default_factory=RollingUpdate)
    rolling_params: RollingUpdate = Field(default_factory=RollingUpdate)
    canary: Canary | None = None
    blue_green: Part | None = None

    @property
    def doubles(self) -> bool:
        """Whether a Rollout starts all new pods before it stops an old one."""
        return self.blue_green is not None or bool(self.canary and self.canary.keeps_old_pods)

    def as_deployment(self, kind: str) -> "Strategy | None":
        """The strategy with which a Deployment would add and remove as many pods."""
        if kind == "Rollout":
            if self.doubles:
                bounds = RollingUpdate.model_validate({"maxSurge": "100%", "maxUnavailable": 0})
            else:
                bounds = self.canary or RollingUpdate()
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
