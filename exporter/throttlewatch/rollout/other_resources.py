"""Admission for resources beyond CPU and memory, such as ephemeral storage.

Its rules are those for memory, so each resource takes memory's place in turn.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from throttlewatch.kube.model.pods import PodResources
from throttlewatch.kube.model.quantities import RESOURCES
from throttlewatch.manifests.objects import LimitRange, LimitRangeSpec
from throttlewatch.manifests.parts import Quantities
from throttlewatch.manifests.podspec import Container, PodSpec, ResourceRequirements
from throttlewatch.rollout.admission import Admission, AnyEffect, LimitDiffers

_BOUNDS = ("default", "default_request", "max", "min", "max_limit_request_ratio")


def review_others(spec: PodSpec, limit_ranges: Sequence[LimitRange]) -> Iterator[AnyEffect]:
    """The refusals alone."""
    containers = [*spec.init_containers, *spec.containers]
    items = [i for each in limit_ranges for i in each.spec.limits if i.type in ("Container", "Pod")]
    names = {
        name for each in containers for name in each.resources.limits | each.resources.requests
    }
    names |= {name for item in items for bound in _BOUNDS for name in getattr(item, bound)}
    for name in sorted(names - {*RESOURCES}):
        alone = PodSpec().model_copy(
            update={
                "init_containers": [_container(each, name) for each in spec.init_containers],
                "containers": [_container(each, name) for each in spec.containers],
            }
        )
        admission = Admission([_limit_range(each, name) for each in limit_ranges], ())
        pod = alone.pod_resources
        effects = admission.review(pod)
        if name.startswith("hugepages-") or ("/" in name and "kubernetes.io/" not in name):
            effects += _overcommitted(pod)
        yield from (replace(each, resource=name) for each in effects if each.refuses)


def _overcommitted(pod: PodResources) -> Iterator[LimitDiffers]:
    for container in pod.containers:
        request, limit = (each.memory_bytes for each in container.desired)
        if request is not None and (limit is None or limit > request):
            yield LimitDiffers("", "memory", container.name, request)


def _as_memory(values: Quantities, name: str) -> Quantities:
    return {"memory": values[name]} if name in values else {}


def _container(container: Container, name: str) -> Container:
    own = container.resources
    resources = ResourceRequirements(
        requests=_as_memory(own.requests, name), limits=_as_memory(own.limits, name)
    )
    return container.model_copy(update={"resources": resources})


def _limit_range(limit_range: LimitRange, name: str) -> LimitRange:
    limits = [
        item.model_copy(update={each: _as_memory(getattr(item, each), name) for each in _BOUNDS})
        for item in limit_range.spec.limits
    ]
    return limit_range.model_copy(update={"spec": LimitRangeSpec(limits=limits)})
