"""What one workload's trials show, and how far the predictions are from it."""

import itertools
from collections.abc import Sequence

from benchmarks.trials import THRESHOLD, Point, Result

_DELAY_SHARE, _DELAY_SECONDS = 0.35, 0.03


def measured(result: Result) -> list[Point]:
    """Every limit tried on the new seed, the lowest first."""
    points = [*(result[key] for key in ("double", "ours") if key in result), *result["sweep"]]
    points = [point for point in points if not point.get("interpolated")]
    return sorted(points, key=lambda point: (point["millicores"], -point["ratio"]))


def quiet_before(result: Result) -> Point:
    """The observed seed at the present limit, with no hog."""
    return dict(result.get("quiet_first") or result["before"])


def ratios(result: Result) -> list[tuple[float, float]]:
    """By limit. The present limit is the lower end, where it throttles."""
    points = [(point["millicores"], point["ratio"]) for point in measured(result)]
    before = quiet_before(result)
    if result["true_cause"] and before["millicores"] < points[0][0]:
        points.insert(0, (before["millicores"], before["ratio"]))
    return points


def least(result: Result) -> float | None:
    """Where the measured ratio first falls under the threshold; None if no two limits show it."""
    for (low, above), (high, below) in itertools.pairwise(ratios(result)):
        if below < THRESHOLD <= above:
            return low + (high - low) * (above - THRESHOLD) / (above - below)
    return None


def interpolated(points: Sequence[tuple[float, float]], at: float) -> float:
    """Level beyond both ends."""
    if at <= points[0][0]:
        return points[0][1]
    for (low, left), (high, right) in itertools.pairwise(points):
        if at <= high:
            return left + (right - left) * (at - low) / (high - low)
    return points[-1][1]


def _predicted(result: Result, field: str, millicores: int) -> float | None:
    """None below the curve's start."""
    curve = result["answer"]["curve"]
    points = [(1000 * p["limit_cores"], p[field]) for p in curve if p.get(field) is not None]
    covered = points and millicores >= round(points[0][0])
    return interpolated(points, millicores) if covered else None


def curve_errors(result: Result) -> list[float]:
    """At each tried limit that the curve covers."""
    pairs = ((_predicted(result, "throttle_ratio", p["millicores"]), p) for p in measured(result))
    return [abs(ratio - point["ratio"]) for ratio, point in pairs if ratio is not None]


def _rise(limited: Point, unlimited: Point) -> float | None:
    if limited["p99"] is None or unlimited["p99"] is None:
        return None
    return float(max(0, limited["p99"] - unlimited["p99"]))


def present_delay(result: Result) -> tuple[float | None, float] | None:
    """Predicted and measured, on the observed seed. A backlog has no p99 to compare."""
    unlimited = result.get("unlimited_first")
    rise = _rise(quiet_before(result), unlimited) if unlimited else None
    return None if rise is None else (result["answer"]["delay_seconds"], rise)


def curve_delays(result: Result) -> list[tuple[float | None, float]]:
    """Predicted and measured, on the new seed, at each tried limit that the curve covers."""
    return [
        (_predicted(result, "delay_seconds", point["millicores"]), rise)
        for point in measured(result)
        if _predicted(result, "throttle_ratio", point["millicores"]) is not None
        and (rise := _rise(point, result["unlimited"])) is not None
    ]


def delay_is_right(predicted: float | None, rise: float) -> bool:
    return predicted is not None and abs(predicted - rise) <= max(
        _DELAY_SHARE * rise, _DELAY_SECONDS
    )
