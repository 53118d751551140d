"""Where `top` and `explain` get their pods: a monitor in this process, one daemon, or a cluster."""

import asyncio
import contextlib
import difflib
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol
from urllib.parse import quote

import aiohttp

from throttlewatch.api.builder import node_document, pod_document
from throttlewatch.api.daemons import Daemon, Daemons, answer
from throttlewatch.api.schema import Node, Pod
from throttlewatch.errors import UserError
from throttlewatch.kube.client import ApiError, read_capped
from throttlewatch.kube.cluster import Cluster, resource_path
from throttlewatch.kube.pods import Json
from throttlewatch.kube.selectors import Selector
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.runtime.credentials import Credentials
from throttlewatch.text import one_line

_PODS = "/api/v1/pods"
_NO_SUCH_POD = "no such pod"
_METRICS_ONLY = "it serves no JSON; turn off web.metricsOnly (--web.metrics-only)"
_RELIST_SECONDS = 30.0
_MOST_SUGGESTIONS_FROM = 5000


class Listing(NamedTuple):
    pods: list[Pod]
    silent: Mapping[str, str] = {}  # nodes that gave no answer, and why


class Source(Protocol):
    async def pods(self, namespace: str | None, selector: Selector) -> Listing: ...
    async def pod(self, namespace: str | None, name: str) -> Pod: ...


class _OneNode:
    async def _list(self, namespace: str | None) -> Json:
        raise NotImplementedError

    async def _detail(self, namespace: str, name: str) -> Json | None:
        raise NotImplementedError

    async def pods(self, namespace: str | None, selector: Selector) -> Listing:
        return Listing(_matching(Node.checked(await self._list(namespace)), namespace, selector))

    async def pod(self, namespace: str | None, name: str) -> Pod:
        known = Node.checked(await self._list(None)).pods
        found = [pod for pod in known if pod.pod == name and namespace in (None, pod.namespace)]
        if len(found) == 1 and (raw := await self._detail(found[0].namespace, name)):
            return Pod.checked(raw)
        raise unknown_pod(namespace, name, [(pod.namespace, pod.pod) for pod in known])


class MonitorSource(_OneNode):
    def __init__(self, monitor: Monitor, node: str | None = None) -> None:
        self._monitor = monitor
        self._node = node

    async def _list(self, namespace: str | None) -> Json:
        snapshot = self._monitor.snapshot()
        return (
            node_document(snapshot, self._monitor.policy, self._node) if snapshot else {"pods": []}
        )

    async def _detail(self, namespace: str, name: str) -> Json | None:
        if snapshot := self._monitor.snapshot():
            for pod in snapshot.pods:
                if (pod.namespace, pod.name) == (namespace, name):
                    return pod_document(pod, snapshot, self._monitor.policy, self._node)
        return None


class UrlSource(_OneNode):
    def __init__(self, session: aiohttp.ClientSession, url: str, credentials: Credentials) -> None:
        self._session = session
        self._url = url.removesuffix("/metrics")
        self._tls = credentials.tls_for(url)

    async def _list(self, namespace: str | None) -> Json:
        raw = await self._get(_PODS, _only(namespace))
        return raw or {"pods": []}

    async def _detail(self, namespace: str, name: str) -> Json | None:
        return await self._get(_pod_path(namespace, name), {})

    async def _get(self, path: str, query: Mapping[str, str]) -> Json | None:
        try:
            async with self._session.get(self._url + path, params=query, ssl=self._tls) as reply:
                raw = answer(reply.status, await read_capped(reply))
            (Node if path == _PODS else Pod).checked(raw)
        except (aiohttp.ClientError, OSError, ApiError) as error:
            if _NO_SUCH_POD in str(error):
                return None
            if isinstance(error, ApiError) and error.status == 404:
                raise UserError(
                    f"cannot use {self._url}: {_METRICS_ONLY}, or check --url"
                ) from None
            cause = "no answer in time" if isinstance(error, TimeoutError) else one_line(error)
            raise UserError(
                f"cannot read {self._url}: {cause}; check that 'throttlewatch serve' listens there"
            ) from None
        return raw


