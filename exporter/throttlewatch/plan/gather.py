"""Reads what a plan needs from Prometheus and the cluster."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from throttlewatch.demand.policy import NEVER, Policy, max_delay, why_plan_is_off
from throttlewatch.history.coverage import Survey
from throttlewatch.history.demand import Demand, known_workloads, read_demand, workloads_in_trial
from throttlewatch.history.labels import ByLabel
from throttlewatch.history.needs import cases_in
from throttlewatch.history.peaks import Detail
from throttlewatch.history.running import Running, read_running
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.plan.choice import chosen
from throttlewatch.plan.result import Plan
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import Scope
from throttlewatch.remedy.fleet import Case, recommend_together
from throttlewatch.remedy.specs import Specs
from throttlewatch.remedy.values import Options
from throttlewatch.rollout.inventory import Inventory
from throttlewatch.rollout.workload import WorkloadSpec
from throttlewatch.text import counted, some

_SOME_PODS = 200


class History(NamedTuple):
    """What Prometheus knows."""

    demand: Demand
    data: Survey
    workloads: set[WorkloadKey]  # calm ones too
    some_pods: Collection[tuple[str, str]]  # of Deployments, by namespace and name
    running: Running | None  # only where files are held against it
    by_label: ByLabel = ByLabel()
    in_trial: Collection[WorkloadKey] = ()
    named: Collection[WorkloadKey] = ()  # on the command line

    def cases(self, specs: Specs, cluster: str | None = None) -> list[Case]:
        found = cases_in(self.demand, specs, cluster)
        return [each for each in found if self.is_named(each.workload.key)]

    def is_named(self, key: WorkloadKey) -> bool:
        return not self.named or key in self.named

    @property
    def keys(self) -> set[WorkloadKey]:
        return {each.in_its_cluster for each in self.workloads}

    @property
    def clusters(self) -> list[str]:
        return sorted({each.cluster for each in self.workloads})


async def read_history(
    prometheus: Prometheus,
    scope: Scope,
    since: float,
    threshold: float,
    options: Options,
    progress: Callable[[int, int], None],
    has_files: bool,
    by_label: ByLabel,
    names: Sequence[str] = (),
) -> History:
    demand, data = await read_demand(
        prometheus,
        scope,
        since,
        threshold,
        progress,
        everything=not options.only_raises,
        details=[*_details(options)],
        changes=True,
    )
    known = await known_workloads(prometheus, scope, demand.grid.now)
    of_deployments = scope.series("pod_info", 'workload_kind="Deployment"')
    query = f"topk({_SOME_PODS}, group by ({scope.namespace_label}, pod) ({of_deployments}))"
    pods = {scope.pod(labels)[1:] for labels, _ in await prometheus.query(query, demand.grid.now)}
    running = await read_running(prometheus, scope, demand.grid.now) if has_files else None
    # A CronJob has no pod between its runs.
    cron_jobs = (key for key in demand.revisions.running if key.kind == "CronJob")
    workloads = {*known, *cron_jobs, *demand.workloads}
    by_label = await by_label.read(prometheus, scope, workloads, demand.grid.slices)
    in_trial = await workloads_in_trial(prometheus, scope, demand.grid.now)
    named = chosen(names, workloads)
    return History(demand, data, workloads, pods, running, by_label, in_trial, named)


def _details(options: Options) -> Iterator[Detail]:
    if not options.only_raises:
        yield "usage"
    if options.downsize:
        yield from ("memory", "some_starts", "reserved_bursts")
    if options.limits in ("tighten", "require"):
        yield from ("starts", "bursts")
    if options.limits == "remove":
        yield "node_load"


def runs_other_pods(history: History, live: Inventory) -> bool:
    """The clusters of a fleet have the same workloads, but a Deployment's pods get random names."""
    running = {
        (each.namespace, pod.metadata.name)
        for each in live.workloads
        if each.kind == "Deployment"
        for pod in each.pods
    }
    namespaces = {name for name, _ in running}
    seen = {each for each in history.some_pods if each[0] in namespaces}
    return bool(seen) and not seen & running


