"""Where `top` and `explain` get their pods: from one daemon, or from a cluster's."""

import abc
import asyncio
import contextlib
import difflib
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote

import aiohttp

from throttlewatch.api.listing import Wanted
from throttlewatch.api.schema import Node, Pod, Problem
from throttlewatch.client.daemons import Daemon, Daemons, answer
from throttlewatch.client.validation import checked_node, checked_pod, failure_in
from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import ApiError, as_api_error
from throttlewatch.kube.client.cluster import Cluster, resource_path
from throttlewatch.kube.model.pods import Json
from throttlewatch.kube.model.selectors import Selector
from throttlewatch.runtime.credentials import Credentials
from throttlewatch.runtime.replies import Reply, read_capped
from throttlewatch.runtime.tasks import running
from throttlewatch.text import one_line

_PODS = "/api/v1/pods"
_METRICS_ONLY = "it serves no JSON; turn off web.metricsOnly (--web.metrics-only)"
_RELIST_SECONDS = 30.0
_MOST_SUGGESTIONS_FROM = 5000
_NO_PODS = Wanted("-")  # no namespace has that name, which leaves the node's own fields


class NoPodError(UserError):
    """No such pod runs now."""


class UnmeasuredError(NoPodError):
    """No daemon reports a pod of the workload, which does not mean that none runs."""


class IdlePodError(NoPodError):
    """The pod exists, but its node's daemon has nothing to measure of it."""


class Listing(NamedTuple):
    """Pods, and what is missing among them."""

    pods: list[Pod]
    silent: Mapping[str, str] = {}  # nodes that gave no answer, and why
    problems: Sequence[tuple[str | None, Problem]] = ()  # with the name of each one's node


class Gaps(NamedTuple):
    """What is missing from the pods of a scan, as in a Listing."""

    silent: Mapping[str, str]
    problems: Sequence[tuple[str | None, Problem]]


class Source(abc.ABC):
    """Something that has pods to show."""

    @abc.abstractmethod
    async def scan(self, wanted: Wanted, take: Callable[[Pod], None]) -> Gaps:
        """Hand over each pod as it arrives, so that the caller keeps only what it needs."""

    @abc.abstractmethod
    async def pod(self, namespace: str | None, name: str) -> Pod: ...

    @abc.abstractmethod
    async def cluster_name(self) -> str | None: ...

    async def pods(self, namespace: str | None, selector: Selector) -> Listing:
        pods: list[Pod] = []
        return Listing(pods, *await self.scan(Wanted(namespace, selector), pods.append))


class OneNode(Source):
    """A source that has the pods of one node."""

    @abc.abstractmethod
    async def _list(self, wanted: Wanted) -> Node: ...

    @abc.abstractmethod
    async def _detail(self, namespace: str, name: str) -> Pod | None: ...

    async def scan(self, wanted: Wanted, take: Callable[[Pod], None]) -> Gaps:
        node = await self._list(wanted)
        if wanted.node not in (None, node.node):
            which = f"node {node.node}" if node.node else "a node without a name"
            raise UserError(f"this reads only {which}, not {wanted.node}; leave out --node")
        for pod in wanted.among(node):
            take(pod)
        return Gaps({}, [(node.node, problem) for problem in node.problems])

    async def pod(self, namespace: str | None, name: str) -> Pod:
        node = await self._list(Wanted())
        found = [pod for pod in node.pods if pod.pod == name and namespace in (None, pod.namespace)]
        if len(found) == 1 and (pod := await self._detail(found[0].namespace, name)):
            return pod
        unknown = unknown_pod(namespace, name, [(pod.namespace, pod.pod) for pod in node.pods])
        raise NoPodError(f"{unknown}{_possibly_because(node.problems)}")

    async def cluster_name(self) -> str | None:
        return (await self._list(_NO_PODS)).cluster


