"""Finds out whether a container waits through no fault of its own, and for whom."""

from collections.abc import Collection
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from throttlewatch.demand.cause import CONTENDED_FROM
from throttlewatch.demand.neighbors import SLICES, Neighbor, Usage, noisy_neighbors, within_request
from throttlewatch.monitor.series import PodSeries
from throttlewatch.monitor.snapshot import CgroupView


class Victim(NamedTuple):
    """A container that waits for a CPU while its pod is within its request."""

    waiting_share: float
    neighbors: tuple[Neighbor, ...]


class Contention:
    """The node's pods at one moment, slice by slice. It only reads them."""

    def __init__(self, pods: Collection[PodSeries], now: float, window: float) -> None:
        self._pods = pods
        self._length = window / SLICES
        self._slices = list(pairwise(now - n * self._length for n in range(SLICES, -1, -1)))

    def victim(self, view: CgroupView, pod: PodSeries) -> Victim | None:
        series = pod.series_of(view.container)
        if series.waiting is None or (view.waiting_share or 0) < CONTENDED_FROM:
            return None
        waiting = []
        for start, end in self._slices:
            (waited,) = series.waiting.between(start, end)
            levels = (each.window.totals(end, self._length) for each in (series, pod.own))
            waiting.append(max(0.0, waited - sum(level.throttled_seconds for level in levels)))
        if pod.excess:
            waiting = within_request(waiting, [above for _, above in self._excess(pod)])
        (first, _), (_, now) = self._slices[0], self._slices[-1]
        if (share := min(1.0, sum(waiting) / series.waiting.measured(first, now))) < CONTENDED_FROM:
            return None
        others = (usage for other, usage in self._above_request.items() if other is not pod)
        return Victim(share, noisy_neighbors(waiting, others))

    @cached_property
    def _above_request(self) -> dict[PodSeries, Usage]:
        return {
            pod: Usage(
                pod.named.namespace,
                pod.named.name,
                pod.request_cores,
                [seconds / self._length for seconds, _ in self._excess(pod)],
            )
            for pod in self._pods
            if pod.excess and pod.request_cores is not None
        }

    def _excess(self, pod: PodSeries) -> list[list[float]]:
        return [pod.excess.between(*edges) for edges in self._slices] if pod.excess else []
