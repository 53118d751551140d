"""Everything that `explain` says of one pod. docs/commands.md describes it as JSON."""

import functools
from collections.abc import Awaitable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from throttlewatch.api.schema import Cgroup, Fix, Pod
from throttlewatch.audit import verdicts
from throttlewatch.audit.finding import Finding, Subject
from throttlewatch.audit.forecast import Model
from throttlewatch.audit.live import read_cluster
from throttlewatch.audit.objects import ObjectKey
from throttlewatch.audit.run import advised_requests, run_checks
from throttlewatch.edit import commands
from throttlewatch.edit.kubectl import PATCHABLE, Kubectl
from throttlewatch.explain.coincidences import coincidences
from throttlewatch.kube.client import ApiError
from throttlewatch.kube.cluster import Cluster, resource_path
from throttlewatch.kube.pods import Json
from throttlewatch.resources.change import CpuChange

T = TypeVar("T")

_SOURCES = {"meta.helm.sh/release-name": "Helm", "argocd.argoproj.io/tracking-id": "Argo CD"}
_MOST_NODES = 100  # beyond that, reading every pod would keep the user waiting
_FOR_EACH_FIX = ("admission-refused", "surge-blocked")
_ON_DELETE = "The running pods keep the old values until you delete them."


class ExplainedFix(NamedTuple):
    """A fix with its commands, and what the cluster will make of it."""

    fix: Fix
    container: str | None
    workload_command: str | None
    resize_command: str | None
    notes: list[str]
    warnings: list[str]


class Explanation(NamedTuple):
    """Everything that `explain` says of one pod."""

    pod: Pod
    fixes: list[ExplainedFix]
    coincidences: list[str]
    findings: list[Finding]
    not_checked: list[str]

    def document(self) -> Json:
        fixes = [each._asdict() for each in self.fixes]
        return {
            "pod": self.pod,
            "ways_out": [vars(each.pop("fix")) | each for each in fixes],
            "coincidences": self.coincidences,
            "findings": [finding._asdict() for finding in self.findings],
            "not_checked": self.not_checked,
        }


@dataclass
class Surroundings:
    """What only the cluster knows."""

    workload: Json | None = None
    events: list[Json] = field(default_factory=list)
    subject: Subject | None = None
    not_checked: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    kubectl_options: Sequence[str] = ()


async def surroundings(cluster: Cluster, pod: Pod) -> Surroundings:
    known = Surroundings(kubectl_options=cluster.kubeconfig.kubectl_options)

    async def allowed(what: str, request: Awaitable[T]) -> T | None:
        try:
            return await request
        except ApiError as error:
            known.not_checked.append(f"{what}: {'no permission' if error.status == 403 else error}")
            return None

    namespace, mine = pod.namespace, f"involvedObject.uid={pod.uid}"
    events = cluster.all(resource_path("events", namespace), fieldSelector=mine)
    known.events = await allowed("Events", events) or []
    if pod.workload_kind in PATCHABLE:
        path = resource_path(PATCHABLE[pod.workload_kind].resource, namespace, pod.workload)
        known.workload = await allowed(f"its {pod.workload_kind}", cluster.get(path))
    known.not_checked.sort()
    if not any(cgroup.ways_out for cgroup in pod.cgroups):
        return known
    reading = read_cluster(cluster, namespace, most_nodes=_MOST_NODES)
    if inventory := await allowed("admission and the rollout", reading):
        key = ObjectKey(namespace, pod.workload_kind or "", pod.workload or "")
        options = known.kubectl_options
        result = run_checks(inventory, (), options, advised_requests([pod]), only=key)
        known.findings = [each for each in result.findings if each.id not in _FOR_EACH_FIX]
        if workload := next((each for each in inventory.workloads if each.key == key), None):
            known.subject = Subject(workload, Model(inventory), Kubectl(namespace, options), {})
        else:
            known.not_checked.append("admission and the rollout: its workload could not be read")
        if result.not_checked:
            checks = ", ".join(dict.fromkeys(each.id for each in result.not_checked))
            known.not_checked.append(f"the rollout ({checks}): {result.not_checked[0].reason}")
    return known


def explanation(pod: Pod, known: Surroundings | None = None) -> Explanation:
    known = known or Surroundings(
        not_checked=["Events, admission and the rollout: they need the cluster"]
    )
    worst_first = sorted(pod.cgroups, key=lambda cgroup: cgroup is not pod.bottleneck)
    return Explanation(
        pod=pod,
        fixes=[_fix(pod, c, fix, known) for c in worst_first for fix in c.ways_out],
        coincidences=coincidences(pod, known.events),
        findings=known.findings,
        not_checked=known.not_checked,
    )


def _fix(pod: Pod, cgroup: Cgroup, fix: Fix, known: Surroundings) -> ExplainedFix:
    command = commands.workload_command(pod, cgroup, fix, known.kubectl_options)
    notes = [] if command else [commands.instead_of_a_command(pod)]
    warnings = []
    if command and (workload := known.workload):
        path = PATCHABLE[pod.workload_kind or ""].pod_spec_path
        template = functools.reduce(dict.__getitem__, path, workload)
        declared = (*template["containers"], *(template.get("initContainers") or ()))
        if cgroup.name and cgroup.name not in {each["name"] for each in declared}:
            command = None
            notes.append("This container is not in the template: set this in what injects it.")
        elif owner := known.subject and known.subject.workload.operator:
            command = None
            notes.append(f"Set this in {owner.kind} {owner.name}: its operator undoes a patch.")
        else:
            notes += _workload_notes(workload)
    if subject := known.subject:
        cores = fix.request_cores, fix.limit_cores, fix.pod_request_cores, fix.pod_limit_cores
        change, model = CpuChange.from_cores(cgroup.name, *cores), subject.model
        changed = change.applied_to(model.as_written(subject.workload))
        warnings = verdicts.warnings(subject, model.forecast(subject.workload, changed))
    if fix.fits_on_node is False:
        warnings.append("That request does not fit on this node: a new pod needs another.")
    resize = commands.resize_command(pod, cgroup, fix, known.kubectl_options)
    return ExplainedFix(fix, cgroup.name, command, resize, notes, warnings)


def _workload_notes(workload: Json) -> Iterator[str]:
    spec, annotations = workload["spec"], workload["metadata"].get("annotations") or {}
    if (spec.get("updateStrategy") or {}).get("type") == "OnDelete" or workload["kind"].startswith(
        "Replica"
    ):
        yield _ON_DELETE
    if spec.get("paused"):
        yield "Its rollout is paused: nothing changes until you resume it."
    managers = [name for key, name in _SOURCES.items() if key in annotations]
    managers += [each["kind"] for each in workload["metadata"].get("ownerReferences") or ()]
    if managers:
        yield f"{managers[0]} manages it: make the change there too, or it will be undone."
