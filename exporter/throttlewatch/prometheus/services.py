"""Which Services answer PromQL, and on which port and path."""

import re
from typing import NamedTuple

from throttlewatch.kube.client.tunnel import Target
from throttlewatch.kube.model.pods import Json

_NAME, _COMPONENT = "app.kubernetes.io/name", "app.kubernetes.io/component"
_PORT_NAMES = ("http-web", "web", "http", "http-metrics", "https")
_PORT_NUMBERS = (9090, 10902, 8428, 8429, 8481, 8080, 80)


class _Product(NamedTuple):
    title: str
    prefixes: tuple[str, ...]
    labels: tuple[dict[str, str], ...]  # patterns; any one set is enough
    name: str  # a pattern for Services without such labels


# The cluster's own Prometheus comes before a store that may hold a whole fleet.
_PRODUCTS = (
    _Product(
        "Prometheus",
        ("", "/prometheus"),
        (
            {"app": "kube-prometheus-stack-prometheus|prometheus-operator-prometheus"},
            {_NAME: "prometheus|kube-prometheus", _COMPONENT: "server|prometheus"},
            {"app": "prometheus", "component": "server"},
        ),
        "prometheus|prometheus-k8s|(.*-)?prometheus-server",
    ),
    # The Operator makes one for all servers of a namespace, so it is the second choice.
    _Product(
        "Prometheus", ("", "/prometheus"), ({"operated-prometheus": "true"},), "prometheus-operated"
    ),
    _Product(
        "VictoriaMetrics",
        ("",),
        ({_NAME: "vmsingle|victoria-metrics-single"},),
        "vmsingle(-.*)?|victoria-?metrics",
    ),
    _Product(
        "VictoriaMetrics",
        ("/select/0/prometheus",),
        ({_NAME: "vmselect"}, {"app": "vmselect"}, {_COMPONENT: "vmselect"}),
        "vmselect(-.*)?|.*-vmselect",
    ),
    _Product(
        "Thanos Query",
        ("",),
        ({_NAME: "thanos-query(-frontend)?"}, {_NAME: "thanos", _COMPONENT: "query(-frontend)?"}),
        "(.*-)?thanos-quer(y|ier|y-frontend)",
    ),
    # Its gateway comes first, because that names a default tenant.
    _Product(
        "Mimir",
        ("/prometheus",),
        ({_NAME: "mimir", _COMPONENT: "gateway|nginx"},),
        "(.*-)?mimir-(gateway|nginx)",
    ),
    _Product(
        "Mimir",
        ("/prometheus",),
        ({_NAME: "mimir", _COMPONENT: "query-frontend"},),
        "mimir|(.*-)?mimir-query-frontend",
    ),
)


class ServiceName(NamedTuple):
    """A Service as the user names it: NAMESPACE/NAME[:PORT][/PATH]."""

    namespace: str
    name: str
    port: str | None = None
    prefix: str | None = None

    @classmethod
    def parse(cls, text: str) -> "ServiceName":
        word, path = "([a-z0-9][a-z0-9-]*)", r"((?:/[\w:~-][\w:.~-]*)+)"
        if not (match := re.fullmatch(f"{word}/{word}(?::{word})?{path}?/?", text, re.ASCII)):
            raise ValueError(f"{text!r} is not a Service; write it like monitoring/prometheus:9090")
        return cls(*match.groups())


class Service(NamedTuple):
    """A Service that may answer PromQL under one of its path prefixes."""

    rank: int
    product: str
    prefixes: tuple[str, ...]
    target: Target


def recognize(document: Json) -> Service | None:
    rank = _rank(document["metadata"])
    return None if rank is None else describe(document)


def describe(document: Json, port: str | None = None, prefix: str | None = None) -> Service | None:
    """None if it lacks the port."""
    metadata, spec = document["metadata"], document.get("spec") or {}
    ports = [each for each in spec.get("ports") or () if each.get("protocol", "TCP") == "TCP"]
    if port:
        ports = [each for each in ports if port in (each.get("name"), str(each["port"]))]
    else:
        ports = [each for each in ports if "grpc" not in each.get("name", "")]
    if not ports:
        return None
    chosen, rank = min(ports, key=_port_order), _rank(metadata)
    title, prefixes = ("Prometheus", ("",)) if rank is None else _PRODUCTS[rank][:2]
    target = Target(
        metadata["namespace"],
        metadata["name"],
        chosen["port"],
        tls=chosen["port"] == 443 or "https" in (chosen.get("name"), chosen.get("appProtocol")),
        selector=spec.get("selector") or {},
        pod_port=chosen.get("targetPort", chosen["port"]),
    )
    return Service(rank or 0, title, (prefix,) if prefix else prefixes, target)


def _rank(metadata: Json) -> int | None:
    labels = metadata.get("labels") or {}
    for rank, product in enumerate(_PRODUCTS):
        if re.fullmatch(product.name, metadata["name"]) or any(
            all(re.fullmatch(pattern, labels.get(key, "")) for key, pattern in patterns.items())
            for patterns in product.labels
        ):
            return rank
    return None


def _port_order(port: Json) -> tuple[int, int]:
    return (
        (*_PORT_NAMES, port.get("name")).index(port.get("name")),
        (*_PORT_NUMBERS, port["port"]).index(port["port"]),
    )
