"""Pods as a table, worst first."""

import math
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.text import Text

from throttlewatch.api.schema import Advice, Cgroup, Pod
from throttlewatch.cli.terminal import Column, bars, cores, table
from throttlewatch.durations import format_duration
from throttlewatch.monitor.snapshot import Status
from throttlewatch.text import milliseconds, percent

_COLUMNS = (
    Column("POD"),
    Column("THROTTLED", numeric=True),
    Column("TREND", spare=4),
    Column("USAGE", numeric=True, spare=3),
    Column("REQUEST", numeric=True, spare=5),
    Column("LIMIT", numeric=True, spare=1),
    Column("CAUSE", spare=2),
    Column("ADVISED", numeric=True),
    Column("DELAY", numeric=True, spare=6),
)
_UNDECIDED: dict[str, str] = {Status.TOO_EARLY: "(measuring)", Status.UNKNOWN: "(unreadable)"}


def worst_first(pods: Iterable[Pod]) -> list[Pod]:
    def badness(pod: Pod) -> tuple[float, bool, float, str]:
        ratio = -1 if pod.throttle_ratio is None else pod.throttle_ratio
        needs_a_look = pod.cause == "contention" or pod.status == Status.UNKNOWN
        return -(pod.significant_throttle_ratio or 0), not needs_a_look, -ratio, pod.name

    return sorted(pods, key=badness)


def pod_table(out: Console, pods: Sequence[Pod]) -> Text:
    return table(out, _COLUMNS, (_row(pod, bars(out)) for pod in pods))


def longest_delay_first(pods: Iterable[Pod]) -> list[Pod]:
    """A pod that is always throttled has no figure, since its backlog has no end."""
    return sorted(
        worst_first(pods),
        key=lambda pod: -(math.inf if _has_backlog(pod) else pod.delay_seconds or 0),
    )


def confidence_notes(pods: Sequence[Pod]) -> list[str]:
    """Why the advice that the table marks with ? may be too low."""
    return [
        f"? Low confidence for {pod.name}: {' '.join(advice.caveats)}"
        for pod in pods
        if (advice := pod.bottleneck.advice) and advice.limit_cores and advice.caveats
    ]


def measuring_note(pods: Sequence[Pod]) -> str | None:
    """For figures that cover less than the window."""
    young = [
        measured
        for pod in pods
        if (measured := pod.measured_seconds) is not None and pod.throttle_ratio is not None
        if pod.status == Status.TOO_EARLY or measured < pod.window_seconds - 1
    ]
    if old := sum(pod.status is None for pod in pods):
        return (
            f"The daemons of {old} of {len(pods)} pods are too old to say how long they measured."
        )
    if not young:
        return None
    least, most = (format_duration(round(pick(young))) for pick in (min, max))
    span = least if least == most else f"{least} to {most}"
    early = any(pod.status == Status.TOO_EARLY for pod in pods)
    legend = " (measuring) means that it is too early to rule out throttling." * early
    return f"{len(young)} of {len(pods)} pods have been measured for only {span}.{legend}"


def _row(pod: Pod, levels: str) -> list[Text | str]:
    bottleneck = pod.bottleneck
    undecided = _UNDECIDED.get(pod.status or "")
    colour = "red" if pod.throttled else "yellow" if pod.cause or undecided else "green"
    trend = "".join(
        levels[min(7, int((ratio or 0) * 7 + 0.9))]
        for ratio in pod.throttle_history
        if ratio is not None
    )
    no_ratio = Text("?", colour) if undecided else "-"
    return [
        pod.name,
        no_ratio if pod.throttle_ratio is None else Text(percent(pod.throttle_ratio), colour),
        Text(trend, colour) if trend else "-",
        cores(bottleneck.usage_cores),
        cores(bottleneck.request_cores or None),
        cores(bottleneck.limit_cores),
        pod.cause or undecided or "-",
        _advised(bottleneck),
        _delay(pod),
    ]


def _has_backlog(pod: Pod) -> bool:
    advice = pod.bottleneck.advice
    return bool(pod.cause == "saturated" and advice and advice.limit_is_upper_bound)


def _delay(pod: Pod) -> str:
    if pod.delay_seconds is None:
        return "backlog" if _has_backlog(pod) else "-"
    return milliseconds(pod.delay_seconds).replace(" ", "")


def _advised(cgroup: Cgroup) -> str:
    advice = cgroup.advice or Advice()
    if advice.limit_cores:
        limit = "<=" * advice.limit_is_upper_bound + cores(advice.limit_cores)
        return limit + "?" * bool(advice.caveats)
    if advice.limit_above_cores:
        return f">{cores(advice.limit_above_cores)}"
    return f"({cores(cgroup.required_limit_cores)})" if cgroup.required_limit_cores else "-"
