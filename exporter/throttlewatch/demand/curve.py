"""The what-if curve, how it grows surer with evidence, and the limit that it calls for."""

import math
from itertools import pairwise
from typing import NamedTuple

from throttlewatch.demand.replay import Replay

_STEP = 1.1
_MOST_POINTS = 28
_SIMILAR_LOAD = 1.2
_MOST_SECONDS = 1800.0  # of evidence; beyond that, older turns fade
_COMPARED_AT = 0.05  # the throttle ratio at which two turns' limits are compared
_STANDARD_ERRORS = 1.5
_MODEL_VARIANCE = 0.04  # of the ratio, relative. No amount of evidence removes it
_LEAST_MARGIN = 0.02
_CHANCE_MARGIN, _HIDDEN_MARGIN = 0.1, 0.1  # with one episode; they fall with the square root


class Point(NamedTuple):
    """What one limit would do."""

    limit_cores: float
    ratio: float
    delay_seconds: float


class Calibration(NamedTuple):
    """What was observed at the present limit, over what the replay gives there."""

    ratio: float = 1.0
    delay: float = 1.0


class Evidence(NamedTuple):
    """The what-if curve from one or more turns at a similar load, and what it rests on."""

    curve: tuple[Point, ...]
    seconds: float
    mean_cores: float
    periods: float  # that the kernel would count, near the threshold
    episode_periods: float  # the mean length of a run of throttled periods, there

    def at(self, cores: float) -> Point:
        if cores <= self.curve[0].limit_cores:
            return self.curve[0]._replace(limit_cores=cores)
        for low, high in pairwise(self.curve):
            if cores <= high.limit_cores:
                part = (cores - low.limit_cores) / (high.limit_cores - low.limit_cores)
                return _between(low, high, part)._replace(limit_cores=cores)
        return self.curve[-1]._replace(limit_cores=cores)

    def least(self, target: float) -> float:
        """The limit at which the curve falls to the target."""
        for low, high in pairwise(self.curve):
            if low.ratio > target >= high.ratio:
                return _between(
                    low, high, (low.ratio - target) / (low.ratio - high.ratio)
                ).limit_cores
        return self.curve[0 if self.curve[0].ratio <= target else -1].limit_cores

    def least_for_delay(self, seconds: float) -> float:
        """The delay falls in steps of a period, so nothing between two points is assumed."""
        enough = (point for point in self.curve if point.delay_seconds <= seconds)
        return next(enough, self.curve[-1]).limit_cores

    def safe(self, threshold: float, hidden_share: float) -> float:
        """With a margin for chance, which shrinks with evidence, and for what backlogs hid."""
        episodes = max(1.0, threshold * self.periods / self.episode_periods)
        aim = threshold / (1 + _STANDARD_ERRORS * math.sqrt(1 / episodes + _MODEL_VARIANCE))
        doubt = (_CHANCE_MARGIN + _HIDDEN_MARGIN * hidden_share) / math.sqrt(episodes)
        return self.least(aim) * (1 + _LEAST_MARGIN + doubt)

    def joined(self, newer: "Evidence") -> "Evidence":
        """A different load replaces the evidence, since the limit follows the last demand."""
        if not _within(_SIMILAR_LOAD, self.mean_cores, newer.mean_cores) or not _within(
            _SIMILAR_LOAD**2, self.least(_COMPARED_AT), newer.least(_COMPARED_AT)
        ):
            return newer
        seconds = min(self.seconds, _MOST_SECONDS)
        part = newer.seconds / (seconds + newer.seconds)
        limits = [point.limit_cores for point in newer.curve]
        limits += [point.limit_cores for point in self.curve if point.limit_cores > limits[-1]]
        return Evidence(
            tuple(_between(self.at(cores), newer.at(cores), part) for cores in limits),
            seconds + newer.seconds,
            self.mean_cores + part * (newer.mean_cores - self.mean_cores),
            self.periods * seconds / self.seconds + newer.periods,
            self.episode_periods + part * (newer.episode_periods - self.episode_periods),
        )


def round_up(cores: float) -> float:
    step = 0.005 if cores <= 0.2 else 0.01 if cores <= 1 else 0.05 if cores <= 4 else 0.1
    return round(max(2, math.ceil(cores / step - 1e-6)) * step, 3)


def what_if(
    replay: Replay, limits: tuple[float, float], threshold: float, calibration: Calibration
) -> tuple[tuple[Point, ...], float, float]:
    """The curve from the first limit up to the second, or until nothing is throttled."""
    cores, highest = limits
    step = max(_STEP, (highest / cores) ** (1 / (_MOST_POINTS - 1)))
    points: list[Point] = []
    near = None
    while not points or (points[-1].ratio and points[-1].limit_cores < highest):
        outcome = replay.at(cores)
        nearness = limits[0] / cores  # what was observed says less of limits further from it
        ratio = outcome.ratio * calibration.ratio ** (nearness**2)
        ratio = min(1.0, ratio, *(point.ratio for point in points[-1:]))
        delay = replay.delay(cores) * calibration.delay**nearness if ratio else 0.0
        delay = min([delay, *(point.delay_seconds for point in points[-1:])])
        points.append(Point(round(cores, 4), round(ratio, 4), round(delay, 4)))
        near = outcome if near is None or ratio > threshold else near
        cores = min(highest, max(cores + 0.001, round(cores * step, 3)))
    assert near
    length = near.ratio * near.periods / near.episodes if near.episodes else 1.0
    return tuple(points), near.periods, length


def _within(factor: float, one: float, other: float) -> bool:
    return max(one, other) <= factor * min(one, other)


def _between(one: Point, other: Point, part: float) -> Point:
    return Point(*(a + (b - a) * part for a, b in zip(one, other, strict=True)))
