"""What each workload went through, told from cAdvisor's series where there is no daemon."""

import math
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.history.pods import Settings
from throttlewatch.history.present import Present
from throttlewatch.history.suspects import is_finite, warn_of_unknown_ratios
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import PodKey, Scope
from throttlewatch.prometheus.slices import Slice
from throttlewatch.prometheus.sources import CADVISOR
from throttlewatch.report.cadvisor_owners import guess_workload, read_owners
from throttlewatch.report.cadvisor_rules import (
    EVALUATION_SECONDS,
    FOR_SECONDS,
    THROTTLED,
    WINDOW_SECONDS,
    Rules,
    highest,
)
from throttlewatch.report.throttling import Tally

_USAGE = "container_cpu_usage_seconds_total"
_LATELY = "[5m]"


class Comparison(NamedTuple):
    """For whom each alert would have fired, and what limits that answer."""

    firing: dict[str, dict[WorkloadKey, set[PodKey]]]  # by the alert's name
    guessed: set[WorkloadKey]  # known only from the names of their pods
    has_pod_cgroups: bool


class CadvisorThrottling:
    """Gathers a Tally for each throttled workload, a slice at a time."""

    def __init__(self, prometheus: Prometheus, scope: Scope, threshold: float) -> None:
        self.tallies: dict[WorkloadKey, Tally] = defaultdict(Tally)
        self._prometheus = prometheus
        self._scope = scope
        self._threshold = threshold
        self._firing: dict[str, dict[WorkloadKey, set[PodKey]]] = {
            alert: defaultdict(set) for alert in FOR_SECONDS
        }
        self._guessed: set[WorkloadKey] = set()
        self._confirmed: set[WorkloadKey] = set()
        self._without_ratio: set[PodKey] = set()

    async def add(self, part: Slice) -> None:
        if not (suspects := await self._suspects(part)):
            return
        rules = Rules(self._scope.around(suspects), self._threshold)
        query = rules.throttled
        if part.step > EVALUATION_SECONDS:
            query = f"{highest(query, part.window - 1)} or {query}"
        ratios: dict[PodKey, dict[float, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
        for labels, points in await part.ask(self._prometheus, query):
            for step, ratio in points:
                ratios[self._scope.pod(labels)][step][labels.get("container", "")] = ratio
        fired = {}
        for alert in FOR_SECONDS:
            rows = await self._prometheus.query(rules.fired(alert, part.seconds), part.last)
            fired[alert] = {self._scope.pod(labels) for labels, _ in rows}
        # A pod's counters count for one window after its end.
        window = f"[{part.seconds + WINDOW_SECONDS:.0f}s]"
        owners = await self._owners(set(ratios).union(*fired.values()), window, part.last)
        settings = await self._settings(ratios, window, part.last)

        for alert, pods in fired.items():
            for pod in pods:
                self._firing[alert][owners[pod]].add(pod)
        for pod, steps in ratios.items():
            tally = self.tallies[owners[pod]]
            for step, by_container in steps.items():
                tally.add_step(pod, step, round(max(by_container.values()), 4))
                # A pod's only container is throttled at both levels, and the limit is its own.
                tally.containers.update(set(by_container) - {""} or {""})
            if max(steps) == tally.last_step:
                tally.last_settings = settings[pod]

    async def present(self, now: float) -> Present:
        scope = self._scope.within(key.namespace for key in self.tallies)
        # A pod without a limit has no CFS counters.
        alive = (scope.selector(m, *CADVISOR.pod_matchers) for m in (CADVISOR.pod_metric, _USAGE))
        by = f"max by ({scope.pod_labels})"
        ratio = Rules(scope, self._threshold).ratio
        query = f"{by} ({ratio}) or 0 * {by} ({' or '.join(alive)})"
        pods = {scope.pod(labels): v for labels, v in await self._prometheus.query(query, now)}
        owners = await self._owners(pods, _LATELY, now)
        listed = [pod for pod in pods if owners[pod] in self.tallies]
        query = f"{by} ({Rules(scope.around(listed), self._threshold).significant_ratio})"
        counting = {scope.pod(labels): v for labels, v in await self._prometheus.query(query, now)}
        ratios: dict[WorkloadKey, float] = {}
        significant: dict[WorkloadKey, float] = {}
        settings: dict[WorkloadKey, Settings] = defaultdict(dict)
        values = await self._settings(listed, _LATELY, now)
        for pod in listed:
            key = owners[pod]
            ratios[key] = max(round(pods[pod], 4), ratios.get(key, 0))
            significant[key] = max(round(counting.get(pod, 0.0), 4), significant.get(key, 0))
            for name, value in values[pod].items():
                settings[key][name] = max(value, settings[key].get(name, 0))
        everywhere = scope.within(()).selector(CADVISOR.pod_metric)
        rows = await self._prometheus.query(f"group by ({scope.cluster_label}) ({everywhere})", now)
        clusters = {scope.pod(labels).cluster for labels, _ in rows}
        return Present(ratios, significant, settings, set(), clusters)

    async def comparison(self, newest: float) -> Comparison:
        """`newest` is the end of the data. Relabeling may have dropped series that we need."""

        async def has(metric: str, *matchers: str) -> bool:
            series = self._scope.within(()).selector(metric, *CADVISOR.pod_matchers, *matchers)
            return bool(
                await self._prometheus.query(f"count(last_over_time({series}[1h]))", newest)
            )

        warn_of_unknown_ratios(self._prometheus, self._without_ratio)
        has_limits = await has(CADVISOR.pod_metric)
        if has_limits and not self.tallies and not await has(THROTTLED):
            raise UserError(
                f"{self._prometheus.name} has {CADVISOR.pod_metric} but not {THROTTLED}; "
                "check that its metric relabeling keeps both"
            )
        listed = set(self.tallies).union(*self._firing.values())
        has_pod_cgroups = not has_limits or await has(CADVISOR.pod_metric, 'container=""')
        return Comparison(self._firing, listed & self._guessed - self._confirmed, has_pod_cgroups)

    async def _suspects(self, part: Slice) -> set[PodKey]:
        """The only query that reads the samples of all pods."""
        windows = math.ceil((part.seconds + EVALUATION_SECONDS) / WINDOW_SECONDS) + 1
        suspects = Rules(self._scope, self._threshold).suspects
        samples = f"({suspects})[{windows * WINDOW_SECONDS}s:{WINDOW_SECONDS}s]"
        query = is_finite(samples, self._scope)
        # The last window on the grid ends after the slice does.
        end = math.ceil(part.last / WINDOW_SECONDS) * WINDOW_SECONDS
        if part.steps == 1:
            query, end = f"{query} or ({suspects}) < bool Inf", round(part.last)
        rows = await self._prometheus.query(query, end)
        self._without_ratio.update(self._scope.pod(labels) for labels, finite in rows if not finite)
        return {self._scope.pod(labels) for labels, _ in rows}

    async def _owners(
        self, pods: Collection[PodKey], window: str, moment: float
    ) -> dict[PodKey, WorkloadKey]:
        known = await read_owners(self._prometheus, self._scope, pods, window, moment)
        guessed = {pod: guess_workload(pod) for pod in pods if pod not in known}
        self._confirmed.update(known.values())
        self._guessed.update(guessed.values())
        return known | guessed

    async def _settings(
        self, pods: Collection[PodKey], window: str, moment: float
    ) -> dict[PodKey, Settings]:
        """kube-prometheus-stack drops container_spec_*, so kube-state-metrics stands in for it."""
        found: dict[PodKey, Settings] = defaultdict(dict)
        if not pods:
            return found
        scope = self._scope.around(pods)

        def last(metric: str, *matchers: str) -> str:
            series = f"last_over_time({scope.selector(metric, *matchers)}{window})"
            return f"max by ({scope.pod_labels}, container) ({series})"

        cpu = 'resource="cpu"'
        enforced = f"{last('container_spec_cpu_quota')} / {last('container_spec_cpu_period')} > 0"
        queries = {
            "limit": f"{enforced} or {last('kube_pod_container_resource_limits', cpu)}",
            "request": last("kube_pod_container_resource_requests", cpu),
        }
        for setting, query in queries.items():
            for labels, value in await self._prometheus.query(query, moment):
                found[scope.pod(labels)][setting, labels.get("container", "")] = value
        return found
