"""Recommendations as the fixes of each container, in the one order that every output shows."""

from collections.abc import Sequence
from typing import NamedTuple

from throttlewatch.api.schema import Fix
from throttlewatch.remedy.cluster import Cluster
from throttlewatch.remedy.evidence import Evidence
from throttlewatch.remedy.recommend import Recommendation, recommend
from throttlewatch.remedy.values import Options
from throttlewatch.remedy.workload import Workload

REMOVAL = "remove_limit"


class Offer(NamedTuple):
    """One recommendation, and what it does to each container that is in trouble."""

    recommendation: Recommendation
    fixes: dict[str | None, Fix]


def offers_now(workload: Workload, evidence: Evidence) -> list[Offer]:
    """For one who knows nothing of the cluster."""
    keep = recommend(workload, evidence, Cluster(), Options())
    return offers(keep, recommend(workload, evidence, Cluster(), Options("remove")))


def offers(keep: Recommendation, remove: Recommendation) -> list[Offer]:
    """First what `plan` proposes, and then the removal of the limits that it raises."""
    raised = {name: _fix(keep, name) for name in _own_changes(keep)}
    removed = {}
    for name in (name for name, fix in raised.items() if fix.action == "raise_limit"):
        if remove.change.removes_limit(name):
            removed[name] = _fix(remove, name)
        elif name in remove.reasons:
            removed[name] = Fix(action=REMOVAL, advised=False, refused_because=remove.reasons[name])
    return [each for each in (Offer(keep, raised), Offer(remove, removed)) if each.fixes]


def ways_out(found: Sequence[Offer], name: str | None) -> list[Fix]:
    return [each.fixes[name] for each in found if name in each.fixes]


def _own_changes(recommendation: Recommendation) -> list[str | None]:
    """Where spec.resources only follows the containers, it is a part of their fixes."""
    names, shared = recommendation.change.names, recommendation.evidence.get(None)
    if names == [None] or (shared and shared.need.throttled_at):
        return names
    return [name for name in names if name]


def _fix(recommendation: Recommendation, name: str | None) -> Fix:
    change, own = recommendation.change, recommendation.evidence.get(name)
    (old_limit, limit), (_, new) = change.limits_of(name), change.of(name)
    action = "raise_limit"
    if change.removes_limit(name):
        action = REMOVAL
    elif limit == old_limit or (own and own.need.waits and not own.need.ends_throttling):
        action = "raise_request"
    fix = Fix(
        action=action,
        request_cores=new.defaulted().requests.cores or None,
        limit_cores=new.limits.cores,
        limit_is_next_step=recommendation.is_step(name),
        qos_after=change.qos[1],
        advised=not recommendation.blocked,
        refused_because=recommendation.warnings[0] if recommendation.blocked else None,
        warnings=list(recommendation.warnings),
        not_checked=[each.what for each in recommendation.not_checked],
    )
    if name:
        before, after = change.of(None)
        if after.requests.cores != before.requests.cores:
            fix.pod_request_cores = after.requests.cores
        if after.limits.cores != before.limits.cores:
            fix.pod_limit_cores = after.limits.cores
        fix.removes_pod_limit = change.removes_limit(None)
    return fix
