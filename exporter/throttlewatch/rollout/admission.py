"""What the API server does with one pod: validation, LimitRanges, and what ResourceQuotas require.

Amounts are millicores for CPU and bytes for memory. `container` is None for a pod's totals.
quotas.py has the room in ResourceQuotas, which depends on the other pods.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from throttlewatch.kube.model.pods import Container, PodResources, Resources
from throttlewatch.kube.model.quantities import RESOURCES, Amounts
from throttlewatch.manifests.objects import LimitRange, LimitRangeItem, ResourceQuota
from throttlewatch.manifests.parts import amounts
from throttlewatch.resources.qos import BEST_EFFORT, qos_class
from throttlewatch.resources.totals import effective


@dataclass(frozen=True)
class Effect:
    """Something that validation, a LimitRange or a ResourceQuota does to a pod."""

    policy: str  # that object's name; empty for validation
    resource: str
    container: str | None

    @property
    def refuses(self) -> bool:
        return True


@dataclass(frozen=True)
class RequestAboveLimit(Effect):
    """Validation refuses a request above its limit."""

    request: int
    limit: int


@dataclass(frozen=True)
class LimitDiffers(Effect):
    """Validation refuses a device or huge pages unless the limit equals the request."""

    request: int


@dataclass(frozen=True)
class LimitAbovePod(Effect):
    """Validation refuses a container's limit above that in spec.resources."""

    limit: int
    pod_limit: int


@dataclass(frozen=True)
class RequestsAbovePod(Effect):
    """Validation refuses containers that together request more than spec.resources does."""

    together: int
    pod_request: int


@dataclass(frozen=True)
class LimitDefaulted(Effect):
    """A LimitRange gives a limit to a container that has none."""

    limit: int
    request: int

    @property
    def refuses(self) -> bool:
        return self.limit < self.request


@dataclass(frozen=True)
class LimitRequired(Effect):
    """A LimitRange has a maximum or a ratio, and refuses the pod for lack of a limit."""


@dataclass(frozen=True)
class OutOfRange(Effect):
    """A LimitRange refuses a limit or a request above its `max` or below its `min`."""

    setting: str  # "limit" or "request"
    value: int
    bound: int


@dataclass(frozen=True)
class RatioExceeded(Effect):
    """A LimitRange refuses a limit above `maxLimitRequestRatio` times the request."""

    max_ratio: float
    sufficient_request: int


@dataclass(frozen=True)
class ValueRequired(Effect):
    """A ResourceQuota counts requests or limits, and refuses a container that lacks one."""

    key: str  # in spec.hard


AnyEffect = (
    RequestAboveLimit
    | LimitDiffers
    | LimitAbovePod
    | RequestsAbovePod
    | LimitDefaulted
    | LimitRequired
    | OutOfRange
    | RatioExceeded
    | ValueRequired
)


class _Rule(NamedTuple):
    policy: str
    item: LimitRangeItem


class Admission:
    """The LimitRanges and ResourceQuotas of one namespace, applied to pods."""

    def __init__(
        self, limit_ranges: Sequence[LimitRange], resource_quotas: Sequence[ResourceQuota]
    ) -> None:
        self.resource_quotas = resource_quotas
        rules = [_Rule(r.metadata.name, item) for r in limit_ranges for item in r.spec.limits]
        self._container_rules = _deciding([r for r in rules if r.item.type == "Container"])
        self._pod_rules = _deciding([rule for rule in rules if rule.item.type == "Pod"])

    def defaulted(self, pod: PodResources) -> PodResources:
        """Limits stand in for missing requests, and then LimitRanges fill the gaps."""

        def filled(container: Container) -> Container:
            own, defaults = container.desired.defaulted(), self._defaults
            return replace(container, desired=_filled(own, defaults))

        containers = tuple(c if c.role == "ephemeral" else filled(c) for c in pod.containers)
        return replace(pod, containers=containers, resources=_pod_level_defaulted(pod))

    def review(self, pod: PodResources, across_namespaces: bool = False) -> list[AnyEffect]:
        """`across_namespaces` says that a pod affinity term names other namespaces."""
        admitted = self.defaulted(pod)
        effects: list[AnyEffect] = [*_invalid(pod, admitted)]
        for written, container in zip(pod.containers, admitted.containers, strict=True):
            if container.role != "ephemeral":
                effects += self._defaulted_limits(written)
                for rule in self._container_rules:
                    effects += _out_of_range(rule, container.name, container.desired)
        for rule in self._pod_rules:
            effects += _out_of_range(rule, None, effective(replace(admitted, overhead=Amounts())))
        for resource_quota in self.resource_quotas:
            if in_scope(resource_quota, admitted, across_namespaces):
                effects += _lacking(resource_quota, admitted)
        return effects

    def caps_priority_class(self, name: str) -> bool:
        """Whether a ResourceQuota is scoped to that PriorityClass."""
        for each in self.resource_quotas:
            terms = [term for term in each.spec.scope_terms if term.key == "PriorityClass"]
            if each.spec.hard and terms and all(t.matches({t.key: name}) for t in terms):
                return True
        return False

    @cached_property
    def _defaults(self) -> Resources:
        """The first LimitRange that has a value wins."""
        found = Resources()
        for rule in self._container_rules:
            found = _filled(found, rule.item.defaults)
        return found

    def _defaulted_limits(self, container: Container) -> Iterator[LimitDefaulted]:
        own = container.desired
        for resource in (each for each in RESOURCES if own.limits.of(each) is None):
            for rule in self._container_rules:
                if (limit := rule.item.defaults.limits.of(resource)) is not None:
                    request = own.requests.of(resource) or 0
                    yield LimitDefaulted(rule.policy, resource, container.name, limit, request)
                    break


