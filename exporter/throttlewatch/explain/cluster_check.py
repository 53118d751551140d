"""Whether the cluster that answers is the one that an alert names."""

import re
import shlex
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.kube.auth.kubeconfig import KubeconfigError, load_context, named, read_file
from throttlewatch.kube.client.cluster import Kubeconfig
from throttlewatch.kube.model.pods import Json
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.external_labels import external_labels
from throttlewatch.prometheus.scope import Scope, any_of, quoted, require_one_cluster
from throttlewatch.text import some

_MOST_COMPARED = 30
_SCRAPED_WITHIN_SECONDS = 300


class KnownPods(NamedTuple):
    """Pods by which a Prometheus can be seen to hold this cluster. A UID is in no other."""

    namespace: str | None = None
    uids: Sequence[str] = ()
    daemons: Sequence[str] = ()  # their pods' names, which end in random letters
    settled: bool = False  # some of `uids` have run long enough to be scraped

    @classmethod
    def of(
        cls, namespace: str | None, specs: Sequence[Json], daemons: Sequence[str]
    ) -> "KnownPods":
        def started(pod: Json) -> float:
            stamp = pod["status"].get("startTime")
            return datetime.fromisoformat(stamp).timestamp() if stamp else time.time()

        running = (pod for pod in specs if pod["status"].get("phase") == "Running")
        oldest = sorted(running, key=started)[:_MOST_COMPARED]
        settled = any(time.time() - started(pod) > _SCRAPED_WITHIN_SECONDS for pod in oldest)
        uids = [pod["metadata"]["uid"] for pod in oldest]
        return cls(namespace, uids, daemons[:_MOST_COMPARED], settled)


class StoredClusters(NamedTuple):
    """What one Prometheus holds, as values of the cluster label. Series without it have ""."""

    clusters: set[str]
    here: set[str]  # those that have this cluster's pods
    foreign: bool  # it has pods of the namespace, and none of them is here

    @classmethod
    async def read(
        cls, prometheus: Prometheus, label: str, known_pods: KnownPods, since: float
    ) -> "StoredClusters":
        everywhere = Scope(label, namespace_label=prometheus.namespace_label)

        async def clusters(series: str, seconds: float = _SCRAPED_WITHIN_SECONDS) -> set[str]:
            query = f"group by ({label}) (last_over_time({series}[{max(1, round(seconds))}s]))"
            return {labels.get(label, "") for labels, _ in await prometheus.query(query)}

        here: set[str] = set()
        for name, values in (("uid", known_pods.uids), ("pod", known_pods.daemons)):
            if values and not here:
                matcher = f"{name}=~{quoted(any_of(values))}"
                here = await clusters(everywhere.series("pod_info", matcher))
        own = everywhere.within(filter(None, [known_pods.namespace])).series("pod_info")
        foreign = known_pods.settled and not here and bool(await clusters(own))
        return cls(here | await clusters(own, min(since, 7 * 86400)), here, foreign)

    def choice(self, wanted: str | None) -> str | None:
        """The value that selects this cluster's series. None where there is nothing to choose."""
        if wanted in self.clusters:
            return wanted
        if len(self.here) == 1:
            return next(iter(self.here))
        if wanted:
            return "" if "" in self.clusters else wanted
        require_one_cluster(self.clusters)
        return None


class ClusterCheck:
    """Each method gives what confirms the name, or None, and raises UserError if it refutes it."""

    def __init__(self, wanted: str, kubeconfig: Kubeconfig | None) -> None:
        self._wanted = wanted
        self._contexts: Mapping[str, str] = {}  # with the name of each one's cluster
        self._current: str | None = None
        if kubeconfig and kubeconfig.files:
            try:
                found = named([read_file(path) for path in kubeconfig.files], "context")
                self._contexts = {name: each.text("cluster") for name, each in found.items()}
                self._current = load_context(kubeconfig.files, kubeconfig.context).name
            except KubeconfigError:
                pass  # it has changed since the login, and then names nothing

    def by_daemons(self, name: str | None) -> str | None:
        if name and name != self._wanted:
            raise self._refusal(f"its daemons say that it is {name}")
        return "daemons" if name else None

    async def by_prometheus(
        self, prometheus: Prometheus, label: str, stored: StoredClusters, alone: bool
    ) -> str | None:
        """`alone` says that this Prometheus is all that will be read."""
        own = stored.clusters if alone else stored.here
        if self._wanted in own:
            return "prometheus"
        if own and "" not in own:
            raise self._refusal(f"Prometheus has its pods under {some(sorted(own))}")
        if stored.foreign and self._wanted in stored.clusters:
            raise self._refusal(f"it runs none of the pods that Prometheus has for {self._wanted}")
        external = await external_labels(prometheus) if own else {}
        if external.get(label, self._wanted) != self._wanted:
            raise self._refusal(f"its Prometheus has the external label {label}={external[label]}")
        return "external_labels" if self._wanted in external.values() else None

    def by_kubeconfig(self) -> str | None:
        candidates = self._candidates()
        if candidates and self._current not in candidates:
            raise self._refusal("another context has that name")
        return "kubeconfig" if candidates else None

    def _candidates(self) -> list[str]:
        """Also as EKS, GKE, kind, k3d and kubeadm name their contexts."""
        wanted = re.escape(self._wanted)
        for pattern in (wanted, rf"(.*:cluster/|gke_.*_|kind-|k3d-|.*@){wanted}"):
            clusters = {
                cluster
                for context, cluster in self._contexts.items()
                if re.fullmatch(pattern, context) or re.fullmatch(pattern, cluster)
            }
            if clusters:
                return [name for name, cluster in self._contexts.items() if cluster in clusters]
        return []

    def _refusal(self, because: str) -> UserError:
        said = f"is not cluster {self._wanted}: {because}"
        if self._current is None:
            return UserError(f"this {said}; read from that cluster instead")
        same = self._contexts.get(self._current)
        others = [name for name, cluster in self._contexts.items() if cluster != same]
        likely = [name for name in self._candidates() if name in others]
        likely = likely or [name for name in others if self._wanted in name]
        if likely:
            fix = "add " + " or ".join(f"--context {shlex.quote(name)}" for name in likely[:3])
        elif others:
            fix = f"give that cluster's --context, one of {some(others, 10)}"
        else:
            fix = "give that cluster's --kubeconfig, since this one has no other cluster"
        return UserError(f"context {self._current} {said}; {fix}")
