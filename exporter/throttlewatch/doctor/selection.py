"""Whether the Prometheus Operator passes an object on. The chart's _selection.tpl decides alike."""

from typing import Any, NamedTuple

from throttlewatch.doctor.facts import Facts
from throttlewatch.doctor.objects import Objects, labels_of, namespace_of, title_of
from throttlewatch.kube.model.pods import Json
from throttlewatch.kube.model.selectors import Selector
from throttlewatch.manifests.parts import Selection
from throttlewatch.patch.paths import at


class _Kind(NamedTuple):
    field: str  # as a server's spec spells it
    values: str
    servers: tuple[str, ...]


_KINDS = {
    "PodMonitor": _Kind("podMonitor", "prometheus.podMonitor", ("Prometheus", "PrometheusAgent")),
    "ServiceMonitor": _Kind(
        "serviceMonitor", "prometheus.monitor", ("Prometheus", "PrometheusAgent")
    ),
    "PrometheusRule": _Kind("rule", "prometheusRule", ("Prometheus", "ThanosRuler")),
}


class Change(NamedTuple):
    """What makes a server select an object."""

    why: str
    values: dict[str, Any]  # of the chart
    command: str | None = None  # for what the chart cannot change


def servers_for(kind: str, objects: Objects) -> list[Json]:
    return [each for server in _KINDS[kind].servers for each in objects[server]]


def values_of(document: Json) -> str:
    """The path of its values in the chart."""
    return _KINDS[document["kind"]].values


def own(objects: Objects, *kinds: str) -> Json | None:
    """The release's object of one of these kinds."""
    instance = "app.kubernetes.io/instance"
    release = labels_of(objects.daemonset).get(instance) if objects.daemonset else None
    every = (each for kind in kinds for each in objects[kind])
    return next((each for each in every if release in (None, labels_of(each).get(instance))), None)


def monitor(objects: Objects) -> Json | None:
    return own(objects, "PodMonitor", "ServiceMonitor")


def prometheuses(document: Json | None, objects: Objects) -> list[Json]:
    """Those that select it, without agents and rulers."""
    servers = selecting(document, objects) if document else []
    return [each for each in servers if each["kind"] == "Prometheus"]


def selecting(document: Json, objects: Objects) -> list[Json]:
    return [
        server
        for server in servers_for(document["kind"], objects)
        if _looks_at(server, document, objects)
        and (selector := _selector(server, document["kind"], "Selector")) is not None
        and selector.matches(labels_of(document))
    ]


def to_create(kind: str, facts: Facts) -> Change:
    absent = {"kind": kind, "metadata": {"namespace": facts.objects.namespace}}
    change = to_be_selected(absent, facts)
    values = {f"{_KINDS[kind].values}.enabled": True} | change.values
    return change._replace(why=f"There is no {kind}.", values=values)


def to_be_selected(document: Json, facts: Facts) -> Change:
    objects, kind, namespace = facts.objects, _KINDS[document["kind"]], namespace_of(document)

    def rank(server: Json) -> tuple[bool, ...]:
        has_selector = _selector(server, document["kind"], "Selector") is not None
        sends_alerts = bool(at(server, ("spec", "alerting")))
        return has_selector, _looks_at(server, document, objects), sends_alerts

    server = max(servers_for(document["kind"], objects), key=rank)
    title, why = title_of(server), []
    values: dict[str, Any] = {}
    command = None
    selector = _selector(server, document["kind"], "Selector")
    if selector is None:
        ours = {"matchLabels": {"app.kubernetes.io/name": "throttlewatch"}}
        everywhere = {f"{kind.field}Selector": ours, f"{kind.field}NamespaceSelector": {}}
        return Change(
            f"{title} has no {kind.field}Selector.", {}, facts.fix.patch(server, everywhere)
        )
    if labels := _to_match(selector, labels_of(document)):
        values[f"{kind.values}.additionalLabels"] = labels
        why.append(f"{title} selects a {document['kind']} only with the labels {_shown(labels)}.")
    if not _looks_at(server, document, objects):
        why.append(f"{title} does not look for a {document['kind']} in namespace {namespace}.")
        where = _selector(server, document["kind"], "NamespaceSelector")
        home = namespace_of(server)
        if where is None or where.matches(objects.labels_of_namespace(home)):
            values[f"{kind.values}.namespace"] = home
        elif name := (labels := _to_match(where, objects.labels_of_namespace(namespace))).get(
            "kubernetes.io/metadata.name"
        ):
            values[f"{kind.values}.namespace"] = name
        else:
            words = (f"{key}-" if v is None else f"{key}={v}" for key, v in labels.items())
            command = facts.fix.label_namespace(namespace, *words)
    return Change(" ".join(why), values, command)


def fix_for(facts: Facts, *changes: Change) -> str:
    values = {key: value for each in changes for key, value in each.values.items()}
    commands = list(dict.fromkeys(filter(None, (each.command for each in changes))))
    steps = [*commands, *([facts.fix.values(values)] if values else [])]
    # Values for Git cannot be joined to a command. The next run gives those.
    return " && ".join(commands if commands and steps[-1].startswith("#") else steps)


def _selector(server: Json, kind: str, suffix: str) -> Selector | None:
    """An absent one selects nothing, and for namespaces the server's own."""
    raw = at(server, ("spec", _KINDS[kind].field + suffix))
    return None if raw is None else Selection.model_validate(raw).selector


def _looks_at(server: Json, document: Json, objects: Objects) -> bool:
    where = _selector(server, document["kind"], "NamespaceSelector")
    if where is None:
        return namespace_of(server) == namespace_of(document)
    return where.matches(objects.labels_of_namespace(namespace_of(document)))


def _to_match(selector: Selector, labels: dict[str, str]) -> dict[str, str | None]:
    """The labels to set, or for None to remove."""
    unmet = (each for each in selector.requirements if not each.matches(labels))
    return {
        each.key: next(iter(each.values), "true") if each.operator in ("In", "Exists") else None
        for each in unmet
    }


def _shown(labels: dict[str, str | None]) -> str:
    return ", ".join(f"!{key}" if v is None else f"{key}={v}" for key, v in labels.items())