def in_scope(resource_quota: ResourceQuota, pod: PodResources, across_namespaces: bool) -> bool:
    scopes = {
        "BestEffort" if qos_class(pod) == BEST_EFFORT else "NotBestEffort": "",
        "Terminating" if pod.has_deadline else "NotTerminating": "",
        **({"PriorityClass": pod.priority_class} if pod.priority_class else {}),
        **({"CrossNamespacePodAffinity": ""} if across_namespaces else {}),
    }
    return all(term.matches(scopes) for term in resource_quota.spec.scope_terms)


def _deciding(rules: Sequence[_Rule]) -> list[_Rule]:
    """The first with each default and the strictest for each bound, however many there are."""
    chosen: set[int] = set()
    for resource in RESOURCES:
        for side in (0, 1):
            having = (n for n, r in enumerate(rules) if r.item.defaults[side].of(resource))
            chosen.update(itertools.islice(having, 1))
        for field, pick in (("min", max), ("max", min), ("max_limit_request_ratio", min)):
            bounds = [
                (amounts({"cpu": text}).millicores, number)
                for number, rule in enumerate(rules)
                if (text := getattr(rule.item, field).get(resource))
            ]
            chosen.update([pick(bounds)[1]] if bounds else [])
    return [rules[number] for number in sorted(chosen)]


def _filled(own: Resources, defaults: Resources) -> Resources:
    return Resources(
        own.requests.filled_from(defaults.requests), own.limits.filled_from(defaults.limits)
    )


def _containers_together(pod: PodResources) -> Amounts:
    return effective(replace(pod, resources=Resources(), overhead=Amounts())).requests


def _pod_level_defaulted(pod: PodResources) -> Resources:
    """This comes before LimitRanges, so what they give to containers is no part of it."""
    own = pod.resources
    if not any(own.limits):
        return own
    together = Amounts(*(each or None for each in _containers_together(pod)))
    return own._replace(requests=own.requests.filled_from(together).filled_from(own.limits))


def _invalid(written: PodResources, admitted: PodResources) -> Iterator[AnyEffect]:
    levels = [(each.name, each.desired) for each in written.containers]
    for resource in RESOURCES:
        for name, values in (*levels, (None, admitted.resources)):
            request, limit = values.requests.of(resource) or 0, values.limits.of(resource)
            if limit is not None and request > limit:
                yield RequestAboveLimit("", resource, name, request, limit)
        pod_request, pod_limit = (each.of(resource) for each in admitted.resources)
        if pod_request:
            together = _containers_together(admitted).of(resource) or 0
            if together > pod_request:
                yield RequestsAbovePod("", resource, None, together, pod_request)
        for container in (each for each in admitted.containers if each.role == "app"):
            if pod_limit and (own := container.desired.limits.of(resource) or 0) > pod_limit:
                yield LimitAbovePod("", resource, container.name, own, pod_limit)


def _out_of_range(rule: _Rule, container: str | None, values: Resources) -> Iterator[AnyEffect]:
    for resource in RESOURCES:
        about = rule.policy, resource, container
        request, limit = values.requests.of(resource) or 0, values.limits.of(resource) or 0
        minimum, maximum = amounts(rule.item.min).of(resource), amounts(rule.item.max).of(resource)
        # Kubernetes compares ratios in thousandths, as it does CPU.
        ratio = rule.item.max_limit_request_ratio.get(resource)
        thousandths = amounts({"cpu": ratio}).millicores if ratio else None
        # A pod's limit is the sum of those that are set, so it can be below its request.
        if not limit and (maximum or thousandths):
            yield LimitRequired(*about)
        elif maximum and limit > maximum:
            yield OutOfRange(*about, "limit", limit, maximum)
        elif maximum and request > maximum:
            yield OutOfRange(*about, "request", request, maximum)
        if limit and thousandths and limit * 1000 > thousandths * request:
            yield RatioExceeded(*about, thousandths / 1000, -(-limit * 1000 // thousandths))
        if minimum and request < minimum:
            yield OutOfRange(*about, "request", request, minimum)
        elif minimum and limit and limit < minimum:
            yield OutOfRange(*about, "limit", limit, minimum)


def _lacking(resource_quota: ResourceQuota, pod: PodResources) -> Iterator[ValueRequired]:
    if pod.resources != Resources():  # a pod with spec.resources is exempt
        return
    for resource in RESOURCES:
        keys = resource, f"requests.{resource}", f"limits.{resource}"
        for key in (key for key in keys if key in resource_quota.spec.hard):
            for container in (each for each in pod.containers if each.role != "ephemeral"):
                requests, limits = container.desired
                if (limits if key.startswith("limits.") else requests).of(resource) is None:
                    yield ValueRequired(resource_quota.metadata.name, resource, container.name, key)
