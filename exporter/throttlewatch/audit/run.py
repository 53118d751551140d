"""Runs the checks on an inventory."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from throttlewatch.api import schema
from throttlewatch.audit.checks import CHECKS, demand
from throttlewatch.audit.finding import SEVERITIES, Advised, Check, Finding, NotChecked, adjusted
from throttlewatch.audit.gaps import gaps_of, unread
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.source import Skipped
from throttlewatch.patch.kubectl import Kubectl
from throttlewatch.rollout.forecast import Model
from throttlewatch.rollout.inventory import Inventory
from throttlewatch.rollout.subject import Problem, Subject
from throttlewatch.text import printable


class Result(NamedTuple):
    """The outcome of one audit."""

    findings: list[Finding]
    not_checked: list[NotChecked]
    workloads: int
    skipped: Sequence[Skipped] = ()
    partial_data: bool = False  # from Prometheus or the daemons; `not_checked` says what lacks


def run_checks(
    inventory: Inventory,
    ignored: Collection[str] = (),
    kubectl_options: Sequence[str] = (),
    advised: Advised | None = None,
    only: WorkloadKey | None = None,
    among: Collection[WorkloadKey] | None = None,
    lines: Mapping[WorkloadKey, int | None] | None = None,
    histories: demand.Histories | None = None,
) -> Result:
    """Workloads that are not `among` those given are context, and are not counted either."""
    gate = Check(demand.ID, partial(demand.limit_below_demand, histories=histories))
    wanted = [gate if each.id == gate.id else each for each in CHECKS if each.id not in ignored]
    checks = [check for check in wanted if not inventory.lacking.keys() & check.needs]
    not_checked = [
        *unread(inventory, wanted),
        *(each for each in gaps_of(inventory, only) if each.id not in ignored),
    ]
    model = Model(inventory)
    findings: list[Finding] = []
    workloads = [each for each in inventory.workloads if among is None or each.key in among]
    for workload in workloads:
        key = workload.key
        if only not in (None, key):
            continue
        kubectl, muted = Kubectl(workload.namespace, kubectl_options), workload.ignored
        subject = Subject(
            workload, model, kubectl, (advised or {}).get(key, {}), {*muted, *ignored}
        )
        line = (lines or {}).get(workload.source.key)
        for check in (check for check in checks if check.id not in muted):
            findings += (_finding(check, subject, problem, line) for problem in check.run(subject))
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    return Result(findings, not_checked, len(workloads))


def _finding(check: Check, subject: Subject, problem: Problem, line: int | None) -> Finding:
    problem = adjusted(subject, problem)
    key = subject.workload.key
    fix = "\n".join(printable(each) for each in (problem.advice, problem.command) if each)
    return Finding(
        check.id,
        problem.severity,
        key.namespace,
        key.kind,
        key.name,
        problem.message,
        fix,
        subject.workload.source.file,
        line,
    )


def advised_requests(pods: Iterable[schema.Pod]) -> Advised:
    """The highest request that any fix asks for."""
    found: dict[WorkloadKey, dict[str | None, int]] = {}
    for pod in pods:
        key = WorkloadKey("", pod.namespace, pod.workload_kind or "", pod.workload or "")
        for cgroup in pod.cgroups:
            for fix in cgroup.ways_out:
                own = found.setdefault(key, {})
                for name, cores in (
                    (cgroup.name, fix.request_cores),
                    (None, fix.pod_request_cores),
                ):
                    if cores:
                        own[name] = max(own.get(name, 0), round(cores * 1000))
    return found
