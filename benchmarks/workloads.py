"""The closed loop's workloads that the method may be tuned on. The others are in held_out.py."""

from typing import NamedTuple

from benchmarks.arrivals import Pattern, endless, poisson, regular, together, varied

GROUPS = "quiet node", "servers", "busy node", "not throttled", "16 CPUs"
QUIET, SERVERS, BUSY, CALM, LARGE = GROUPS
ONE, TWO, POOL = "1 thread", "2 threads", "16 threads"


class Workload(NamedTuple):
    """A program with its load and its CPU limit, and the node on which it is observed."""

    name: str
    program: str
    millicores: int | None
    pattern: Pattern
    cause: str | None = "bursty"  # None where it is not throttled
    group: str = QUIET
    request: int = 50
    period_ms: int = 100
    burst_millicores: int = 0  # in the guest only
    pod_level: bool = False
    hogs: str | None = None  # a key of disturbances.HOGS
    psi: bool = True
    held_out: bool = False
    fills_a_core: bool = False  # so its trials would delay the others'
    clients: int = 0  # in a closed loop
    outside_pods: bool = False

    @property
    def always_throttled(self) -> bool:
        return self.cause == "saturated"


def large(
    name: str,
    millicores: int | None,
    pattern: Pattern,
    cause: str | None = "bursty",
    burst: int = 0,
) -> Workload:
    return Workload(name, POOL, millicores, pattern, cause, LARGE, 250, burst_millicores=burst)


def calm(name: str, program: str, millicores: int | None, pattern: Pattern) -> Workload:
    return Workload(name, program, millicores, pattern, None, CALM)


def server(
    name: str, program: str, millicores: int, pattern: Pattern, clients: int = 0
) -> Workload:
    return Workload(name, program, millicores, pattern, group=SERVERS, clients=clients)


def busy(name: str, program: str, millicores: int, pattern: Pattern, hogs: str) -> Workload:
    return Workload(name, program, millicores, pattern, group=BUSY, request=100, hogs=hogs)


_SERVERS = (
    server("etcd-mixed", "etcd", 150, together(poisson(20, 1), poisson(0.8, 3000))),
    server("etcd-closed", "etcd", 120, together(poisson(15, 20), poisson(2, 1200)), clients=4),
    server("postgres", "postgres", 120, poisson(7, 4)),
    server("postgres-closed", "postgres", 130, together(poisson(8, 1), poisson(1, 18)), clients=3),
    server("go", "go", 130, poisson(6, 6)),
    server("go-closed", "go", 120, together(poisson(10, 2), poisson(1, 16)), clients=4),
    server("nginx", "nginx", 110, poisson(6, 14)),
    server("node-closed", "node", 110, poisson(6, 9), clients=3),
    server("node-mixed", "node", 130, together(poisson(10, 2), poisson(0.8, 25))),
    server("jvm-closed", "jvm", 110, poisson(5, 30), clients=2),
)

_DISTURBED = (
    busy("outside-demo", ONE, 300, regular(0.6, 0.08), "outside"),
    busy("outside-random", ONE, 150, poisson(3, 0.025), "outside"),
    busy("outside-pairs", TWO, 200, regular(0.83, 0.04, at_once=2), "outside"),
    busy("flicker-pairs", TWO, 250, regular(0.71, 0.04, at_once=2), "flicker"),
    busy("flicker-timer", ONE, 200, regular(0.53, 0.05), "flicker"),
    busy("flicker-node", "node", 120, poisson(5, 12), "flicker"),
    busy("starved-timer", ONE, 200, regular(0.77, 0.06), "starved daemon"),
    busy("starved-random", TWO, 130, poisson(4, 0.009, at_once=2), "starved daemon"),
    busy("steal-timer", ONE, 250, regular(0.9, 0.085), "steal"),
    busy("steal-pairs", TWO, 250, regular(1.1, 0.05, at_once=2), "steal"),
    busy("steal-random", ONE, 130, poisson(4, 0.018), "steal"),
)

_NODE_IS_QUIET = (
    Workload("regular", ONE, 200, regular(0.613, 0.05)),
    Workload("regular-two-threads", TWO, 250, regular(1.017, 0.035, at_once=2)),
    Workload("random-small", ONE, 120, poisson(20, 0.004)),
    Workload("random-large", ONE, 150, poisson(2, 0.035)),
    Workload("pod-level", ONE, 150, poisson(6, 0.013), "pod_quota", pod_level=True),
    Workload("period-50ms", ONE, 150, poisson(10, 0.007), period_ms=50),
    Workload("node", "node", 120, poisson(6, 10)),
    Workload("jvm", "jvm", 150, poisson(3, 30)),
    Workload("overload", ONE, 100, regular(0.02, 0.003), "saturated"),
    Workload("overload-two-threads", TWO, 50, poisson(30, 0.004), "saturated"),
)

_NODE_IS_BUSY = tuple(
    workload._replace(group=BUSY)
    for workload in (
        Workload("busy-timer", ONE, 200, regular(0.613, 0.05), request=100, hogs="severe"),
        Workload(
            "busy-loop",
            ONE,
            100,
            endless(),
            "saturated",
            request=100,
            hogs="severe",
            fills_a_core=True,
        ),
        Workload("busy-random", ONE, 150, poisson(8, 0.01), request=150, hogs="severe"),
        Workload("busy-spikes", ONE, 150, poisson(1.5, 0.04), request=150, hogs="mild"),
        Workload("busy-nginx", "nginx", 100, poisson(8, 15), request=100, hogs="mild"),
        Workload("busy-pairs", TWO, 150, poisson(4, 0.008, at_once=2), hogs="mild"),
        Workload(
            "busy-no-psi", ONE, 120, regular(0.371, 0.025), request=100, hogs="severe", psi=False
        ),
    )
)

_NOT_THROTTLED = (
    calm("calm-timer", ONE, None, regular(0.731, 0.045)),
    calm("calm-long-bursts", ONE, 2000, regular(2.03, 0.18)),
    calm("calm-random", ONE, None, poisson(15, 0.006)),
    calm("calm-heavy-tail", TWO, 2000, poisson(10, 0.003, tail=1.6)),
    calm("calm-spikes", ONE, 1500, together(poisson(25, 0.002), regular(1.51, 0.06))),
    calm("calm-nginx", "nginx", None, poisson(10, 15)),
)

_MANY_CPUS = (
    large("pool-waking", 500, together(regular(0.41, 0.13), poisson(200, 0.0002))),
    large("pool-overload", 1500, varied(poisson(400, 0.008)), "saturated"),
    large("pool-collector", 1500, together(varied(poisson(100, 0.008)), regular(1.5, 0.03, 16))),
    large("pool-fan-out", 1000, varied(poisson(5, 0.012, at_once=12))),
    large("pool-burst", 1000, varied(poisson(8, 0.012, at_once=8)), burst=500),
    large("pool-unlimited", None, varied(poisson(100, 0.017)), None),
)

TUNING = (*_MANY_CPUS, *_NODE_IS_QUIET, *_SERVERS, *_NODE_IS_BUSY, *_DISTURBED, *_NOT_THROTTLED)
