"""Pods as a table, worst first."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.text import Text

from throttlewatch.api.schema import Advice, Pod
from throttlewatch.cli.terminal import Column, bars, cores, table
from throttlewatch.text import percent

_COLUMNS = (
    Column("POD"),
    Column("THROTTLED", numeric=True),
    Column("TREND", spare=4),
    Column("USAGE", numeric=True, spare=3),
    Column("REQUEST", numeric=True, spare=5),
    Column("LIMIT", numeric=True, spare=1),
    Column("CAUSE", spare=2),
    Column("ADVISED", numeric=True),
)


def worst_first(pods: Iterable[Pod]) -> list[Pod]:
    def badness(pod: Pod) -> tuple[float, bool, float, str]:
        ratio = -1 if pod.throttle_ratio is None else pod.throttle_ratio
        return -(pod.significant_throttle_ratio or 0), pod.cause != "contention", -ratio, pod.name

    return sorted(pods, key=badness)


def pod_table(out: Console, pods: Sequence[Pod]) -> Text:
    return table(out, _COLUMNS, (_row(pod, bars(out)) for pod in pods))


def _row(pod: Pod, levels: str) -> list[Text | str]:
    focus = pod.focus
    colour = "red" if pod.held_back else "yellow" if pod.cause else "green"
    trend = "".join(
        levels[min(7, int((ratio or 0) * 7 + 0.9))]
        for ratio in pod.throttle_history
        if ratio is not None
    )
    return [
        pod.name,
        "-" if pod.throttle_ratio is None else Text(percent(pod.throttle_ratio), colour),
        Text(trend, colour) if trend else "-",
        cores(focus.usage_cores),
        cores(focus.request_cores or None),
        cores(focus.limit_cores),
        pod.cause or "-",
        _advised(focus.advice or Advice()),
    ]


def _advised(advice: Advice) -> str:
    if advice.limit_cores:
        return "<=" * advice.limit_is_upper_bound + cores(advice.limit_cores)
    return f">{cores(advice.limit_above_cores)}" if advice.limit_above_cores else "-"
