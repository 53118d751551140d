"""Pods or workloads as a table."""

from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console
from rich.text import Text

from throttlewatch.api.schema import Advice, Pod
from throttlewatch.cli.render.rows import Replicas, Row, by_ratio, row_of, with_recommendations
from throttlewatch.cli.render.terminal import Column, bars, cores, stacked, table_lines
from throttlewatch.durations import format_duration
from throttlewatch.monitor.snapshot import Status
from throttlewatch.text import milliseconds, percent

_FIGURES = (
    Column("THROTTLED", numeric=True),
    Column("TREND", spare=5),
    Column("CONTAINER", spare=2),
    Column("USAGE", numeric=True, spare=4),
    Column("REQUEST", numeric=True, spare=6),
    Column("LIMIT", numeric=True, spare=1),
    Column("CAUSE", spare=3),
    Column("ADVISED", numeric=True),
    Column("DELAY", numeric=True, spare=7),
)
_OF_A_WORKLOAD = Column("WORKLOAD"), Column("NAMESPACE"), Column("PODS", numeric=True)
_FIRST_ESTIMATE = "It is a first estimate."
_UNDECIDED: dict[str, str] = {Status.TOO_EARLY: "(measuring)", Status.UNKNOWN: "(unreadable)"}


def worst_first(pods: Iterable[Pod]) -> list[Pod]:
    return sorted(pods, key=by_ratio)


def pod_table(out: Console, pods: Sequence[Pod]) -> Text:
    return stacked(pod_lines(out, with_recommendations([row_of(pod) for pod in pods])))


def pod_lines(out: Console, rows: Sequence[Row]) -> Iterator[Text]:
    levels, columns = bars(out), (Column("POD"), *_FIGURES)
    return table_lines(out, columns, lambda: ([row.name, *_figures(row, levels)] for row in rows))


def workload_lines(out: Console, workloads: Sequence[Replicas]) -> Iterator[Text]:
    levels = bars(out)

    def cells(each: Replicas) -> list[Text | str]:
        worst = each.worst
        name = f"{worst.workload_kind.lower()}/{worst.workload}"
        return [name, worst.namespace, f"{each.throttled}/{each.pods}", *_figures(worst, levels)]

    return table_lines(out, (*_OF_A_WORKLOAD, *_FIGURES), lambda: map(cells, workloads))


def confidence_notes(rows: Iterable[Row]) -> list[str]:
    """Why the advice that the table marks with ? may be wrong."""
    return [
        f"? Low confidence for {row.name}: {' '.join(advice.caveats) or _FIRST_ESTIMATE}"
        for row in rows
        if (advice := row.advice) and row.recommended and row.recommended.is_doubtful
        if advice.caveats or advice.is_first_estimate
    ]


def measuring_note(pods: Sequence[Pod | Row]) -> str | None:
    """For figures that cover less than the window."""
    young = [
        measured
        for pod in pods
        if (measured := pod.measured_seconds) is not None and pod.throttle_ratio is not None
        if pod.status == Status.TOO_EARLY or measured < pod.window_seconds - 1
    ]
    if not young:
        return None
    least, most = (format_duration(round(pick(young))) for pick in (min, max))
    span = least if least == most else f"{least} to {most}"
    early = any(pod.status == Status.TOO_EARLY for pod in pods)
    legend = " (measuring) means that it is too early to rule out throttling." * early
    return f"{len(young)} of {len(pods)} pods have been measured for only {span}.{legend}"


def _figures(row: Row, levels: str) -> list[Text | str]:
    undecided = _UNDECIDED.get(row.status or "")
    colour = "red" if row.throttled else "yellow" if row.cause or undecided else "green"
    no_ratio = Text("?", colour) if undecided else "-"
    return [
        no_ratio if row.shown_ratio is None else Text(percent(row.shown_ratio), colour),
        Text("".join(levels[level] for level in row.trend), colour) if row.trend else "-",
        row.container or "(pod)",
        cores(row.usage_cores),
        cores(row.request_cores or None),
        cores(row.limit_cores),
        row.cause or undecided or "-",
        _advised(row),
        _delay(row),
    ]


def _delay(row: Row) -> str:
    if row.delay_seconds is None:
        return "backlog" if row.has_backlog else "-"
    return milliseconds(row.delay_seconds).replace(" ", "")


def _advised(row: Row) -> str:
    advice = row.advice or Advice()
    if recommended := row.recommended:
        doubt = "?" if recommended.is_doubtful else ""
        step = " (step)" if recommended.is_next_step else ""
        return f"{cores(recommended.limit_cores)}{doubt}{step}"
    if advice.limit_above_cores:
        return f">{cores(advice.limit_above_cores)}"
    return f"({cores(row.required_limit_cores)})" if row.required_limit_cores else "-"
