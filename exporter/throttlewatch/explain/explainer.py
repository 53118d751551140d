"""From what the user named to an explanation: the right cluster, the pod now, or else its past."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from typing import NamedTuple

from throttlewatch.client.sources import (
    ClusterSource,
    IdlePodError,
    NoPodError,
    Source,
    UnmeasuredError,
)
from throttlewatch.demand.policy import Policy
from throttlewatch.durations import format_duration
from throttlewatch.errors import UserError
from throttlewatch.explain.cluster_check import ClusterCheck, KnownPods, StoredClusters
from throttlewatch.explain.explanation import Explanation, explanation
from throttlewatch.explain.past import LOOKBACK_SECONDS, Past, utc
from throttlewatch.explain.replicas import Finder, Replicas, workload_of
from throttlewatch.explain.surroundings import Surroundings, surroundings
from throttlewatch.explain.target import Target, is_known_kind
from throttlewatch.explain.way_back import way_back
from throttlewatch.history.coverage import NoDataError, Survey
from throttlewatch.history.demand import Demand, read_demand
from throttlewatch.kube.model.selectors import Selector
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import Scope
from throttlewatch.text import upper_first

_ONSET_SECONDS = 20


class History(NamedTuple):
    """How to reach Prometheus, and what to ask it for."""

    open: Callable[[], AbstractAsyncContextManager[Prometheus]]
    cluster_label: str
    since: float
    at: float | None
    asked: bool  # by an option; otherwise it is used only for what the daemons cannot tell


@dataclass
class Explainer:
    """One run of `explain`. It has a source of present pods, a history, or both."""

    source: Source | None
    history: History | None
    cluster_name: str | None
    stack: contextlib.AsyncExitStack

    def __post_init__(self) -> None:
        self.coverage: Survey | None = None
        self._cluster = self.source.cluster if isinstance(self.source, ClusterSource) else None
        self._finder = Finder(self.source) if self.source else None
        self._server: Prometheus | None = None
        self._no_history: str | None = None  # why
        self._stored_by_namespace: dict[str | None, StoredClusters] = {}
        self._notices: list[str] = []

    @property
    def warnings(self) -> list[str]:
        said = self._server.warnings if self._server else []
        return [f"Prometheus warns: {each}" for each in said]

    async def explain(self, targets: Sequence[Target]) -> Explanation:
        if cluster := self._cluster:
            targets = [t._replace(namespace=t.namespace or cluster.namespace) for t in targets]
        confirmed_by = self.cluster_name and await self._confirm(self.cluster_name, targets[0])
        if self.cluster_name and not confirmed_by:
            self._notices.append(
                f"Nothing here tells whether this is cluster {self.cluster_name}, so check that "
                "yourself before you paste a command. The daemon's --cluster-name would tell."
            )
        found, past = await self._locate(targets)
        result = await self._explained(found, past)
        result.notices = self._notices
        if self.cluster_name:
            result.cluster = {"name": self.cluster_name, "confirmed_by": confirmed_by}
        return result

    async def _confirm(self, name: str, target: Target) -> str | None:
        """The surest evidence first: a context's name is only what someone chose to call it."""
        check = ClusterCheck(name, self._cluster.kubeconfig if self._cluster else None)
        if self.source and (by := check.by_daemons(await self.source.cluster_name())):
            return by
        if self.history and (server := await self._prometheus()):
            with self._optional():
                await self._stored(server, target.namespace)
            if stored := self._stored_by_namespace.get(target.namespace):
                label, alone = self.history.cluster_label, self.source is None
                if by := await check.by_prometheus(server, label, stored, alone):
                    return by
        return check.by_kubeconfig()

    async def _locate(self, targets: Sequence[Target]) -> tuple[Replicas, bool]:
        """With whether they are from the past."""
        at = self.history.at if self.history else None
        errors: dict[Target, NoPodError] = {}
        for target in targets if self._finder and at is None else ():
            assert self._finder
            try:
                return await self._finder.find(target), False
            except NoPodError as error:
                errors[target] = error
            except UserError:
                # Without the right to read pods, a silent node hides whether `deploy` has this pod.
                if target is targets[-1] or not is_known_kind(targets[-1].kind or ""):
                    raise
        for target in targets:
            with self._optional():
                if found := await self._in_the_past(target):
                    self._notices.append(_from_the_past(target, found, at, errors.get(target)))
                    return found, True
        for target in (each for each in errors if each.kind is None):
            assert self._finder
            if found := await self._finder.successors(target):
                self._notices.append(
                    f"{_absence(target, errors[target])}, and {self._lack_of_history()}. These are "
                    f"the present pods of {found.pod.workload_kind} {found.pod.workload}, after "
                    "which it is named."
                )
                return found, False
        meant = next((t for t in targets if t.kind and is_known_kind(t.kind)), targets[0])
        if meant not in errors:
            name = f"{meant.kind or 'pod'} {meant.name}"
            where = f" in namespace {meant.namespace}" if meant.namespace else ""
            raise UserError(f"found no {name}{where}: {self._lack_of_history()}")
        searched = f" ({self._lack_of_history()})" if self._server else ""
        raise UserError(f"{errors[meant]}{searched}")

    async def _in_the_past(self, target: Target) -> Replicas | None:
        if not (self.history and (server := await self._prometheus())):
            return None
        at, scope = self.history.at, await self._scope(server, target.namespace)
        past = Past(server, scope, at or await server.clock(), self.history.since)
        return await past.find(target, exactly=at is not None)

    async def _explained(self, found: Replicas, past: bool) -> Explanation:
        pod, workload = found.pod, workload_of(found.pod)
        demand, present = None, None
        as_plan = past or bool(self.history and self.history.asked)
        if as_plan:
            # A pod from before --since is still explained.
            with self._optional(), contextlib.suppress(*[NoDataError] * past):
                demand = await self._demand(pod.namespace, pod.workload)
            if self._no_history:
                self._notices.append(f"Its workload's history is left out: {self._no_history}.")
        elif workload and any(each.throttled for each in found.all):
            demand = await self._for_the_onset(pod.namespace, workload.name)
        if past and self._finder and workload:
            try:
                present = await self._finder.present(pod.namespace, workload)
            except UserError as error:
                found = found._replace(not_checked=[f"its present pods: {error}"])
        successors = present.all if present else []
        known = Surroundings.unknown()
        if self._cluster:
            measured = [*found.all, *successors]
            wanted = bool(demand) or any(c.ways_out for p in measured for c in p.cgroups)
            known = await surroundings(self._cluster, pod, measured, wanted)
            known.deleted &= past and not successors  # a pod that runs may be an orphan
        elif past and demand and not successors and not _runs(demand, found):
            known.deleted = True
        result = explanation(pod, found.all, known, demand, past, successors, as_plan)
        await self._add_way_back(result)
        if self._no_history and not as_plan and pod.throttled:
            result.not_checked.append(f"when it began, and what changed then: {self._no_history}")
        if not result.recommended.from_history:
            result.not_checked[:0] = [*found.not_checked, *(present.not_checked if present else ())]
            result.is_partial = bool(found.not_checked)
        return result

    async def _for_the_onset(self, namespace: str, workload: str) -> Demand | None:
        """Nobody asked for it, so it may not keep the user waiting, and its gaps are no news."""
        demand = None
        try:
            async with asyncio.timeout(_ONSET_SECONDS):
                with self._optional():
                    demand = await self._demand(namespace, workload)
        except TimeoutError:
            self._no_history = "Prometheus takes long to answer; give --since to wait for it"
        self.coverage = None
        return demand

    async def _add_way_back(self, result: Explanation) -> None:
        if (case := result.recommended.own) is None:
            return
        for own in case.evidence.values():
            if own.past.release:
                present = own.seen and own.seen.present_revision
                fix = await way_back(self._cluster, case.workload, own.past.release, present)
                result.fixes.insert(0, fix)
                return

    async def _demand(self, namespace: str, workload: str | None) -> Demand | None:
        if not (self.history and (server := await self._prometheus())):
            return None
        demand, self.coverage = await read_demand(
            server,
            await self._scope(server, namespace),
            self.history.since,
            Policy().threshold,
            also=[workload] if workload else [],
            details=["usage", "node_load"],
            changes=True,
        )
        return demand

    async def _scope(self, server: Prometheus, namespace: str | None) -> Scope:
        assert self.history
        stored = await self._stored(server, namespace)
        if stored.foreign:
            raise UserError(
                f"{server.name} has none of the pods that run in {namespace} here, so it holds "
                "another cluster; check --context and --prometheus"
            )
        doubt = f"{server.name} has none of the pods that run here, so it may hold another cluster."
        unproven = self.source and self.cluster_name and stored.clusters and not stored.here
        if unproven and self.cluster_name not in stored.clusters and doubt not in self._notices:
            self._notices.append(doubt)
        scope = Scope(self.history.cluster_label, stored.choice(self.cluster_name))
        scope = replace(scope, namespace_label=server.namespace_label)
        return scope.within([namespace] if namespace else [])

    async def _stored(self, server: Prometheus, namespace: str | None) -> StoredClusters:
        assert self.history
        if namespace not in self._stored_by_namespace:
            known_pods = KnownPods(namespace)
            if self._finder and isinstance(self.source, ClusterSource):
                specs = await self._finder.specs(namespace) or []
                known_pods = KnownPods.of(namespace, specs, await self.source.daemon_names())
            elif self.source:
                seen = (await self.source.pods(None, Selector())).pods
                known_pods = KnownPods(namespace, [pod.uid for pod in seen[:30] if pod.uid])
            label, since = self.history.cluster_label, self.history.since
            self._stored_by_namespace[namespace] = await StoredClusters.read(
                server, label, known_pods, since
            )
        return self._stored_by_namespace[namespace]

    async def _prometheus(self) -> Prometheus | None:
        if self.history and not (self._server or self._no_history):
            with self._optional():
                self._server = await self.stack.enter_async_context(self.history.open())
        return None if self._no_history else self._server

    @contextlib.contextmanager
    def _optional(self) -> Iterator[None]:
        """A Prometheus that nobody asked for may fail."""
        try:
            yield
        except UserError as error:
            if self.history and self.history.asked:
                raise
            self._no_history = str(error)

    def _lack_of_history(self) -> str:
        if self.history is None:
            return "its past needs --prometheus"
        if self._no_history:
            return f"its past cannot be read ({self._no_history})"
        before = f" before {utc(self.history.at)}" if self.history.at else ""
        span = format_duration(self.history.since)
        return f"Prometheus has nothing of it in the {'last ' * (not before)}{span}{before}"


def _runs(demand: Demand, found: Replicas) -> bool:
    """A CronJob has no pod between its runs."""
    pod = found.pod
    key = pod.namespace, pod.workload_kind, pod.workload
    own = (history for workload, history in demand.workloads.items() if workload[1:] == key)
    return pod.workload_kind == "CronJob" or any(any(each.pods[-2:]) for each in own)


def _absence(target: Target, error: NoPodError) -> str:
    if isinstance(error, UnmeasuredError):
        return upper_first(str(error))
    if target.kind:
        return "No pod of it runs now"
    if isinstance(error, IdlePodError):
        return "This pod has no cgroups to measure now"
    return "This pod is gone"


def _from_the_past(
    target: Target, found: Replicas, at: float | None, error: NoPodError | None
) -> str:
    said = f"This is from Prometheus, as of {utc(found.pod.time)}"
    if at and at - found.pod.time <= LOOKBACK_SECONDS:
        return f"{said}."
    said += f", when it was last {'throttled' if found.pod.throttled else 'seen'}."
    if error:
        return f"{_absence(target, error)}. {said}"
    return f"It did not run at {utc(at)}. {said}" if at else said
