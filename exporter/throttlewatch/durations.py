"""Durations as Prometheus writes them."""

import re

_UNIT_MS = {
    "y": 365 * 86_400_000,
    "w": 7 * 86_400_000,
    "d": 86_400_000,
    "h": 3_600_000,
    "m": 60_000,
    "s": 1000,
    "ms": 1,
}
_DURATION = re.compile("".join(f"(?:([0-9]{{1,9}}){unit})?" for unit in _UNIT_MS))


def parse_duration(text: str) -> float:
    """Return seconds."""
    if text == "0":
        return 0.0
    match = _DURATION.fullmatch(text)
    if not text or not match:
        raise ValueError(f"{text!r} is not a duration; write it like 500ms, 30s, 5m or 1h30m")
    pairs = zip(match.groups(), _UNIT_MS.values(), strict=True)
    return sum(int(count) * unit for count, unit in pairs if count) / 1000


def rough_duration(seconds: float) -> str:
    """With no more digits than a measurement has."""
    if seconds < 1:
        return format_duration(round(seconds, 3))
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    return format_duration(round(seconds) if seconds < 3600 else round(seconds / 60) * 60)


def format_duration(seconds: float) -> str:
    left = round(seconds * 1000)
    text = ""
    for unit in ("d", "h", "m", "s", "ms"):
        count, left = divmod(left, _UNIT_MS[unit])
        if count:
            text += f"{count}{unit}"
    return text or "0s"
