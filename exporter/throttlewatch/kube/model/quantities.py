"""Kubernetes quantities as whole millicores and bytes, rounded up as the kubelet rounds them."""

import functools
import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

Resource = Literal["cpu", "memory"]
RESOURCES: tuple[Resource, ...] = ("cpu", "memory")


class Amounts(NamedTuple):
    """An amount of CPU and one of memory. None means that it is not set."""

    millicores: int | None = None
    memory_bytes: int | None = None

    @property
    def cores(self) -> float | None:
        return None if self.millicores is None else self.millicores / 1000

    def of(self, resource: Resource) -> int | None:
        return self.millicores if resource == "cpu" else self.memory_bytes

    def filled_from(self, defaults: "Amounts") -> "Amounts":
        return Amounts(
            defaults.millicores if self.millicores is None else self.millicores,
            defaults.memory_bytes if self.memory_bytes is None else self.memory_bytes,
        )


def parse_amounts(raw: Mapping[str, object] | None) -> Amounts:
    raw = raw or {}
    cpu, memory = raw.get("cpu"), raw.get("memory")
    return Amounts(
        None if cpu is None else _scaled(str(cpu), 1000),
        None if memory is None else _scaled(str(memory), 1),
    )


def format_amount(resource: Resource, amount: int) -> str:
    """Exact, so that it can be pasted."""
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    for unit, power in (("Gi", 30), ("Mi", 20), ("Ki", 10)):
        if amount and not amount % 2**power:
            return f"{amount >> power}{unit}"
    return str(amount)


@functools.lru_cache(maxsize=1024)
def _scaled(text: str, scale: int) -> int:
    from kubernetes.utils import parse_quantity  # slow to import, and --help does not need it

    try:
        value = parse_quantity(text) * scale
        if 0 <= value < 2**63:
            return int(math.ceil(value))  # noqa: RUF046 (the package is untyped)
    except (ValueError, ArithmeticError):
        pass
    raise ValueError(f"{text[:40]!r} is not a quantity such as 250m or 512Mi")
