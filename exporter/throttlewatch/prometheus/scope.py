"""Which pods a command asks about, written as PromQL. Names stay text."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.prometheus.slices import FEWEST_STEPS

NAMESPACE, RENAMED = "namespace", "exported_namespace"
_OWN_LABELS = (NAMESPACE, "pod", "container", "workload", "workload_kind", "name", "instance")
# A query may hold a pattern several times, and VictoriaMetrics refuses one of over 16 KiB.
_LONGEST_PATTERN = 2500


class PodKey(NamedTuple):
    """A pod's identity. `cluster` is empty where series have no such label."""

    cluster: str
    namespace: str
    name: str

    @property
    def path(self) -> str:
        return "/".join(filter(None, self))


def parse_cluster_label(text: str) -> str:
    if not re.fullmatch(r"(?!__)[a-zA-Z_]\w*", text, re.ASCII) or text in _OWN_LABELS:
        raise ValueError(f"{text!r} cannot be a cluster's label; write it like k8s_cluster")
    return text


@dataclass(frozen=True)
class Scope:
    """A choice of cluster and namespaces, and the label that tells clusters apart."""

    cluster_label: str = "cluster"
    cluster: str | None = None
    namespaces: tuple[str, ...] = ()
    pod_matcher: str | None = None
    longest_pattern: int = _LONGEST_PATTERN
    steps_for_all_pods: int = FEWEST_STEPS  # in a query that has a point for each pod and step
    namespace_label: str = NAMESPACE  # of the daemons' series

    @property
    def pod_labels(self) -> str:
        return f"{self.cluster_label}, {self.namespace_label}, pod"

    @property
    def workload_labels(self) -> str:
        return f"{self.cluster_label}, {self.namespace_label}, workload_kind, workload"

    @property
    def for_cadvisor(self) -> "Scope":
        """OpenShift renames nothing of what it scrapes itself."""
        return replace(self, namespace_label=NAMESPACE)

    def within(self, namespaces: Iterable[str]) -> "Scope":
        return replace(self, namespaces=tuple(sorted(set(namespaces))), pod_matcher=None)

    def around(self, pods: Collection[PodKey]) -> "Scope":
        """These pods and perhaps others, so that the server reads few samples."""
        narrow = self.within(pod.namespace for pod in pods)
        return replace(narrow, pod_matcher=self.at_least("pod", (pod.name for pod in pods)))

    def at_least(self, label: str, names: Iterable[str]) -> str:
        return at_least(label, names, self.longest_pattern)

    def series(self, name: str, *matchers: str) -> str:
        """`name` is one of our metrics, without its prefix."""
        return self.selector(f"throttlewatch_{name}", *matchers)

    def selector(self, metric: str, *matchers: str) -> str:
        if self.cluster is not None:
            matchers += (f"{self.cluster_label}={quoted(self.cluster)}",)
        if self.namespaces:
            matchers += (f"{self.namespace_label}=~{quoted(any_of(self.namespaces))}",)
        if self.pod_matcher:
            matchers += (self.pod_matcher,)
        return f"{metric}{{{', '.join(matchers)}}}" if matchers else metric

    def pod(self, labels: Mapping[str, str]) -> PodKey:
        return PodKey(*(labels.get(name, "") for name in self.pod_labels.split(", ")))

    def workload(self, labels: Mapping[str, str]) -> WorkloadKey:
        return WorkloadKey(*(labels.get(name, "") for name in self.workload_labels.split(", ")))


def quoted(text: str) -> str:
    return json.dumps(text.encode(errors="replace").decode(), ensure_ascii=False)


def any_of(names: Iterable[str]) -> str:
    """A regular expression."""
    return "|".join(map(_literal, sorted(set(names))))


def at_least(label: str, names: Iterable[str], longest: int = _LONGEST_PATTERN) -> str:
    """A matcher for these names. Where they are too many, it matches their beginnings."""
    names = set(names)
    pattern, length = any_of(names), 48
    for _ in range(2):  # replicas differ in the last part of their names, versions in the last two
        if len(pattern) > longest:
            names = {name.rpartition("-")[0] or name for name in names}
            pattern = f"({any_of(names)}).*"
    while len(pattern) > longest:
        pattern, length = f"({any_of(name[:length] for name in names)}).*", length * 3 // 4
    return f"{label}=~{quoted(pattern)}"


def _literal(name: str) -> str:
    return "".join(f"\\{c}" if c in r"\.+*?()|[]{}^$" else c for c in name)


def require_one_cluster(clusters: Collection[str]) -> None:
    if len(clusters) > 1:
        names = ", ".join(sorted(name or "(none)" for name in clusters))
        raise UserError(f"Prometheus holds several clusters ({names}); name one with --cluster")
