"""Whether it is safe to drop a CPU limit."""

import re
from collections.abc import Iterator

from throttlewatch.audit import admission, parts
from throttlewatch.audit.forecast import Forecast
from throttlewatch.audit.verdicts import sentence
from throttlewatch.kube.pods import Container, Pod
from throttlewatch.remedy.decision import Need
from throttlewatch.resources.qos import GUARANTEED, qos_class

BUSY_NODE = 0.9  # of its allocatable CPU
_SIZED_BY_LIMIT = re.compile(r"jdk|jre|java|temurin|corretto|tomcat|spring|dotnet|aspnet", re.I)


def reason_to_keep(
    pod: Pod, container: Container | None, spec: parts.Container | None, need: Need, load: float
) -> str | None:
    """`load` is the peak of its busiest node."""
    limit = (container.desired if container else pod.resources).limits.millicores or 0
    if need.saturated and (need.is_step or need.throttled_at == limit):
        return "It uses all the CPU that it gets, and without a limit it may take a whole node."
    if container and qos_class(pod) == GUARANTEED and not limit % 1000:
        return "It is Guaranteed with whole cores, so it may have CPUs of its own, and lose them."
    for variable in spec.sizing if spec else ():
        name, _, source = variable.partition("=")
        if source == "limits.cpu":
            return f"{name} is set from the limit, and would become the size of the node."
    if load >= BUSY_NODE:
        return f"One of its nodes was {load:.0%} busy, so its bursts would slow its neighbors."
    return None


def policy_against(forecast: Forecast) -> Iterator[str]:
    for effect in forecast.effects:
        needs_one = isinstance(effect, admission.LimitDefaulted | admission.LimitRequired) or (
            isinstance(effect, admission.ValueRequired) and effect.key.startswith("limits.")
        )
        if needs_one and effect.resource == "cpu":
            yield sentence(effect)


def runtime_warning(spec: parts.Container | None) -> str | None:
    if spec is None or any(each.endswith("=fixed") for each in spec.sizing):
        return None
    if spec.sizing or _SIZED_BY_LIMIT.search(" ".join([spec.image, *spec.command[:1]])):
        return (
            f"The runtime of container {spec.name} seems to size its threads by the limit, and "
            "without one by the node. Set -XX:ActiveProcessorCount, GOMAXPROCS or "
            "DOTNET_PROCESSOR_COUNT."
        )
    return None
