"""Whether it is safe to drop a CPU limit."""

import re
from collections.abc import Iterator

from throttlewatch.api.words import HIDDEN_DEMAND
from throttlewatch.kube.model.pods import Container, PodResources
from throttlewatch.manifests import parts
from throttlewatch.remedy.decision import Need, Needs
from throttlewatch.resources.qos import GUARANTEED, qos_class
from throttlewatch.rollout import admission
from throttlewatch.rollout.forecast import Forecast
from throttlewatch.rollout.verdicts import sentence

BUSY_NODE = 0.9  # of its allocatable CPU
_FULL = 0.9  # of its limit
_SIZED_BY_LIMIT = re.compile(r"jdk|jre|java|temurin|corretto|tomcat|spring|dotnet|aspnet", re.I)


def reason_to_keep(
    pod: PodResources,
    container: Container | None,
    spec: parts.Container | None,
    needs: Needs,
    load: float,
) -> str | None:
    """`load` is the peak of its busiest node."""
    limit = (container.desired if container else pod.resources).limits.millicores or 0
    own = [needs.get(container.name, Need())] if container else list(needs.values())
    # A muted pod never counts as throttled, so only its usage shows an endless loop.
    full = sum(each.usage or 0 for each in own) >= _FULL * limit
    if full or any(_is_saturated(each, limit) for each in own):
        return "It uses all the CPU that it gets, and without a limit it may take a whole node."
    need = needs.get(container.name if container else None, Need())
    if need.throttled_at == limit and (need.is_step or not need.limit):
        return HIDDEN_DEMAND
    if container and pinnable(pod):
        return (
            "Its pod is Guaranteed with whole cores, and may lose the CPUs that it has to itself."
        )
    for variable in spec.sizing if spec else ():
        name, _, source = variable.partition("=")
        if source == "limits.cpu":
            return f"{name} is set from the limit, and would become the size of the node."
    if load >= BUSY_NODE:
        return f"One of its nodes was {load:.0%} busy, so its bursts would slow its neighbors."
    return None


def pinnable(pod: PodResources) -> set[str]:
    """The containers that get CPUs of their own under the static CPU manager policy."""
    if qos_class(pod) != GUARANTEED or any(pod.resources.limits):
        return set()
    lasting = (each for each in pod.containers if each.role in ("app", "sidecar"))
    return {each.name for each in lasting if not (each.desired.limits.millicores or 1) % 1000}


def _is_saturated(need: Need, limit: int) -> bool:
    """Unless it has since shown its demand under a higher limit."""
    shown = need.required_limit and not need.is_step and need.throttled_at != limit
    return need.saturated and not shown


def policy_against(forecast: Forecast) -> Iterator[str]:
    for effect in forecast.effects:
        needs_one = isinstance(effect, admission.LimitDefaulted | admission.LimitRequired) or (
            isinstance(effect, admission.ValueRequired) and effect.key.startswith("limits.")
        )
        if needs_one and effect.resource == "cpu":
            yield sentence(effect)


def has_managed_runtime(spec: parts.Container) -> bool:
    return bool(_SIZED_BY_LIMIT.search(" ".join([spec.image, *spec.command[:1]])))


def runtime_warning(spec: parts.Container | None) -> str | None:
    if spec is None or any(each.endswith(("=fixed", "_PROCESSOR_COUNT")) for each in spec.sizing):
        return None
    if spec.sizing or has_managed_runtime(spec):
        return (
            f"The runtime of container {spec.name} seems to size its threads by the limit, and "
            "without one by the node. Set -XX:ActiveProcessorCount, GOMAXPROCS or "
            "DOTNET_PROCESSOR_COUNT."
        )
    return None
