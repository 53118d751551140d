"""What to know about a change before it is merged."""

import math
from collections.abc import Iterator, Mapping

from throttlewatch.api.words import subject
from throttlewatch.durations import format_duration, rough_duration
from throttlewatch.kube.model.trials import try_command
from throttlewatch.remedy import floors, jobs, runtimes
from throttlewatch.remedy.evidence import (
    ContainerEvidence,
    CostlyRelease,
    Evidence,
    Need,
    Needs,
    Peaks,
    Seen,
)
from throttlewatch.remedy.removal import pinnable, whose
from throttlewatch.remedy.workload import Workload
from throttlewatch.resources.change import Change
from throttlewatch.text import cpu_quantity, utc_minute

_NEARLY_A_DAY = 0.95 * 86400
_SLOW_START_SECONDS = 10.0


def of_change(
    workload: Workload,
    evidence: Evidence,
    needs: Needs,
    change: Change,
    reasons: Mapping[str | None, str],
) -> Iterator[str]:
    yield from _of_pod(change)
    for name in change.names:
        if name in reasons:
            yield reasons[name]
        if name in evidence:
            yield from _of_its_past(workload, name, change, evidence[name])
        seen = evidence[name].seen if name in evidence else None
        yield from _of_container(workload, name, change, needs.get(name, Need()), seen)
        yield from runtimes.warnings(workload, name, change)
        if name and name in evidence:
            yield from _of_a_lower_request(workload, name, change, evidence[name].peaks)


def of_applying(workload: Workload, change: Change) -> Iterator[str]:
    """For a change that gets a command."""
    if workload.manager:
        yield workload.manager.warning
    if workload.spec:
        yield from filter(None, [workload.spec.why_no_rollout])
        return
    if workload.is_scalable and change.more_requested.millicores:
        yield (
            "Its request changes, and its autoscaler is unknown. If an HPA or KEDA scales it by "
            "CPU utilization, its target has to change too. 'throttlewatch plan' does that, given "
            "the cluster or -f."
        )
    if any(map(change.removes_limit, change.names)):
        yield (
            "Its spec is unknown, so a LimitRange may put the limit back, a ResourceQuota may "
            "refuse its pods, or its runtime may size itself by the node."
        )


def _of_pod(change: Change) -> Iterator[str]:
    old, new = change.qos
    if old != new:
        yield f"Its QoS class changes from {old} to {new}."
    for name in sorted(pinnable(change.before) - pinnable(change.after)):
        yield (
            f"{whose(name)} is no longer Guaranteed with whole cores. On a node with the static "
            "CPU manager policy, it loses the CPUs that it has to itself."
        )
    if (kind := change.holder.kind) in ("Job", "Pod"):
        yield f"A {kind} that exists does not take these values. Delete it and create it again."


def _of_its_past(
    workload: Workload, name: str | None, change: Change, own: ContainerEvidence
) -> Iterator[str]:
    limit = change.limits_of(name)[1]
    if (release := own.release_paid_by(*change.limits_of(name))) is not None:
        yield paying_for(release, name)
    longest = own.past.runs and own.past.runs.longest
    if not (own.sized_by_runs and longest and limit):
        return
    if jobs.is_cut_off(workload, longest):
        yield "A run may have been ended by its deadline, so it may have more work than was seen."
    expected = longest.seconds_at(limit / 1000)
    for each in jobs.allowances(workload, own):
        if expected > each.seconds and own.sized_by_runs == each.source:
            yield f"A run would still take {rough_duration(expected)}, and {each.source}."


def paying_for(release: CostlyRelease, name: str | None) -> str:
    since = f"revision {release.revision} of {utc_minute(release.at)}"
    usage = ""
    if release.usage_before_cores and release.usage_after_cores:
        before, after = map(cpu_quantity, (release.usage_before_cores, release.usage_after_cores))
        usage = f" The usage of {subject(name)} went from {before} to {after} for each pod."
    if release.is_certain:
        said = f"This pays for a release: {since} uses more CPU than {release.previous_revision}."
    else:
        said = f"This may pay for a release: the throttling began after {since}, or with more load."
    return f"{said}{usage} Look at that release first: 'throttlewatch explain' shows the way back."


def _of_container(
    workload: Workload, name: str | None, change: Change, need: Need, seen: Seen | None
) -> Iterator[str]:
    who, (old, new) = whose(name), (each.limits for each in change.of(name))
    if need.is_step and new.millicores == need.limit:
        said = (
            f"{who} gets a next step, since its demand is hidden behind its limit. Look again "
            "once it has run with that."
        )
        command = try_command(workload.key, name, workload.kubectl_options)
        yield f"{said} A trial on one replica measures it sooner.\n{command}" if command else said
    if need.ends_throttling and not old.millicores:
        yield f"{who} has no limit in its spec, but its pods have one, perhaps from a LimitRange."
    if need.oom_killed_at and new.memory_bytes != old.memory_bytes and not need.earlier:
        yield f"{who} was OOM-killed, so its memory limit rises by half."
    tighter = new.millicores and new.millicores < (old.millicores or math.inf)
    if seen and tighter and not need.ends_throttling and seen.observed_seconds < _NEARLY_A_DAY:
        yield (
            f"{who} gets a tighter limit from only {format_duration(seen.observed_seconds)} "
            "of data, which may lack its daily peak."
        )


def _of_a_lower_request(
    workload: Workload, name: str, change: Change, peaks: Peaks
) -> Iterator[str]:
    if not (peaks.start and change.lowers_request(name)):
        return
    old, new = (each.defaulted().requests.cores or 0 for each in change.of(name))
    before, after = (floors.start_seconds_at(workload, name, peaks, each) for each in (old, new))
    if after > before + _SLOW_START_SECONDS:
        about = "about" if peaks.start.observed else "up to"
        unknown = "" if workload.spec else " It is unknown what its probes allow."
        yield (
            f"On a full node, container {name} gets only its request. Its start would then take "
            f"{about} {format_duration(round(after))}.{unknown}"
        )
