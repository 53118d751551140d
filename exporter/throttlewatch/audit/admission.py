"""What the API server's LimitRanger and ResourceQuota plugins do with a pod.

Amounts are millicores for CPU and bytes for memory. `container` is None for a pod's totals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from throttlewatch.audit.objects import LimitRange, LimitRangeItem, ResourceQuota
from throttlewatch.audit.parts import amounts
from throttlewatch.kube.pods import Container, Pod, Resources
from throttlewatch.kube.quantities import RESOURCES, Resource
from throttlewatch.kube.selectors import Selector
from throttlewatch.resources.qos import BEST_EFFORT, qos_class
from throttlewatch.resources.totals import effective


@dataclass(frozen=True)
class Effect:
    """Something that one LimitRange or ResourceQuota does to a pod."""

    policy: str  # that object's name
    resource: Resource
    container: str | None


@dataclass(frozen=True)
class LimitDefaulted(Effect):
    """A LimitRange gives a limit to a container that has none."""

    limit: int
    below_request: bool  # which makes the pod invalid


@dataclass(frozen=True)
class LimitRequired(Effect):
    """A LimitRange has a maximum or a ratio, and refuses the pod for lack of a limit."""


@dataclass(frozen=True)
class LimitAboveMaximum(Effect):
    """A LimitRange refuses a limit above its `max`."""

    maximum: int


@dataclass(frozen=True)
class RequestBelowMinimum(Effect):
    """A LimitRange refuses a request below its `min`."""

    minimum: int


@dataclass(frozen=True)
class RatioExceeded(Effect):
    """A LimitRange refuses a limit above `maxLimitRequestRatio` times the request."""

    max_ratio: float
    sufficient_request: int


@dataclass(frozen=True)
class ResourceQuotaNeedsLimit(Effect):
    """A ResourceQuota counts limits, and refuses the pod for lack of one."""

    key: str  # in spec.hard


@dataclass(frozen=True)
class ResourceQuotaExceeded(Effect):
    """A ResourceQuota has no room for the increase of all replicas."""

    key: str
    left: int
    increase: int


@dataclass(frozen=True)
class ResourceQuotaBlocksSurge(Effect):
    """A ResourceQuota has room for the increase, but not for a new pod beside the old ones."""

    key: str
    left: int
    per_pod: int


AnyEffect = (
    LimitDefaulted
    | LimitRequired
    | LimitAboveMaximum
    | RequestBelowMinimum
    | RatioExceeded
    | ResourceQuotaNeedsLimit
    | ResourceQuotaExceeded
    | ResourceQuotaBlocksSurge
)


class _Rule(NamedTuple):
    policy: str
    item: LimitRangeItem


class Admission:
    """The LimitRanges and ResourceQuotas of one namespace, applied to pods."""

    def __init__(
        self, limit_ranges: Sequence[LimitRange], resource_quotas: Sequence[ResourceQuota]
    ) -> None:
        self._resource_quotas = resource_quotas
        rules = [_Rule(r.metadata.name, item) for r in limit_ranges for item in r.spec.limits]
        self._container_rules = [rule for rule in rules if rule.item.type == "Container"]
        self._pod_rules = [rule for rule in rules if rule.item.type == "Pod"]

    def defaulted(self, pod: Pod) -> Pod:
        """Limits stand in for missing requests, and then LimitRanges fill the gaps."""

        def filled(container: Container) -> Container:
            own, defaults = container.desired.defaulted(), self._defaults
            return replace(container, desired=_filled(own, defaults))

        containers = tuple(c if c.role == "ephemeral" else filled(c) for c in pod.containers)
        return replace(pod, containers=containers)

    def review(self, pod: Pod, replaces: Pod | None = None, replicas: int = 1) -> list[AnyEffect]:
        """`replaces` is the present pod, whose replicas the ResourceQuotas already count."""
        admitted = self.defaulted(pod)
        effects: list[AnyEffect] = []
        for written, container in zip(pod.containers, admitted.containers, strict=True):
            if container.role != "ephemeral":
                effects += self._defaulted_limits(written)
                for rule in self._container_rules:
                    effects += _out_of_range(rule, container.name, container.desired)
        for rule in self._pod_rules:
            effects += _out_of_range(rule, None, effective(admitted))
        for resource_quota in self._resource_quotas:
            if _in_scope(resource_quota, admitted):
                effects += _without_room(resource_quota, admitted, replaces, replicas)
        return effects

    def caps_priority_class(self, name: str) -> bool:
        """Whether a ResourceQuota is scoped to that PriorityClass."""
        for each in self._resource_quotas:
            terms = [term for term in each.spec.scope_terms if term.key == "PriorityClass"]
            if each.spec.hard and terms and all(t.matches({t.key: name}) for t in terms):
                return True
        return False

    @cached_property
    def scope_size(self) -> int:
        """The most comparisons that matching every ResourceQuota's scopes takes."""
        scopes = (Selector(tuple(each.spec.scope_terms)) for each in self._resource_quotas)
        return sum(2 + 2 * each.size for each in scopes)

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
                    below = limit < (own.requests.of(resource) or 0)
                    yield LimitDefaulted(rule.policy, resource, container.name, limit, below)
                    break


