"""A made-up fleet: the series that its daemons would have exported, and what is true of it."""

import math
import random
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, count, pairwise
from typing import NamedTuple

from benchmarks.fleet.blocks import Series, Values, labels_of
from throttlewatch.history.suspects import RECORDED, RULE_INTERVAL, RULE_WINDOW

HOUR, DAY, MIB = 3600, 86400, 2**20
NOW = 1_700_000_000 // (3 * DAY) * 3 * DAY + 17 * HOUR + 200  # near the end of a block
SCRAPE_SECONDS = 60
PODS_A_NODE = 30
PEAK_RATIO, PEAK_NEED, LOW_LIMIT, HIGH_LIMIT = 0.4, 0.9, 0.4, 1.0
_REQUEST, _HIGH_REQUEST = 0.2, 0.7
SIDECAR_REQUEST = 0.05  # far above its usage
_OBSERVED = {"observed": "true", "in_time": "true"}
_PEAK_SECONDS = 2 * HOUR
_REPLICAS = (1, 2, 2, 3, 3, 5, 8, 16)
_SYLLABLES = ["ba", "cor", "den", "fi", "gal", "hub", "ki", "lo", "mer", "no", "pay", "ra", "sto"]
_ROLES = ("api", "worker", "frontend", "consumer")
_RANDOM = "bcdfghjklmnpqrstvwxz2456789"

Shape = Callable[[int], float]


class Owner(NamedTuple):
    """A workload, and when its demand is at its peak."""

    namespace: str
    kind: str
    name: str
    peak_ends: int | None  # hours before the present time of day; None for always
    muted: bool = False


@dataclass
class Truth:
    """By workload. `throttled` has the scrapes at which it was."""

    throttled: dict[Owner, set[int]] = field(default_factory=dict)
    fixed: set[Owner] = field(default_factory=set)
    freed: dict[Owner, float] = field(default_factory=dict)  # cores, by a lower request
    workloads: set[Owner] = field(default_factory=set)
    pods: int = 0


