"""The verdict on a workload's latest requests and limits, whichever way they moved. No I/O."""

import math
import statistics
from collections.abc import Sequence

from throttlewatch.demand.policy import ENOUGH_SECONDS
from throttlewatch.history.revisions.releases import SPAN_SECONDS, costly_release
from throttlewatch.history.revisions.replicas import Kind, ReplicaHistory
from throttlewatch.history.revisions.steps import common
from throttlewatch.history.revisions.values import (
    Aftermath,
    Harm,
    ValueChange,
    in_force,
    latest_changes,
    value_changes,
)
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.remedy.evidence import Trouble
from throttlewatch.report.outcomes import BEFORE_SECONDS, Figures, Outcome, Verdict


def judge_values(
    history: ReplicaHistory, harms: Sequence[Harm], of_a_raise: Verdict | None
) -> Verdict | None:
    """`of_a_raise` is the verdict on a limit that had throttled it. Later crashes overrule it."""
    if not (changes := latest_changes(history)):
        return of_a_raise
    harmful = in_force(history, harms)
    whole = {each.change[:2]: each.change for each in reversed(harmful)}
    changes = [whole.get(each[:2], each) for each in changes]
    troubles = [Harm(c, each) for c in changes for each in Aftermath(history, c).troubles()]
    lowered = {each.kind for each in changes if each.is_lowering}
    if of_a_raise and "cpu_limit" not in lowered:
        troubles = [each for each in troubles if each.trouble is not Trouble.THROTTLED]
    if of_a_raise and "cpu_request" not in lowered:  # its throttling hid any earlier waits
        troubles = [each for each in troubles if each.trouble is not Trouble.WAITS]
    worst = min(harmful or troubles, key=lambda e: list(Trouble).index(e.trouble), default=None)
    change = worst.change if worst else changes[-1]
    if of_a_raise and not worst:
        change = next((c for c in changes if c.container == of_a_raise.container), change)
    before, after = _figures(history, change, changes)
    verdict = Verdict(
        change.container, history.steps.ends[change.step], before, after, Outcome.NO_HARM
    )
    if worst:
        verdict = verdict._replace(outcome=Outcome(worst.trouble.value), did_harm=bool(harmful))
    elif of_a_raise:
        verdict = _with_memory(of_a_raise, before, after)
    elif Aftermath(history, change).is_throttled:
        verdict = verdict._replace(outcome=Outcome.STILL_THROTTLED)
    elif after.ratio and costly_release(history, change.container, history.life[-1]):
        verdict = verdict._replace(outcome=Outcome.RELEASE_FOLLOWED)
    elif _is_too_early(history, change):
        verdict = verdict._replace(outcome=Outcome.TOO_EARLY)
    since = [Aftermath(history, c) for c in {c.container: c for c in (*changes, change)}.values()]
    return verdict._replace(
        restarts=sum(each.restarts for each in since),
        oom_kills=sum(each.oom_kills for each in since),
        more_requested=_more_requested(history),
        values=[(history.steps.ends[each.step], each) for each in changes],
        seen_seconds=_seen_seconds(history, change),
    )


def _with_memory(verdict: Verdict, before: Figures, after: Figures) -> Verdict:
    def completed(own: Figures, other: Figures) -> Figures:
        return own._replace(
            memory_request_bytes=other.memory_request_bytes,
            memory_limit_bytes=other.memory_limit_bytes,
            revision=other.revision,
        )

    return verdict._replace(
        before=completed(verdict.before, before), after=completed(verdict.after, after)
    )


def _is_too_early(history: ReplicaHistory, change: ValueChange) -> bool:
    setting, last = (change.container, change.kind), history.life[-1]
    alive = history.alive(range(last, last + 1))
    if any(each.value(setting, last) == change.before for each in alive):
        return True
    enough = 2 * min(ENOUGH_SECONDS, history.window)
    return not history.is_job and _seen_seconds(history, change) < enough


def _seen_seconds(history: ReplicaHistory, change: ValueChange) -> float:
    """A job has no pod between its runs."""
    steps = (step for step in change.life[1:] if history.is_job or step in history.seen)
    return sum(history.steps.lengths[step] for step in steps)


def _figures(
    history: ReplicaHistory, change: ValueChange, changes: Sequence[ValueChange]
) -> tuple[Figures, Figures]:
    steps, name, present = history.steps, change.container, history.present
    now = {each: present.value(each, history.life[-1]) for each in present.values}
    then = now | {(each.container, each.kind): each.before for each in changes}
    last_old = max(step for step in history.newest if step < change.step)
    earlier = common(steps.before(last_old + 1, BEFORE_SECONDS), history.life)

    def side(values: dict[tuple[str, Kind], float | None], own: range, is_new: bool) -> Figures:
        def of(kind: Kind) -> float | None:
            value = values.get((name, kind))
            return value if value and value < math.inf else None

        throttled = [
            (each.ratio_of(name, step), each.delay.get(step, 0))
            for each in history.alive(own)
            for step in each.throttled_outside_starts(name)
            if step in own
            if not is_new or each.value((name, change.kind), step) != change.before
        ]
        requests = [value or 0 for (_, kind), value in values.items() if kind == "cpu_request"]
        replicas = _replicas(history, own)
        return Figures(
            round(max((ratio for ratio, _ in throttled), default=0), 4),
            round(max((delay for _, delay in throttled), default=0), 4) or None,
            of("cpu_request"),
            of("cpu_limit"),
            round(replicas * sum(requests), 3) if requests else None,
            replicas,
            round(of("memory_request") or 0) or None,
            round(of("memory_limit") or 0) or None,
            history.newest[own[-1]].revision or None,
        )

    return side(then, earlier, False), side(now, change.life, True)


def _replicas(history: ReplicaHistory, steps: range) -> int:
    """At the end of that time. A step with a rollout holds old pods and new ones."""
    seconds = min(SPAN_SECONDS, history.steps.seconds(steps) / 2)
    lately = history.steps.before(steps.stop, seconds)
    return statistics.median_low(filter(None, map(history.counts.__getitem__, lately)))


def _more_requested(history: ReplicaHistory) -> Amounts:
    """Over all of --since. Fewer replicas are no saving, and more of them take from one."""
    changes, present = value_changes(history), history.present
    replicas = _replicas(history, changes[-1].life)

    def more(kind: Kind) -> float:
        own = [each for each in changes if each.kind == kind]
        if (for_each := sum(each.after - each.before for each in own)) >= 0:
            return replicas * for_each
        settings = (each for each in present.values if each[1] == kind)
        now = sum(present.value(each, history.life[-1]) or 0 for each in settings)
        last_old = max(step for step in history.newest if step < own[0].step)
        earlier = min(replicas, _replicas(history, range(history.life.start, last_old + 1)))
        return min(0, replicas * now - earlier * (now - for_each))

    return Amounts(round(1000 * more("cpu_request")), round(more("memory_request")))
