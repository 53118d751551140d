"""What is known of each container's demand. Amounts are millicores and bytes."""

import math
from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from throttlewatch.demand.curve import Point
from throttlewatch.demand.policy import Policy
from throttlewatch.demand.prediction import Peak
from throttlewatch.demand.runs import JobRun
from throttlewatch.demand.startup import StartCost
from throttlewatch.kube.model.pods import Resources


class Need(NamedTuple):
    """What one container of a workload asks for, over the replicas and the time that were seen."""

    limit: int | None = None  # that covers its peaks
    request: int | None = None
    throttled_at: int | None = None  # the highest limit that throttled it
    ends_throttling: int | None = None  # the limit that would have; at most `limit`
    is_step: bool = False  # its demand was hidden, so the limit is one to try
    is_doubtful: bool = False  # no profile gives the limit with confidence
    saturated: bool = False
    only_at_starts: bool = False  # and those end in time
    waits: bool = False  # for a CPU, which a higher request ends
    required_limit: int | None = None  # at its peaks, throttled or not
    unthrottled_limit: int | None = None  # that would not throttle those peaks at all
    usage: int | None = None  # of the busiest replica, at its peak
    memory_bytes: int | None = None
    oom_killed_at: int | None = None  # the highest memory limit
    # The usage at which its autoscaler adds replicas. Under a limit below that, it never would.
    scales_at: int | None = None
    # How far each value is shown to be safe to come down. Without one, it stays.
    lowest_limit: int | None = None
    lowest_request: int | None = None
    lowest_memory_bytes: int | None = None
    earlier: Resources | None = None  # the values to put back, since lower ones did harm


class Peaks(NamedTuple):
    """The highest figures of a container in all of its history, outliers included, in cores."""

    second: float | None = None  # its usage in one second, outside its starts
    profiled_second: float | None = None  # the same, while it was profiled
    required: float | None = None
    unthrottled: float | None = None  # the limit that would not have throttled any profile
    start: StartCost | None = None
    node_cpus: float | None = None


class Aim(NamedTuple):
    """The threshold that is asked for, and what the daemons sized the required limit for."""

    threshold: float
    sized_for_threshold: float
    sized_for_delay: float | None = None


class Seen(NamedTuple):
    """The figures of a container's history. Times are Unix times."""

    observed_seconds: float
    most_replicas: int
    throttled_seconds: float
    peak_ratio: float | None
    delay_seconds: float | None  # the highest, at the 99th percentile
    cause: str | None
    required_limit_cores: float | None  # at its peaks
    odd_limit_cores: float | None  # a higher need that lasted too short a time to count
    new_version_at: float | None  # the time before it needed more, and is left out
    peak_usage_cores: float | None = None  # in one second
    startup_cpu_seconds: float | None = None  # or an upper bound
    tried_limit_cores: float | None = None  # ended the throttling of one replica in a trial
    revision: str | None = None  # that the figures of its throttling are from
    present_revision: str | None = None
    peak_revision: str | None = None  # an earlier one, if only that had the required limit


class CostlyRelease(NamedTuple):
    """A revision that uses more CPU than the one before. The usage is that of each pod."""

    revision: str
    previous_revision: str
    at: float
    usage_before_cores: float | None
    usage_after_cores: float | None
    is_certain: bool  # or more load may have come at the same time


class Trouble(StrEnum):
    """What can follow a change, the worst first."""

    OOM_KILLED = "oom_killed"
    RESTARTED = "restarted"
    THROTTLED = "began_throttling"
    WAITS = "began_waiting"


class HarmfulLowering(NamedTuple):
    """The values that came down, and what followed."""

    at: float
    trouble: Trouble
    before: Resources
    after: Resources
    was_guaranteed: bool = False


class Runs(NamedTuple):
    """The runs of a job that have ended under its present limit."""

    container: str | None  # whose limit paused them most
    number: int
    usual: JobRun | None = None
    longest: JobRun | None = None
    interval_seconds: int | None = None  # the least between two, by their names
    under_way_seconds: float = 0  # of the oldest run that has not ended

    @property
    def most_seconds(self) -> float:
        return max(self.under_way_seconds, self.longest.seconds if self.longest else 0)


class Past(NamedTuple):
    """What has happened to a container."""

    release: CostlyRelease | None = None
    lowering: HarmfulLowering | None = None
    runs: Runs | None = None
    saturated_under: float | None = None  # a lower limit, which it used up like the present one


class ContainerEvidence(NamedTuple):
    """One container's need, with what it rests on and the reasons not to act on it."""

    need: Need
    seen: Seen | None = None  # None where only the present is known
    harm: float = 0  # seconds throttled, each weighted by its delay
    too_little_to_raise: str | None = None
    too_little_to_lower: str | None = None
    last_limit: int | None = None  # tells what ran where it runs no more, as an init container
    peaks: Peaks = Peaks()
    aim: Aim | None = None
    past: Past = Past()
    sized_by_runs: str | None = None  # what a job's limit is raised for

    def release_paid_by(self, old_limit: int | None, limit: int | None) -> CostlyRelease | None:
        """Where it gets more CPU, and a release is why it needs that."""
        earlier = self.need.earlier and self.need.earlier.limits.millicores
        gets_more = old_limit is not None and (limit or math.inf) > (earlier or old_limit)
        return self.past.release if gets_more else None

    def throttling_under(self, limit: int) -> Point | None:
        """The ratio and the delay at its peaks, unless the ratio would be within the threshold."""
        need, seen, measured = self.need, self.seen, None
        if not (need.limit and seen):
            return None
        if need.throttled_at and seen.peak_ratio:
            measured = Point(need.throttled_at / 1000, seen.peak_ratio, seen.delay_seconds or 0)
        usage = need.usage / 1000 if need.usage else None
        predicted = Peak(need.limit / 1000, usage, measured).at(limit / 1000)
        return predicted if predicted.ratio > Policy().threshold else None


# By container, and under None for spec.resources.
Evidence = Mapping[str | None, ContainerEvidence]
Needs = Mapping[str | None, Need]


def millicores(cores: float | None) -> int | None:
    return math.ceil(round(cores * 1000, 3)) if cores else None