def with_tighter_limits(
    history: History, running: Running, specs: Specs, cluster: str
) -> set[WorkloadKey]:
    """The workloads whose specs have a lower limit than their pods, or a new one."""
    found = set()
    for key in history.workloads:
        if key.cluster == cluster and (subject := specs.subject(key)):
            pod = subject.inventory.admitted(subject.workload)
            seen = running.values[key].values_by_name if key in running.values else {}
            for each in (each for each in pod.containers if each.role != "init"):
                limit = each.desired.limits.cores or pod.resources.limits.cores
                runs = seen[each.name].limits.cores if each.name in seen else None
                if limit and limit < (runs or math.inf) - 0.01:
                    found.add(key)
    return found


def with_a_time_to_keep(history: History, specs: Specs, cluster: str | None) -> set[WorkloadKey]:
    """Their specs have a max-delay, or a deadline that a run too short for an alert can miss."""
    found = set()
    for key, spec in _specs(history, specs, cluster).items():
        has_deadline = spec.is_batch and spec.deadline_seconds
        if has_deadline or max_delay(spec.annotations) is not None:
            found.add(key)
    return found


def new_thresholds(
    history: History, specs: Specs, cluster: str | None = None
) -> dict[WorkloadKey, float]:
    """Those that the specs give, or NEVER for a muted one, unless its pods are known to have it."""
    found = {}
    for key, spec in _specs(history, specs, cluster).items():
        if (written := Policy().own_threshold(key.namespace, spec.annotations)) is None:
            continue
        own = history.demand.workloads.get(key)
        throttled_at, running = own.own_threshold if own else (0, None)
        if written != running and (throttled_at or written != NEVER):
            found[key] = written
    return found


def _specs(history: History, specs: Specs, cluster: str | None) -> dict[WorkloadKey, WorkloadSpec]:
    keys = (key for key in history.workloads if cluster in (None, key.cluster))
    return {key: own.workload for key in keys if (own := specs.subject(key))}


def planned(history: History, options: Options, specs: Specs) -> Plan:
    """Without files."""
    cases = [*map(as_annotated, history.cases(specs))]
    plan = Plan.of(recommend_together(cases, specs, options), specs, history.by_label)
    plan.not_checked += gaps(history, cases, options)
    return plan


def as_annotated(case: Case) -> Case:
    """Only `plan` leaves it alone. Someone who asks `explain` about it still gets the fixes."""
    if why := why_plan_is_off(case.workload.annotations):
        reasons: dict[str | None, str] = {None: f"It is left alone, since {why}."}
        return case._replace(workload=case.workload._replace(overridden=reasons))
    return case


def gaps(history: History, cases: Sequence[Case], options: Options) -> Iterator[str]:
    def selects(key: WorkloadKey) -> bool:
        return history.by_label.selects(key) and history.is_named(key)

    others = (key for key in history.demand.workloads if not selects(key))
    yield from _left_out(history.demand, {*others, *(each.workload.key for each in cases)})
    proven = {
        case.workload.key
        for case in cases
        if any(each.seen and each.seen.tried_limit_cores for each in case.evidence.values())
    }
    if open_trials := sorted(key.title for key in {*history.in_trial} - proven if selects(key)):
        yield (
            f"a pod of {some(open_trials)}, which is in a trial or just was; 'throttlewatch "
            "doctor' finds one that was left resized"
        )
    if options.downsize:
        yield from _memory_not_checked([each for each in cases if selects(each.workload.key)])


def _left_out(demand: Demand, planned: Collection[WorkloadKey]) -> Iterator[str]:
    throttled = sorted(
        key
        for key, history in demand.workloads.items()
        if key not in planned
        and key.namespace != "_host"
        and any(any(each.levels.get("ratio", ())) for each in history.containers.values())
    )
    if gone := [each.title for each in throttled if not each.namespace.startswith("_")]:
        yield f"what was throttled but no longer runs: {some(gone)}"
    if nameless := sum(each.namespace.startswith("_") for each in throttled):
        yield f"{counted(nameless, 'throttled pod')} whose name the daemon did not know"


def _memory_not_checked(cases: Sequence[Case]) -> Iterator[str]:
    unknown, unmeasured = [], []
    for workload, evidence, _ in cases:
        if not any(each.need.memory_bytes for each in evidence.values()):
            unmeasured.append(workload.key.title)
        elif not workload.spec:
            unknown.append(workload.key.title)
    if unknown:
        yield f"the memory of {some(sorted(unknown))}: it needs the spec, from the cluster or -f"
    if unmeasured:
        yield (
            f"the memory of {some(sorted(unmeasured))}: Prometheus has no working set, as with "
            "--metrics.lean or --metrics.disable=memory"
        )
