"""The lowest CPU limit and request that are shown to be safe. docs/plan.md has the method."""

import math
from typing import NamedTuple

from throttlewatch.demand.curve import round_up
from throttlewatch.demand.prediction import PERIOD_SECONDS, limit_for_burst
from throttlewatch.demand.profile import BUSY_CORES, MARGIN
from throttlewatch.demand.startup import STARTUP_SECONDS
from throttlewatch.durations import format_duration
from throttlewatch.remedy.evidence import Need, Peaks
from throttlewatch.remedy.runtimes import runtime
from throttlewatch.remedy.values import HEADROOM
from throttlewatch.remedy.workload import Workload
from throttlewatch.text import cpu_quantity, milliseconds

_LEAST_LIMIT_CORES = 0.1
# Reaching the minimum throttling rate takes 3% of the limit. A step of usage is two windows.
_IDLE_LIMIT_FACTOR = 2 / 0.03
_ALIKE = 1.25  # a second that used this much more than the profiles saw is still like theirs
_SAMPLES_OF_A_BURST = 2  # it may begin in one and end in the next


class Floor(NamedTuple):
    """The lowest safe value in cores, and what keeps it from being lower."""

    cores: float
    because: str

    @property
    def millicores(self) -> int | None:
        """None where no value is shown to be safe."""
        return round(1000 * round_up(self.cores)) if self.cores < math.inf else None


def usual_limit(need: Need, peaks: Peaks) -> float | None:
    """One that keeps it under the threshold. There is none while its demand was hidden."""
    usage = (need.usage or 0) / 1000
    least = max(_LEAST_LIMIT_CORES, HEADROOM * usage, HEADROOM * (need.scales_at or 0) / 1000)
    required = max(peaks.required or 0, (need.required_limit or 0) / 1000)
    throttled_at = 0 if need.only_at_starts else need.throttled_at or 0
    if required > throttled_at / 1000:
        return max(least, min(HEADROOM * required, peaks.unthrottled or math.inf))
    if need.usage is not None and usage < BUSY_CORES and not throttled_at:
        return max(least, usage * _IDLE_LIMIT_FACTOR)
    return None


def limit_floor(workload: Workload, name: str, need: Need, peaks: Peaks, delay: float) -> Floor:
    """`delay` is the most that the limit may add to any work."""
    if reason := _unseen_ending(workload, name):
        return Floor(math.inf, reason)
    if (usual := usual_limit(need, peaks)) is None:
        return Floor(math.inf, "it has no profile from which to size a limit")
    if peaks.second is None or peaks.start is None:
        reason = "the daemons have not exported its peak usage and its start for long enough"
        return Floor(math.inf, reason)
    if workload.runs_once:  # it is one piece of work, in which all delays add up
        delay = 0.0
    speed = _speed(workload, name, peaks)
    work = Floor(
        max(usual, _limit_for_work(need, peaks, speed, delay)),
        f"a lower one could delay its busiest second, which used {cpu_quantity(peaks.second)}, "
        f"by more than {milliseconds(delay)}",
    )
    start = _for_its_start(workload, name, peaks, share=0.5, delay=delay)
    if workload.spec is None and start.cores > work.cores:
        return Floor(math.inf, start.because)
    return max(work, start)


def request_floor(workload: Workload, name: str, peaks: Peaks, delay: float) -> Floor | None:
    """On a full node, a container gets only its request."""
    if reason := _unseen_ending(workload, name):
        return Floor(math.inf, reason)
    if workload.runs_once:  # its mean usage hides how fast it runs
        if peaks.second is None:
            return Floor(math.inf, "the daemons have not exported its peak usage for long enough")
        return Floor(peaks.second, f"it runs at {cpu_quantity(peaks.second)}")
    container = workload.container(name)
    if peaks.start and container and _deadline(workload, name):
        # Unless Ready tells when the start ends, it may yet wait after its work.
        share = 1.0 if container.readiness_probe or container.startup_probe else 0.5
        floor = _for_its_start(workload, name, peaks, share, delay)
        return floor._replace(because=f"it gets no more on a full node, and {floor.because}")
    return None