class UrlSource(OneNode):
    """One daemon, by its address."""

    def __init__(self, session: aiohttp.ClientSession, url: str, credentials: Credentials) -> None:
        self._session = session
        self._url = url.removesuffix("/metrics")
        self._tls = credentials.tls_for(url)

    async def _list(self, wanted: Wanted) -> Node:
        try:
            return checked_node(await self._get(_PODS, wanted.query))
        except ApiError as error:
            raise self._explained(error) from None

    async def _detail(self, namespace: str, name: str) -> Pod | None:
        try:
            return checked_pod(await self._get(_pod_path(namespace, name), {}))
        except ApiError as error:
            if error.status == 404 and failure_in(error):
                return None
            raise self._explained(error) from None

    async def _get(self, path: str, query: Mapping[str, str]) -> Json:
        with as_api_error():
            async with self._session.get(self._url + path, params=query, ssl=self._tls) as reply:
                return answer(Reply.parse(reply.status, await read_capped(reply)))

    def _explained(self, error: ApiError) -> UserError:
        if error.status == 404:
            return UserError(f"cannot use {self._url}: {_METRICS_ONLY}, or check --url")
        fix = "check that 'throttlewatch serve' listens there"
        return UserError(f"cannot read {self._url}: {one_line(error)}; {fix}")


