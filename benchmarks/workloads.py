"""The closed loop's workloads. Those marked `held_out` must never be used to tune the method."""

from typing import NamedTuple

from benchmarks.arrivals import Pattern, poisson, regular, together


class Workload(NamedTuple):
    name: str
    program: str
    millicores: int
    pattern: Pattern
    cause: str = "bursty"
    period_ms: int = 100
    held_out: bool = False


ONE, TWO = "1 thread", "2 threads"

WORKLOADS = (
    Workload("regular", ONE, 200, regular(0.613, 0.05)),
    Workload("regular-long", ONE, 200, regular(2.03, 0.18)),
    Workload("regular-two-threads", TWO, 250, regular(1.017, 0.035, at_once=2)),
    Workload("random-small", ONE, 120, poisson(20, 0.004)),
    Workload("random-medium", ONE, 150, poisson(8, 0.01)),
    Workload("random-large", ONE, 150, poisson(2, 0.035)),
    Workload("random-two-threads", TWO, 150, poisson(5, 0.008, at_once=2)),
    Workload("heavy-tail", ONE, 120, poisson(10, 0.003, tail=1.6)),
    Workload("spikes-over-base", ONE, 180, together(poisson(25, 0.002), regular(1.51, 0.06))),
    Workload("random-spikes", ONE, 150, together(poisson(20, 0.002), poisson(1, 0.04))),
    Workload("overload", ONE, 100, regular(0.02, 0.003), "saturated"),
    Workload("pod-level", ONE, 150, poisson(6, 0.013), "pod_quota"),
    Workload("period-50ms", ONE, 150, poisson(10, 0.007), period_ms=50),
    Workload("nginx", "nginx", 100, poisson(8, 15)),
    Workload("node", "node", 120, poisson(6, 10)),
    Workload("jvm", "jvm", 100, poisson(6, 30)),
    Workload("regular-short", ONE, 120, regular(0.371, 0.025), held_out=True),
    Workload("random-busy", TWO, 130, poisson(15, 0.006), held_out=True),
    Workload("heavy-tail-two", TWO, 150, poisson(6, 0.005, tail=1.4), held_out=True),
    Workload(
        "pod-level-spikes",
        TWO,
        200,
        together(poisson(15, 0.003), regular(1.23, 0.025, at_once=2)),
        "pod_quota",
        held_out=True,
    ),
    Workload("overload-two-threads", TWO, 80, poisson(30, 0.004), "saturated", held_out=True),
    Workload("period-250ms", ONE, 120, poisson(4, 0.02), period_ms=250, held_out=True),
    Workload("node-batches", "node", 150, regular(0.83, 10, at_once=5), held_out=True),
    Workload("python-server", "exporter", 100, poisson(5, 15), held_out=True),
)
