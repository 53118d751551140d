"""The specs of autoscalers: HorizontalPodAutoscaler, KEDA's ScaledObject, VerticalPodAutoscaler."""

# ruff: noqa: RUF012  (pydantic copies defaults, and ruff cannot see that Part is its model)

from typing import Any, NamedTuple

from pydantic import AliasChoices, Field

from throttlewatch.manifests.parts import Count, Items, Part

_DEFAULT_CPU_PERCENT = 80


class TargetRef(Part):
    """The workload that an autoscaler acts on. Only KEDA lets the kind be left out."""

    kind: str = "Deployment"
    name: str = ""


class ResourceTarget(NamedTuple):
    """The use of CPU or memory at which an autoscaler holds its pods."""

    resource: str
    container: str | None  # None for the whole pod
    type: str  # Utilization, in percent of the request, or AverageValue, a quantity
    value: str
    path: str | None  # the value's JSON pointer in the autoscaler; None for the default


class MetricTarget(Part):
    """The target of an HPA's metric."""

    average_utilization: Count | None = None
    average_value: str | None = None


class ResourceMetric(Part):
    """An HPA's Resource or ContainerResource metric."""

    name: str = ""
    container: str | None = None
    target: MetricTarget = Field(default_factory=MetricTarget)


class Metric(Part):
    """One of an HPA's metrics."""

    type: str = ""
    resource: ResourceMetric | None = None
    container_resource: ResourceMetric | None = None


class AutoscalerSpec(Part):
    """A HorizontalPodAutoscaler's spec, in autoscaling/v1 or v2."""

    scale_target_ref: TargetRef
    min_replicas: Count = 1
    max_replicas: Count = 0
    metrics: Items[Metric] = []
    cpu_percent: Count | None = Field(default=None, alias="targetCPUUtilizationPercentage")

    @property
    def resource_targets(self) -> list[ResourceTarget]:
        if not self.metrics:
            pointer = "/spec/targetCPUUtilizationPercentage" if self.cpu_percent else None
            percent = str(self.cpu_percent or _DEFAULT_CPU_PERCENT)
            return [ResourceTarget("cpu", None, "Utilization", percent, pointer)]
        found = []
        for index, metric in enumerate(self.metrics):
            if not (own := metric.resource or metric.container_resource):
                continue
            base = f"/spec/metrics/{index}/{'resource' if metric.resource else 'containerResource'}"
            for kind, key, value in (
                ("Utilization", "averageUtilization", own.target.average_utilization),
                ("AverageValue", "averageValue", own.target.average_value),
            ):
                if value is not None:
                    path = f"{base}/target/{key}"
                    found.append(ResourceTarget(own.name, own.container, kind, str(value), path))
        return found


class Trigger(Part):
    """One of a ScaledObject's triggers."""

    type: str = ""
    metric_type: str = ""
    metadata: dict[str, Any] = {}


class ScaledObjectSpec(Part):
    """A ScaledObject's spec, under the names that an HPA has for the same things."""

    scale_target_ref: TargetRef
    min_replicas: Count = Field(default=0, alias="minReplicaCount")
    max_replicas: Count = Field(default=100, alias="maxReplicaCount")
    triggers: Items[Trigger] = []

    @property
    def resource_targets(self) -> list[ResourceTarget]:
        return [
            ResourceTarget(
                each.type,
                str(each.metadata.get("containerName") or "") or None,
                each.metric_type or str(each.metadata.get("type", "")),  # its older place
                str(each.metadata["value"]),
                f"/spec/triggers/{index}/metadata/value",
            )
            for index, each in enumerate(self.triggers)
            if each.type in ("cpu", "memory") and "value" in each.metadata
        ]


class ModeSetting(Part):
    """A VerticalPodAutoscaler's update policy. YAML reads an unquoted Off as false."""

    mode: str | bool = Field(default="Auto", validation_alias=AliasChoices("updateMode", "mode"))

    @property
    def is_off(self) -> bool:
        return self.mode in ("Off", False)


class ContainerPolicy(ModeSetting):
    """What a VerticalPodAutoscaler may change in a container, or in each with the name *."""

    container_name: str = "*"
    controlled_resources: Items[str] = ["cpu", "memory"]
    controlled_values: str = "RequestsAndLimits"


class ResourcePolicy(Part):
    """A VerticalPodAutoscaler's policies by container."""

    container_policies: Items[ContainerPolicy] = []


class VerticalAutoscalerSpec(Part):
    """A VerticalPodAutoscaler's spec."""

    target_ref: TargetRef = Field(default_factory=TargetRef)
    update_policy: ModeSetting = Field(default_factory=ModeSetting)
    resource_policy: ResourcePolicy = Field(default_factory=ResourcePolicy)

    def controls(self, container: str) -> list[str]:
        """The resources whose requests it sets in that container of a new pod."""
        policy = self._policy(container)
        return [] if self.update_policy.is_off or policy.is_off else policy.controlled_resources

    def scales_limits(self, container: str) -> bool:
        return self._policy(container).controlled_values != "RequestsOnly"

    def _policy(self, container: str) -> ContainerPolicy:
        policies = {each.container_name: each for each in self.resource_policy.container_policies}
        return policies.get(container) or policies.get("*") or ContainerPolicy()
