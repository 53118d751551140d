"""Tells throttling that belongs to a container's starts from any other. Nothing here writes."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from throttlewatch.cgroup.readings import Frame
from throttlewatch.demand.startup import STARTUP_SECONDS, Run, Start
from throttlewatch.demand.window import Totals
from throttlewatch.kube.model.pods import Container
from throttlewatch.monitor.series import PodSeries, Series

_SLACK_SECONDS = 5.0  # the runtime works in the cgroup before the container counts as started
_LONGEST_BACK_OFF_SECONDS = 300.0
_KILL_SECONDS = 30.0  # from a failed probe to the container's end


def only_at_starts(
    containers: Sequence[Container],
    levels: Sequence[Series],
    state: PodSeries,
    totals: Totals,
    frame: Frame,
) -> Start | None:
    """`levels` are the limits that throttle these containers. Every restart is a start."""
    offset, earliest = frame.time - frame.unix_time, frame.time - totals.seconds
    spans = sorted(
        (start + offset - _SLACK_SECONDS, start + offset + length)
        for container in containers
        for start, length in _starts(container, state.series_of(container.name).starts)
    )
    during, covered = [0.0] * len(levels), earliest
    for begin, end in spans:
        begin, end = max(begin, covered), min(end, frame.time)
        if end > begin:
            covered = end
            for index, series in enumerate(levels):
                during[index] += series.window.totals(end, end - begin).throttled_periods
    if not spans or max(during) < 0.9 * totals.throttled_periods:
        return None
    container = max(containers, key=lambda each: state.series_of(each.name).starts[-1:])
    return Start(
        _telling_run(state.series_of(container.name), frame.time),
        container.restarts,
        container.restarting_probe,
        container.probe_allows_seconds,
    )


def _starts(container: Container, times: Sequence[float]) -> Iterator[tuple[float, float]]:
    """When each began, and how long it is. Only a restart shows that a start was a long one."""
    longest, length = container.probe_allows_seconds + _KILL_SECONDS, STARTUP_SECONDS
    for start, following in zip_longest(times, times[1:]):
        if following is not None:  # the last one is taken to be like the one before it
            killed = following - start <= longest + _LONGEST_BACK_OFF_SECONDS
            length = max(STARTUP_SECONDS, longest if killed else 0)
        yield start, length


def _telling_run(series: Series, now: float) -> Run | None:
    """A start that finished, or else the one that got furthest."""
    runs = filter(None, (series.meter.run_until(now) if series.meter else None, series.earlier_run))
    return max(runs, key=lambda run: (run.finished, run.work_seconds), default=None)
