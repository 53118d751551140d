"""The workload's recommendations, from its history as `plan` has it, or else from its replicas."""

from collections.abc import Sequence
from typing import NamedTuple

from throttlewatch.api.schema import Pod
from throttlewatch.explain.surroundings import Surroundings
from throttlewatch.history.demand import Demand
from throttlewatch.history.needs import cases_in
from throttlewatch.patch.managers import manager_of
from throttlewatch.remedy.fleet import Case, recommend_together
from throttlewatch.remedy.live import evidence_now, needs_in, workload_in
from throttlewatch.remedy.recommend import Recommendation
from throttlewatch.remedy.room import Room
from throttlewatch.remedy.values import Options


class Recommended(NamedTuple):
    """The change that keeps limits, and the one that removes those that can go."""

    keep: Recommendation
    remove: Recommendation
    from_history: bool
    remarks: Sequence[str] = ()
    own: Case | None = None  # its history


def recommended(
    replicas: Sequence[Pod], known: Surroundings, demand: Demand | None, past: bool, as_plan: bool
) -> Recommended:
    """`replicas` has the worst first. With `past`, the workload may have been changed since.

    Unless `as_plan`, the values are from the replicas, and the history only tells what happened.
    """
    specs, workload = known.specs, workload_in(replicas)
    evidence = dict(evidence_now(map(needs_in, replicas)))
    cases = cases_in(demand, specs) if demand else []
    own = next((each for each in cases if each.workload.key.in_its_cluster == workload.key), None)
    remarks = []
    if own:
        for name in evidence.keys() & own.evidence.keys():
            evidence[name] = evidence[name]._replace(past=own.evidence[name].past)
    if own and as_plan:
        # The other workloads count too: they may take the room that this one needs.
        together = recommend_together(cases, specs, Options())
        keep = next(each for each in together if each.workload is own.workload)
        if keep.change:
            return Recommended(
                keep, own.recommended(specs, Options("remove"), Room()), True, (), own
            )
        # The present can add what Prometheus has not seen yet, but it overrules no refusal.
        for name in keep.reasons.keys() & evidence.keys():
            refusal = own.evidence[name].too_little_to_raise or evidence[name].too_little_to_raise
            evidence[name] = evidence[name]._replace(too_little_to_raise=refusal)
        remarks = [f"'plan' proposes nothing: {why}" for why in keep.reasons.values()]
        if past and (running := own.workload.running).containers:
            workload = workload._replace(values=running, running=running)
    if known.workload:  # for a user who may get the workload, but not list its kind
        metadata = known.workload["metadata"]
        manager = manager_of(metadata.get("labels") or {}, metadata.get("annotations") or {})
        workload = workload._replace(manager=manager)
    now = Case(specs.completed(workload), evidence, own.node_load if own else None)
    keep = now.recommended(specs, Options(), Room())
    return Recommended(keep, now.recommended(specs, Options("remove"), Room()), False, remarks, own)
