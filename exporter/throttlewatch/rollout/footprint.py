"""What one pod takes from its node and from ResourceQuotas, by resource name.

Amounts are millicores for CPU, and whole units for everything else.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from throttlewatch.kube.model.pods import PodResources
from throttlewatch.kube.model.quantities import RESOURCES, format_amount
from throttlewatch.manifests import objects
from throttlewatch.manifests.parts import amounts
from throttlewatch.manifests.podspec import PodSpec
from throttlewatch.resources.totals import effective, peak

_IN_BYTES = ("memory", "storage", "hugepages")
_ANY_ADDRESS = ("", "0.0.0.0")


@dataclass(frozen=True, eq=False)
class Footprint:
    """A pod after admission, with the spec and the labels that decide where it may go."""

    pod: PodResources
    spec: PodSpec
    labels: Mapping[str, str]

    @classmethod
    def of(cls, pod: objects.Pod) -> "Footprint":
        """Of a pod that exists."""
        return cls(pod.spec.pod_resources, pod.spec, pod.metadata.labels)

    @cached_property
    def requests(self) -> dict[str, int]:
        own: dict[str, int | None] = dict(zip(RESOURCES, effective(self.pod).requests, strict=True))
        every = {**own, **self._others(requests=True), "pods": 1}
        return {name: amount for name, amount in every.items() if amount}

    @cached_property
    def charges(self) -> dict[str, int]:
        """By the keys of a ResourceQuota's `hard`."""
        own: dict[str, int | None] = dict(zip(RESOURCES, effective(self.pod).limits, strict=True))
        limits = {**own, **self._others(requests=False)}
        return {
            **self.requests,
            **{f"requests.{name}": amount for name, amount in self.requests.items()},
            **{f"limits.{name}": amount for name, amount in limits.items() if amount},
            "count/pods": 1,
        }

    @cached_property
    def across_namespaces(self) -> bool:
        terms = (*self.spec.affinity.attracting, *self.spec.affinity.repelling)
        return any(each.namespaces or each.namespace_selector for each in terms)

    def _others(self, requests: bool) -> dict[str, int]:
        """Resources beyond CPU and memory, such as GPUs."""
        declared = [
            (role, each.resources.limits | (each.resources.requests if requests else {}))
            for each, role in self.spec.roles
        ]
        names = {name for _, values in declared for name in values} - {*RESOURCES}
        return {
            name: peak([(role, units(name, values.get(name, "0"))) for role, values in declared])
            for name in sorted(names)
        }


def units(name: str, quantity: str) -> int:
    """`name` is a resource or a ResourceQuota's key."""
    cpu, other = amounts({"cpu" if is_cpu(name) else "memory": quantity})
    return cpu or other or 0


def is_cpu(name: str) -> bool:
    return name in ("cpu", "requests.cpu", "limits.cpu")


def quantity(name: str, amount: int) -> str:
    """Exact, so that it can be pasted."""
    if is_cpu(name):
        return format_amount("cpu", amount)
    if any(word in name for word in _IN_BYTES):
        return format_amount("memory", amount)
    return str(amount)


def host_ports(spec: PodSpec) -> list[tuple[str, int, str]]:
    """Protocol, port and address. On the host's network every declared port is one."""
    found = []
    for port in (port for each in spec.lasting_containers for port in each.ports):
        number = port.port if spec.host_network and not port.host_port else port.host_port
        if number:
            found.append((port.protocol, number, port.host_ip))
    return found


def addresses_clash(one: str, other: str) -> bool:
    return one == other or one in _ANY_ADDRESS or other in _ANY_ADDRESS
