"""Tells a daemon that sees no throttling from one that could not see any."""

from collections.abc import Iterator, Mapping, Sequence

from throttlewatch.cgroup.readings import Frame
from throttlewatch.demand.policy import UNKNOWN_NAMESPACE
from throttlewatch.kube.model.pods import Pod
from throttlewatch.kube.names import Names
from throttlewatch.monitor.snapshot import Blindness, BlindReason, PodView, Status

_START_SECONDS = 120.0  # for less, a running pod without a cgroup may be starting or ending
_MOUNT = "mount the node's /sys/fs/cgroup into the container, and point --path.cgroup at it"
_NODE = "set --node-name to this node's name in 'kubectl get nodes', or correct --path.pods"
_NAMES = (
    "restore the daemon's access to the API server, or point --path.container-logs at the node's "
    "/var/log/containers"
)
_FILES = "the daemon's log names each file, and why it cannot be read"


def blindness(
    frame: Frame,
    names: Names,
    specs: Sequence[Pod],
    pods: Sequence[PodView],
    unseen_since: Mapping[str, float],
) -> Iterator[Blindness]:
    """`specs` are those that the names place on this node."""
    seen = {cgroup.place.pod_uid for cgroup in frame.cgroups if cgroup.place.pod_uid}
    # With cgroupsPerQOS off, pods are found by their containers alone.
    seen |= {pod.spec.cgroup_uid if pod.spec else pod.uid for pod in pods if pod.uid}
    listed = names.pods is not None and not names.stale
    running = {
        pod.cgroup_uid
        for pod in ((specs or names.pods or ()) if listed else ())
        if not pod.finished and any(container.id for container in pod.containers)
    }
    long_unseen = listed and any(frame.time - at > _START_SECONDS for at in unseen_since.values())
    if seen and listed and not any(pod.spec for pod in pods):
        cause = f"none of the {len(seen)} pods that have cgroups here is in the list of this node"
        yield Blindness(BlindReason.WRONG_NODE, f"{cause}; {_NODE}")
    elif long_unseen or 2 * len(running & seen) < len(running):
        cause = f"{len(running - seen)} of the node's {len(running)} pods have no visible cgroup"
        yield Blindness(BlindReason.NO_POD_CGROUPS, f"{cause}; {_MOUNT}")
    elif not frame.cgroups or (not seen and (names.links or names.stale)):
        yield Blindness(BlindReason.NO_POD_CGROUPS, f"no pod's cgroup is visible; {_MOUNT}")
    elif seen and all(pod.namespace == UNKNOWN_NAMESPACE for pod in pods if pod.uid):
        cause = "no pod has a name, and a pod without one raises no alert"
        yield Blindness(BlindReason.NO_POD_NAMES, f"{cause}; {_NAMES}")
    if unknown := [pod for pod in pods if pod.status is Status.UNKNOWN]:
        cause = (
            f"the CPU counters or limits of {len(unknown)} of {len(pods)} pods cannot be read, "
            f"such as {unknown[0].namespace}/{unknown[0].name}"
        )
        yield Blindness(BlindReason.UNREADABLE, f"{cause}; {_FILES}")
