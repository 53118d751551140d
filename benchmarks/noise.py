"""Which rule fires for pods that only answer probes and scrapes, and which for throttled ones?

It runs real programs under CPU limits, the daemon at its defaults, and three rules in Prometheus.
"""

import argparse
import asyncio
import contextlib
import functools
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import yaml

from benchmarks.arrivals import Pattern, poisson, regular, schedule, together
from benchmarks.players import player
from benchmarks.report import machine, print_table
from tests.support.alertmanager import render_rules
from tests.support.cgroups import RealNode
from tests.support.daemon import Daemon
from tests.support.pods import pod_path
from tests.support.prometheus import Prometheus

WINDOW = 300


class Pod(NamedTuple):
    name: str
    throttled: bool
    program: str
    millicores: int
    pattern: Pattern
    shape: str = "plain"  # or "sidecar", with a calm one, or "pod-level"


def _probed(scrape_size: float) -> Pattern:
    """Liveness and readiness every 10 s, and a scrape every 15 s."""
    return together(regular(10, 0), regular(10, 0), regular(15, scrape_size))


PODS = [
    *(
        Pod(f"idle-{program}-{limit}m", False, program, limit, _probed(size))
        for program, size, limits in (
            ("nginx", 2, (10, 20, 50)),
            ("exporter", 3, (10, 20, 50, 100)),
            ("node", 1, (10, 20, 50, 100)),
            ("jvm", 2, (20, 50, 100)),
        )
        for limit in limits
    ),
    Pod("saturated", True, "1 thread", 50, regular(0.1, 0.02)),
    Pod("bursts", True, "2 threads", 300, regular(1.03, 0.04, at_once=2)),
    Pod("rare-long-jobs", True, "1 thread", 200, regular(10.03, 0.3)),
    Pod("spikes-over-base", True, "1 thread", 200, together(poisson(30, 0.001), poisson(1, 0.03))),
    Pod("busy-nginx", True, "nginx", 100, poisson(8, 15)),
    Pod("busy-node", True, "node", 100, poisson(6, 10)),
    Pod("busy-jvm", True, "jvm", 100, poisson(6, 30)),
    Pod("beside-a-sidecar", True, "1 thread", 100, poisson(6, 0.008), "sidecar"),
    Pod("pod-level-limit", True, "1 thread", 50, regular(0.1, 0.02), "pod-level"),
]


def _rules(hold: str) -> str:
    def usual(labels: str) -> str:
        throttled, periods = (
            f"sum by ({labels}) (increase(throttlewatch_container_cpu_{name}_total[5m]))"
            for name in ("throttled_periods", "periods")
        )
        return f"{throttled} / {periods}"

    others = [
        {
            "alert": "CPUThrottlingHigh",
            "expr": f"{usual('namespace, pod, container')} > 0.25",
            "for": hold,
        },
        {"alert": "Plain", "expr": f"{usual('namespace, pod')} > 0.05", "for": hold},
    ]
    rules = yaml.safe_load(render_rules(alerting__for=hold))
    rules["groups"].append({"name": "others", "rules": others})
    return yaml.safe_dump(rules)


async def _run(home: Path, hold: int) -> None:
    seconds = WINDOW + hold + 20
    with contextlib.ExitStack() as stack:
        node = stack.enter_context(RealNode(home / "node"))
        plays = []
        for pod in PODS:
            limit = None if pod.shape == "pod-level" else pod.millicores
            path = node.container(pod.name, limit)
            extra = 100 if pod.shape == "sidecar" else 0
            node.sandbox.limit(pod_path(pod.name), pod.millicores + extra)
            if extra:
                node.container(pod.name, extra, (0.0002, 0.05), name="sidecar")
            jobs = schedule(pod.pattern, pod.name, seconds)
            program = player(home, pod.program, jobs, functools.partial(node.sandbox.join, path))
            stack.callback(program.close)
            plays.append(functools.partial(program.play, jobs, seconds + 5))
        daemon = stack.enter_context(Daemon(home, *node.options, "--sample.interval=1s"))
        (home / "rules.yaml").write_text(_rules(f"{hold}s"))
        prometheus = Prometheus(home, daemon.port, interval="5s", rule_files=["rules.yaml"])
        stack.enter_context(prometheus)
        _report(prometheus, await asyncio.gather(*(play() for play in plays)))


def _report(prometheus: Prometheus, latencies: list[list[float]]) -> None:
    rules = {
        "Ours": "PodCPUThrottled",
        "CPUThrottlingHigh": "CPUThrottlingHigh",
        "Plain 5%": "Plain",
    }
    fired = {
        title: prometheus.by_pod(
            f'max_over_time(ALERTS{{alertname="{name}",alertstate="firing"}}[1h])'
        )
        for title, name in rules.items()
    }
    ratio = prometheus.by_pod("throttlewatch_pod_cpu_throttle_ratio")
    counters = (f"throttlewatch_{at}_cpu_throttled_periods_total" for at in ("pod", "container"))
    rate = prometheus.by_pod(f"max by (pod) ({' or '.join(f'rate({c}[5m])' for c in counters)})")
    print(machine(), "\n")
    print_table(
        ["Pod", "Ratio", "Throttled periods/s", "p90 latency", *rules],
        (
            [
                pod.name,
                f"{ratio[pod.name]:.0%}",
                f"{rate[pod.name]:.2f}",
                f"{statistics.quantiles(times, n=10)[-1] * 1000:.0f} ms" if times else "backlog",
                *("fires" if pod.name in pods else "" for pods in fired.values()),
            ]
            for pod, times in zip(PODS, latencies, strict=True)
        ),
    )
    kinds = [{pod.name for pod in PODS if pod.throttled is kind} for kind in (True, False)]
    print_table(
        ["Rule", "Throttled", "Only probes and scrapes"],
        (
            [title, *(f"{len(kind & pods.keys())} of {len(kind)}" for kind in kinds)]
            for title, pods in fired.items()
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hold", type=int, default=60, help="every rule's `for`, in seconds")
    with tempfile.TemporaryDirectory() as home:
        asyncio.run(_run(Path(home), parser.parse_args().hold))


if __name__ == "__main__":
    main()