class ClusterSource:
    def __init__(self, cluster: Cluster, daemons: Daemons, concurrency: int = 16) -> None:
        self.cluster = cluster
        self._daemons = daemons
        self._turns = asyncio.Semaphore(concurrency)
        self._targets: dict[str, Daemon | None] = {}
        self._relist_at = 0.0

    async def pods(self, namespace: str | None, selector: Selector) -> Listing:
        if time.monotonic() >= self._relist_at:
            self._targets = await self._nodes_to_ask(namespace, selector)
            self._relist_at = time.monotonic() + _RELIST_SECONDS
        pods: list[Pod] = []
        silent: dict[str, str] = {}

        async def ask(node: str, daemon: Daemon | None) -> None:
            try:
                async with self._turns:
                    raw = await self._ask(daemon, _PODS, _only(namespace))
                found = _matching(Node.checked(raw), namespace, selector)
            except ApiError as error:
                silent[node] = _METRICS_ONLY if _is_metrics_only(error) else str(error)
            else:
                pods.extend(found)

        asking = [asyncio.create_task(ask(*target)) for target in self._targets.items()]
        try:
            await asyncio.gather(*asking)
        finally:
            for task in asking:
                task.cancel()
            await asyncio.gather(*asking, return_exceptions=True)
        return Listing(pods, dict(sorted(silent.items())))

    async def _nodes_to_ask(
        self, namespace: str | None, selector: Selector
    ) -> dict[str, Daemon | None]:
        """Only those that hold a wanted pod, where the user may find that out."""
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

    async def spec(self, namespace: str, name: str) -> Json | None:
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
        return await self.measured(namespace, name, await self.spec(namespace, name))

    async def measured(self, namespace: str, name: str, spec: Json | None) -> Pod:
        if spec:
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
                raise unknown
            node, phase = nodes[name], "gone"
        idle = UserError(
            f"{namespace}/{name} is {phase} and has no cgroups to measure; "
            f"see 'kubectl describe pod', or explain a running pod"
        )
        if not node or phase in ("Succeeded", "Failed"):
            raise idle
        daemon = (await self._daemons.by_node(node)).get(node)
        if daemon is None:
            await self._daemons.by_node()  # says so if there is none anywhere
        try:
            return Pod.checked(await self._ask(daemon, _pod_path(namespace, name), {}))
        except ApiError as error:
            if _NO_SUCH_POD in error.message:
                raise idle from None
            cause = _METRICS_ONLY if _is_metrics_only(error) else error
            raise UserError(
                f"node {node} does not answer: {cause}; see 'kubectl get pods -A -o wide "
                "-l app.kubernetes.io/name=throttlewatch'"
            ) from None

    async def _ask(self, daemon: Daemon | None, path: str, query: Mapping[str, str]) -> Json:
        if daemon is None:
            raise ApiError(0, "no daemon runs on it")
        return await self._daemons.get(daemon, path, query)


def unknown_pod(namespace: str | None, name: str, known: Iterable[tuple[str, str]]) -> UserError:
    def likeness(candidate: tuple[str, str]) -> float:
        # A workload's name is the beginning of its pods'.
        texts = candidate[1], candidate[1][: len(name)]
        near = max(difflib.SequenceMatcher(None, name, text).ratio() for text in texts)
        return near + 0.1 * (candidate[0] == namespace) + 0.2 * (candidate[1] == name)

    best = sorted((-likeness(each), each) for each in set(known))[:3]
    names = ["/".join(each) for score, each in best if -score >= 0.7]
    fix = f"did you mean {' or '.join(names)}?" if names else "'throttlewatch top -A' lists them"
    return UserError(f"found no pod {f'{namespace}/' if namespace else ''}{name}; {fix}")


def _is_metrics_only(error: ApiError) -> bool:
    return error.status == 404 and not error.message.startswith("pods ")  # or the daemon is gone


def _only(namespace: str | None) -> dict[str, str]:
    return {"namespace": namespace} if namespace else {}


def _pod_path(namespace: str, name: str) -> str:
    return f"{_PODS}/{quote(namespace, safe='')}/{quote(name, safe='')}"


def _matching(node: Node, namespace: str | None, selector: Selector) -> list[Pod]:
    chosen = (pod for pod in node.pods if namespace in (None, pod.namespace))
    return [pod for pod in chosen if selector.matches(pod.labels or {})]
