"""The objects of an installation and of what surrounds it, as far as the user may read them."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from throttlewatch.client.daemons import SELECTOR, USUAL_NAMESPACES
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import Cluster, resource_path
from throttlewatch.kube.client.tunnel import is_ready
from throttlewatch.kube.model.pods import Json
from throttlewatch.patch.paths import at

_OPERATOR = "monitoring.coreos.com/v1"
_OURS = {"labelSelector": SELECTOR}
# The resource, whether it is in the daemons' namespace, and the selection.
_KINDS: dict[str, tuple[str, bool, dict[str, str]]] = {
    "Pod": ("pods", True, _OURS),
    "Event": ("events", True, {"fieldSelector": "type=Warning"}),
    "NetworkPolicy": ("networking.k8s.io/v1/networkpolicies", True, _OURS),
    "Node": ("nodes", False, {}),
    "Namespace": ("namespaces", False, {}),
    "ConfigMap": ("configmaps", False, _OURS),
    "PodMonitor": (f"{_OPERATOR}/podmonitors", False, _OURS),
    "ServiceMonitor": (f"{_OPERATOR}/servicemonitors", False, _OURS),
    "PrometheusRule": (f"{_OPERATOR}/prometheusrules", False, _OURS),
    "Prometheus": (f"{_OPERATOR}/prometheuses", False, {}),
    "PrometheusAgent": ("monitoring.coreos.com/v1alpha1/prometheusagents", False, {}),
    "ThanosRuler": (f"{_OPERATOR}/thanosrulers", False, {}),
    "Alertmanager": (f"{_OPERATOR}/alertmanagers", False, {}),
    "Grafana": ("pods", False, {"labelSelector": "app.kubernetes.io/name=grafana"}),
}
_ALSO_BESIDE_THE_DAEMONS = ("ConfigMap", "PodMonitor", "ServiceMonitor", "PrometheusRule")


@dataclass
class Objects:
    """A kind that could not be read is empty, and has its reason in `unread`."""

    namespace: str = USUAL_NAMESPACES[0]
    by_kind: dict[str, list[Json]] = field(default_factory=dict)
    unread: dict[str, ApiError] = field(default_factory=dict)

    @classmethod
    def without_a_cluster(cls, why: str) -> "Objects":
        return cls(unread=dict.fromkeys(["DaemonSet", *_KINDS], ApiError(0, why)))

    def __getitem__(self, kind: str) -> list[Json]:
        return self.by_kind.get(kind, [])

    def why_unread(self, *kinds: str) -> str | None:
        for kind in (kind for kind in kinds if kind in self.unread):
            if (error := self.unread[kind]).status != 403:
                return error.message
            plural = _KINDS[kind][0].rpartition("/")[2] if kind in _KINDS else "daemonsets"
            return f"You may not list {plural}."
        return None

    @property
    def daemonset(self) -> Json | None:
        return next((e for e in self["DaemonSet"] if namespace_of(e) == self.namespace), None)

    @property
    def template(self) -> Json:
        """The spec of the daemons' pods."""
        wanted = at(self.daemonset, ("spec", "template", "spec"))
        return wanted or next((pod["spec"] for pod in self.pods), {})

    @property
    def arguments(self) -> list[str]:
        return ours_among(self.template.get("containers")).get("args") or []

    @property
    def pods(self) -> list[Json]:
        """Without those that are being deleted, or whose node is down."""
        down = {name_of(node) for node in self["Node"] if _is_down(node)}
        staying = (pod for pod in self["Pod"] if "deletionTimestamp" not in pod["metadata"])
        return [pod for pod in staying if pod["spec"].get("nodeName") not in down]

    @property
    def ready_pods(self) -> dict[str, Json]:
        """By node."""
        return {pod["spec"].get("nodeName", ""): pod for pod in self.pods if is_ready(pod)}

    def labels_of_namespace(self, name: str) -> dict[str, str]:
        found = (labels_of(each) for each in self["Namespace"] if name_of(each) == name)
        return next(found, {"kubernetes.io/metadata.name": name})

    def warnings(self, reason: str, about: Json) -> list[str]:
        """The messages of an object's Events, the newest first."""
        uid = about["metadata"]["uid"]
        own = (e for e in self["Event"] if at(e, ("involvedObject", "uid")) == uid)
        events = [each for each in own if each.get("reason") == reason]
        events.sort(key=lambda each: str(each.get("lastTimestamp")), reverse=True)
        return [str(each.get("message")) for each in events]


def name_of(document: Json) -> str:
    return str(document["metadata"]["name"])


def namespace_of(document: Json) -> str:
    return str(document["metadata"].get("namespace", ""))


def title_of(document: Json) -> str:
    return f"{document['kind']} {namespace_of(document)}/{name_of(document)}"


def labels_of(document: Json) -> dict[str, str]:
    return document["metadata"].get("labels") or {}


def ours_among(containers: list[Json] | None) -> Json:
    """A spec or a status. A service mesh may have put its own container first."""
    named = (each for each in containers or () if each["name"] == "throttlewatch")
    return next(named, containers[0] if containers else {})


def items_at(document: Any, *path: str | int) -> list[Any]:
    return at(document, path) or []


def _is_down(node: Json) -> bool:
    conditions = items_at(node, "status", "conditions")
    return any(each["type"] == "Ready" and each["status"] != "True" for each in conditions)


async def read_objects(cluster: Cluster, namespace: str | None) -> Objects:
    """Raises ApiError if the server cannot be reached, or refuses the login."""
    found = Objects()

    async def read(kind: str, resource: str, places: list[str | None], **query: str) -> None:
        """From the first place that has some. One that may not be read counts if none has."""
        for place in places:
            try:
                items = await cluster.all(resource_path(resource, place), **query)
            except ApiError as error:
                if error.status == 404:  # the cluster lacks the CRD
                    return
                if kind == "DaemonSet" and error.status != 403:
                    raise
                found.unread.setdefault(kind, error)
                continue
            if items or place == places[0]:
                found.by_kind[kind] = [each | {"kind": kind} for each in items]
                found.unread.pop(kind, None)
                return

    places: list[str | None] = [namespace] if namespace else [None, *USUAL_NAMESPACES]
    await read("DaemonSet", "apps/v1/daemonsets", places, **_OURS)
    if not (namespace or found["DaemonSet"]):
        await read("Pod", "pods", places, **_OURS)
    others = (namespace_of(each) for each in (*found["DaemonSet"], *found["Pod"]))
    found.namespace = namespace or next(others, found.namespace)
    reads = []
    for kind, (resource, is_local, query) in _KINDS.items():
        places = [found.namespace] if is_local else [None]
        places += [found.namespace] if kind in _ALSO_BESIDE_THE_DAEMONS else []
        reads.append(read(kind, resource, places, **query))
    await asyncio.gather(*reads)
    return found
