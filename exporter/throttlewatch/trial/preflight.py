"""What a trial may do to its pod. Every refusal comes from here, before any change."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from throttlewatch.api.schema import Advice, NodeRoom
from throttlewatch.demand.policy import MAX_LIMIT_ANNOTATION
from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import resource_path
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import parse_pod
from throttlewatch.kube.model.quantities import format_amount
from throttlewatch.kube.model.trials import TRIAL_ANNOTATION
from throttlewatch.kube.node import parse_node
from throttlewatch.remedy.resize import obstacle_to_resize
from throttlewatch.resources.change import Change
from throttlewatch.resources.kubelet import Kubelet
from throttlewatch.resources.qos import GUARANTEED, qos_class
from throttlewatch.trial import autoscalers
from throttlewatch.trial.autoscalers import Horizontal
from throttlewatch.trial.choice import Choice
from throttlewatch.trial.figures import cgroup_of
from throttlewatch.trial.note import Cpu
from throttlewatch.trial.replica import Replica, container_in, cpu_of, pending_resize
from throttlewatch.trial.search import RAISE_BY, STEP

_USUAL_FIRST = 2000
_LEAST_RAISE = 1.5  # less would show too little of the demand
_REFUSED = (400, 403, 422)


class Cap(NamedTuple):
    """A limit that the trial must not pass, in millicores, and what sets it."""

    limit: float
    because: str


class Bounds(NamedTuple):
    """The values that a trial may set."""

    old: Cpu
    first: int
    cap: Cap
    request_follows: bool  # or the pod would no longer be Guaranteed
    scalers: Sequence[Horizontal] = ()

    def at(self, limit: int) -> Cpu:
        return Cpu(limit if self.request_follows else min(limit, self.old.request), limit)


async def bounds_for(replica: Replica, choice: Choice, own_limit: int | None) -> Bounds:
    """Raises UserError with the reason where the trial cannot be made."""
    pod, name, room = parse_pod(choice.raw), choice.container, choice.seen.node_room
    container = container_in(choice.raw, name)
    old = cpu_of(container.desired)
    if room is None:
        raise UserError(f"the daemon on node {pod.node_name} is too old; upgrade the chart")
    if not old.limit:  # a resize could add one, and not remove it again
        raise UserError(f"container {name} has no CPU limit of its own, only that of its pod")
    if container.resize_restarts:
        raise UserError(
            f"a resize would restart container {name}: its resizePolicy for cpu is RestartContainer"
        )
    if cpu_of(container.resources) != old or pending_resize(choice.raw):
        raise UserError(f"another resize of pod {pod.name} is under way; wait for it to end")
    if own_limit == old.limit:
        raise UserError(f"container {name} has that limit already; give another --limit")
    follows = qos_class(pod) == GUARANTEED and old.request == old.limit
    kubelet, cores = await _node(replica, pod.node_name or "", room)
    first = own_limit or _first_limit(choice, old.limit, cores)
    bounds = Bounds(old, first, Cap(first, "--limit"), follows)
    new = bounds.at(first)
    key = WorkloadKey("", pod.namespace, *pod.workload)
    change = Change(key, pod, pod.with_cpu(name, *new))
    if why := obstacle_to_resize(pod, container, change, kubelet):
        raise UserError(f"pod {pod.name} cannot be resized: {why}")
    await _check_may_write(replica, choice, old)
    await autoscalers.check_vertical(replica.cluster, choice)
    scalers = await autoscalers.horizontal(replica.cluster, choice)
    of_scalers = [_cap_of(each, old) for each in scalers if follows]
    of_node = [*_caps(choice, bounds, room, cores, own_limit)]
    cap = await _admitted(replica, choice, bounds, min(of_node), own_limit)
    if cap.limit < (own_limit or _LEAST_RAISE * old.limit):
        most = format_amount("cpu", max(old.limit, int(cap.limit)))
        raise UserError(f"the limit of container {name} cannot rise past {most}: {cap.because}")
    first = min(first, int(cap.limit))
    if of_scalers and (strictest := min(of_scalers)).limit < first:
        safe = int(strictest.limit)
        way_out = f", or give a --limit up to {safe}m" if safe > _LEAST_RAISE * old.limit else ""
        raise UserError(f"{strictest.because}; raise its minReplicas for the trial{way_out}")
    return bounds._replace(first=first, cap=min([cap, *of_scalers]), scalers=scalers)


async def _node(replica: Replica, name: str, room: NodeRoom) -> tuple[Kubelet, float]:
    """With its allocatable cores. The daemon tells them to a user who may not read nodes."""
    version, cores = room.kubelet_version, room.allocatable_cores
    try:
        node = parse_node(await replica.cluster.get(resource_path("nodes", None, name)))
        version, cores = node.kubelet_version, node.allocatable.cores
    except ApiError as error:
        if error.status not in (403, 404):
            raise
    if not cores:
        raise UserError(f"the size of node {name} is unknown; run 'throttlewatch doctor'")
    return Kubelet(version, room.pins_cpus), cores


def _first_limit(choice: Choice, present: int, cores: float) -> int:
    advice = cgroup_of(choice.seen, choice.container).advice or Advice()
    wanted: float = max(_USUAL_FIRST, RAISE_BY * present)
    if advice.limit_cores:  # its threads can use no more, or twice its need is room enough
        wanted = min(wanted, advice.limit_cores * (1000 if advice.limit_is_upper_bound else 2000))
    return STEP * math.ceil(max(2 * present, min(wanted, 1000 * cores)) / STEP)


def _caps(
    choice: Choice, bounds: Bounds, room: NodeRoom, cores: float, own_limit: int | None
) -> Iterator[Cap]:
    old = bounds.old
    # The present limit may be above the node's size, and then one that is lower is no harm.
    yield Cap(max(old.limit, round(1000 * cores)), f"its node has {cores:g} allocatable cores")
    if own_limit:
        yield Cap(own_limit, "--limit")
    elif room.max_limit_cores:
        yield Cap(round(1000 * room.max_limit_cores), f"that is its {MAX_LIMIT_ANNOTATION}")
    if shared := parse_pod(choice.raw).resources.limits.millicores:
        yield Cap(shared, "that is the limit of its pod as a whole")
    if bounds.request_follows and room.unrequested_cores is not None:
        free = max(0, round(1000 * room.unrequested_cores))
        why = f"it is Guaranteed, so its request rises too, and its node has {free}m unrequested"
        yield Cap(old.limit + free, why)


def _cap_of(scaler: Horizontal, old: Cpu) -> Cap:
    return Cap(
        old.limit + scaler.most_added_request,
        "the pod is Guaranteed, so its request rises too, and HorizontalPodAutoscaler "
        f"{scaler.name} could then see so low a utilization that it removes replicas",
    )


async def _check_may_write(replica: Replica, choice: Choice, old: Cpu) -> None:
    """By dry runs. A LimitRange that is newer than the pod could refuse its old values."""
    await replica.annotate(choice.raw, {TRIAL_ANNOTATION: ""}, dry=True)
    try:
        await replica.resize(choice.raw, choice.container, old, dry=True)
    except ApiError as error:
        if error.status in (404, 405):
            raise UserError(
                "this cluster cannot resize pods in place; that needs Kubernetes 1.33"
            ) from None
        if error.status in _REFUSED and "cannot patch resource" not in error.message:
            raise UserError(f"the pod could not be put back afterwards: {error.message}") from None
        raise


async def _admitted(
    replica: Replica, choice: Choice, bounds: Bounds, cap: Cap, own_limit: int | None
) -> Cap:
    """The highest limit that passes a dry run, so quotas, LimitRanges and policies all count."""

    async def refusal(limit: int) -> str | None:
        try:
            await replica.resize(choice.raw, choice.container, bounds.at(limit), dry=True)
        except ApiError as error:
            if error.status not in _REFUSED:
                raise
            return error.message
        return None

    low, high = bounds.old.limit, int(cap.limit)
    if not (why := await refusal(high)):
        return cap
    if own_limit:
        raise UserError(f"the API server refuses that limit: {why}")
    while high - low > STEP:
        middle = low + STEP * max(1, (high - low) // (2 * STEP))
        if refused := await refusal(middle):
            high, why = middle, refused
        else:
            low = middle
    return Cap(low, why)
