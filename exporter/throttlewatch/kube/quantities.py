"""Kubernetes quantities as whole millicores and bytes, rounded up as the kubelet rounds them."""

import functools
import math
from collections.abc import Mapping
from typing import NamedTuple


class Amounts(NamedTuple):
    millicores: int | None = None
    memory_bytes: int | None = None

    @property
    def cores(self) -> float | None:
        return None if self.millicores is None else self.millicores / 1000


def parse_amounts(raw: Mapping[str, object] | None) -> Amounts:
    raw = raw or {}
    cpu, memory = raw.get("cpu"), raw.get("memory")
    return Amounts(
        None if cpu is None else _scaled(str(cpu), 1000),
        None if memory is None else _scaled(str(memory), 1),
    )


@functools.lru_cache(maxsize=1024)
def _scaled(text: str, scale: int) -> int:
    # The package is large, and a daemon without pods to parse never needs it.
    from kubernetes.utils.quantity import parse_quantity

    try:
        value = parse_quantity(text) * scale
        if 0 <= value < 2**63:
            return int(math.ceil(value))  # noqa: RUF046 (the package is untyped)
    except (ValueError, ArithmeticError):
        pass
    raise ValueError(f"{text[:40]!r} is not a quantity such as 250m or 512Mi")