class Fleet:
    """`pods` run at any time, beside those of Jobs and CronJobs."""

    def __init__(self, pods: int, seconds: int) -> None:
        self.series: list[Series] = []
        self.truth = Truth()
        self.seconds = seconds
        self._random = random.Random(1)
        self._start = (NOW - seconds - 1800) // HOUR * HOUR
        self._nodes = [f"ip-10-0-{n // 200}-{n % 200}" for n in range(pods // PODS_A_NODE + 1)]
        self._teams = sorted({self._word(3) for _ in range(pods // 100 + 1)})
        self._names: set[str] = set()
        for node in self._nodes:
            self._node(node)
        numbers, running = count(), 0
        while running < pods:
            number = next(numbers)
            replicas = min(_REPLICAS[(number + number // 20) % len(_REPLICAS)], pods - running)
            self._deployment(number, replicas)
            running += replicas
        for number in range(max(1, pods // 100)):
            owner = self._owner("CronJob", None)
            for start in range(self._start + number % 4 * 900, NOW - 600, HOUR):
                self._run(owner, f"{owner.name}-{start // 60}", start, 300, number % 20 == 0)
        for number in range(pods * seconds // (28 * DAY)):
            owner = self._owner("Job", None)
            start = self._random.randrange(self._start + HOUR, NOW - 1800, 900)
            self._run(owner, owner.name, start, 900, number % 20 == 0)

    def _word(self, syllables: int) -> str:
        return "".join(self._random.choices(_SYLLABLES, k=syllables))

    def _suffix(self, length: int) -> str:
        return "".join(self._random.choices(_RANDOM, k=length))

    def _owner(self, kind: str, peak_ends: int | None, muted: bool = False) -> Owner:
        """Names begin with their team's, so that many have the same beginning."""
        team = self._random.choice(self._teams)
        while (name := f"{team}-{self._word(2)}-{self._random.choice(_ROLES)}") in self._names:
            pass
        self._names.add(name)
        return Owner(team, kind, name, peak_ends, muted)

    def _deployment(self, number: int, replicas: int) -> None:
        """One in 20 is throttled at its daily peak. A rollout fixes one in 8 of those.

        One in 40 gets a lower request at the same time."""
        owner = self._owner("Deployment", (-1, 2, 9, 15)[number // 20 % 4], number % 100 == 60)
        releases = [NOW // HOUR * HOUR - hours * HOUR for hours in range(5, 168, 12)]
        rollouts = set(self._random.sample(releases, self._random.randrange(4)))
        fixed_at = releases[5] if number % 160 == 20 and releases[5] > self._start else math.inf
        lowered_at = releases[5] if number % 40 == 7 and releases[5] > self._start else math.inf
        rollouts |= {releases[5]} if min(fixed_at, lowered_at) < NOW else set()
        edges = [self._start, *sorted(at for at in rollouts if at > self._start), NOW]
        for start, end in pairwise(edges):
            low, version = number % 20 == 0 and start < fixed_at, self._suffix(10)
            request = _HIGH_REQUEST if start < lowered_at < NOW else _REQUEST
            for _ in range(replicas):
                prefix, until = f"{owner.name}-{version}", min(NOW, end + 120)
                self._pod(owner, prefix, start, until, low, version, request)
        if lowered_at < NOW:
            self.truth.freed[owner] = replicas * (_HIGH_REQUEST - _REQUEST)
        if fixed_at < NOW:
            self.truth.fixed.add(owner)

    def _run(self, owner: Owner, job: str, start: int, seconds: int, low: bool) -> None:
        self._pod(owner, job, start, start + seconds, low)

    def _node(self, node: str) -> None:
        target = {"job": "throttlewatch", "instance": node, "node": node}
        blind = "throttlewatch_exporter_blind"
        for name, more, value in (
            ("up", {}, 1),
            ("throttlewatch_exporter_build_info", {"version": "0.2.0"}, 1),
            ("throttlewatch_exporter_window_seconds", {}, 300),
            ("throttlewatch_exporter_threshold_ratio", {}, 0.05),
            ("throttlewatch_node_cpu_allocatable_cores", {}, 16),
            (blind, {"reason": "no_pod_cgroups"}, 0),
            (blind, {"reason": "no_pod_names"}, 0),
        ):
            labels = labels_of(**target, **more)
            self.series.append(Series(name, labels, _scrapes(self._start, NOW), value))
        self.series.append(Series(RECORDED, labels_of(instance=node), self.evaluations, 0))

    @property
    def evaluations(self) -> range:
        """When the recording rule ran."""
        return range(self._start + 41, NOW, RULE_INTERVAL)

    def _pod(
        self,
        owner: Owner,
        prefix: str,
        start: int,
        end: int,
        low: bool,
        revision: str = "",
        request: float = _REQUEST,
    ) -> None:
        node, name = self._random.choice(self._nodes), f"{prefix}-{self._suffix(5)}"
        own = {"job": "throttlewatch", "instance": node, "node": node}
        own |= {"namespace": owner.namespace, "pod": name}
        moments: range | tuple[int, ...] = _scrapes(start, end)
        self.truth.workloads.add(owner)
        self.truth.pods += 1

        def add(level: str, values: dict[str, Values], /, **more: str) -> None:
            labels = labels_of(**own, **more)
            for metric, its in values.items():
                self.series.append(Series(f"throttlewatch_{level}_{metric}", labels, moments, its))

        limit, peak = LOW_LIMIT if low else HIGH_LIMIT, owner.peak_ends
        ratio = _at_peak(peak, PEAK_RATIO, 0, 0.3) if low else 0
        counters: dict[str, Values] = {
            "cpu_periods_total": _counter(start, _at_peak(peak, 10, 9, 0.1), 0),
            "cpu_throttled_periods_total": low and _counter(start, _at_peak(peak, 4, 0, 0.3), 0),
            "cpu_usage_seconds_total": _counter(start, _at_peak(peak, 0.2, 0.08, 0.2), 6),
        }
        names = {"workload": owner.name, "workload_kind": owner.kind, "revision": revision}
        add("pod", {"info": 1}, uid=f"{self._random.getrandbits(128):x}", qos="Burstable", **names)
        add("pod", {"cpu_significant_throttle_ratio": ratio, "cpu_limit_cores": limit + 0.1})
        add("pod", counters | {"cpu_throttled_periods_total": 0, "oom_kills_total": 0})
        if owner.muted:
            add("pod", {"cpu_throttle_threshold_ratio": 1})
        memory: dict[str, Values] = {
            "memory_working_set_bytes": _working_set,
            "memory_request_bytes": 256 * MIB,
            "memory_limit_bytes": 1024 * MIB,
            "oom_kills_total": 0,
        }
        need = _at_peak(peak, PEAK_NEED, 0.3, 0.1, 300)
        app: dict[str, Values] = {
            "cpu_limit_cores": limit,
            "cpu_request_cores": request,
            "cpu_required_limit_cores": need,
            "cpu_unthrottled_limit_cores": _at_peak(peak, 1.1, 0.4, 0.1, 300),
            "cpu_profiled_peak_usage_cores": _at_peak(peak, 0.3, 0.12, 0.1, 300),
            "cpu_peak_usage_cores": _at_peak(peak, 0.33, 0.14, 0.2, 120),
            "cpu_startup_seconds": 1.5,
        }
        add("container", {"start_duration_seconds": 4}, container="app", **_OBSERVED)
        add("container", counters | memory | app, container="app")
        sidecar: dict[str, Values] = {
            "cpu_limit_cores": 0.1,
            "cpu_request_cores": SIDECAR_REQUEST,
            "cpu_peak_usage_cores": _at_peak(peak, 0.008, 0.004, 0.2, 120),
            "cpu_startup_seconds": 0.05,
            "cpu_throttled_periods_total": 0,
            "cpu_usage_seconds_total": _counter(start, _at_peak(peak, 0.005, 0.002, 0.2), 6),
        }
        add("container", counters | memory | sidecar, container="proxy")
        if owner.kind != "Deployment":
            self._ended_run(own | names, start, end, limit, low)
        if not callable(ratio) or not (moments := _where(moments, ratio)):
            return
        self.truth.throttled.setdefault(owner, set()).update(moments)
        delay: dict[str, Values] = {"cpu_throttle_delay_seconds": _at_peak(peak, 0.2, 0, 0.3, 300)}
        advice: dict[str, Values] = {
            "cpu_recommended_limit_cores": need,
            "cpu_recommended_request_cores": 0.25,
        }
        add("pod", delay)
        add("pod", {"cpu_throttle_cause": 1}, cause="bursty")
        add("pod", {"cpu_worst_quota_cores": limit}, level="container", name="app")
        add("container", {"cpu_throttle_cause": 1}, container="app", cause="bursty")
        add("container", delay | advice, container="app")
        labels = labels_of(namespace=owner.namespace, pod=name)
        self.series.append(Series(RECORDED, labels, *_recorded(moments, ratio, self.evaluations)))

    def _ended_run(
        self, own: dict[str, str], start: int, end: int, limit: float, low: bool
    ) -> None:
        labels, seconds = labels_of(**own, container="app"), end - start
        for metric, value in (
            ("duration_seconds", seconds),
            ("cpu_usage_seconds", 0.2 * seconds),
            ("cpu_limited_seconds", PEAK_RATIO * seconds * low),
            ("cpu_paused_seconds", (1 - limit) * PEAK_RATIO * seconds * low),
            ("cpu_limit_cores", limit),
        ):
            self.series.append(
                Series(f"throttlewatch_run_{metric}", labels, _scrapes(end, end + 300), value)
            )


def _scrapes(start: int, end: int) -> range:
    return range(start + 7, end, SCRAPE_SECONDS)


@cache
def _noise(moment: int) -> float:
    """From 0 to 1, and often 0, so that each peak reaches its full height."""
    return max(0, random.Random(moment).uniform(-0.5, 1)) * (moment % 900 >= 60)


@cache
def _at_peak(ends: int | None, high: float, low: float, noise: float, every: int = 60) -> Shape:
    def value(moment: int) -> float:
        peak = ends is None or (NOW - ends * HOUR - moment) % DAY < _PEAK_SECONDS
        return round((high if peak else low) * (1 - noise * _noise(moment // every * every)), 4)

    return value


def _working_set(moment: int) -> float:
    return 4096 * round(50_000 - 5_000 * _noise(moment))


@cache
def _counter(start: int, rate: Shape, digits: int) -> Shape:
    totals = _totals(rate)
    return lambda moment: round(totals[moment] - totals[start + 7], digits)


@cache
def _totals(rate: Shape) -> dict[int, float]:
    moments = _scrapes((NOW - 8 * DAY) // HOUR * HOUR, NOW)
    sums = accumulate(SCRAPE_SECONDS * rate(moment) for moment in moments)
    return dict(zip(moments, sums, strict=True))


@cache
def _where(moments: range, value: Shape) -> tuple[int, ...]:
    return tuple(filter(value, moments))


@cache
def _recorded(
    throttled: tuple[int, ...], ratio: Shape, evaluations: range
) -> tuple[tuple[int, ...], Shape]:
    peaks = {}
    for at in evaluations:
        first, last = bisect_left(throttled, at - RULE_WINDOW), bisect_right(throttled, at)
        if first < last:
            peaks[at] = max(map(ratio, throttled[first:last]))
    return tuple(peaks), peaks.__getitem__
