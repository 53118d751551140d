"""Workloads and scenes that must never be used to tune the method. Once they are, replace them."""

from benchmarks.arrivals import endless, poisson, regular, together, varied
from benchmarks.scenes import Scene, pod
from benchmarks.workloads import BUSY, ONE, TWO, Workload, busy, calm, large, server

_WORKLOADS = (
    large(
        "pool-batches-over-requests",
        1200,
        together(varied(poisson(60, 0.006)), poisson(1.2, 0.045, at_once=6)),
    ),
    large("pool-scatter", 600, together(regular(0.53, 0.009, at_once=16), poisson(40, 0.003))),
    large(
        "pool-generous",
        12000,
        together(poisson(120, 0.003, tail=1.8), varied(poisson(3, 0.015, at_once=10))),
        None,
    ),
    Workload("uneven-requests", TWO, 130, varied(poisson(9, 0.008))),
    Workload("two-timers", ONE, 160, together(regular(0.47, 0.022), regular(1.31, 0.048))),
    Workload("period-200ms", TWO, 110, poisson(3, 0.011, at_once=2), period_ms=200),
    Workload("python-batches", "exporter", 120, regular(0.91, 12, at_once=3)),
    Workload("overload-uneven", ONE, 60, varied(poisson(22, 0.005)), "saturated"),
    Workload(
        "busy-timer-over-base",
        TWO,
        140,
        together(poisson(14, 0.002), regular(0.89, 0.04)),
        group=BUSY,
        request=140,
        hogs="severe",
    ),
    Workload("busy-node-server", "node", 130, poisson(5, 12), group=BUSY, request=80, hogs="mild"),
    Workload(
        "busy-uneven-no-psi",
        ONE,
        120,
        varied(poisson(7, 0.01)),
        group=BUSY,
        request=60,
        hogs="mild",
        psi=False,
    ),
    server("etcd-lists", "etcd", 140, together(poisson(20, 5), poisson(1.1, 2200))),
    server("etcd-clients", "etcd", 110, together(poisson(25, 1), poisson(1.5, 1500)), clients=6),
    server("postgres-reports", "postgres", 150, together(poisson(12, 1), poisson(1.2, 14))),
    server("postgres-clients", "postgres", 110, poisson(5, 5), clients=4),
    server("go-batches", "go", 140, regular(0.79, 9, at_once=3)),
    server("go-clients", "go", 110, poisson(5, 7), clients=3),
    server("nginx-clients", "nginx", 100, together(poisson(8, 4), poisson(1.3, 35)), clients=5),
    server("node-pages", "node", 140, together(poisson(5, 5), regular(1.7, 35))),
    server("jvm-mixed", "jvm", 140, together(poisson(8, 8), poisson(1, 90))),
    busy(
        "outside-two-timers",
        ONE,
        220,
        together(regular(0.9, 0.07), regular(0.37, 0.008)),
        "outside",
    ),
    busy("outside-go", "go", 140, poisson(3, 11), "outside"),
    busy("flicker-triples", TWO, 200, regular(0.97, 0.028, at_once=3), "flicker"),
    busy("flicker-uneven", ONE, 140, varied(poisson(5, 0.014)), "flicker"),
    busy("starved-nginx", "nginx", 120, regular(0.67, 20, at_once=3), "starved daemon"),
    busy("steal-slow-timer", ONE, 180, regular(0.81, 0.062), "steal"),
    calm("calm-pairs", TWO, None, varied(poisson(4, 0.01, at_once=2))),
    calm("calm-two-timers", ONE, 1200, together(regular(0.29, 0.012), regular(1.13, 0.055))),
    calm("calm-python", "exporter", None, poisson(6, 12)),
)

_SCENES = (
    Scene(
        "random-hog-among-many",
        pod("victim", 150, varied(poisson(10, 0.011)), 2),
        (pod("hog", 650, poisson(0.9, 0.3, at_once=6), 6),),
        (pod("api", 400, poisson(25, 0.008)), pod("cache", 150, regular(0.1, 0.005))),
    ),
    Scene(
        "steady-and-periodic-hogs",
        pod("victim", 125, regular(0.171, 0.017), limit=800),
        (pod("hog", 350, endless(3), 3), pod("lesser-hog", 150, regular(3.1, 0.5, 2, first=1), 2)),
    ),
    Scene(
        "hog-beside-two-large-pods",
        pod("victim", 90, poisson(8, 0.008)),
        (pod("hog", 250, endless(6), 6),),
        (pod("database", 900, poisson(60, 0.01), 2), pod("queue", 600, regular(0.05, 0.02))),
    ),
    Scene(
        "calm-above-requests",
        pod("victim", 300, poisson(12, 0.01), limit=1500),
        innocent=(pod("cron", 30, regular(4, 1.5)), pod("agent", 10, regular(0.25, 0.004))),
    ),
)

WORKLOADS = tuple(workload._replace(held_out=True) for workload in _WORKLOADS)
SCENES = tuple(scene._replace(held_out=True) for scene in _SCENES)
