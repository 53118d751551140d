"""An explanation in plain words."""

import itertools
import math
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from throttlewatch.api.schema import Advice, Cgroup, Period, Pod, Point, Profile
from throttlewatch.cli.prose import Prose
from throttlewatch.cli.terminal import bars, cores
from throttlewatch.demand.cause import CONTENDED_FROM
from throttlewatch.demand.neighbors import Neighbor, neighbor_evidence
from throttlewatch.durations import format_duration
from throttlewatch.explain.explanation import ExplainedFix, Explanation
from throttlewatch.monitor.snapshot import Status
from throttlewatch.text import memory_quantity, milliseconds, percent

_PICTURE_ROWS = 4
_CURVE_ROWS = 6


class ExplanationText(Prose):
    """Prints what `explain` found."""

    def __init__(self, out: Console) -> None:
        super().__init__(out)
        self._bars = bars(out)

    def show(self, result: Explanation) -> None:
        pod = result.pod
        owned = pod.workload and pod.workload_kind != "Pod"
        owner = f"{pod.workload_kind} {pod.workload}" if owned else None
        where = ", ".join(filter(None, [owner, pod.node and f"node {pod.node}"]))
        self.say(f"{pod.name} ({where})" if where else pod.name, 0, "bold")
        self.say(_verdict(pod), 0, "red" if pod.throttled else "")
        for problem in pod.problems:
            self.say(f"Warning: {problem.message}.", 0, "yellow")
        for cgroup in sorted(pod.cgroups, key=lambda each: each is not pod.bottleneck):
            if cgroup.cause and not (cgroup.name and cgroup.cause == "pod_quota"):
                self._diagnosis(cgroup, pod)
            elif cgroup.name and cgroup.profile and not cgroup.cause:
                self._requirement(cgroup, cgroup.profile, pod)
            if cgroup.noisy_neighbors and cgroup.cause != "contention":
                self.section(
                    f"{_subject(cgroup.name).capitalize()} also waits for a CPU", _neighbors(cgroup)
                )
        self.section("At the same time", result.coincidences)
        self.section("On its node", [*_on_its_node(pod), *map(_line, pod.containers), *_drift(pod)])
        if result.fixes:
            self.heading("Fixes")
        for number, fix in enumerate(result.fixes, 1):
            self._fix(number, fix, pod)
        if result.findings:
            self.heading("Before you roll it out")
        for finding in result.findings:
            self.finding(finding, "", indent=2)
        if result.fixes:
            self.section("Not checked", result.not_checked)

    def _diagnosis(self, cgroup: Cgroup, pod: Pod) -> None:
        state = "waits for a CPU" if cgroup.cause == "contention" else "is throttled"
        self.section(f"Why {_subject(cgroup.name)} {state}: {cgroup.cause}", cgroup.evidence)
        profile, advice = cgroup.profile or Profile(), cgroup.advice or Advice()
        if profile.periods and cgroup.limit_cores and cgroup.period_seconds:
            self.heading(
                f"Usage in each {milliseconds(cgroup.period_seconds)} period (^ throttled)"
            )
            self._picture(profile.periods, cgroup.limit_cores)
        if advice.caveats and advice.limit_cores:
            self.say(f"Low confidence: {' '.join(advice.caveats)}", style="yellow")
        if profile.curve and advice.limit_cores:
            self._curve(profile, advice.limit_cores, cgroup, pod.threshold)
        elif advice.limit_above_cores and not advice.limit_cores:
            self.say(
                f"It needs more than {cores(advice.limit_above_cores)}. A number takes up to a "
                "minute of fast sampling, or longer while other pods have their turn."
            )

    def _requirement(self, cgroup: Cgroup, profile: Profile, pod: Pod) -> None:
        if not profile.limit_cores:
            return
        seconds = format_duration(round(profile.evidence_seconds or profile.seconds or 0))
        self.heading(f"The limit that {_subject(cgroup.name)} needs")
        self.say(
            f"{cores(profile.limit_cores)} keeps the bursts that were profiled for {seconds} under "
            f"{percent(pod.threshold)}. A busier hour needs more. Prometheus has the daily "
            "peaks in throttlewatch_container_cpu_required_limit_cores."
        )
        if profile.caveats:
            self.say(f"Low confidence: {' '.join(profile.caveats)}", style="yellow")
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

    def _fix(self, number: int, explained: ExplainedFix, pod: Pod) -> None:
        fix = explained.fix
        subject, request = _subject(explained.container), cores(fix.request_cores)
        action = {
            "remove_limit": f"Remove the CPU limit of {subject} and request {request}. "
            "This is usually best.",
            "raise_limit": f"Where a limit is required, raise it to {cores(fix.limit_cores)} "
            f"and request {request}.",
            "raise_request": f"Raise the CPU request of {subject} to {request}.",
        }.get(fix.action, fix.action)
        cgroup = next(each for each in pod.cgroups if each.name == explained.container)
        if fix.action == "raise_limit" and cgroup.advice:
            action += _qualified(fix.limit_cores, cgroup.advice)
        if fix.pod_limit_cores:
            action += f" The pod's own limit rises to {cores(fix.pod_limit_cores)} with it."
        if fix.qos_after:
            action += (
                f" The pod {'stays' if fix.qos_after == pod.qos else 'becomes'} {fix.qos_after}."
            )
        if number > 1:
            self.gap()
        self.say(f"{number}. {action}", hang=3)
        for warning in explained.warnings:
            said, _, command = warning.partition("\n")
            self.say(f"Warning: {said}", 5, "yellow")
            if command:
                self.command(command, 7)
        if explained.workload_command:
            self.command(explained.workload_command, 5)
        for note in explained.notes:
            self.say(note, 5)
        if explained.resize_command:
            restart = " (its resizePolicy restarts the container)" * fix.in_place_restarts
            self.say(f"Or in place, for this pod only and until it is replaced{restart}:", 5)
            self.command(explained.resize_command, 5)
        elif fix.not_in_place_because:
            self.say(f"Not in place: {fix.not_in_place_because}.", 5, "dim")


