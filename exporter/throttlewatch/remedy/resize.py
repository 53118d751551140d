"""Whether a running pod takes a change in place, which only its own node can tell."""

from throttlewatch.api.schema import Fix
from throttlewatch.kube.model.pods import Container, Pod, Resources
from throttlewatch.resources.change import Change
from throttlewatch.resources.kubelet import Kubelet
from throttlewatch.resources.qos import GUARANTEED
from throttlewatch.resources.totals import effective, reserved


def add_resize(
    fix: Fix, pod: Pod, name: str | None, change: Change, kubelet: Kubelet, room: int | None
) -> None:
    """`room` is the node's unrequested CPU in millicores, which the whole change has to fit."""
    container = next((each for each in pod.containers if each.name == name), None)
    obstacle = obstacle_to_resize(pod, container, change.only(name), kubelet)
    if room is not None:
        wanted = effective(change.after).requests.millicores or 0
        more = wanted - (reserved(pod).requests.millicores or 0)
        fix.fits_on_node = more <= room
        if more > room and not obstacle:
            obstacle = f"it needs {more}m more, and the node has {room}m unrequested"
    fix.in_place, fix.not_in_place_because = obstacle is None, obstacle
    fix.in_place_restarts = bool(container and container.resize_restarts)


def obstacle_to_resize(
    pod: Pod, container: Container | None, change: Change, kubelet: Kubelet
) -> str | None:
    qos, qos_after = change.qos
    if pod.workload.kind == "StaticPod":
        return "a static pod follows its manifest on the node"
    if not kubelet.resizes:
        return "an in-place resize needs Kubernetes 1.33"
    if pod.resources != Resources() and not kubelet.knows_pod_level:
        return "pods with spec.resources are resized in place only from Kubernetes 1.36"
    if kubelet.pins_cpus and qos == GUARANTEED:
        return "the node pins CPUs (static CPU manager policy), so it resizes no Guaranteed pod"
    if container and container.role not in ("app", "sidecar"):
        return f"an {container.role} container cannot be resized"
    if any(map(change.removes_limit, change.names)):
        return "a resize cannot remove a limit"
    return None if qos_after == qos else "a resize cannot change the QoS class"
