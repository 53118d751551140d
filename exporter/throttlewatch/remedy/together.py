"""One workload's evidence from several clusters that take their values from one file."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from throttlewatch.demand.policy import strictest
from throttlewatch.remedy.evidence import ContainerEvidence, Past, Peaks
from throttlewatch.remedy.fleet import Case

Number = TypeVar("Number", int, float)


def for_the_neediest(cases: Sequence[Case]) -> Case:
    """Under the neediest cluster's name. A value may come down only as far as all allow."""
    first = max(cases, key=lambda case: (_needed(case.evidence.values()), case.harm))
    names = dict.fromkeys(name for case in (first, *cases) for name in case.evidence)
    evidence = {
        name: _joined([case.evidence[name] for case in cases if name in case.evidence])
        for name in names
    }
    inherited = strictest(*(case.workload.inherited for case in cases))
    workload = first.workload._replace(inherited=inherited)
    return Case(workload, evidence, _highest(each.node_load for each in cases))


def _needed(every: Iterable[ContainerEvidence]) -> int:
    counted = (each.need for each in every if not each.too_little_to_raise)
    return max((each.ends_throttling or 0 for each in counted), default=0)


def _joined(every: Sequence[ContainerEvidence]) -> ContainerEvidence:
    first = max(every, key=lambda each: (_needed([each]), each.need.limit or 0))
    needs = [each.need for each in every]
    raised = [each.need for each in every if not each.too_little_to_raise] or [first.need]
    need = first.need._replace(
        limit=_highest([*(e.limit for e in raised), *(e.required_limit for e in needs)]),
        request=_highest(each.request for each in raised),
        saturated=any(each.saturated for each in needs),
        required_limit=_highest(each.required_limit for each in needs),
        unthrottled_limit=_highest(each.unthrottled_limit for each in needs),
        usage=_highest_if_known(each.usage for each in needs),
        memory_bytes=_highest_if_known(each.memory_bytes for each in needs),
        oom_killed_at=_highest(each.oom_killed_at for each in needs),
    )
    return first._replace(
        need=need,
        harm=sum(each.harm for each in every),
        too_little_to_lower=next(filter(None, (e.too_little_to_lower for e in every)), None),
        peaks=_joined_peaks([each.peaks for each in every]),
        past=_joined_past([each.past for each in (first, *every)]),
    )


def _joined_past(every: Sequence[Past]) -> Past:
    """The cluster with the longest run decides for a job."""
    runs = [each.runs for each in every if each.runs]
    return every[0]._replace(
        release=next(filter(None, (each.release for each in every)), None),
        lowering=next(filter(None, (each.lowering for each in every)), None),
        runs=max(runs, key=lambda each: each.longest.seconds if each.longest else 0, default=None),
    )


def _joined_peaks(every: Sequence[Peaks]) -> Peaks:
    starts = [each.start for each in every if each.start]
    longest = max(starts, key=lambda each: each.cpu_seconds, default=None)
    return Peaks(
        second=_highest_if_known(each.second for each in every),
        # One cluster's profiles do not speak for another's busiest second.
        profiled_second=min(each.profiled_second or 0 for each in every) or None,
        required=_highest(each.required for each in every),
        unthrottled=_highest(each.unthrottled for each in every),
        start=longest if len(starts) == len(every) else None,
        node_cpus=_highest(each.node_cpus for each in every),
    )


def _highest(values: Iterable[Number | None]) -> Number | None:
    return max((each for each in values if each is not None), default=None)


def _highest_if_known(values: Iterable[Number | None]) -> Number | None:
    every = list(values)
    return None if None in every else _highest(every)
