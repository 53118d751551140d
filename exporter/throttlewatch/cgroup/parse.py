"""The formats of cgroup files. Each parser raises ValueError, and nothing else, on bad content."""

import re

_PRESSURE = re.compile(rb"^(some|full) .*total=([0-9]{1,20})$", re.MULTILINE)
_V1_NO_LIMIT_FROM = 2**62  # no limit is 2**63 - 1, rounded down to a page


def number(data: bytes) -> int:
    value = int(data)
    if not 0 <= value < 2**64:
        raise ValueError(f"{value} is out of range")
    return value


def positive(data: bytes) -> int:
    value = number(data)
    if not value:
        raise ValueError("0 is out of range")
    return value


def byte_limit(data: bytes) -> int | None:
    if data.strip() == b"max":
        return None
    value = number(data)
    return None if value >= _V1_NO_LIMIT_FROM else value


def memory_max(data: bytes) -> tuple[int | None, bool]:
    """Return the limit, and whether there is none."""
    limit = byte_limit(data)
    return limit, limit is None


def cpu_max(data: bytes) -> tuple[float | None, float]:
    """Return the quota and the period in seconds."""
    quota, period = data.split()
    return None if quota == b"max" else positive(quota) / 1e6, positive(period) / 1e6


def cfs_quota(data: bytes) -> int:
    """Return microseconds, or -1 for no quota."""
    return -1 if data.strip() == b"-1" else positive(data)


def keyed(data: bytes) -> dict[bytes, bytes]:
    """Split "key value" lines. Kernels add keys in the middle, so position means nothing."""
    words = data.split()
    if not words or len(words) % 2:
        raise ValueError("expected lines of a key and a value")
    return dict(zip(words[::2], words[1::2], strict=False))


def field(fields: dict[bytes, bytes], key: bytes) -> int:
    if key not in fields:
        raise ValueError(f"no {key.decode()} line")
    return number(fields[key])


def optional_field(fields: dict[bytes, bytes], key: bytes) -> int | None:
    return number(fields[key]) if key in fields else None


def _period_count(fields: dict[bytes, bytes], key: bytes) -> int:
    # The kernel prints these as signed 32-bit numbers, which turn negative in a long life.
    if fields.get(key, b"").startswith(b"-") and -(2**31) <= (value := int(fields[key])) < 0:
        return value + 2**32
    return field(fields, key)


def throttling(fields: dict[bytes, bytes]) -> tuple[int, int, float]:
    """Return periods, throttled periods and throttled seconds from either version's cpu.stat."""
    seconds = _throttled_seconds(fields)
    return _period_count(fields, b"nr_periods"), _period_count(fields, b"nr_throttled"), seconds


def held_seconds(data: bytes) -> float | None:
    """Parse cpu.stat.local, which is empty where the cpu controller is off."""
    return _throttled_seconds(keyed(data)) if data else None


def _throttled_seconds(fields: dict[bytes, bytes]) -> float:
    if b"throttled_time" in fields:
        return field(fields, b"throttled_time") / 1e9
    return field(fields, b"throttled_usec") / 1e6


def pressure(data: bytes) -> tuple[float, float | None]:
    """Return the `some` and `full` totals in seconds. CPU has no `full` before Linux 5.13."""
    totals = {kind: int(total) / 1e6 for kind, total in _PRESSURE.findall(data)}
    if b"some" not in totals:
        raise ValueError("no 'some' line with a total")
    return totals[b"some"], totals.get(b"full")


def last_pressure(data: bytes) -> float:
    """The `full` total in seconds, or `some` where that is the only line. For the fast path."""
    return number(data.rpartition(b"total=")[2]) / 1e6


def stat_line(data: bytes, key: bytes) -> int:
    """Take one value from a long file such as memory.stat without splitting the rest."""
    _, found, rest = (b"\n" + data).partition(b"\n" + key + b" ")
    if not found:
        raise ValueError(f"no {key.decode()} line")
    return number(rest.partition(b"\n")[0])


def working_set(usage: int | None, inactive_file: int | None) -> int | None:
    return None if usage is None or inactive_file is None else max(0, usage - inactive_file)


def leading_usage(data: bytes) -> float:
    """Seconds, from cpuacct.usage or from the beginning of v2's cpu.stat. For the fast path."""
    if data[:11] == b"usage_usec ":
        return int(data[11 : data.index(b"\n")]) / 1e6
    return int(data) / 1e9
