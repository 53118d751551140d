"""The pod to explain and the other replicas of its workload, as the daemons see them now."""

import contextlib
import difflib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from throttlewatch.api.schema import Pod
from throttlewatch.client.sources import ClusterSource, Listing, NoPodError, Source, UnmeasuredError
from throttlewatch.errors import UserError
from throttlewatch.explain.target import Target, former_owner
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import resource_path
from throttlewatch.kube.model import pods
from throttlewatch.kube.model.owners import Owner
from throttlewatch.kube.model.pods import Json
from throttlewatch.kube.model.selectors import Selector
from throttlewatch.text import some

_ONE_NODE = "replicas on other nodes: they need the cluster"


class Replicas(NamedTuple):
    """One workload's pods, the worst first, and the one to explain."""

    pod: Pod
    all: list[Pod]
    not_checked: Sequence[str] = ()


def workload_of(pod: Pod) -> Owner | None:
    return Owner(pod.workload_kind, pod.workload) if pod.workload_kind and pod.workload else None


def by_harm(found: Sequence[Pod]) -> list[Pod]:
    def key(pod: Pod) -> tuple[bool, float, bool, float, str]:
        has_fixes = any(each.ways_out for each in pod.cgroups)
        ratio = -1 if pod.throttle_ratio is None else pod.throttle_ratio
        significant = pod.significant_throttle_ratio or 0
        return not pod.throttled, -significant * pod.throttled, not has_fixes, -ratio, pod.name

    return sorted(found, key=key)


class Finder:
    """Looks up replicas. In a cluster it asks only the nodes that run them, if it can tell."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._specs: dict[str, list[Json] | None] = {}
        self._listings: dict[str | None, Listing] = {}

    async def find(self, target: Target) -> Replicas:
        """Raises NoPodError if no such pod runs."""
        if target.kind is None:
            pod = await self._source.pod(target.namespace, target.name)
            if (workload := workload_of(pod)) is None or workload.kind == "Pod":
                return Replicas(pod, [pod])
            found, not_checked = await self._members(pod.namespace, workload)
            others = (each for each in found if each.pod != pod.pod)
            return Replicas(pod, by_harm([pod, *others]), not_checked)
        known = await self._workloads(target.namespace)
        matches = {(at, own) for (at, name), own in known.items() if target.names(name, own)}
        if len(matches) > 1:
            spaces = some(sorted({namespace for namespace, _ in matches}))
            raise UserError(f"{target.kind}/{target.name} runs in {spaces}; name one with -n")
        if not matches:
            raise _unknown_workload(target, known)
        return await self._worst_of(*matches.pop())

    async def successors(self, target: Target) -> Replicas | None:
        """The present pods of the workload after which a pod was named."""
        known = await self._workloads(target.namespace)
        owner = former_owner(target.name, known.values())
        spaces = {namespace for (namespace, _), each in known.items() if each == owner}
        return await self.present(spaces.pop(), owner) if owner and len(spaces) == 1 else None

    async def present(self, namespace: str, workload: Owner) -> Replicas | None:
        with contextlib.suppress(NoPodError):
            return await self._worst_of(namespace, workload)
        return None

    async def specs(self, namespace: str | None) -> list[Json] | None:
        """The pods that are on a node. None without a cluster, or the permission to list them."""
        if not (namespace and isinstance(self._source, ClusterSource)):
            return None
        if namespace not in self._specs:
            try:
                self._specs[namespace] = await self._source.cluster.all(
                    resource_path("pods", namespace),
                    fieldSelector="status.phase!=Succeeded,status.phase!=Failed,spec.nodeName!=",
                )
            except ApiError as error:
                if error.status != 403:
                    raise
                self._specs[namespace] = None
        return self._specs[namespace]

    async def _worst_of(self, namespace: str, workload: Owner) -> Replicas:
        found, not_checked = await self._members(namespace, workload)
        title = f"{workload.kind} {namespace}/{workload.name}"
        if not found:
            why = f" (not checked: {not_checked[0]})" if not_checked else ""
            raise UnmeasuredError(f"no daemon measures a pod of {title}{why}")
        worst, *others = by_harm(found)
        pod = await self._source.pod(namespace, worst.pod)  # only this has the profile
        return Replicas(pod, [pod, *others], not_checked)

    async def _workloads(self, namespace: str | None) -> dict[tuple[str, str], Owner]:
        """By the namespace and name of each pod."""
        if (specs := await self.specs(namespace)) is not None:
            return {(p.namespace, p.name): p.workload for p in map(pods.parse_pod, specs)}
        found = (await self._listing(namespace)).pods
        return {(p.namespace, p.pod): own for p in found if (own := workload_of(p))}

    async def _members(self, namespace: str, workload: Owner) -> tuple[list[Pod], list[str]]:
        source, specs = self._source, await self.specs(namespace)
        if specs is None or not isinstance(source, ClusterSource):
            listing = await self._listing(namespace)
            found = [pod for pod in listing.pods if workload_of(pod) == workload]
            not_checked = [] if isinstance(source, ClusterSource) else [_ONE_NODE]
        else:
            own = {p.name: p for p in map(pods.parse_pod, specs) if p.workload == workload}
            nodes = {each.node_name or "" for each in own.values()}
            listing = await source.pods_on(nodes, namespace) if nodes else Listing([])
            found = [pod for pod in listing.pods if pod.pod in own]
            unseen = own.keys() - {pod.pod for pod in found}
            names = sorted(name for name in unseen if own[name].node_name not in listing.silent)
            not_checked = [f"replica {some(names)}: no daemon measures it yet"] if names else []
        if listing.silent:
            why = next(iter(listing.silent.values()))
            not_checked.append(f"replicas on node {some(list(listing.silent))}: {why}")
        return found, not_checked

    async def _listing(self, namespace: str | None) -> Listing:
        if namespace not in self._listings:
            source = self._source
            self._listings[namespace] = await (
                source.pods_on(None, namespace)
                if isinstance(source, ClusterSource)
                else source.pods(namespace, Selector())
            )
        return self._listings[namespace]


def _unknown_workload(target: Target, known: Mapping[tuple[str, str], Owner]) -> NoPodError:
    spelled = {f"{each.kind.lower()}/{each.name}": each.name for each in known.values()}
    near = difflib.get_close_matches(target.name, set(spelled.values()), 3, 0.7)
    names = sorted(text for text, name in spelled.items() if name in near)
    fix = f"did you mean {' or '.join(names)}?" if names else "'throttlewatch top -A' lists them"
    where = f" in namespace {target.namespace}" if target.namespace else ""
    return NoPodError(f"found no running pod of {target.kind}/{target.name}{where}; {fix}")