def _filled(own: Resources, defaults: Resources) -> Resources:
    return Resources(
        own.requests.filled_from(defaults.requests), own.limits.filled_from(defaults.limits)
    )


def _out_of_range(rule: _Rule, container: str | None, values: Resources) -> Iterator[AnyEffect]:
    for resource in RESOURCES:
        about = rule.policy, resource, container
        request, limit = values.requests.of(resource) or 0, values.limits.of(resource)
        minimum, maximum = amounts(rule.item.min).of(resource), amounts(rule.item.max).of(resource)
        # Kubernetes compares ratios in thousandths, as it does CPU.
        ratio = rule.item.max_limit_request_ratio.get(resource)
        thousandths = amounts({"cpu": ratio}).millicores if ratio else None
        if not limit and (maximum or thousandths):
            yield LimitRequired(*about)
        elif limit and maximum and limit > maximum:
            yield LimitAboveMaximum(*about, maximum)
        if limit and thousandths and limit * 1000 > thousandths * request:
            yield RatioExceeded(*about, thousandths / 1000, -(-limit * 1000 // thousandths))
        if minimum and request < minimum:
            yield RequestBelowMinimum(*about, minimum)


def _in_scope(resource_quota: ResourceQuota, pod: Pod) -> bool:
    scopes = {
        "BestEffort" if qos_class(pod) == BEST_EFFORT else "NotBestEffort": "",
        "Terminating" if pod.has_deadline else "NotTerminating": "",
        **({"PriorityClass": pod.priority_class} if pod.priority_class else {}),
    }
    return all(term.matches(scopes) for term in resource_quota.spec.scope_terms)


def _without_room(
    resource_quota: ResourceQuota, pod: Pod, replaces: Pod | None, replicas: int
) -> Iterator[AnyEffect]:
    hard, used = resource_quota.spec.hard, resource_quota.status.used
    new, old = effective(pod), effective(replaces) if replaces else Resources()
    for resource in RESOURCES:
        about, limits_key = (resource_quota.metadata.name, resource, None), f"limits.{resource}"
        for key in (key for key in (limits_key, resource, f"requests.{resource}") if key in hard):
            if key == limits_key and _lacks_limit(pod, resource):
                yield ResourceQuotaNeedsLimit(*about, key)
                continue
            per_pod, before = (
                (each.limits if key == limits_key else each.requests).of(resource) or 0
                for each in (new, old)
            )
            allowed, taken = (
                amounts({resource: each.get(key, "0")}).of(resource) or 0 for each in (hard, used)
            )
            left = max(0, allowed - taken)
            if (increase := (per_pod - before) * replicas) > left:
                yield ResourceQuotaExceeded(*about, key, left, increase)
            elif per_pod > left:
                yield ResourceQuotaBlocksSurge(*about, key, left, per_pod)


def _lacks_limit(pod: Pod, resource: Resource) -> bool:
    """A pod with spec.resources is exempt."""
    return pod.resources == Resources() and any(
        not each.desired.limits.of(resource) for each in pod.containers if each.role != "ephemeral"
    )
