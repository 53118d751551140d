"""The one decision. Every output gives `recommend` what it knows, and presents the result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from throttlewatch.demand.policy import max_limit
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.remedy import autoscalers, ceiling, past, removal, running, support, warnings
from throttlewatch.remedy.cluster import Cluster, NotChecked, Obstacle, UnknownScaler
from throttlewatch.remedy.evidence import (
    CostlyRelease,
    Evidence,
    HarmfulLowering,
    Needs,
    Runs,
    Seen,
)
from throttlewatch.remedy.values import Options, new_values, without_higher_requests
from throttlewatch.remedy.workload import Workload
from throttlewatch.resources.change import Change

PEAKS = NotChecked("the peaks at other times", "they need the history in Prometheus")
CONFIDENCE = NotChecked("the new limit's margin", "no profile gives that limit with confidence")
RUNTIME = NotChecked("the runtime's settings", "they need the cluster or -f")
START = NotChecked("the start on a full node", "the daemons have not exported its CPU time")
RUN_TIME = NotChecked("whether its runs end in time as they are", "it needs their history")
NODE_LOAD = NotChecked("the nodes' headroom", "it needs their allocatable CPU in Prometheus")

_AT_THE_RATIO = "Its request is the lowest that the LimitRange's ratio allows."
_REQUEST_STAYS = "Its request stays, since a higher one is blocked."


@dataclass
class Recommendation:
    """A change, or the reasons for none. A change that is `blocked` must not be made as it is."""

    workload: Workload
    evidence: Evidence
    change: Change  # false where nothing changes
    reasons: dict[str | None, str]  # by container, why a value stays although it might change
    blocked: bool = False
    warnings: list[str] = field(default_factory=list)  # what blocks it comes first
    not_checked: list[NotChecked] = field(default_factory=list)
    capped: Sequence[str | None] = ()  # the containers that its max-limit gives less

    @property
    def more_requested(self) -> Amounts:
        """Over all replicas."""
        return Amounts(
            *(self.workload.replicas * (each or 0) for each in self.change.more_requested)
        )

    def seen(self, name: str | None) -> Seen | None:
        return self.evidence[name].seen if name in self.evidence else None

    def release_paid_for(self, name: str | None) -> CostlyRelease | None:
        own = self.evidence.get(name)
        return own.release_paid_by(*self.change.limits_of(name)) if own else None

    def runs(self, name: str | None) -> Runs | None:
        runs = self.evidence[name].past.runs if name in self.evidence else None
        return runs if runs and runs.container == name else None

    def lowering_undone(self, name: str | None) -> HarmfulLowering | None:
        own = self.evidence.get(name)
        return own.past.lowering if own and own.need.earlier else None

    def is_step(self, name: str | None) -> bool:
        """The container's demand is hidden, so its new limit is one to try."""
        own = self.evidence.get(name)
        return bool(own and own.need.is_step and own.need.limit == self.change.limits_of(name)[1])


def recommend(
    workload: Workload, evidence: Evidence, cluster: Cluster, options: Options
) -> Recommendation:
    if workload.overridden:
        nothing = workload.changed_to(workload.values)
        return Recommendation(workload, evidence, nothing, dict(workload.overridden))

    # 1. Keep only the needs that the evidence supports. Lowering takes more of it than raising.
    evidence = past.considered(workload, evidence)
    if unknown := _unknown_scaler(workload, cluster):
        why = unknown.why
        evidence = {n: each._replace(too_little_to_lower=why) for n, each in evidence.items()}
    needs, reasons = support.supported_needs(workload, evidence, options)
    reasons = past.memory_left_low(workload, evidence) | reasons

    # 2. Choose the limits that can go.
    removable: list[str | None] = []
    if options.limits == "remove":
        removable, kept = removal.choose(workload, evidence, needs, cluster)
        reasons |= kept

    # 3. Work out the values. A LimitRange may ask for a higher request beside the new limit.
    wanted = new_values(workload.values, needs, options, removable)
    wanted, capped = ceiling.within(workload.values, wanted, max_limit(workload.annotations))
    reasons |= capped
    allowed = wanted if wanted == workload.values else cluster.within_ratio(wanted)
    change = workload.changed_to(allowed)
    if not change:
        waiting = running.not_rolled_out(workload, evidence) if workload.spec else {}
        return Recommendation(workload, evidence, change, reasons | waiting)
    remarks = [] if allowed == wanted else [_AT_THE_RATIO]

    # 4. Check that it can be made. If it cannot, the new limits alone may do.
    obstacles = _obstacles(workload, evidence, change, cluster)
    if _blocking(obstacles) and (lesser := _with_present_requests(change)):
        remaining = _obstacles(workload, evidence, lesser, cluster)
        if not _blocking(remaining):
            remarks = [f"{_REQUEST_STAYS} {_blocking(obstacles)[0].message}"]
            change, obstacles = lesser, remaining
    blocking = _blocking(obstacles)

    # 5. An autoscaler's target is a share of the request, so it moves with the request.
    targets, about_scaling = autoscalers.rescaled(workload, change)
    change = replace(change, targets=targets)

    # 6. Say what to know before it is merged, and what could not be checked.
    said = [
        *map(str, blocking),
        *remarks,
        *warnings.of_change(workload, evidence, needs, change, reasons),
        *about_scaling,
        *autoscalers.overridden(workload, change),
    ]
    if not blocking:
        said += [*map(str, obstacles), *warnings.of_applying(workload, change)]
    not_checked = [*_not_checked(workload, evidence, needs, change, cluster)]
    return Recommendation(
        workload, evidence, change, reasons, bool(blocking), said, not_checked, [*capped]
    )


def _blocking(obstacles: Sequence[Obstacle]) -> list[Obstacle]:
    return [each for each in obstacles if each.blocks]


def _with_present_requests(change: Change) -> Change | None:
    """None where the pod would lose its QoS class by that."""
    lesser = replace(change, after=without_higher_requests(change.before, change.after))
    return lesser if lesser.qos == change.qos else None


def _unknown_scaler(workload: Workload, cluster: Cluster) -> UnknownScaler | None:
    if not workload.is_scalable:
        return None
    return cluster.unknown_scaler or autoscalers.owned_by_another(workload)


def _obstacles(
    workload: Workload, evidence: Evidence, change: Change, cluster: Cluster
) -> list[Obstacle]:
    found = [*support.limits_that_do_not_run(workload, evidence)]
    unknown = _unknown_scaler(workload, cluster) or autoscalers.unknown_share(workload, change)
    if change.changes_a_request and unknown:
        message = f"An autoscaler's target has to move with the request, but {unknown.why}."
        found.append(Obstacle(message, unknown.fix))
    return [*found, *cluster.obstacles(change)]


def _not_checked(
    workload: Workload, evidence: Evidence, needs: Needs, change: Change, cluster: Cluster
) -> Iterator[NotChecked]:
    yield from cluster.not_checked
    if not all(each.seen for each in evidence.values()):
        yield PEAKS
    raised = (each for each in evidence.values() if each.need.ends_throttling)
    if workload.key.is_job and any(each.past.runs is None for each in raised):
        yield RUN_TIME
    if any(needs[name].is_doubtful for name in change.names if name in needs):
        yield CONFIDENCE
    if any(change.lowers_request(n) and not evidence[n].peaks.start for n in evidence if n):
        yield START
    if any(map(change.removes_limit, change.names)):
        if workload.spec is None:
            yield RUNTIME
        if cluster.node_load is None:
            yield NODE_LOAD
