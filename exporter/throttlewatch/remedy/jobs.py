"""Sizes a job's limit by its run time. docs/jobs.md has the rules."""

from collections.abc import Iterator
from typing import NamedTuple

from throttlewatch.demand.curve import round_up
from throttlewatch.demand.policy import MAX_DELAY_ANNOTATION, is_muted
from throttlewatch.demand.runs import JobRun
from throttlewatch.durations import rough_duration
from throttlewatch.remedy import aims
from throttlewatch.remedy.evidence import ContainerEvidence, Runs, millicores
from throttlewatch.remedy.workload import Workload
from throttlewatch.text import counted

FEWEST_RUNS = 3
_IN_GOOD_TIME, _AIM = 0.75, 0.5  # of the time that is allowed
_CUT_OFF = 0.9  # of its deadline, which also counts the time before its pod starts
_OF_THE_DELAY = 0.8
_WORTH_RAISING = 1.1


class Allowance(NamedTuple):
    """The longest that a run may take, and what says so."""

    seconds: float
    source: str
    aim: float  # for a run that needs a higher limit
    in_good_time: float
    is_a_delay: bool = False

    def is_exceeded_by(self, runs: Runs) -> bool:
        if self.is_a_delay:  # a longer run may only have more to do
            return bool(runs.longest and runs.longest.seconds > self.in_good_time)
        return runs.most_seconds > self.in_good_time


def allowances(workload: Workload, own: ContainerEvidence) -> Iterator[Allowance]:
    runs, spec = own.past.runs, workload.spec
    if not runs:
        return
    interval = (spec and spec.interval_seconds) or runs.interval_seconds
    for seconds, source in (
        (spec and spec.deadline_seconds, "its activeDeadlineSeconds allows {}"),
        (interval, "its schedule leaves {} between runs"),
    ):
        if seconds and not is_muted(workload.annotations):
            said = source.format(rough_duration(seconds))
            yield Allowance(seconds, said, _AIM * seconds, _IN_GOOD_TIME * seconds)
    if runs.longest and (delay := aims.delay_for(workload, own)) is not None:
        free = runs.longest.unthrottled_seconds
        said = f"its {MAX_DELAY_ANNOTATION} lets the limit add {rough_duration(delay)}"
        yield Allowance(free + delay, said, free + _OF_THE_DELAY * delay, free + delay, True)


def exceeded(workload: Workload, own: ContainerEvidence) -> list[Allowance]:
    """Those within which a run does not end in good time. One under way may be late already."""
    runs = own.past.runs
    return [e for e in allowances(workload, own) if runs and e.is_exceeded_by(runs)]


def sized(workload: Workload, name: str | None, own: ContainerEvidence) -> ContainerEvidence:
    """Where its runs are unknown, it is sized like a service."""
    if (runs := own.past.runs) is None:
        return own
    if name != runs.container:
        return _refused(own, "its runs lose more time to another limit")
    allowed, longest = list(allowances(workload, own)), runs.longest
    late = [each for each in allowed if longest and longest.seconds > each.in_good_time]
    if not late and (overdue := exceeded(workload, own)):
        return _refused(own, _overdue(runs, min(overdue)))
    if longest is None:
        return _refused(own, _too_few(workload, runs))
    if late:  # its runs may be too short to have counted as throttled
        own = own._replace(need=own.need._replace(throttled_at=millicores(longest.limit_cores)))
    if runs.number < _fewest(workload) and not is_cut_off(workload, longest):
        calm = longest.seconds <= _WORTH_RAISING * longest.unthrottled_seconds and not late
        return _refused(
            own, _in_time(workload, runs, allowed) if calm else _too_few(workload, runs)
        )
    if not (late and longest.limit_cores):
        return _refused(own, _in_time(workload, runs, allowed))
    limit = round_up(longest.limit_for(min(each.aim for each in late)))
    is_for_a_delay = any(each.is_a_delay for each in late)
    gains = is_for_a_delay or longest.seconds > _WORTH_RAISING * longest.seconds_at(limit)
    if limit < _WORTH_RAISING * longest.limit_cores or not gains:
        return _refused(
            own, f"a higher limit would gain little: {took(runs)}, and {late[0].source}"
        )
    # On a full node it gets only its request.
    request = min(limit, round_up(longest.cpu_seconds / longest.seconds_at(limit)))
    need = own.need._replace(
        limit=millicores(limit),
        ends_throttling=millicores(limit),
        request=millicores(request),
        is_step=False,
        is_doubtful=False,
    )
    return own._replace(need=need, too_little_to_raise=None, aim=None, sized_by_runs=late[0].source)


def is_cut_off(workload: Workload, run: JobRun) -> bool:
    deadline = workload.spec and workload.spec.deadline_seconds
    return bool(deadline and run.seconds >= _CUT_OFF * deadline)


def took(runs: Runs) -> str:
    assert runs.longest
    whose = "its run took" if runs.number == 1 else f"its {runs.number} runs took up to"
    length, paused = map(rough_duration, (runs.longest.seconds, runs.longest.paused_seconds))
    return f"{whose} {length}, of which {paused} throttled"


def _refused(own: ContainerEvidence, why: str) -> ContainerEvidence:
    need = own.need._replace(limit=None, ends_throttling=None, request=None, is_step=False)
    return own._replace(need=need, too_little_to_raise=why, aim=None)


def _fewest(workload: Workload) -> int:
    return FEWEST_RUNS if workload.key.kind == "CronJob" else 1


def _too_few(workload: Workload, runs: Runs) -> str:
    more = _fewest(workload) - runs.number
    seen = took(runs) if runs.longest else "no run was seen from its start to its end"
    needed = counted(more, "more run")
    return (
        f"it is too early to size it: {seen}. That needs {needed} under this limit within --since"
    )


def _overdue(runs: Runs, allowed: Allowance) -> str:
    return (
        f"a run is late: it has been going for {rough_duration(runs.under_way_seconds)}, and "
        f"{allowed.source}. Check that it makes progress. Its limit can be sized once it has ended"
    )


def _in_time(workload: Workload, runs: Runs, allowed: list[Allowance]) -> str:
    said = f"it needs no change: {took(runs)}"
    if allowed:
        said += f", and {min(allowed).source}"
    if workload.spec is None:
        return f"{said}. Whether it has a deadline is unknown without the cluster or -f"
    return said if allowed else f"{said}, and it has no deadline"