def _qualified(limit: float | None, advice: Advice) -> str:
    text = ""
    if limit == advice.next_limit_cores != advice.limit_cores:
        text = " That is a next step, since its demand is not known: look again afterwards."
        if advice.limit_cores:
            text += f" Its threads cannot use more than {cores(advice.limit_cores)}."
    elif advice.limit_is_upper_bound:
        text = " That is an upper bound: less may do."
    return text + " The confidence in that number is low." * bool(advice.caveats)


def _neighbors(cgroup: Cgroup) -> list[str]:
    return neighbor_evidence(
        [
            Neighbor(n.namespace, n.pod, n.excess_cores, n.request_cores or 0)
            for n in cgroup.noisy_neighbors
        ]
    )


def _subject(container: str | None) -> str:
    return f"container {container}" if container else "the pod"


def _verdict(pod: Pod) -> str:
    waits = _waiting(pod)
    if pod.status == Status.UNKNOWN:
        return (
            "Its CPU counters or its limit cannot be read, so whether it is throttled is unknown: "
            f"see the daemon's log.{waits}"
        )
    if pod.status is None and not pod.throttled:
        read = "" if pod.throttle_ratio is None else f"Its ratio is {percent(pod.throttle_ratio)}. "
        return f"{read}Its daemon is too old to say whether throttling can be ruled out.{waits}"
    if pod.throttle_ratio is None:
        return f"It has no CPU limit, so it cannot be throttled.{waits}"
    ratio = pod.significant_throttle_ratio if pod.throttled else pod.throttle_ratio
    share = f"{percent(ratio or 0)} of its periods {_span(pod)}"
    if pod.throttled:
        return _throttled_verdict(pod, share)
    if pod.status == Status.TOO_EARLY:
        return f"It was throttled in {share}. It is too early to tell whether that matters.{waits}"
    fine = waits or " Nothing needs changing."
    if pod.throttle_ratio > pod.threshold:
        return f"It was throttled in {share}, but is nearly idle.{fine}"
    return f"It was throttled in {share}, within the threshold of {percent(pod.threshold)}.{fine}"


def _waiting(pod: Pod) -> str:
    if pod.cause == "contention" or any(each.noisy_neighbors for each in pod.containers):
        return " It does wait for a CPU behind other pods."
    share = max((each.waiting_share or 0 for each in pod.containers), default=0)
    if share < CONTENDED_FROM:
        return ""
    return (
        f" It waits for a CPU {percent(share)} of the time, but mostly while it uses more than its "
        "request, so no other pod is to blame. A higher request would shorten the wait."
    )


def _throttled_verdict(pod: Pod, share: str) -> str:
    muted, cgroup = " It is muted, so no alert fires." * pod.muted, pod.bottleneck
    if cgroup.limit_cores is None and not cgroup.limit_changed:
        return f"It was throttled in {share}. Its limit cannot be read: see the daemon's log."
    if pod.cause in (None, "contention"):
        since = ", and its limit has changed in that time" * cgroup.limit_changed
        return f"It was throttled in {share}{since}.{muted}"
    limit = f"The {cores(cgroup.limit_cores)} CPU limit of {_subject(cgroup.name)}"
    return f"{limit} was hit in {share}. Each time, all its threads were paused.{muted}"


def _span(pod: Pod) -> str:
    window = format_duration(round(pod.window_seconds))
    if pod.measured_seconds is None:
        return f"over at most the last {window}"
    if pod.measured_seconds < pod.window_seconds - 1:
        return f"over the {format_duration(round(pod.measured_seconds))} measured so far"
    return f"over the last {window}"


def _on_its_node(pod: Pod) -> Iterator[str]:
    facts = [f"Its QoS class is {pod.qos}."] if pod.qos else []
    if pod.eviction_exempt:
        facts.append("It is never evicted.")
    elif pod.eviction_rank:
        facts.append(f"Under memory pressure it is number {pod.eviction_rank} to be evicted.")
    if pod.cpu_contention_share is not None:
        facts.append(f"If all pods want CPU, it gets {percent(pod.cpu_contention_share)}.")
    if pod.oom_kills:
        facts.append(f"OOM kills: {pod.oom_kills}.")
    if facts:
        yield " ".join(facts)


def _line(cgroup: Cgroup) -> str:
    def bounds(request: str | None, limit: str | None) -> str:
        return f"request {request}, " * bool(request) + (f"limit {limit}" if limit else "no limit")

    cpu = [cores(value) if value else None for value in (cgroup.request_cores, cgroup.limit_cores)]
    if cgroup.throttle_ratio is not None or cgroup.unreadable:
        cpu[1] = cpu[1] or "unknown"
    used_cpu = "an unknown amount" if cgroup.usage_cores is None else cores(cgroup.usage_cores)
    line = f"Container {cgroup.name} uses {used_cpu} of CPU ({bounds(*cpu)})"
    if (used := cgroup.memory_working_set_bytes) is None:
        return f"{line}."
    amounts = cgroup.memory_request_bytes, cgroup.memory_limit_bytes
    memory = [memory_quantity(value) if value else None for value in amounts]
    return f"{line} and {memory_quantity(used)} of memory ({bounds(*memory)})."


def _drift(pod: Pod) -> Iterator[str]:
    for cgroup in pod.cgroups:
        for each in cgroup.drift:
            yield (
                f"Drift: {each.setting} of {_subject(cgroup.name)} is {each.actual}, "
                f"and its spec gives {each.expected}."
            )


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
