"""Tells from a cgroup's path which pod and container it belongs to.

The outermost part that names a pod decides, whatever lies above it. That covers custom cgroup
roots, nodes inside containers and clusters inside pods alike.
"""

import re
from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    """What a cgroup is to Kubernetes."""

    POD = "pod"
    CONTAINER = "container"
    INNER = "child-of-container"
    SANDBOX = "sandbox"
    HELPER = "helper"
    OTHER = "not-a-container"


class Place(NamedTuple):
    """What a cgroup's path says about it."""

    kind: Kind
    pod_uid: str | None = None
    qos: str | None = None
    container_id: str | None = None


OUTSIDE = Place(Kind.OTHER)

_QOS = {"burstable": "Burstable", "besteffort": "BestEffort"}
_UID = re.compile(r"[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32}")
# Most kubelets write a UID's dashes as underscores, since a dash nests a slice.
_POD_SLICE = re.compile(rf"(?P<parent>.*)-pod(?P<uid>{_UID.pattern}|[^-]+)\.slice")
_CONTAINER = re.compile(r"(?P<prefix>.*[-_])?(?P<id>[0-9a-f]{64})(?P<scope>\.scope)?")


def classify(path: str) -> Place:
    place, parent = OUTSIDE, ""
    for name in filter(None, path.split("/")):
        place = place_below(place, parent, name)
        parent = f"{parent}/{name}"
    return place


def place_below(above: Place, parent_path: str, name: str) -> Place:
    if above.kind is Kind.POD:
        return _in_pod(above, name, systemd=parent_path.endswith(".slice"))
    if above.kind in (Kind.CONTAINER, Kind.INNER):
        return above._replace(kind=Kind.INNER)
    if above.kind is not Kind.OTHER:
        return above
    # A runtime on cgroupfs under a kubelet on systemd takes "slice:runtime:id" for a name.
    pod_name, *rest = name.split(":")
    pod = _pod(parent_path, pod_name)
    if pod is None:
        return OUTSIDE
    return _in_pod(pod, rest[-1], systemd=False) if rest else pod


def container_id_at(path: str, place: Place) -> str | None:
    """Also outside any pod's cgroup, where a kubelet with cgroupsPerQOS off puts containers."""
    if place.kind is not Kind.OTHER:
        return place.container_id
    parent, _, name = path.removesuffix("/container").rpartition("/")  # crun's child
    return _in_pod(place, name, systemd=parent.endswith(".slice")).container_id


def _pod(parent_path: str, name: str) -> Place | None:
    if match := _POD_SLICE.fullmatch(name):
        uid, ancestors = match["uid"], match["parent"].split("-")
    elif name.startswith("pod") and len(name) > 3:
        uid, ancestors = name[3:], parent_path.split("/")
    else:
        return None
    qos = _QOS.get(ancestors[-1])
    # A static pod's manifest may choose any UID; only its place then shows that it is a pod.
    among_pods = "kubepods" in (ancestors[-2:] if qos else ancestors[-1:])
    if not among_pods and not _UID.fullmatch(uid):
        return None
    return Place(Kind.POD, uid.replace("_", "-"), qos or "Guaranteed")


def _in_pod(pod: Place, name: str, *, systemd: bool) -> Place:
    match = _CONTAINER.fullmatch(name)
    prefix = (match and match["prefix"]) or ""
    if not match or prefix.endswith("conmon-"):
        return pod._replace(kind=Kind.HELPER)
    # Kata joins its prefix with "_". CRI-O makes the sandbox a plain folder, not a scope.
    if prefix.endswith("_") or (systemd and prefix == "crio-" and not match["scope"]):
        return pod._replace(kind=Kind.SANDBOX)
    return pod._replace(kind=Kind.CONTAINER, container_id=match["id"])
