"""What only the cluster knows of a pod: its Events, its workload, and what a change must pass."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from throttlewatch.api.schema import Pod
from throttlewatch.audit.finding import Finding, NotChecked
from throttlewatch.audit.run import advised_requests, run_checks
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import Cluster, resource_path
from throttlewatch.kube.model.kinds import PATCHABLE
from throttlewatch.kube.model.pods import Json
from throttlewatch.remedy.cluster import MODEL
from throttlewatch.remedy.live import key_of
from throttlewatch.remedy.specs import Specs
from throttlewatch.rollout.live import read_cluster

T = TypeVar("T")

_MOST_NODES = 100  # beyond that, reading every pod would keep the user waiting
_FOR_EACH_FIX = ("admission-refused", "surge-blocked")


@dataclass
class Surroundings:
    """What only the cluster knows."""

    workload: Json | None = None
    deleted: bool = False  # its workload
    events: list[Json] = field(default_factory=list)
    specs: Specs = field(default_factory=Specs)
    not_checked: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @classmethod
    def unknown(cls) -> "Surroundings":
        return cls(not_checked=[f"Events, {MODEL}: they need the cluster"])


async def surroundings(
    cluster: Cluster, pod: Pod, replicas: Sequence[Pod], for_a_change: bool
) -> Surroundings:
    options, key = cluster.kubeconfig.kubectl_options, key_of(pod)
    known = Surroundings(specs=Specs(kubectl_options=options))

    async def allowed(what: str, request: Awaitable[T]) -> T | None:
        try:
            return await request
        except ApiError as error:
            if error.status == 404:
                known.deleted = True
            else:
                why = "no permission" if error.status == 403 else error
                known.not_checked.append(f"{what}: {why}")
            return None

    if pod.uid:
        mine = f"involvedObject.uid={pod.uid}"
        events = cluster.all(resource_path("events", key.namespace), fieldSelector=mine)
        known.events = await allowed("Events", events) or []
    if key.kind in PATCHABLE:
        path = resource_path(PATCHABLE[key.kind].resource, key.namespace, key.name)
        known.workload = await allowed(f"its {key.kind}", cluster.get(path))
    reading = for_a_change and read_cluster(cluster, key.namespace, most_nodes=_MOST_NODES)
    if not (reading and (inventory := await allowed(MODEL, reading))):
        return known
    known.specs = Specs(inventory, None, options)
    result = run_checks(inventory, (), options, advised_requests(replicas), only=key)
    known.findings = [each for each in result.findings if each.id not in _FOR_EACH_FIX]
    if not known.deleted and all(each.key != key for each in inventory.workloads):
        known.not_checked.append(f"{MODEL}: its workload could not be read")
    known.not_checked += _by_reason(result.not_checked)
    return known


def _by_reason(gaps: Sequence[NotChecked]) -> list[str]:
    """The gaps of `all` are about other workloads, which could not be listed."""
    checks: dict[str, list[str]] = {}
    for each in gaps:
        if each.id != "all":
            checks.setdefault(each.reason, []).append(each.id)
    return [f"{', '.join(dict.fromkeys(ids))}: {reason}" for reason, ids in checks.items()]
