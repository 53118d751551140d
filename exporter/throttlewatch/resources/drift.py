"""Where a cgroup's files are not what its pod asks for, and no known reason explains it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from throttlewatch.cgroup.readings import CpuSettings, Memory
from throttlewatch.resources.expected import (
    Expected,
    cpu_max,
    linear_weight,
    quadratic_weight,
    quota_us,
)

DRIFT_SECONDS = 60.0
_LARGEST_PAGE = 65536  # the kernel rounds memory settings down to a page


class Difference(NamedTuple):
    """A cgroup setting whose value is not what the pod's spec asks for."""

    setting: str  # the v2 file's name
    expected: str
    actual: str


class DriftClock:
    """A timer for each difference. The kubelet applies changes late, so drift has to last."""

    __slots__ = ("_since", "judged")

    def __init__(self) -> None:
        self.judged: object = None  # the inputs of the last `note`, so that callers can skip one
        self._since: tuple[tuple[Difference, float], ...] = ()

    def note(self, found: Sequence[Difference], now: float) -> None:
        known = {difference.setting: since for difference, since in self._since}
        self._since = tuple((each, known.get(each.setting, now)) for each in found)

    def drift(self, now: float) -> tuple[Difference, ...]:
        if not self._since:
            return ()
        return tuple(each for each, since in self._since if now - since >= DRIFT_SECONDS)


def differences(
    acceptable: Sequence[Expected], settings: CpuSettings, memory: Memory, quotas_on: bool
) -> list[Difference]:
    """A setting may follow any of `acceptable`, as it does during a resize."""
    first, *others = (
        {
            found.setting: found
            for found in (*_cpu(each, settings, quotas_on), *_memory(each, memory))
        }
        for each in acceptable
    )
    return [found for name, found in first.items() if all(name in other for other in others)]


def _cpu(wanted: Expected, settings: CpuSettings, quotas_on: bool) -> Iterator[Difference]:
    if settings.period_seconds:
        period = round(settings.period_seconds * 1e6)
        quota = round(settings.quota_seconds * 1e6) if settings.quota_seconds else None
        if not _quota_fits(wanted, quota, period, quotas_on):
            actual = f"{quota or 'max'} {period}"
            yield Difference("cpu.max", cpu_max(wanted.limit_millicores, period), actual)
    if settings.shares not in (None, wanted.shares):
        yield Difference("cpu.weight", f"{wanted.shares} shares", f"{settings.shares} shares")
    weights = sorted({linear_weight(wanted.shares), quadratic_weight(wanted.shares)})
    if settings.weight not in (None, *weights):
        yield Difference("cpu.weight", " or ".join(map(str, weights)), str(settings.weight))


def _quota_fits(wanted: Expected, quota: int | None, period: int, quotas_on: bool) -> bool:
    limit = wanted.limit_millicores
    if quota is None:
        return limit is None or wanted.may_be_pinned or not quotas_on
    if limit is None:
        return False
    by_systemd = -(-limit // 10) * 10
    return any(abs(quota - quota_us(each, period)) <= 1 for each in (limit, by_systemd))


def _memory(wanted: Expected, memory: Memory) -> Iterator[Difference]:
    request, limit = wanted.memory_request_bytes, wanted.memory_limit_bytes
    known = memory.unlimited or memory.limit_bytes is not None
    if known and not _same_pages(limit, memory.limit_bytes):
        yield Difference("memory.max", str(limit or "max"), _text(memory.limit_bytes))
    limit = wanted.own_memory_limit_bytes
    # Some factor gives each value above the request, up to the limit.
    if (high := memory.high_bytes) is not None and not request < high <= (limit or high):
        allowed = "max" if request == limit else f"max, or above {request} up to {limit or 'any'}"
        yield Difference("memory.high", allowed, str(high))
    for setting, protected in (("memory.min", memory.min_bytes), ("memory.low", memory.low_bytes)):
        if protected and not _same_pages(request, protected):
            yield Difference(setting, f"0 or {request}" if request else "0", str(protected))


def _same_pages(wanted: int | None, actual: int | None) -> bool:
    if wanted is None or actual is None:
        return wanted == actual
    return 0 <= wanted - actual < _LARGEST_PAGE


def _text(limit: int | None) -> str:
    return "max" if limit is None else str(limit)
