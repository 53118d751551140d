"""The opening of a pull request's description, for a reviewer who has never heard of us."""

from collections.abc import Iterator, Sequence
from typing import Literal

from throttlewatch.durations import format_duration
from throttlewatch.plan import wording
from throttlewatch.remedy.recommend import Recommendation
from throttlewatch.remedy.run_words import runs_words
from throttlewatch.remedy.warnings import paying_for
from throttlewatch.resources.prices import Prices
from throttlewatch.text import counted, milliseconds, percent

Changes = Sequence[Recommendation]
_Effect = Literal[
    "raised",
    "tried",
    "step",
    "capped",
    "removed",
    "tightened",
    "request",
    "memory",
    "undone",
    "job",
]

_RAISING = {"raised", "tried", "step", "capped", "job"}
_THROTTLING = (
    "When a container reaches its CPU limit, Linux pauses it for up to 100 ms. This is called "
    "throttling. It makes requests slow, even when the average CPU usage is low."
)
_WHY: dict[_Effect, str] = {
    "raised": "A higher CPU limit for {}, since bursts of work do not fit under the present one. "
    "It covers the busiest replica at its peaks.",
    "tried": "A higher CPU limit for {}, which was tried on a running replica and ended its "
    "throttling.",
    "step": "A higher CPU limit to try for {}. The present one is used up all the time, so the "
    "real need is unknown.",
    "capped": "A higher CPU limit for {}, as far as the annotation throttlewatch/max-limit allows.",
    "undone": "The earlier values for {}, since lower ones did harm.",
    "job": "A higher CPU limit for {}, whose runs take too long for a deadline, a schedule or the "
    "allowed delay.",
    "removed": "No CPU limit for {}. The request covers the peak usage.",
    "tightened": "A lower or a first CPU limit for {}, which covers the peaks and the start.",
    "request": "Another CPU request for {}, to fit the usage.",
    "memory": "Other memory values for {}, to fit the usage.",
}
_RESULT: dict[_Effect, str] = {
    "raised": "The throttling of {} should end, or fall below the alert's threshold.",
    "tried": "The throttling of {} should end, as it did in the trial.",
    "step": "Less throttling for {}. If it does not end, the next plan proposes more.",
    "capped": "Less throttling for {}, but it may not end.",
    "undone": "With the earlier values, {} should run as before.",
    "job": "Shorter runs for {}. They may still be throttled, but should end in time.",
    "removed": "No more throttling for {}, unless the pod as a whole has a limit.",
    "tightened": "For {}, the new limit is sized to add no more than the allowed delay to the work "
    "that was seen.",
}
_RISK: dict[_Effect, str] = {
    "raised": "Callers may send more once replies come faster, so a second raise can be needed. "
    "What these workloads call may get more load too.",
    "tried": "A trial covers the load of its few minutes. A higher peak may need more. A "
    "container that uses whatever it gets will use its whole new limit.",
    "step": "A container that uses whatever it gets may use its whole new limit.",
    "removed": "Without a limit, a runaway loop can take all idle CPU of its node.",
    "tightened": "A peak that is not in this history would be throttled by a tighter limit.",
    "memory": "A pod that grows past its memory request is among the first to be evicted.",
}


def title(changes: Changes) -> str:
    if not changes:
        return "No change to CPU requests and limits"
    workloads = counted(len(changes), "workload")
    memory = " and memory" * wording.changes_memory(changes)
    if not memory and all(_RAISING & {*_effects(each)} for each in changes):
        paying = " (pays for a release)" * any(
            wording.pays_for_a_release(each, name) for each in changes for name in each.change.names
        )
        return f"Raise the CPU limits that slow down {workloads}{paying}"
    return f"Change the CPU{memory} requests and limits of {workloads}"


