"""What autoscalers would do to a trial, or because of it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import Cluster, resource_path
from throttlewatch.kube.model.pods import Json, parse_pod
from throttlewatch.kube.model.quantities import parse_amounts
from throttlewatch.manifests.objects import KINDS, Autoscaler, VerticalAutoscaler
from throttlewatch.manifests.scaling import ResourceTarget
from throttlewatch.patch.paths import at
from throttlewatch.resources.totals import effective
from throttlewatch.rollout.live import is_served
from throttlewatch.trial.choice import Choice
from throttlewatch.trial.replica import container_in

_TOLERANCE = "0.1"  # of the controller, unless the HPA has its own


class Horizontal(NamedTuple):
    """An HPA that scales the workload by CPU."""

    name: str
    most_added_request: float  # millicores, with which it would still keep every replica


async def check_vertical(cluster: Cluster, choice: Choice) -> None:
    """One that sets only requests counts too, since the limit caps what it recommends."""
    for raw in await _listed(cluster, "VerticalPodAutoscaler", choice):
        scaler = VerticalAutoscaler.model_validate(raw)
        spec = scaler.spec
        if (spec.target_ref.kind, spec.target_ref.name) != choice.workload:
            continue
        if spec.update_policy.mode != "Initial" and "cpu" in spec.controls(choice.container):
            raise UserError(
                f"VerticalPodAutoscaler {scaler.metadata.name} would undo the resize or evict the "
                'pod; set its updateMode to "Initial" or "Off" for the trial'
            )


async def horizontal(cluster: Cluster, choice: Choice) -> list[Horizontal]:
    """KEDA scales through an HPA too."""
    found = []
    for raw in await _listed(cluster, "HorizontalPodAutoscaler", choice):
        spec = Autoscaler.model_validate(raw).spec
        if (spec.scale_target_ref.kind, spec.scale_target_ref.name) != choice.workload:
            continue
        count = max(choice.running, at(raw, ("status", "currentReplicas")) or 0)
        for target in spec.resource_targets:
            if target.resource == "cpu" and target.container in (None, choice.container):
                is_safe = target.type != "Utilization" or count <= spec.min_replicas
                most = math.inf if is_safe else _most_added_request(raw, target, choice, count)
                found.append(Horizontal(raw["metadata"]["name"], most))
    return found


def _most_added_request(raw: Json, target: ResourceTarget, choice: Choice, count: int) -> float:
    """As if the usage stayed the same, and no other metric or stabilization held it back."""
    requests = sum(_request(pod, target.container) for pod in choice.replicas)
    known = [_utilization_by_daemons(choice, target.container), *_reported(raw, target.container)]
    written = at(raw, ("spec", "behavior", "scaleDown", "tolerance")) or _TOLERANCE
    tolerance = (parse_amounts({"cpu": written}).millicores or 0) / 1000
    # It wants ceil(ready replicas * utilization / target), once that ratio is out of its tolerance.
    share_of_target = min(1 - tolerance, (count - 1) / len(choice.replicas))
    if share_of_target <= 0:
        return math.inf
    lowest_percent = math.floor(int(target.value) * share_of_target) + 1  # it rounds down
    return max(0.0, requests * (min(known) / lowest_percent - 1))


def _request(pod: Json, container: str | None) -> int:
    own = container_in(pod, container).desired if container else effective(parse_pod(pod))
    return own.requests.millicores or 0


def _utilization_by_daemons(choice: Choice, container: str | None) -> float:
    """In percent, of the replicas that they report."""
    pods = {pod.pod: pod for pod in (choice.seen, *choice.siblings)}
    seen = (raw for raw in choice.replicas if raw["metadata"]["name"] in pods)
    own = (c for pod in pods.values() for c in pod.containers if container in (None, c.name))
    used = 1000 * sum(each.usage_cores or 0 for each in own)
    return 100 * used / max(1, sum(_request(raw, container) for raw in seen))


def _reported(raw: Json, container: str | None) -> list[float]:
    key = "containerResource" if container else "resource"
    metrics = (each.get(key) or {} for each in at(raw, ("status", "currentMetrics")) or ())
    own = (
        each for each in metrics if (each.get("name"), each.get("container")) == ("cpu", container)
    )
    values = (at(each, ("current", "averageUtilization")) for each in own)
    return [each for each in values if each is not None]


async def _listed(cluster: Cluster, kind: str, choice: Choice) -> Sequence[Json]:
    resource = KINDS[kind].resource
    try:
        return await cluster.all(resource_path(resource, choice.seen.namespace))
    except ApiError as error:
        if error.status == 404 or (error.status == 403 and not await is_served(cluster, resource)):
            return []
        raise
