"""Limits that the history in Prometheus says will throttle."""

from collections.abc import Iterator, Mapping

from throttlewatch.demand.policy import MAX_DELAY_ANNOTATION
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.remedy.aims import delay_for
from throttlewatch.remedy.cluster import Cluster
from throttlewatch.remedy.fleet import Case
from throttlewatch.remedy.recommend import recommend
from throttlewatch.remedy.removal import whose
from throttlewatch.remedy.specs import with_spec
from throttlewatch.remedy.values import Options
from throttlewatch.rollout.subject import Problem, Subject
from throttlewatch.text import cpu_quantity, milliseconds, percent

ID = "limit-below-demand"
_FIX = "Raise or remove the limit. 'throttlewatch plan' gives the whole change."

Histories = Mapping[WorkloadKey, Case]


def limit_below_demand(subject: Subject, histories: Histories | None = None) -> Iterator[Problem]:
    """Of the limits that `plan` raises, those that would be throttled above the threshold."""
    if not (history := (histories or {}).get(subject.workload.key)):
        return
    workload = with_spec(history.workload, subject)
    found = recommend(workload, history.evidence, Cluster(), Options())
    raised = set(found.change.names)
    for name in (name for name in workload.values.values_by_name if name in history.evidence):
        level = workload.limited_at(name)
        limit, needed = found.change.limits_of(level)
        if level not in raised or not (limit and needed):
            continue
        if source := found.evidence[name].sized_by_runs:
            raised.remove(level)
            needs = f"{whose(level)} needs a CPU limit of {cpu_quantity(needed / 1000)}"
            yield Problem("error", f"{needs} for its runs to end in good time: {source}.", _FIX)
        elif (delay := delay_for(workload, history.evidence[name])) is not None:
            raised.remove(level)
            yield Problem(
                "error",
                f"{whose(level)} needs a CPU limit of {cpu_quantity(needed / 1000)} to delay work "
                f"by no more than {milliseconds(delay)}, as its {MAX_DELAY_ANNOTATION} asks.",
                _FIX,
            )
        elif predicted := history.evidence[name].throttling_under(limit):
            raised.remove(level)
            when = "as a next step" if found.is_step(level) else "at its peaks"
            yield Problem(
                "error",
                f"{whose(level)} needs a CPU limit of {cpu_quantity(needed / 1000)} {when}. "
                f"With {cpu_quantity(limit / 1000)} it would be throttled in about "
                f"{percent(predicted.ratio)} of its periods, which delays work by about "
                f"{milliseconds(predicted.delay_seconds)}.",
                _FIX,
            )
