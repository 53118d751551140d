"""Disruption budgets that stop a drain."""

from collections import Counter
from collections.abc import Iterator, Sequence

from throttlewatch.audit.checks.spread import counts_by_domain, path_of
from throttlewatch.audit.finding import Problem, Subject, counted, some
from throttlewatch.audit.objects import Budget, Spread, scaled
from throttlewatch.audit.workload import Workload

_NOT_DRAINED = ("DaemonSet", "StaticPod", "CronJob")


def blocks_eviction(subject: Subject) -> Iterator[Problem]:
    workload = subject.workload
    budgets = subject.inventory.budgets.get(workload, [])
    if not budgets or not workload.replicas or workload.kind in _NOT_DRAINED:
        return
    if len(budgets) > 1:
        yield Problem(
            "error",
            f"Its pods have several budgets ({some([each.metadata.name for each, _ in budgets])}), "
            "and the API evicts no pod that has more than one.",
            "Delete all but one, or narrow their selectors.",
        )
        return
    [(budget, covered)] = budgets
    name, expected = budget.metadata.name, sum(each.replicas for each in covered)
    needed = _needed(budget, covered)
    if needed >= expected:
        # Only a controller with a scale tells the budget how many pods to expect.
        scalable = all(each.kind not in ("Pod", "Job") for each in covered)
        values = (None, 1) if scalable else (expected - 1, None)
        change = dict(zip(("minAvailable", "maxUnavailable"), values, strict=True))
        yield Problem(
            "error",
            f"Budget {name} needs {needed} of {counted(expected, 'pod')} available, so it allows "
            f"no "
            "eviction and a drain hangs.",
            "Add a replica, or let one pod be unavailable."
            if scalable
            else "Let one pod be unavailable.",
            subject.kubectl.patch("pdb", name, {"spec": change}, "--type=merge"),
        )
        return
    unready = [
        p for p in workload.pods if p.status.phase == "Running" and not p.status.condition("Ready")
    ]
    if not unready or budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow":
        return
    ready = sum(bool(pod.status.condition("Ready")) for each in covered for pod in each.pods)
    if ready <= needed:
        which = (
            "not even an unready one"
            if ready < needed
            else "and if one more fails, not even an unready one"
        )
        change_policy = {"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}}
        yield Problem(
            "error" if ready < needed else "warning",
            f"Unready pods use up budget {name}: it needs {needed} ready and has {ready}. No "
            f"ready pod "
            f"can be evicted, {which} ({some([pod.metadata.name for pod in unready])}).",
            "Mend those pods, and let unready pods always be evicted.",
            subject.kubectl.patch("pdb", name, change_policy, "--type=merge"),
        )


def drain_deadlock(subject: Subject) -> Iterator[Problem]:
    workload = subject.workload
    budgets = subject.inventory.budgets.get(workload)
    if not budgets or workload.kind in (*_NOT_DRAINED, "Pod"):
        return
    budget, covered = budgets[0]
    for spread in workload.spec.topology_spread_constraints:
        selector = spread.label_selector
        if not (spread.strict and selector and selector.selector.matches(workload.labels)):
            continue
        allowed = max(1, sum(each.replicas for each in covered) - _needed(budget, covered))
        for node, cordoned, homeless in _drains(subject, spread):
            if homeless >= allowed:
                change: dict[str, object] = {path_of(workload, spread, "nodeTaintsPolicy"): "Honor"}
                if spread.min_domains > 1:
                    change[path_of(workload, spread, "minDomains")] = 1
                yield Problem(
                    "error" if cordoned else "warning",
                    f"{'Node' if cordoned else 'Once node'} {node} is cordoned, "
                    f"{'but ' * cordoned}its "
                    f"{spread.topology_key} still counts in the spread, so "
                    f"{counted(homeless, 'evicted pod')} "
                    f"cannot be placed. Budget {budget.metadata.name} then blocks every further "
                    f"eviction.",
                    "Let the spread leave out cordoned nodes.",
                    subject.set(change),
                )
                return


def _drains(subject: Subject, spread: Spread) -> Iterator[tuple[str, bool, int]]:
    """Nodes whose drain closes a domain: whether it has begun, and the pods with nowhere to go."""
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
        yield domains.cordoned[0], True, (stuck if workload.pods else workload.replicas) - free
    if domains.open_count < 2:
        return
    if not workload.pods:  # as in manifests: any domain with a single node will hold some
        sole = next((nodes[0] for nodes in domains.open_nodes.values() if len(nodes) == 1), None)
        if sole:
            yield sole, False, workload.replicas - free + spread.max_skew
    for node, own in Counter(pod.spec.node_name for pod in workload.pods).items():
        domain = domains.of_node.get(node, "")
        if domains.open_nodes.get(domain) == [node]:
            yield node, False, own - free + max(0, spread.max_skew - counts[domain])


def _needed(budget: Budget, covered: Sequence[Workload]) -> int:
    """Both shares round up."""
    expected, spec = sum(each.replicas for each in covered), budget.spec
    if spec.max_unavailable is not None:
        return max(0, expected - scaled(spec.max_unavailable, expected, round_up=True))
    return scaled(spec.min_available or 0, expected, round_up=True)
