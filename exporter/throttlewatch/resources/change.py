"""A workload's values before and after, and the autoscaler's targets that move with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import PodResources, Resources
from throttlewatch.kube.model.quantities import RESOURCES, Amounts
from throttlewatch.resources.qos import qos_class
from throttlewatch.resources.totals import effective


class TargetChange(NamedTuple):
    """An autoscaler's target, in percent of the request."""

    kind: str
    name: str
    resource: str
    container: str | None
    present_percent: int
    percent: int
    pointer: str | None  # to the value in the autoscaler; None where it has the default

    def document(self) -> dict[str, object]:
        return {name: value for name, value in self._asdict().items() if name != "pointer"}


@dataclass(frozen=True)
class Change:
    """It is made whole or not at all. A container's name of None stands for spec.resources."""

    holder: WorkloadKey  # the object that has the pod template
    before: PodResources  # of a new pod, after admission
    after: PodResources
    written: PodResources | None = None  # the template before admission, where it is known
    targets: Sequence[TargetChange] = ()

    def __bool__(self) -> bool:
        return self.before != self.after

    @property
    def names(self) -> list[str | None]:
        """Of the containers that change."""
        after = self.after.values_by_name
        return [name for name, old in self.before.values_by_name.items() if old != after[name]]

    def of(self, name: str | None) -> tuple[Resources, Resources]:
        return self.before.values_by_name[name], self.after.values_by_name[name]

    def limits_of(self, name: str | None) -> tuple[int | None, int | None]:
        old, new = self.of(name)
        return old.limits.millicores, new.limits.millicores

    def removes_limit(self, name: str | None) -> bool:
        old, new = self.limits_of(name)
        return bool(old) and not new

    def lowers_request(self, name: str) -> bool:
        if name not in self.names:
            return False
        old, new = (each.defaulted().requests.millicores for each in self.of(name))
        return bool(old and new and new < old)

    @property
    def qos(self) -> tuple[str, str]:
        return qos_class(self.before), qos_class(self.after)

    @property
    def more_requested(self) -> Amounts:
        """By each pod. It is negative where something is freed."""
        old, new = effective(self.before).requests, effective(self.after).requests
        return Amounts(*((b or 0) - (a or 0) for a, b in zip(old, new, strict=True)))

    @property
    def changes_a_request(self) -> bool:
        pairs = map(self.of, self.names)
        return any(old.defaulted().requests != new.defaulted().requests for old, new in pairs)

    @property
    def rewritten(self) -> PodResources:
        """The template with the new values. What admission fills in stays left out."""
        template = self.written or self.before
        for name, own in template.values_by_name.items():
            template = template.with_values(name, _rewritten(own, *self.of(name)))
        return template

    def only(self, name: str | None) -> "Change":
        """The part for one container, with spec.resources, which has to hold it."""
        after = self.before.with_values(name, self.after.values_by_name[name])
        return replace(self, after=after.with_values(None, self.after.resources))


def _rewritten(written: Resources, old: Resources, new: Resources) -> Resources:
    requests, limits = [], []
    for resource in RESOURCES:
        request, limit = written.requests.of(resource), written.limits.of(resource)
        new_request, new_limit = new.requests.of(resource), new.limits.of(resource)
        if new_request != old.requests.of(resource):
            request = new_request
        if new_limit != old.limits.of(resource):
            limit = new_limit
            if request is None:  # left out, it would follow the new limit
                request = new_request
        requests.append(request)
        limits.append(limit)
    return Resources(Amounts(*requests), Amounts(*limits))
