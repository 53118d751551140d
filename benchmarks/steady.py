"""Does a steady fleet stay as it is? Eight made-up weeks in a real Prometheus, each planned.

    python -m benchmarks.steady [--seed 1] [--workloads 200] [--noise 1] [plan's options]

Nothing grows: every week is drawn from the same distribution, and runs with the last plan's values.
"""

import argparse
import itertools
import json
import math
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.fleet.blocks import Series, labels_of, write_blocks
from benchmarks.report import print_table
from tests.support.daemon import run
from tests.support.prometheus import Prometheus

WEEKS, MOST_CHANGING = 8, 0.02
_DAY, _SCRAPE = 86400, 300
# Standard deviations of the demand's logarithm, and that of a profile's error.
_BY_WEEK, _BY_DAY, _BY_HALF_HOUR, _OF_A_PROFILE = 0.03, 0.06, 0.08, 0.06
_MARGIN = 1.2  # of a required limit, over the least that is enough
_SPIKES_A_WEEK = 0.3  # of twice the demand, for ten minutes


@dataclass
class Workload:
    """One container. `peak` is the least limit that is enough in an ordinary busy hour."""

    name: str
    peak: float
    busy_hours: int
    quiet_share: float  # of the peak, in the other hours
    usage_share: float  # of the demand
    noise: float  # times the usual
    limit: float
    request: float


def fleet(rng: random.Random, size: int, noise: float) -> list[Workload]:
    """Limits and requests are guesses, so some are close to every threshold of `plan`."""
    found = []
    for number in range(size):
        peak, share = rng.lognormvariate(math.log(0.5), 0.7), rng.uniform(0.1, 0.4)
        limit = max(0.02, round(peak * rng.lognormvariate(math.log(1.6), 0.8), 2))
        request = min(limit, max(0.01, round(peak * share * rng.lognormvariate(0.5, 0.8), 2)))
        shape = rng.choice([1, 3, 8, 24]), rng.uniform(0.2, 0.7)
        found.append(Workload(f"w{number}", peak, *shape, share, noise, limit, request))
    return found


