"""The ports at which Services reach a workload, and what each is used for."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from throttlewatch.manifests.objects import Service
from throttlewatch.manifests.podspec import Container
from throttlewatch.rollout.subject import Subject

Use = Literal["requests", "sessions", "scrapes"]
_WORST_FIRST: tuple[Use, ...] = ("requests", "sessions", "scrapes")

# Words in a port's name.
_SCRAPED = frozenset((
    "metrics", "metric", "prom", "prometheus", "exporter", "monitoring", "telemetry", "stats",
    "health", "healthz", "probe", "pprof", "debug",
))  # fmt: skip
_METRICS_PROXY = "kube-rbac-proxy"  # operators put it before their metrics
# Databases and brokers, whose clients connect once.
_SESSIONS = {
    "redis": 6379, "sentinel": 26379, "memcached": 11211, "mysql": 3306, "postgres": 5432,
    "postgresql": 5432, "mongodb": 27017, "amqp": 5672, "kafka": 9092, "nats": 4222,
}  # fmt: skip


class ServedPort(NamedTuple):
    """A port of a Service, with the containers that may listen there."""

    service: Service
    tcp_port: int | str | None
    containers: list[Container]
    use: Use


def served_ports(subject: Subject) -> list[ServedPort]:
    """Those first at which a lost request matters most."""
    workload, found = subject.workload, []
    lasting = [] if workload.runs_once else workload.spec.lasting_containers
    for service in subject.inventory.services.get(workload, ()) if lasting else ():
        for port in service.spec.ports:
            target = port.target_port or port.port
            declared = [(c, p) for c in lasting for p in c.ports if target in (p.name, p.port)]
            if declared or isinstance(target, int):  # a name that no container has gets no traffic
                containers = list({c.name: c for c, _ in declared}.values()) or lasting
                names = [port.name, *(each.name for _, each in declared)]
                use = _use(service, containers, names, declared[0][1].port if declared else target)
                tcp_port = target if port.protocol == "TCP" else None
                found.append(ServedPort(service, tcp_port, containers, use))
    return sorted(found, key=lambda each: _WORST_FIRST.index(each.use))


def _use(
    service: Service, containers: Sequence[Container], port_names: Sequence[str], number: int | str
) -> Use:
    words = {word for name in port_names for word in name.split("-")}
    named_for_it = service.metadata.name.endswith(("-metrics", "-exporter"))
    guarded = all(_METRICS_PROXY in each.image for each in containers)
    if words & _SCRAPED or ((named_for_it or guarded) and service.spec.type == "ClusterIP"):
        return "scrapes"
    if words & _SESSIONS.keys() or number in _SESSIONS.values():
        return "sessions"
    return "requests"
