"""What a finding is about: a controller with its template, or a pod that has none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from throttlewatch.audit import objects
from throttlewatch.audit.objects import LimitRangeItem, amounts, scaled
from throttlewatch.kube import pods
from throttlewatch.kube.quantities import Amounts
from throttlewatch.resources.totals import effective

IGNORE_ANNOTATION = "throttlewatch/audit-ignore"


class Rollout(NamedTuple):
    """How many pods a rollout may add to the replicas, and how many it may take away."""

    surge: int
    unavailable: int


@dataclass(eq=False)
class AuditedWorkload:
    """A workload with its pod template, its replica count and its pods."""

    kind: str
    name: str
    source: objects.Object
    template: objects.Pod
    replicas: int
    strategy: objects.Strategy | None = None  # a Deployment's
    max_replicas: int = 0  # its autoscaler's
    pods: list[objects.Pod] = field(default_factory=list)  # those that exist and are not ending

    @property
    def namespace(self) -> str:
        return self.source.metadata.namespace

    @property
    def key(self) -> objects.ObjectKey:
        return objects.ObjectKey(self.namespace, self.kind, self.name)

    @property
    def spec(self) -> objects.PodSpec:
        return self.template.spec

    @property
    def labels(self) -> Mapping[str, str]:
        return self.template.metadata.labels

    @property
    def is_batch(self) -> bool:
        return self.kind in ("Job", "CronJob")

    @property
    def runs_once(self) -> bool:
        """Also a pod such as a chart's test."""
        return self.is_batch or self.spec.restart_policy != "Always"

    @property
    def ignored(self) -> set[str]:
        texts = (
            each.metadata.annotations.get(IGNORE_ANNOTATION, "")
            for each in (self.source, self.template)
        )
        return {word for text in texts for word in str(text).replace(",", " ").split()}

    @property
    def rollout(self) -> Rollout:
        """As a Deployment rounds them. Other controllers remove a pod before they replace it."""
        if self.strategy is None or self.strategy.type == "Recreate":
            return Rollout(surge=0, unavailable=1)
        update = self.strategy.rolling_update
        surge = scaled(update.max_surge, self.replicas, round_up=True)
        unavailable = scaled(update.max_unavailable, self.replicas, round_up=False)
        return Rollout(surge, unavailable if surge else max(1, unavailable))


def admitted(spec: objects.PodSpec, ranges: Sequence[LimitRangeItem] = ()) -> pods.Pod:
    """Its resources after admission: limits stand in for requests, then LimitRanges fill gaps."""

    def filled(own: Amounts, defaults: objects.Quantities) -> Amounts:
        return Amounts(
            *(b if a is None else a for a, b in zip(own, amounts(defaults), strict=True))
        )

    def container(each: objects.Container, role: pods.Role) -> pods.Container:
        requests, limits = each.resources.parsed.defaulted()
        for rule in ranges:
            limit = rule.max | rule.default
            requests, limits = (
                filled(requests, rule.min | limit | rule.default_request),
                filled(limits, limit),
            )
        return pods.Container(each.name, role, pods.Resources(requests, limits))

    containers = (
        *(
            container(c, "sidecar" if c.restart_policy == "Always" else "init")
            for c in spec.init_containers
        ),
        *(container(c, "app") for c in spec.containers),
    )
    return pods.Pod(
        "",
        "",
        "",
        "",
        pods.Workload("", ""),
        containers,
        resources=spec.resources.parsed,
        overhead=amounts(spec.overhead),
    )


def request_with(pod: pods.Pod, advice: Mapping[str | None, int]) -> Amounts:
    """`advice` has CPU requests by container, and for spec.resources under None."""

    def changed(name: str | None, now: pods.Resources) -> pods.Resources:
        return now.with_cpu(advice[name], now.limits.millicores) if name in advice else now

    containers = tuple(replace(c, desired=changed(c.name, c.desired)) for c in pod.containers)
    return effective(
        replace(pod, containers=containers, resources=changed(None, pod.resources))
    ).requests
