"""Noisy-neighbor scenes for two cores that the method may be tuned on. See also held_out.py."""

from typing import NamedTuple

from benchmarks.arrivals import Pattern, endless, poisson, regular
from benchmarks.workloads import Workload


class Scene(NamedTuple):
    """The pod "victim" stays within its request. `hogs` are to blame, the worst first."""

    name: str
    victim: Workload
    hogs: tuple[Workload, ...] = ()
    innocent: tuple[Workload, ...] = ()
    held_out: bool = False

    @property
    def pods(self) -> tuple[Workload, ...]:
        return self.victim, *self.hogs, *self.innocent


def pod(
    name: str, request: int, pattern: Pattern, threads: int = 1, limit: int | None = None
) -> Workload:
    return Workload(name, f"{threads} threads", limit, pattern, request=request)


_TIMER = pod("victim", 170, regular(0.213, 0.03))
_RANDOM = pod("victim", 150, poisson(15, 0.008), limit=1000)
_HOG = pod("hog", 500, endless(4), 4)

TUNING = (
    Scene("one-hog", _TIMER, (_HOG,)),
    Scene("small-request", _RANDOM, (pod("hog", 350, endless(4), 4),)),
    Scene(
        "two-hogs",
        _TIMER,
        (pod("hog", 400, endless(4), 4), pod("lesser-hog", 200, endless(2), 2)),
    ),
    Scene("periodic-hog", _RANDOM, (pod("hog", 700, regular(5, 1.3, 4, first=0.5), 4),)),
    Scene(
        "large-pod-within-request",
        _TIMER,
        (pod("hog", 300, endless(4), 4),),
        (pod("large", 1400, regular(0.02, 0.01, at_once=2), 2),),
    ),
    Scene(
        "busy-at-other-times",
        _TIMER,
        (pod("hog", 750, regular(8, 1.8, 4, first=0.2), 4),),
        (pod("batch", 20, regular(8, 3.3, first=4.6)),),
    ),
    Scene(
        "hog-with-a-limit",
        _RANDOM,
        (pod("hog", 500, endless(4), 4, limit=1700),),
        (pod("quiet", 300, poisson(10, 0.01)),),
    ),
    Scene("calm-beside-a-loop", _TIMER, innocent=(pod("loop", 100, endless()),)),
    Scene(
        "calm-and-throttled",
        pod("victim", 150, regular(0.413, 0.05), limit=150),
        innocent=(pod("bursty", 50, poisson(10, 0.02)),),
    ),
)
