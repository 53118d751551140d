"""Topology spread constraints that do not do what they say."""

from collections import Counter
from collections.abc import Iterator

from throttlewatch.manifests.podspec import Spread
from throttlewatch.patch.change import Path
from throttlewatch.rollout.neighbors import narrowed
from throttlewatch.rollout.placement import Domains
from throttlewatch.rollout.subject import Problem, Subject
from throttlewatch.rollout.workload import Values, WorkloadSpec
from throttlewatch.text import counted, some


def label_missing(subject: Subject) -> Iterator[Problem]:
    workload = subject.workload
    for spread in workload.spec.topology_spread_constraints if workload.replicas else ():
        key = spread.topology_key
        if spread.strict and (lacking := subject.placement.without_label(workload, key)):
            everywhere = len(lacking) == subject.placement.eligible(workload, True).bit_count()
            nodes = f"{counted(len(lacking), 'eligible node')} ({some(lacking)})"
            effect = "its pods stay Pending" if everywhere else "its pods never go there"
            change: Values = {path_of(workload, spread, "whenUnsatisfiable"): "ScheduleAnyway"}
            if "min_domains" in spread.model_fields_set:  # the API allows it only if strict
                change[path_of(workload, spread, "minDomains")] = None
            yield Problem(
                "error" if everywhere else "warning",
                f"The label {key}, which its spread requires, is missing on "
                f"{'every eligible node' if everywhere else nodes}, so {effect}.",
                "Label those nodes all at once, or make the spread a preference.",
                subject.patch(change),
            )


def counts_old_pods(subject: Subject) -> Iterator[Problem]:
    if blind := _counting_old_pods(subject.workload):
        yield Problem(
            "warning" if any(each.strict for each in blind) else "info",
            f"Its spread over {some([each.topology_key for each in blind])} counts the old pods "
            "during a rollout, so the new ones can end up uneven.",
            "Count each revision by itself.",
            subject.patch(_by_revision(subject.workload)),
        )


def skewed(subject: Subject) -> Iterator[Problem]:
    workload = subject.workload
    revisions = {workload.revision_of(pod) for pod in workload.pods}
    if len(revisions) != 1 or workload.is_batch or workload.kind == "DaemonSet":
        return  # no pods, or a rollout is moving them
    for spread in workload.spec.topology_spread_constraints:
        domains = subject.placement.domains(workload, spread)
        found = counts_by_domain(subject, spread, domains)
        counts = {name: count for name, count in found.items() if domains.open_nodes[name]}
        if not counts:
            continue
        if len(counts) < domains.open_count:
            empty = next(n for n, nodes in domains.open_nodes.items() if nodes and n not in counts)
            counts[empty] = 0
        most, least = (pick(sorted(counts), key=counts.__getitem__) for pick in (max, min))
        if counts[most] - counts[least] <= spread.max_skew:
            continue
        command = None
        if change := _by_revision(workload):
            command = subject.patch(change)
        elif workload.kind in ("Deployment", "StatefulSet") and not workload.operator:
            command = subject.kubectl.line("rollout restart", workload.kind.lower(), workload.name)
        yield Problem(
            "warning" if spread.strict else "info",
            f"It has {counted(counts[most], 'pod')} in {spread.topology_key}={most} and "
            f"{counts[least]} in {least}, against a maxSkew of {spread.max_skew}. "
            "Nothing moves running pods back.",
            "Roll it out again, with each revision counted by itself."
            if change
            else "Replace its pods.",
            command,
        )
        return


def counts_by_domain(subject: Subject, spread: Spread, domains: Domains) -> Counter[str]:
    workload = subject.workload
    labels = workload.pods[-1].metadata.labels if workload.pods else workload.labels
    selector = narrowed(spread.label_selector, labels, spread.match_label_keys, [])
    if selector is None:
        return Counter()
    return subject.placement.counts(workload.namespace, selector, domains)


def path_of(workload: WorkloadSpec, spread: Spread, field: str) -> Path:
    spreads = workload.spec.topology_spread_constraints
    index = next(index for index, each in enumerate(spreads) if each is spread)
    return "topologySpreadConstraints", index, field


def _counting_old_pods(workload: WorkloadSpec) -> list[Spread]:
    if not workload.strategy or workload.strategy.type == "Recreate" or workload.replicas < 2:
        return []
    return [
        spread
        for spread in workload.spec.topology_spread_constraints
        if spread.label_selector
        and spread.label_selector.selector.matches(workload.labels)
        and workload.revision_label not in spread.match_label_keys
    ]


def _by_revision(workload: WorkloadSpec) -> Values:
    return {
        path_of(workload, spread, "matchLabelKeys"): [
            *spread.match_label_keys,
            workload.revision_label,
        ]
        for spread in _counting_old_pods(workload)
    }