def _demand(workload: Workload, rng: random.Random, moments: Sequence[int]) -> Iterator[float]:
    week = day = half_hour = rng.lognormvariate(0, workload.noise * _BY_WEEK)
    spike = rng.randrange(len(moments)) if rng.random() < _SPIKES_A_WEEK else -9
    for index in range(len(moments)):
        second = index * _SCRAPE
        if not second % _DAY:
            day = week * rng.lognormvariate(0, workload.noise * _BY_DAY)
        if not second % 1800:
            half_hour = day * rng.lognormvariate(0, workload.noise * _BY_HALF_HOUR)
        is_busy = (second // 3600 - 9) % 24 < workload.busy_hours
        usual = workload.peak * half_hour * (1 if is_busy else workload.quiet_share)
        yield usual * (2 if 0 <= index - spike < 2 else 1)


def _series(workload: Workload, rng: random.Random, moments: Sequence[int]) -> Iterator[Series]:
    limit, demand = workload.limit, dict(zip(moments, _demand(workload, rng, moments), strict=True))
    usage = {at: min(limit, each * workload.usage_share) for at, each in demand.items()}
    hidden = {at for at in moments if usage[at] >= limit}
    throttled = [at for at in moments if demand[at] > limit]
    required = {
        at: round(_MARGIN * demand[at] * rng.lognormvariate(0, _OF_A_PROFILE), 2)
        for at in moments
        if at not in hidden
    }
    ratio = {
        at: 1.0 if at in hidden else min(0.9, 0.05 * (demand[at] / limit) ** 3) for at in demand
    }
    pod = {"namespace": "shop", "pod": f"{workload.name}-0", "instance": "node-1"}
    app, worst = pod | {"container": "app"}, pod | {"level": "container", "name": "app"}
    owner = {"workload": workload.name, "workload_kind": "Deployment", "qos": "Burstable"}
    bursty = [at for at in throttled if at not in hidden]
    seconds = itertools.accumulate(each * _SCRAPE for each in usage.values())
    every: list[tuple[str, dict[str, str], Mapping[int, float]]] = [
        ("pod_info", pod | owner | {"uid": workload.name}, dict.fromkeys(moments, 1)),
        ("pod_cpu_significant_throttle_ratio", pod, {t: r * (r > 0.03) for t, r in ratio.items()}),
        ("container_cpu_limit_cores", app, dict.fromkeys(moments, limit)),
        ("container_cpu_request_cores", app, dict.fromkeys(moments, workload.request)),
        (
            "container_cpu_usage_seconds_total",
            app,
            dict(zip(moments, map(round, seconds), strict=True)),
        ),
        ("container_cpu_required_limit_cores", app, required),
        ("container_cpu_recommended_limit_cores", app, {t: required.get(t, 16) for t in throttled}),
        ("container_cpu_recommended_request_cores", app, {t: round(usage[t], 2) for t in bursty}),
        ("container_cpu_throttle_cause", app | {"cause": "bursty"}, dict.fromkeys(bursty, 1)),
        ("container_cpu_throttle_cause", app | {"cause": "saturated"}, dict.fromkeys(hidden, 1)),
        ("pod_cpu_worst_quota_cores", worst, dict.fromkeys(bursty, limit)),
        (
            "pod_cpu_worst_quota_cores",
            worst | {"advice": "upper_bound"},
            dict.fromkeys(hidden, limit),
        ),
    ]
    for name, labels, values in every:
        if values:
            own = labels_of(**labels)
            yield Series(f"throttlewatch_{name}", own, tuple(sorted(values)), values.__getitem__)


@dataclass
class Week:
    """The workloads that one plan changed, and the time for which the fleet was throttled."""

    changed: set[str]
    throttled_share: float


def play_week(workloads: list[Workload], rng: random.Random, options: Sequence[str]) -> Week:
    """`plan` reads only the last week, so each ends now, in a Prometheus of its own."""
    now = int(time.time()) // _SCRAPE * _SCRAPE
    moments = range(now - 7 * _DAY, now + 3 * _SCRAPE, _SCRAPE)
    series = [each for workload in workloads for each in _series(workload, rng, moments)]
    throttled = sum(len(e.moments) for e in series if e.name.endswith("worst_quota_cores"))
    with tempfile.TemporaryDirectory() as folder:
        write_blocks(Path(folder) / "tsdb", series, 54 * 3600)
        with Prometheus(Path(folder)) as server:
            done = run("plan", "--prometheus", server.url, "-ojson", *options, env={"HOME": folder})
    if done.returncode:
        raise RuntimeError(done.stderr)
    by_name = {each.name: each for each in workloads}
    rows = json.loads(done.stdout)["changes"]
    for row in rows:
        own = by_name[row["workload"]]
        own.limit, own.request = row["limit_cores"], row["request_cores"]
    return Week({row["workload"] for row in rows}, throttled / len(moments) / len(workloads))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workloads", type=int, default=200)
    parser.add_argument("--noise", type=float, default=1)
    asked, options = parser.parse_known_args()
    rng = random.Random(asked.seed)
    workloads = fleet(rng, asked.workloads, asked.noise)
    weeks = [play_week(workloads, rng, options) for _ in range(WEEKS)]
    print_table(
        ["Week", "Time throttled", "Changed", "Of those, changed before"],
        [
            [
                str(number + 1),
                f"{week.throttled_share:.2%}",
                str(len(week.changed)),
                str(len(week.changed & set().union(*(e.changed for e in weeks[:number])))),
            ]
            for number, week in enumerate(weeks)
        ],
    )
    later = set().union(*(week.changed for week in weeks[1:]))
    counts = Counter(name for week in weeks for name in week.changed)
    twice = sum(count > 1 for count in counts.values())
    print(f"Of {len(workloads)} workloads, {twice} changed more than once.")
    print(f"{len(later)} changed after the first week, for the first time or again.")
    sys.exit(twice > MOST_CHANGING * len(workloads))


if __name__ == "__main__":
    main()
