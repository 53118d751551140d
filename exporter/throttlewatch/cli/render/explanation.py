"""An explanation in plain words."""

import itertools
import math
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from throttlewatch.api import words
from throttlewatch.api.schema import Advice, Cgroup, Period, Pod, Point, Profile
from throttlewatch.cli.render.fixes import FixesText
from throttlewatch.cli.render.terminal import Column, bars, cores, table
from throttlewatch.explain.explanation import Explanation
from throttlewatch.history.revisions.words import onset_words
from throttlewatch.kube.model.owners import JOB_KINDS
from throttlewatch.monitor.snapshot import Status
from throttlewatch.remedy.run_words import runs_words
from throttlewatch.text import milliseconds, percent

_PICTURE_ROWS = 4
_CURVE_ROWS = 6
_MOST_REPLICAS = 15
_REPLICA_COLUMNS = (
    Column("REPLICA"),
    Column("NODE", spare=3),
    Column("THROTTLED", numeric=True),
    Column("LIMIT", numeric=True, spare=1),
    Column("CAUSE", spare=2),
    Column("NEEDS", numeric=True),
)


class ExplanationText(FixesText):
    """Prints what `explain` found."""

    def __init__(self, out: Console) -> None:
        super().__init__(out)
        self._bars = bars(out)

    def show(self, result: Explanation) -> None:
        pod = result.pod
        for notice in result.notices:
            self.say(notice, 0, "yellow")
            self.gap()
        owned = pod.workload and pod.workload_kind != "Pod"
        owner = f"{pod.workload_kind} {pod.workload}" if owned else None
        where = ", ".join(
            filter(
                None,
                [
                    owner,
                    pod.revision and f"revision {pod.revision}",
                    pod.node and f"node {pod.node}",
                ],
            )
        )
        self.say(f"{pod.name} ({where})" if where else pod.name, 0, "bold")
        if result.onset:
            self.say(onset_words(result.onset), 0, "bold")
        if result.runs:
            self.say(runs_words(result.runs, result.advised_limit_cores), 0, "bold")
        self.say(words.verdict(pod), 0, "red" if pod.throttled else "")
        for problem in pod.problems:
            self.say(f"Warning: {problem.message}.", 0, "yellow")
        for cgroup in words.worst_first(pod):
            if changed := words.limit_changed(cgroup):
                self.say(changed, 0, "yellow")
            if words.has_own_cause(cgroup):
                self._diagnosis(cgroup, pod)
            else:
                self._requirement(cgroup, pod)
            waits = f"{words.subject(cgroup.name).capitalize()} also waits for a CPU"
            self.section(waits, words.neighbors(cgroup))
        self.section("At the same time", result.probe_failures)
        facts = [" ".join(words.on_its_node(pod)), *map(words.usage, pod.containers)]
        self.section("On its node", [*filter(None, facts), *words.drift(pod)])
        if len(result.replicas) > 1:
            self._replicas(result.replicas)
        self.fixes(result)
        if result.findings:
            self.heading("Before you roll it out")
        for finding in result.findings:
            self.finding(finding, "", indent=2)
        if result.fixes or len(result.replicas) > 1 or result.is_partial:
            self.section("Not checked", result.not_checked)

    def _replicas(self, replicas: Sequence[Pod]) -> None:
        throttled = sum(each.throttled for each in replicas)
        what = "runs" if replicas[0].workload_kind in JOB_KINDS else "replicas"
        self.heading(f"Its workload: {throttled} of {len(replicas)} {what} throttled")
        columns = [_REPLICA_COLUMNS[0]._replace(title=what[:-1].upper()), *_REPLICA_COLUMNS[1:]]
        rows = [*map(_replica_row, replicas[:_MOST_REPLICAS])]
        if len({each.revision for each in replicas}) > 1:
            columns.append(Column("REVISION"))
            rows = [[*row, pod.revision or "-"] for row, pod in zip(rows, replicas, strict=False)]
        self.unbroken(table(self._out, columns, rows))
        if rest := replicas[_MOST_REPLICAS:]:
            self.say(f"There are {len(rest)} more; --output json has all.", 0)

    def _diagnosis(self, cgroup: Cgroup, pod: Pod) -> None:
        lines = filter(None, [words.meaning(cgroup.cause), *cgroup.evidence])
        self.section(words.cause_heading(cgroup), list(lines))
        profile, advice = cgroup.profile or Profile(), cgroup.advice or Advice()
        if profile.periods and cgroup.limit_cores and cgroup.period_seconds:
            self.heading(
                f"Usage in each {milliseconds(cgroup.period_seconds)} period (^ throttled)"
            )
            self._picture(profile.periods, cgroup.limit_cores)
        if advice.limit_cores and (doubt := words.low_confidence(advice.caveats)):
            self.say(doubt, style="yellow")
        if profile.curve and advice.limit_cores:
            self._curve(profile, advice.limit_cores, cgroup, pod.threshold)
        elif waiting := words.no_number_yet(advice):
            self.say(waiting)

    def _requirement(self, cgroup: Cgroup, pod: Pod) -> None:
        profile, needed = cgroup.profile, words.requirement(cgroup, pod)
        if not (needed and profile and profile.limit_cores):
            return
        self.heading(f"The limit that {words.subject(cgroup.name)} needs")
        self.say(needed)
        if doubt := words.low_confidence(profile.caveats):
            self.say(doubt, style="yellow")
        if profile.curve:
            self._curve(profile, profile.limit_cores, cgroup, pod.threshold)

    def _picture(self, periods: Sequence[Period], limit: float) -> None:
        periods = periods[-max(8, self.width - 10) :]
        # The limit is the top of a row, and one row above it shows carried-over CFS quota.
        rows = _PICTURE_ROWS + any(period.usage_cores > 1.2 * limit for period in periods)
        for row in range(rows, 0, -1):
            line = Text(f"{cores(limit) if row == _PICTURE_ROWS else '0' * (row == 1):>7} |")
            for period in periods:
                fill = period.usage_cores / limit * _PICTURE_ROWS - (row - 1)
                empty = "-" if row == _PICTURE_ROWS else " "
                if fill > 0.02:
                    bar = self._bars[min(7, math.ceil(fill * 8) - 1)]
                    line.append(bar, "red" if period.throttled else "blue")
                else:
                    line.append(empty, "dim")
            self.unbroken(line)
        marks = "".join("^" if period.throttled else " " for period in periods)
        self.unbroken(Text(" " * 9 + marks, "red"))

    def _curve(self, profile: Profile, enough: float, cgroup: Cgroup, threshold: float) -> None:
        self.heading("What if the limit were (throttle ratio, and delay at the 99th percentile)")
        below = [point for point in profile.curve if point.limit_cores < enough]
        shown = below[:: max(1, math.ceil(len(below) / _CURVE_ROWS))]
        shown.append(_predicted(profile.curve, enough))
        highest = max(0.01, *(point.throttle_ratio for point in shown))
        scale = max(5, min(40, self.width - 40)) / highest
        for point in shown:
            limit, ratio = point.limit_cores, point.throttle_ratio
            tag = " advised" if limit == enough else " now" if limit == cgroup.limit_cores else ""
            delay = "" if point.delay_seconds is None else milliseconds(point.delay_seconds)
            bar = self._bars[-2] * round(ratio * scale), "red" if ratio > threshold else "green"
            figures = f"{cores(limit):>7} {percent(ratio):>7} {delay:>8} "
            self.unbroken(Text.assemble(figures, bar, (tag, "bold")))


