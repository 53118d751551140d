"""Schedules of work. A pattern takes a random source and a length, and gives (arrival, size)."""

import random
from collections.abc import Callable, Iterator

Schedule = list[tuple[float, float]]
Pattern = Callable[[random.Random, float], Iterator[tuple[float, float]]]


def regular(every: float, size: float, at_once: int = 1, first: float | None = None) -> Pattern:
    def pattern(rng: random.Random, seconds: float) -> Iterator[tuple[float, float]]:
        time = rng.uniform(0, every) if first is None else first
        while time < seconds:
            yield from [(time, size)] * at_once
            time += every

    return pattern


def poisson(rate: float, size: float, tail: float | None = None, at_once: int = 1) -> Pattern:
    """With `tail`, sizes are Pareto with that shape, from `size` to 50 times it."""

    def pattern(rng: random.Random, seconds: float) -> Iterator[tuple[float, float]]:
        time = rng.expovariate(rate)
        while time < seconds:
            yield from [(time, size * min(50, rng.paretovariate(tail)) if tail else size)] * at_once
            time += rng.expovariate(rate)

    return pattern


def varied(pattern: Pattern) -> Pattern:
    """Each size is drawn from an exponential distribution with that mean."""
    return lambda rng, seconds: (
        (time, rng.expovariate(1 / size)) for time, size in pattern(rng, seconds)
    )


def endless(threads: int = 1) -> Pattern:
    return lambda rng, seconds: iter([(0.0, 1e6)] * threads)


def together(*patterns: Pattern) -> Pattern:
    return lambda rng, seconds: (job for pattern in patterns for job in pattern(rng, seconds))


def schedule(pattern: Pattern, seed: str, seconds: float) -> Schedule:
    return sorted(pattern(random.Random(seed), seconds))