def start_seconds_at(workload: Workload, name: str, peaks: Peaks, cores: float) -> float:
    """How long its start takes if it gets that much CPU."""
    if peaks.start is None:
        return 0.0
    now = peaks.start.cpu_seconds / _speed(workload, name, peaks)
    return max(0.0, (peaks.start.wall_seconds or 0) - now) + peaks.start.cpu_seconds / cores


def _unseen_ending(workload: Workload, name: str) -> str | None:
    """What a container does after its last scrape is never seen."""
    if any(each.name == name and each.role == "init" for each in workload.values.containers):
        return "an init container holds up every start, and ends before all of its work is seen"
    if workload.spec and workload.spec.has_deadline:
        return "it has a deadline, and a run ends before all of its work is seen"
    own = workload.container(name)
    if own and workload.runs_once and (own.restarting_probe or own.readiness_probe):
        return "its run may count as its start, so its busiest second is unknown"
    if workload.spec is None and workload.runs_once:
        return "it may have a deadline, which only the cluster or -f would show"
    return None


def _speed(workload: Workload, name: str, peaks: Peaks) -> float:
    """The most CPU that it can have had. Its number of threads may be anything up to that."""
    limit = workload.running_limit(name) or workload.running_limit(None) or math.inf
    threads = runtime(workload, name).go_threads
    return min(limit / 1000, peaks.node_cpus or math.inf, threads.value if threads else math.inf)


def _deadline(workload: Workload, name: str) -> tuple[int, str] | None:
    """By its own probe, or else by that of a container which may be waiting for it."""
    own = workload.container(name)
    others = workload.spec.spec.lasting_containers if workload.spec else []
    found = []
    for each in [own] if own and own.restarting_probe else others:
        if each.restarting_probe:
            kind, probe = each.restarting_probe
            whose = f"its {kind}" if each is own else f"the {kind} of container {each.name}"
            if (seconds := probe.last_chance_seconds) is None:
                found.append((0, f"the times of {whose} are not numbers"))
            else:
                found.append((seconds, f"{whose} can end it after {format_duration(seconds)}"))
    return min(found, default=None)


def _limit_for_work(need: Need, peaks: Peaks, speed: float, delay: float) -> float:
    second, required = peaks.second or 0.0, peaks.required or 0.0
    unthrottled = peaks.unthrottled or HEADROOM * required
    profiled = peaks.profiled_second or ((need.usage or 0) / 1000 if required else 0.0)
    limit = 0.0
    if profiled and unthrottled:
        unthrottled *= max(1.0, min(_ALIKE, second / profiled))
        # Just below that limit, a burst on many threads already waits for a whole period.
        work = _SAMPLES_OF_A_BURST * max(second, profiled)
        limit = limit_for_burst(work, unthrottled, max(0.0, delay - PERIOD_SECONDS))
    if (unseen := _SAMPLES_OF_A_BURST * (second - _ALIKE * profiled)) > 0:
        work = unseen + unthrottled * PERIOD_SECONDS
        limit = max(limit, min(work / PERIOD_SECONDS, limit_for_burst(work, speed, delay)))
    return max(limit, MARGIN * second)


def _for_its_start(
    workload: Workload, name: str, peaks: Peaks, share: float, delay: float
) -> Floor:
    """The start has to end within `share` of what its probes allow, or hardly later than now."""
    assert peaks.start
    (work, wall, observed, _), speed = peaks.start, _speed(workload, name, peaks)
    allowed, deadline = STARTUP_SECONDS, "it should not take over a minute"
    if workload.spec is None:
        allowed, deadline = 0, "only the cluster or -f would show what its probes allow"
    elif by_a_probe := _deadline(workload, name):
        allowed, deadline = by_a_probe
    room = max(delay, share * allowed - max(wall or 0.0, work / speed))
    needs = f"its start needs {milliseconds(work)} of CPU time, and {deadline}"
    if not observed:
        unseen = "it was not observed, so restart a pod to have it measured"
        needs = f"its start may need {milliseconds(work)} of CPU time ({unseen}), and {deadline}"
    cores = min(work / PERIOD_SECONDS, limit_for_burst(work, speed, room))
    return Floor(MARGIN * cores, needs)
