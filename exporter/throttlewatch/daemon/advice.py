"""What `recommend` makes of one node's pods. The JSON, the page and the alert present it."""

from collections import defaultdict
from functools import cached_property

import structlog

from throttlewatch.demand.policy import MAX_LIMIT_ANNOTATION
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.monitor.node import pins_cpus
from throttlewatch.monitor.snapshot import CgroupView, PodView, Snapshot
from throttlewatch.remedy.evidence import Evidence, Need, Needs
from throttlewatch.remedy.fixes import Offer, offers_now
from throttlewatch.remedy.live import evidence_now, is_troubled, need_now
from throttlewatch.remedy.resize import add_resize
from throttlewatch.remedy.workload import CpuValues, Workload, from_cpu_values
from throttlewatch.resources.kubelet import Kubelet
from throttlewatch.text import cpu_quantity

log = structlog.get_logger()


class NodeAdvice:
    """The replicas of a workload on this node all get the same change."""

    def __init__(self, snapshot: Snapshot, capped: bool = True) -> None:
        """An alert says what a pod needs, so its advice is not `capped` by a max-limit."""
        self._capped = capped
        self._snapshot = snapshot
        self._evidence: dict[WorkloadKey, Evidence] = {}

    def offers(self, pod: PodView) -> list[Offer]:
        """There are none for a pod that is calm, or has no number yet."""
        if not (pod.is_diagnosed and any(map(is_in_trouble, pod.cgroups()))):
            return []
        try:
            return self._offers(pod)
        except Exception:  # a fault here must not cost a pod its alert, or the others their fixes
            log.exception("cannot advise", namespace=pod.namespace, pod=pod.name)
            return []

    def _offers(self, pod: PodView) -> list[Offer]:
        key = pod.workload_key
        if key not in self._evidence:
            self._evidence[key] = evidence_now(map(_needs, self._replicas[key]))
        workload = _workload(pod)
        if self._capped and pod.max_limit_cores:
            most = {MAX_LIMIT_ANNOTATION: cpu_quantity(pod.max_limit_cores)}
            workload = workload._replace(inherited=most)
        found = offers_now(workload, self._evidence[key])
        room = self._snapshot.allocation.unrequested.millicores
        for recommendation, fixes in found:
            for name, fix in fixes.items():
                if pod.spec is None:
                    fix.qos_after = None
                elif fix.advised:
                    add_resize(fix, pod.spec, name, recommendation.change, self._kubelet, room)
        return found

    @cached_property
    def _replicas(self) -> dict[WorkloadKey, list[PodView]]:
        found = defaultdict(list)
        for pod in self._snapshot.pods:
            found[pod.workload_key].append(pod)
        return found

    @cached_property
    def _kubelet(self) -> Kubelet:
        return self._snapshot.kubelet._replace(pins_cpus=pins_cpus(self._snapshot.pods))


def is_in_trouble(view: CgroupView) -> bool:
    return is_troubled(_need(view))


def _needs(pod: PodView) -> Needs:
    in_a_template = (v for v in pod.cgroups() if not (v.spec and v.spec.role == "ephemeral"))
    return {view.container: _need(view) for view in in_a_template}


def _need(view: CgroupView) -> Need:
    advice = view.diagnosis.advice if view.diagnosis else None
    required = view.profile.required_limit_cores if view.profile else None
    usage = view.window.mean_cores
    return need_now(view.container, view.cause, advice, view.limit_cores, usage, required)


def _workload(pod: PodView) -> Workload:
    # An ordinary pod's own limit is only the sum of its containers'.
    views = (v for v in pod.cgroups() if v.container or v.cause or pod.sets_own_limit)
    running = from_cpu_values(pod.qos, (CpuValues(v.container, None, v.limit_cores) for v in views))
    return Workload(pod.workload_key, pod.spec or running, running)
