"""Decides which series each cgroup feeds."""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from throttlewatch.cgroup.layout import Kind, container_id_at
from throttlewatch.cgroup.readings import Cgroup
from throttlewatch.demand.policy import HOST_NAMESPACE, UNKNOWN_NAMESPACE
from throttlewatch.kube.loglinks import LogLink
from throttlewatch.kube.model.pods import Container, Pod
from throttlewatch.kube.names import Names
from throttlewatch.resources.qos import oom_score_adj
from throttlewatch.text import printable

_SHORT_ID = 12  # digits


class NamedContainer(NamedTuple):
    """A container's cgroups, with its name and spec."""

    name: str
    id: str | None
    spec: Container | None
    cgroups: list[Cgroup]  # one container can be visible at several paths
    needs_limit: bool  # without one it is the sandbox, or just another cgroup of the host
    oom_score_adj: int | None = None


class NamedPod(NamedTuple):
    """A pod's cgroups, with its name and spec."""

    namespace: str
    name: str
    cgroup_uid: str | None
    qos: str | None
    spec: Pod | None
    cgroups: list[Cgroup]
    containers: list[NamedContainer]


def name_cgroups(cgroups: Sequence[Cgroup], names: Names) -> list[NamedPod]:
    by_pod: dict[str, dict[str | None, list[Cgroup]]] = defaultdict(lambda: defaultdict(list))
    named = []
    owners = _pod_uids_by_short_id(names)
    for cgroup in cgroups:
        container_id = container_id_at(cgroup.path, cgroup.place)
        if uid := cgroup.place.pod_uid or owners.get((container_id or "")[:_SHORT_ID]):
            by_pod[uid][container_id].append(cgroup)
        elif cgroup.place.kind is Kind.OTHER:
            named.append(_on_host(cgroup))
    specs = {pod.cgroup_uid: pod for pod in names.pods or ()}
    by_id = {link.short_id: link for link in names.links if link.short_id}
    by_uid = {link.pod_uid: link for link in names.links if link.pod_uid}
    capacity = names.node.capacity.memory_bytes if names.node else None
    for uid, groups in by_pod.items():
        links = {key: by_id[key[:_SHORT_ID]] for key in groups if key and key[:_SHORT_ID] in by_id}
        link = by_uid.get(uid) or next(iter(links.values()), None)
        named.append(_pod(uid, groups, specs.get(uid), link, links, capacity))
    # A StatefulSet's new pod can start while the old one of the same name still has cgroups.
    named.sort(key=_pod_age)
    newest = {(pod.namespace, pod.name): pod for pod in named}
    return [newest[key] for key in sorted(newest)]


def is_named_by_id(name: str, cgroup: Cgroup) -> bool:
    return name == (container_id_at(cgroup.path, cgroup.place) or "")[:_SHORT_ID]


def _pod_uids_by_short_id(names: Names) -> dict[str, str]:
    """Where pods have no cgroups of their own, only a container's id leads to its pod."""
    owners = {link.short_id: link.pod_uid for link in names.links if link.short_id and link.pod_uid}
    for pod in names.pods or ():
        for container in pod.containers:
            for claimed in filter(None, (container.previous_id, container.id)):
                owners[claimed[:_SHORT_ID]] = pod.cgroup_uid
    return owners


def _on_host(cgroup: Cgroup) -> NamedPod:
    path = printable(cgroup.path)
    container = NamedContainer(os.path.basename(path), None, None, [cgroup], needs_limit=True)
    return NamedPod(HOST_NAMESPACE, path, None, None, None, [], [container])


def _pod(
    uid: str,
    groups: dict[str | None, list[Cgroup]],
    spec: Pod | None,
    link: LogLink | None,
    links: dict[str, LogLink],
    memory_capacity: int | None,
) -> NamedPod:
    qos = (spec and spec.qos) or next(iter(groups.values()))[0].place.qos
    if spec:
        namespace, name = spec.namespace, spec.name
    elif link:
        namespace, name = link.namespace, link.pod
    else:
        namespace, name = UNKNOWN_NAMESPACE, printable(uid)
    declared = {container.name: container for container in spec.containers} if spec else {}
    claims = {
        claimed: container.name
        for container in declared.values()
        for claimed in (container.previous_id, container.id)
        if claimed
    }
    containers = []
    for container_id, members in groups.items():
        if container_id is None:
            continue
        own_link = links.get(container_id)
        container = claims.get(container_id) or (own_link.container if own_link else None)
        maybe_sandbox = container is None and namespace != UNKNOWN_NAMESPACE
        container = container or container_id[:_SHORT_ID]
        own_spec = declared.get(container)
        score = oom_score_adj(spec, own_spec, memory_capacity) if spec and own_spec else None
        entry = NamedContainer(container, container_id, own_spec, members, maybe_sandbox, score)
        containers.append((_container_age(entry, own_link), entry))
    newest = {entry.name: entry for _, entry in sorted(containers, key=lambda pair: pair[0])}
    ordered = [newest[key] for key in sorted(newest)]
    return NamedPod(namespace, name, uid, qos, spec, groups.get(None, []), ordered)


def _container_age(container: NamedContainer, link: LogLink | None) -> tuple[float, ...]:
    """Sorts the newest last. Cgroups found in one sweep are told apart by what names them."""
    first = container.cgroups[0]
    superseded = container.spec is not None and container.spec.previous_id == container.id
    return first.found_at, not superseded, link.restarts if link else float("inf"), first.serial


def _pod_age(pod: NamedPod) -> tuple[float, ...]:
    cgroups = pod.cgroups or pod.containers[0].cgroups
    return cgroups[0].found_at, pod.spec is not None, cgroups[0].serial
