"""Which pods a command asks about, written as PromQL. Names stay text."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

_OWN_LABELS = ("namespace", "pod", "container", "workload", "workload_kind", "name", "instance")


class Pod(NamedTuple):
    """A pod's identity. `cluster` is empty where series have no such label."""

    cluster: str
    namespace: str
    name: str


class Workload(NamedTuple):
    """A workload's identity. A pod whose workload is unknown stands for itself, with no kind."""

    cluster: str
    namespace: str
    kind: str
    name: str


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

    @property
    def pod_labels(self) -> str:
        return f"{self.cluster_label}, namespace, pod"

    @property
    def workload_labels(self) -> str:
        return f"{self.cluster_label}, namespace, workload_kind, workload"

    def within(self, namespaces: Iterable[str]) -> "Scope":
        return replace(self, namespaces=tuple(sorted(set(namespaces))))

    def series(self, name: str, *matchers: str) -> str:
        """`name` is one of our metrics, without its prefix."""
        return self.selector(f"throttlewatch_{name}", *matchers)

    def selector(self, metric: str, *matchers: str) -> str:
        if self.cluster is not None:
            matchers += (f"{self.cluster_label}={quoted(self.cluster)}",)
        if self.namespaces:
            matchers += (f"namespace=~{quoted('|'.join(map(_literal, self.namespaces)))}",)
        return f"{metric}{{{', '.join(matchers)}}}" if matchers else metric

    def pod(self, labels: Mapping[str, str]) -> Pod:
        return Pod(*(labels.get(name, "") for name in self.pod_labels.split(", ")))

    def workload(self, labels: Mapping[str, str]) -> Workload:
        return Workload(*(labels.get(name, "") for name in self.workload_labels.split(", ")))


def quoted(text: str) -> str:
    return json.dumps(text.encode(errors="replace").decode(), ensure_ascii=False)


def _literal(name: str) -> str:
    return "".join(f"\\{c}" if c in r"\.+*?()|[]{}^$" else c for c in name)