class ClusterSource(Source):
    """All daemons of a cluster, through its API server."""

    def __init__(self, cluster: Cluster, daemons: Daemons, concurrency: int = 16) -> None:
        self.cluster = cluster
        self._daemons = daemons
        self._turns = asyncio.Semaphore(concurrency)
        self._targets: dict[str, Daemon | None] = {}
        self._targets_for = Wanted()
        self._relist_at = 0.0

    async def scan(self, wanted: Wanted, take: Callable[[Pod], None]) -> Gaps:
        if time.monotonic() >= self._relist_at or wanted != self._targets_for:
            self._targets, self._targets_for = await self._nodes_to_ask(wanted), wanted
            self._relist_at = time.monotonic() + _RELIST_SECONDS
        return await self._scan(self._targets, wanted, take)

    async def _scan(
        self, targets: Mapping[str, Daemon | None], wanted: Wanted, take: Callable[[Pod], None]
    ) -> Gaps:
        silent: dict[str, str] = {}
        problems: list[tuple[str | None, Problem]] = []

        async def ask(node: str, daemon: Daemon | None) -> None:
            try:
                async with self._turns:
                    raw = await self._ask(daemon, _PODS, wanted.query)
                found = checked_node(raw)
            except ApiError as error:
                silent[node] = _METRICS_ONLY if error.status == 404 else str(error)
            else:
                for pod in wanted.among(found):
                    take(pod)
                problems.extend((node, problem) for problem in found.problems)

        async with running(ask(*target) for target in targets.items()) as asking:
            await asyncio.gather(*asking)
        return Gaps(dict(sorted(silent.items())), sorted(problems, key=lambda each: each[0] or ""))

    async def _one_node(self, name: str) -> dict[str, Daemon | None]:
        daemons = await self._daemons.by_node()
        if name not in daemons:
            try:
                await self.cluster.get(resource_path("nodes", None, name))
            except ApiError as error:
                if error.status == 404:
                    raise UserError(f"found no node {name}; see 'kubectl get nodes'") from None
                if error.status != 403:
                    raise
        return {name: daemons.get(name)}

    async def _nodes_to_ask(self, wanted: Wanted) -> dict[str, Daemon | None]:
        """Only those that hold a wanted pod, where the user may find that out."""
        if wanted.node:
            return await self._one_node(wanted.node)
        namespace, selector = wanted.namespace, wanted.selector
        daemons = await self._daemons.by_node()
        nodes = set(daemons)
        try:
            if namespace or selector.text:
                found = self.cluster.each(
                    resource_path("pods", namespace),
                    labelSelector=selector.text,
                    fieldSelector="status.phase=Running",
                )
                nodes = {
                    pod["spec"]["nodeName"] async for pod in found if pod["spec"].get("nodeName")
                }
            else:
                found = self.cluster.each(
                    resource_path("nodes"), labelSelector="kubernetes.io/os!=windows"
                )
                nodes |= {node["metadata"]["name"] async for node in found}
        except ApiError as error:
            if error.status != 403:
                raise
        return {node: daemons.get(node) for node in nodes}

    async def pods_on(self, nodes: Iterable[str] | None, namespace: str | None) -> Listing:
        """None is every node that has a daemon."""
        daemons = await self._daemons.by_node()
        targets = {node: daemons.get(node) for node in (daemons if nodes is None else nodes)}
        pods: list[Pod] = []
        return Listing(pods, *await self._scan(targets, Wanted(namespace), pods.append))

    async def daemon_names(self) -> list[str]:
        return [each.target.name for each in await self._running_daemons()]

    async def cluster_name(self) -> str | None:
        """As the first of a few daemons to answer gives it."""
        few = (await self._running_daemons())[:3]
        async with running(self._ask(each, _PODS, _NO_PODS.query) for each in few) as asking:
            for reply in asyncio.as_completed(asking):
                with contextlib.suppress(ApiError, UserError):
                    return checked_node(await reply).cluster
        return None

    async def _running_daemons(self) -> list[Daemon]:
        """Where there are none, the lookup of a pod says why."""
        with contextlib.suppress(UserError):
            return [d for d in (await self._daemons.by_node()).values() if d.phase == "Running"]
        return []

    async def _spec(self, namespace: str, name: str) -> Json | None:
        """None where the user may not read pods."""
        try:
            return await self.cluster.get(resource_path("pods", namespace, name))
        except ApiError as error:
            if error.status == 403:
                return None
            if error.status != 404:
                raise
        known: list[tuple[str, str]] = []
        for scope in (namespace, None):
            with contextlib.suppress(ApiError):
                async for pod in self.cluster.each(resource_path("pods", scope)):
                    known.append((pod["metadata"]["namespace"], pod["metadata"]["name"]))
                    if len(known) >= _MOST_SUGGESTIONS_FROM:
                        break
        raise unknown_pod(namespace, name, known)

    async def pod(self, namespace: str | None, name: str) -> Pod:
        namespace = namespace or self.cluster.namespace
        if spec := await self._spec(namespace, name):
            node, phase = spec["spec"].get("nodeName"), spec["status"].get("phase")
        else:
            listing = await self.pods(namespace, Selector())
            nodes = {pod.pod: pod.node for pod in listing.pods}
            if name not in nodes:
                unknown = unknown_pod(namespace, name, [(namespace, each) for each in nodes])
                if silent := ", ".join(list(listing.silent)[:5]):
                    raise UserError(
                        f"{unknown} (it may be on a node that does not answer: {silent})"
                    )
                raise NoPodError(f"{unknown}{_possibly_because([p for _, p in listing.problems])}")
            node, phase = nodes[name], "gone"
        idle = IdlePodError(
            f"{namespace}/{name} is {phase} and has no cgroups to measure; "
            f"see 'kubectl describe pod', or explain a running pod"
        )
        if not node or phase in ("Succeeded", "Failed"):
            raise idle
        daemon = (await self._daemons.by_node(node)).get(node)
        if daemon is None:
            await self._daemons.by_node()  # says so if there is none anywhere
        try:
            return checked_pod(await self._ask(daemon, _pod_path(namespace, name), {}))
        except ApiError as error:
            if error.status == 404 and (failure := failure_in(error)):
                raise IdlePodError(f"{idle}{_possibly_because(failure.problems)}") from None
            cause = _METRICS_ONLY if error.status == 404 else error
            raise UserError(
                f"node {node} does not answer: {cause}; run 'throttlewatch doctor', or add --at 1m "
                "to ask Prometheus"
            ) from None

    async def _ask(self, daemon: Daemon | None, path: str, query: Mapping[str, str]) -> Json:
        if daemon is None:
            raise ApiError(0, "no daemon runs on it")
        return await self._daemons.get(daemon, path, query)


def unknown_pod(namespace: str | None, name: str, known: Iterable[tuple[str, str]]) -> NoPodError:
    def likeness(candidate: tuple[str, str]) -> float:
        # A workload's name is the beginning of its pods'.
        texts = candidate[1], candidate[1][: len(name)]
        near = max(difflib.SequenceMatcher(None, name, text).ratio() for text in texts)
        return near + 0.1 * (candidate[0] == namespace) + 0.2 * (candidate[1] == name)

    best = sorted((-likeness(each), each) for each in set(known))[:3]
    names = ["/".join(each) for score, each in best if -score >= 0.7]
    fix = f"did you mean {' or '.join(names)}?" if names else "'throttlewatch top -A' lists them"
    return NoPodError(f"found no pod {f'{namespace}/' if namespace else ''}{name}; {fix}")


def _possibly_because(problems: Sequence[Problem]) -> str:
    return f" (the daemon may have missed it: {problems[0].message})" if problems else ""


def _pod_path(namespace: str, name: str) -> str:
    return f"{_PODS}/{quote(namespace, safe='')}/{quote(name, safe='')}"
