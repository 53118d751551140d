"""PodDisruptionBudgets (PDBs) that stop a drain."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from throttlewatch.audit.checks.spread import counts_by_domain, path_of
from throttlewatch.manifests.podspec import Spread
from throttlewatch.rollout.pdbs import Coverage, Margin
from throttlewatch.rollout.subject import Problem, Severity, Subject
from throttlewatch.rollout.workload import Values, WorkloadSpec
from throttlewatch.text import counted, some

_STARTING_SECONDS = 120
_NOT_DRAINED = ("DaemonSet", "StaticPod", "CronJob")


class _Drain(NamedTuple):
    node: str
    cordoned: bool
    unplaceable: int  # evicted pods


def blocks_eviction(subject: Subject) -> Iterator[Problem]:
    workload = subject.workload
    pdbs = subject.inventory.pdbs.get(workload, [])
    if not pdbs or not workload.replicas or workload.kind in _NOT_DRAINED:
        return
    if shared := _overlapping(workload, pdbs):
        yield _several(shared)
        return
    for covering in pdbs:
        if not covering.now.evictions:
            yield _allows_nothing(subject, covering, covering.now)
            continue
        if not covering.scaled_down.evictions:
            yield _allows_nothing(subject, covering, covering.scaled_down)
        if covering.ready <= covering.now.needed:
            yield from _used_up(subject, covering)


def _overlapping(workload: WorkloadSpec, pdbs: Sequence[Coverage]) -> list[Coverage]:
    """The PDBs that select one pod together, be it one that exists or the next."""
    by_pod: dict[str | None, list[Coverage]] = defaultdict(list)
    for covering in pdbs:
        if workload in covering.by_template:
            by_pod[None].append(covering)
        for pod in covering.pods[workload]:
            by_pod[pod.metadata.name].append(covering)
    most = max(by_pod.values(), key=len, default=[])
    return most if len(most) > 1 else []


def _several(shared: Sequence[Coverage]) -> Problem:
    message = (
        "Its pods have several PodDisruptionBudgets "
        f"({some([each.pdb.metadata.name for each in shared])}), "
        "and the API evicts no pod that has more than one."
    )
    owners = [(each.pdb.metadata.name, owner) for each in shared if (owner := each.pdb.operator)]
    if len(owners) == 1:
        [(name, owner)] = owners
        advice = f"Keep only {name}, which {owner.kind} {owner.name} owns and would create again."
        return Problem("error", message, advice)
    advice = "Delete all but one, or narrow their selectors."
    return Problem("error", message, advice, owner=owners[0][1] if owners else None)


def _allows_nothing(subject: Subject, covering: Coverage, margin: Margin) -> Problem:
    workload, pdb = subject.workload, covering.pdb
    said = (
        f"PodDisruptionBudget {pdb.metadata.name} needs {margin.needed} of "
        f"{counted(margin.available, 'pod')} available, so it allows no eviction"
    )
    # Other values are taken of all the workload's pods, so they block by mistake.
    keeps_all = pdb.spec.max_unavailable in (0, "0%") or pdb.spec.min_available == "100%"
    if workload in covering.in_part and (keeps_all or margin.needed == margin.available):
        # Loosening it would let a drain evict the very pod that it is there to protect.
        names = some([pod.metadata.name for pod in covering.pods[workload]])
        return Problem(
            "info" if pdb.operator or workload.operator else "warning",
            f"{said}. It selects only some of the pods ({names}), as one for a primary does, "
            "and a drain waits until that role has moved.",
            "Switch over before a drain, unless an operator does so when the node is cordoned.",
            owner=pdb.operator,
        )
    severity: Severity = "error"
    more = "Add a replica"
    scaler = next((each.scaler for each in (workload, *covering.pods) if each.scaler), None)
    if scaler:
        more = f"Raise the minimum of {scaler.kind} {scaler.metadata.name}"
        if margin != covering.now:
            said = f"Once {scaler.kind} {scaler.metadata.name} has scaled down, {said}"
            severity = "warning" if workload.pods else "error"
    if pdb.spec.max_unavailable is not None or pdb.spec.min_available == "100%":
        advice = "Let one pod be unavailable."  # more replicas would not help
    else:
        advice = f"{more}, or let one pod be unavailable."
    if not covering.scalable:
        advice = "With minAvailable as a count, let one pod be unavailable."
    least = max(0, covering.scaled_down.available - 1)
    values = (None, 1) if covering.scalable else (least, None)
    change = dict(zip(("minAvailable", "maxUnavailable"), values, strict=True))
    command = subject.kubectl.patch("pdb", pdb.metadata.name, {"spec": change}, "--type=merge")
    return Problem(severity, f"{said} and a drain hangs.", advice, command, pdb.operator)


def _used_up(subject: Subject, covering: Coverage) -> Iterator[Problem]:
    name, own = covering.pdb.metadata.name, covering.pods[subject.workload]
    unready = [pod for pod in own if pod.spec.node_name and not pod.status.condition("Ready")]
    running = [pod for pod in unready if pod.status.phase == "Running"]
    names = some([pod.metadata.name for pod in unready])
    said = (
        f"Unready pods ({names}) use up PodDisruptionBudget {name}: it needs "
        f"{covering.now.needed} ready and has {covering.ready}, so no ready pod can be evicted."
    )
    if running and covering.pdb.spec.unhealthy_pod_eviction_policy != "AlwaysAllow":
        stuck = covering.ready < covering.now.needed
        change = {"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}}
        yield Problem(
            "error" if stuck else "warning",
            f"{said} {'Unready' if stuck else 'If one more fails, unready'} pods cannot be evicted "
            "either.",
            "Fix those pods, and let unready pods always be evicted.",
            subject.kubectl.patch("pdb", name, change, "--type=merge"),
            covering.pdb.operator,
        )
    elif any(
        pod.status.phase != "Running" and pod.older_than(_STARTING_SECONDS) for pod in unready
    ):
        yield Problem("warning", said, "See why they do not start, with kubectl describe pod.")


def drain_deadlock(subject: Subject) -> Iterator[Problem]:
    workload = subject.workload
    pdbs = subject.inventory.pdbs.get(workload)
    if not pdbs or workload.kind in (*_NOT_DRAINED, "Pod"):
        return
    covering = max(pdbs, key=lambda each: each.now.available)
    pdb, allowed = covering.pdb, max(1, covering.now.evictions)
    for spread in workload.spec.topology_spread_constraints:
        selector = spread.label_selector
        if not (spread.strict and selector and selector.selector.matches(workload.labels)):
            continue
        for node, cordoned, unplaceable in _drains(subject, spread):
            if unplaceable >= allowed:
                change: Values = {path_of(workload, spread, "nodeTaintsPolicy"): "Honor"}
                if spread.min_domains > 1:
                    change[path_of(workload, spread, "minDomains")] = 1
                when = "Node {} is cordoned, but" if cordoned else "Once node {} is cordoned,"
                yield Problem(
                    "error" if cordoned else "warning",
                    f"{when.format(node)} its {spread.topology_key} still counts in the spread, so "
                    f"{counted(unplaceable, 'evicted pod')} cannot be placed. "
                    f"PodDisruptionBudget {pdb.metadata.name} then blocks every further eviction.",
                    "Let the spread leave out cordoned nodes.",
                    subject.patch(change),
                )
                return


def _drains(subject: Subject, spread: Spread) -> Iterator[_Drain]:
    """Those that would leave a topology domain without a schedulable node."""
    workload, domains = subject.workload, subject.placement.domains(subject.workload, spread)
    counts = counts_by_domain(subject, spread, domains)
    honours = spread.node_taints_policy == "Honor"
    if honours and spread.min_domains < domains.open_count:
        return
    # An empty domain that counts holds every other to maxSkew pods.
    places = (domains.of_node(pod.spec.node_name) for pod in workload.pods)
    stuck = sum(domain is None or not domains.open_nodes[domain] for domain in places)
    used = sum(min(spread.max_skew, n) for name, n in counts.items() if domains.open_nodes[name])
    free = spread.max_skew * domains.open_count - used
    if domains.cordoned and domains.open_count:
        yield _Drain(
            domains.cordoned[0], True, (stuck if workload.pods else workload.replicas) - free
        )
    if domains.open_count < 2:
        return
    if not workload.pods:  # as in manifests: any domain with a single node will hold some
        sole = next(filter(None, map(domains.sole_node, domains.open_nodes)), None)
        if sole:
            yield _Drain(sole, False, workload.replicas - free + spread.max_skew)
    for node, own in Counter(pod.spec.node_name for pod in workload.pods).items():
        domain = domains.of_node(node)
        if domain is not None and domains.sole_node(domain) == node:
            yield _Drain(node, False, own - free + max(0, spread.max_skew - counts[domain]))
