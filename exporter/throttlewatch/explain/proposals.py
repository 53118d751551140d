"""The workload's change, by `plan`'s own code, from its history or else from its replicas."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from throttlewatch.api.schema import Pod
from throttlewatch.explain.surroundings import Surroundings, key_of
from throttlewatch.history.demand import Demand
from throttlewatch.history.needs import Assessment
from throttlewatch.kube.model import pods
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.patch.kubectl import Kubectl
from throttlewatch.patch.managers import Manager, manager_of
from throttlewatch.plan.live import proposal_of
from throttlewatch.plan.planner import plan_of, proposals
from throttlewatch.plan.proposal import Proposal, Wishes
from throttlewatch.plan.result import WorkloadPlan
from throttlewatch.remedy.decision import millicores
from throttlewatch.rollout.forecast import Model
from throttlewatch.rollout.subject import Subject

_ROLES: Mapping[str | None, pods.Role] = {"init": "init", "sidecar": "sidecar"}


class Outcome(NamedTuple):
    """What `plan` makes of one workload."""

    plan: WorkloadPlan | None
    blocked: bool
    reasons: Mapping[str | None, str]  # why a container stays as it is


class Decision(NamedTuple):
    """The change that keeps limits, and the one that removes those that can go."""

    keep: Outcome
    remove: Outcome
    from_history: bool
    has_spec: bool  # without it, only the CPU values are known
    remarks: Sequence[str] = ()


def decided(
    replicas: Sequence[Pod], known: Surroundings, demand: Demand | None, past: bool
) -> Decision:
    """`replicas` has the worst first. With `past`, the workload may have been changed since."""
    key, remarks, running = key_of(replicas[0]), [], None
    if demand:
        # The other workloads count too: they may take the room that this one needs.
        found = [list(proposals(demand, known.setting, Wishes(w))) for w in ("keep", "remove")]
        if own := next((each for each in found[0] if each.workload.in_its_cluster == key), None):
            keep = _outcome(own, found[0], known)
            if keep.plan:
                removal = next(each for each in found[1] if each.workload == own.workload)
                return Decision(keep, _outcome(removal, [removal], known), True, bool(own.subject))
            running = own.running if past and own.running.containers else None
            remarks = [f"'plan' proposes nothing: {why}" for why in keep.reasons.values()]
    outcomes = []
    for wishes in (Wishes(), Wishes("remove")):
        proposal = _from_replicas(replicas, wishes, known, running)
        outcomes.append(_outcome(proposal, [proposal], known))
    return Decision(outcomes[0], outcomes[1], False, bool(proposal.subject), remarks)


def _outcome(own: Proposal, among: Sequence[Proposal], known: Surroundings) -> Outcome:
    plan = plan_of(among, known.setting)
    ours = (each for each in (*plan.changes, *plan.blocked) if each.workload == own.workload)
    change = next(ours, None)
    reasons = {e.container: e.reason for e in plan.unchanged if e.workload == own.workload}
    if own.wishes.limits == "remove":  # also of a container that gets a higher limit instead
        reasons |= {each.container: each.reason for each in own.unchanged(None)}
    return Outcome(change, any(each is change for each in plan.blocked), reasons)


def _from_replicas(
    replicas: Sequence[Pod], wishes: Wishes, known: Surroundings, running: pods.PodResources | None
) -> Proposal:
    key, (inventory, managers, options) = key_of(replicas[0]), known.setting[:3]
    subject = None
    if inventory and (spec := next((w for w in inventory.workloads if w.key == key), None)):
        subject = Subject(spec, Model(inventory), Kubectl(key.namespace, options), {})
    proposal = proposal_of(replicas, wishes, subject, managers.get(key) or _manager(known))
    needs = {n: _covering(each, n, replicas) for n, each in proposal.assessments.items()}
    running = running or _as_declared(proposal.running, replicas)
    return replace(proposal, assessments=needs, running=running)


def _manager(known: Surroundings) -> Manager | None:
    """For a user who may get the workload, but not list its kind."""
    metadata = known.workload["metadata"] if known.workload else {}
    return manager_of(metadata.get("labels") or {}, metadata.get("annotations") or {})


def _covering(assessment: Assessment, name: str | None, replicas: Sequence[Pod]) -> Assessment:
    """A replica that was resized in place is calm, and still needs more than the template has."""
    calm = (c for pod in replicas for c in pod.cgroups if c.name == name and not c.ways_out)
    required = max((millicores(each.required_limit_cores) or 0 for each in calm), default=0)
    need = assessment.need
    if not need.limit or required <= need.limit:
        return assessment
    return assessment._replace(need=need._replace(limit=required, is_step=False))


def _as_declared(running: pods.PodResources, replicas: Sequence[Pod]) -> pods.PodResources:
    """With its init containers as such, and with spec.resources where a fix has to move it."""
    first = replicas[0]
    roles = {each.name: each.role for each in first.containers}
    containers = tuple(
        replace(each, role=_ROLES.get(roles.get(each.name), "app"))
        for each in running.containers
        if roles.get(each.name) != "ephemeral"
    )
    fixes = [fix for pod in replicas for each in pod.containers for fix in each.ways_out]
    shared, own = running.resources, first.pod_cgroup
    if own and any(fix.pod_limit_cores or fix.pod_request_cores for fix in fixes):
        shared = pods.Resources(
            Amounts(millicores(own.request_cores), own.memory_request_bytes),
            Amounts(millicores(own.limit_cores), own.memory_limit_bytes),
        )
    return replace(running, containers=containers, resources=shared)