def slow_today(changes: Changes, since: str) -> str:
    throttled = [
        (each, name, seen)
        for each in changes
        for name in each.change.names
        if (seen := each.seen(name)) and seen.throttled_seconds
    ]
    if not throttled:
        return f"None of these workloads was throttled above its threshold in the last {since}."
    count = len({each.workload.key for each, _, _ in throttled})
    worst, name, seen = throttled[0]
    key = worst.workload.key
    revision = f", at revision {seen.revision}," if seen.revision else ""
    said = (
        f"{_THROTTLING} In the last {since}, that happened to {counted(count, 'workload')} here. "
        f"{key.kind or 'Pod'} {key.name} in namespace {key.namespace}{revision} was throttled"
    )
    if runs := worst.runs(name):
        return f"{said}. {runs_words(runs, worst.change.of(name)[1].limits.cores)}"
    said += (
        f" for {format_duration(seen.throttled_seconds)}, in up to "
        f"{percent(seen.peak_ratio or 0)} of its 100 ms periods."
    )
    if seen.delay_seconds:
        said += f" That added up to {milliseconds(seen.delay_seconds)} to its work."
    return said


def releases(changes: Changes) -> list[str]:
    """A reviewer should think of a rollback before reading on."""
    return [
        f"{each.workload.key.title}: {paying_for(release, name)}"
        for each in changes
        for name in each.change.names
        if (release := each.release_paid_for(name))
    ]


def why(changes: Changes) -> list[str]:
    return _counted(changes, _WHY)


def expected_result(changes: Changes) -> list[str]:
    return _counted(changes, _RESULT) or ["The workloads should be as fast as before."]


def cost(changes: Changes, prices: Prices) -> str:
    return (
        "A request reserves room on a node, and that is what you pay for. "
        f"A limit reserves nothing. {wording.requested(changes, prices)}"
    )


def risks(changes: Changes) -> Iterator[str]:
    yield "New values restart the pods, in each workload's usual rollout."
    effects = {effect for each in changes for effect in _effects(each)}
    yield from (said for effect, said in _RISK.items() if effect in effects)
    more = [each.change.more_requested.millicores or 0 for each in changes]
    if max(more) > 0:
        yield "A higher request needs room on a node. Without it, a new pod stays Pending."
    if min(more) < 0:
        yield "On a full node, a container gets no more than its request. Some requests are lower."
    if scaled := sum(bool(each.change.targets) for each in changes):
        yield (
            f"The autoscaler's target of {counted(scaled, 'workload')} changes with the request, "
            "so that it scales at the same usage as before. Merge both or neither."
        )
    if changed := sum(each.change.qos[0] != each.change.qos[1] for each in changes):
        yield (
            f"The QoS class of {counted(changed, 'workload')} changes, and with it the order in "
            "which pods are killed when a node runs out of memory."
        )


def _counted(changes: Changes, sentences: dict[_Effect, str]) -> list[str]:
    effects = [set(_effects(each)) for each in changes]
    counts = {effect: sum(effect in each for each in effects) for effect in sentences}
    return [sentences[e].format(counted(n, "workload")) for e, n in counts.items() if n]


def _effects(recommendation: Recommendation) -> Iterator[_Effect]:
    change = recommendation.change
    for name in change.names:
        old, new = change.limits_of(name)
        own = recommendation.evidence.get(name)
        if recommendation.lowering_undone(name):
            yield "undone"
            continue
        if change.removes_limit(name):
            yield "removed"
        elif own and own.sized_by_runs and new != old:
            yield "job"
        elif name in recommendation.capped and new != old:
            yield "capped"
        elif recommendation.is_step(name):
            yield "step"
        elif new != old and own and own.seen and own.seen.tried_limit_cores == (new or 0) / 1000:
            yield "tried"
        elif new and (new > old if old else own and own.need.ends_throttling):
            yield "raised"
        elif new != old:
            yield "tightened"
        before, after = (each.defaulted() for each in change.of(name))
        if before.requests.millicores != after.requests.millicores:
            yield "request"
        if [side.memory_bytes for side in before] != [side.memory_bytes for side in after]:
            yield "memory"
