"""PodDisruptionBudgets (PDBs) that stop a drain."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from throttlewatch.audit.checks.spread import counts_by_domain, path_of
from throttlewatch.audit.coverage import Coverage
from throttlewatch.audit.finding import Problem, Subject, counted, some
from throttlewatch.audit.parts import Spread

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
    if len(pdbs) > 1:
        yield Problem(
            "error",
            f"Its pods have several PodDisruptionBudgets "
            f"({some([each.pdb.metadata.name for each in pdbs])}), "
            "and the API evicts no pod that has more than one.",
            "Delete all but one, or narrow their selectors.",
        )
        return
    [covering] = pdbs
    if covering.needed >= covering.available:
        yield _allows_nothing(subject, covering)
    elif covering.ready <= covering.needed:
        yield from _used_up(subject, covering)


def _allows_nothing(subject: Subject, covering: Coverage) -> Problem:
    name = covering.pdb.metadata.name
    values = (None, 1) if covering.scalable else (covering.available - 1, None)
    change = dict(zip(("minAvailable", "maxUnavailable"), values, strict=True))
    advice = "Add a replica, or let" if covering.scalable else "With minAvailable as a count, let"
    return Problem(
        "error",
        f"PodDisruptionBudget {name} needs {covering.needed} of "
        f"{counted(covering.available, 'pod')} available, so it allows no eviction "
        "and a drain hangs.",
        f"{advice} one pod be unavailable.",
        subject.kubectl.patch("pdb", name, {"spec": change}, "--type=merge"),
    )


def _used_up(subject: Subject, covering: Coverage) -> Iterator[Problem]:
    name, own = covering.pdb.metadata.name, covering.pods[subject.workload]
    unready = [pod for pod in own if pod.spec.node_name and not pod.status.condition("Ready")]
    running = [pod for pod in unready if pod.status.phase == "Running"]
    names = some([pod.metadata.name for pod in unready])
    said = (
        f"Unready pods ({names}) use up PodDisruptionBudget {name}: it needs "
        f"{covering.needed} ready and has {covering.ready}, so no ready pod can be evicted."
    )
    if running and covering.pdb.spec.unhealthy_pod_eviction_policy != "AlwaysAllow":
        stuck = covering.ready < covering.needed
        change = {"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}}
        yield Problem(
            "error" if stuck else "warning",
            f"{said} {'Unready' if stuck else 'If one more fails, unready'} pods cannot be evicted "
            "either.",
            "Fix those pods, and let unready pods always be evicted.",
            subject.kubectl.patch("pdb", name, change, "--type=merge"),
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
    covering = pdbs[0]
    pdb, allowed = covering.pdb, max(1, covering.available - covering.needed)
    for spread in workload.spec.topology_spread_constraints:
        selector = spread.label_selector
        if not (spread.strict and selector and selector.selector.matches(workload.labels)):
            continue
        for node, cordoned, unplaceable in _drains(subject, spread):
            if unplaceable >= allowed:
                change: dict[str, object] = {path_of(workload, spread, "nodeTaintsPolicy"): "Honor"}
                if spread.min_domains > 1:
                    change[path_of(workload, spread, "minDomains")] = 1
                yield Problem(
                    "error" if cordoned else "warning",
                    f"{'Node' if cordoned else 'Once node'} {node} is cordoned, "
                    f"{'but ' * cordoned}its "
                    f"{spread.topology_key} still counts in the spread, so "
                    f"{counted(unplaceable, 'evicted pod')} "
                    f"cannot be placed. PodDisruptionBudget {pdb.metadata.name} then blocks "
                    "every further eviction.",
                    "Let the spread leave out cordoned nodes.",
                    subject.set(change),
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
    stuck = sum(
        not domains.open_nodes.get(domains.of_node.get(p.spec.node_name, "")) for p in workload.pods
    )
    used = sum(min(spread.max_skew, n) for name, n in counts.items() if domains.open_nodes[name])
    free = spread.max_skew * domains.open_count - used
    if domains.cordoned and domains.open_count:
        yield _Drain(
            domains.cordoned[0], True, (stuck if workload.pods else workload.replicas) - free
        )
    if domains.open_count < 2:
        return
    if not workload.pods:  # as in manifests: any domain with a single node will hold some
        sole = next((nodes[0] for nodes in domains.open_nodes.values() if len(nodes) == 1), None)
        if sole:
            yield _Drain(sole, False, workload.replicas - free + spread.max_skew)
    for node, own in Counter(pod.spec.node_name for pod in workload.pods).items():
        domain = domains.of_node.get(node, "")
        if domains.open_nodes.get(domain) == [node]:
            yield _Drain(node, False, own - free + max(0, spread.max_skew - counts[domain]))