def _replica_row(pod: Pod) -> list[str]:
    cgroup, advice = pod.bottleneck, pod.bottleneck.advice or Advice()
    needs = cores(advice.limit_cores or cgroup.required_limit_cores)
    unknown = "?" if pod.status == Status.UNKNOWN else "-"
    return [
        pod.pod,
        pod.node or "-",
        unknown if pod.throttle_ratio is None else percent(pod.throttle_ratio),
        cores(cgroup.limit_cores),
        pod.cause or ("(measuring)" if pod.status == Status.TOO_EARLY else "-"),
        "<=" * advice.limit_is_upper_bound + needs,
    ]


def _predicted(curve: Sequence[Point], limit: float) -> Point:
    low, high, part = curve[-1], curve[-1], 0.0
    for one, other in itertools.pairwise(curve):
        if one.limit_cores < limit <= other.limit_cores:
            low, high = one, other
            part = (limit - low.limit_cores) / (high.limit_cores - low.limit_cores)
    ratio = low.throttle_ratio + part * (high.throttle_ratio - low.throttle_ratio)
    delay = low.delay_seconds and low.delay_seconds + part * (
        (high.delay_seconds or 0) - low.delay_seconds
    )
    return Point(limit_cores=limit, throttle_ratio=ratio, delay_seconds=delay)
