"""How full are the nodes, and which pods suffer when one runs short?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards import links, variables
from dashboards.layout import dashboard
from dashboards.panels import BYTES, CORES, COUNT, RATIO, Line, Panel, graph, stat
from dashboards.promql import CONTAINER, NODE, POD, Scope, count
from dashboards.tables import Column, table

PAGE = links.RESOURCES
SCOPE = Scope('node=~"$node"')


def _node(name: str, by: str = NODE) -> str:
    return SCOPE.value(f"node_{name}", by)


def _fullness(resource: str, title: str, unit: str) -> list[Panel]:
    suffix = "cores" if unit == CORES else "bytes"
    allocatable, requests, limits, room = (
        _node(f"{resource}_{name}_{suffix}")
        for name in ("allocatable", "requests", "limits", "unrequested")
    )
    worst = f"topk($top, {limits} / {allocatable})"
    return [
        table(
            f"{title} overcommit by node",
            "Requests and limits as a share of the node's allocatable resources, as in"
            " kubectl describe node. A container without a limit adds nothing to the limits,"
            " but can use everything.",
            NODE,
            Column("Limits", worst, RATIO),
            Column("Requests", f"{requests} / {allocatable}", RATIO),
            Column("Unrequested", room, unit),
            Column("Allocatable", allocatable, unit),
            ranking=worst,
        ),
        graph(
            f"{title} of the chosen nodes",
            "The scheduler counts requests only.",
            unit,
            Line("requests", f"sum({requests})"),
            Line("limits", f"sum({limits})"),
            Line("allocatable", f"sum({allocatable})", bound=True),
        ),
    ]


def _warnings() -> list[Panel]:
    drifting = " or ".join(SCOPE.value(f"{at}_cgroup_drift", POD) for at in ("container", "pod"))
    return [
        stat(
            "Pods with drift",
            "Pods whose cgroup settings differ from their spec.",
            COUNT,
            count(drifting),
            1,
        ),
        stat(
            "QoS mismatches",
            "Pods whose status has a different QoS class than their requests and limits imply.",
            COUNT,
            f"sum({_node('qos_mismatches')})",
            1,
        ),
        stat(
            "Nodes that can livelock",
            "These nodes use memory.high on a kernel older than 5.9, where a container can hang.",
            COUNT,
            count(f"{_node('memory_high_livelock_risk')} == 1"),
            1,
        ),
    ]


def _eviction() -> list[list[Panel]]:
    first = f"bottomk($top, {SCOPE.value('pod_eviction_rank')})"
    info = f"topk by ({POD}) (1, {SCOPE.value('pod_info', f'{POD}, node, qos')})"
    evicted = table(
        "Evicted next",
        "The order in which each node evicts pods under memory pressure. Pods above their"
        " memory request go first, then those with lower priority, then those furthest"
        " above their request. Choose one node to see more of its order.",
        POD,
        Column("Rank", f"{first} * on ({POD}) group_left (node, qos) {info}"),
        Column("Working set", SCOPE.value("pod_memory_working_set_bytes"), BYTES),
        details="node, qos",
        ranking=first,
        lowest_first=True,
    )
    mix = graph(
        "Pods by QoS class",
        "The QoS class only predicts the order of eviction. Preemption ignores it.",
        COUNT,
        Line("{{qos}}", f"sum by (qos) ({_node('pods', f'{NODE}, qos')})"),
    )
    used = SCOPE.value("container_memory_working_set_bytes")
    fullest = f"topk($top, {used} / {SCOPE.value('container_memory_limit_bytes')})"
    close = table(
        "Closest to the memory limit",
        "A container is OOM-killed at its limit. If the node runs out of memory, the"
        " container with the highest OOM score is killed first.",
        CONTAINER,
        Column("Of the limit", fullest, RATIO),
        Column("OOM score adjustment", SCOPE.value("container_oom_score_adj")),
        ranking=fullest,
    )
    slowed = f"topk($top, {SCOPE.value('container_memory_high_events_total')})"
    high = graph(
        "Slowed at memory.high",
        "How many times a second the kernel slowed a container at memory.high. It needs MemoryQoS.",
        COUNT,
        Line("{{cluster}} {{namespace}}/{{pod}}/{{container}}", slowed),
        link="pod",
    )
    return [[evicted, mix], [close, high]]


def _cpu() -> list[Panel]:
    shares = f"topk($top, {SCOPE.value('pod_cpu_contention_share_ratio', f'{POD}, node')})"
    placed = f"{CONTAINER}, node"
    more = " - ".join(
        SCOPE.value(f"container_cpu_{name}_cores", placed)
        for name in ("recommended_request", "request")
    )
    room = _node("cpu_unrequested_cores")
    return [
        table(
            "CPU share under contention",
            "The pod's share of the CPU time of all pods on its node, if all of them want"
            " CPU. It follows from the CPU requests.",
            f"{POD}, node",
            Column("Share", shares, RATIO),
        ),
        table(
            "Room after the advised request",
            "The node's unrequested CPU after the advised request is applied. Below zero the"
            " request does not fit: a resize stays pending, and a new pod needs another node.",
            placed,
            Column("Left", f"bottomk($top, -({more}) + on ({NODE}) group_left {room})", CORES),
            lowest_first=True,
        ),
    ]


def _drift() -> Panel:
    labels = f"{CONTAINER}, node, setting"
    found = " or ".join(SCOPE.value(f"{at}_cgroup_drift", labels) for at in ("container", "pod"))
    return table(
        "Cgroup settings that differ from the pod's spec",
        "These settings have differed for 60 s or more. A row without a container is the"
        " pod's own cgroup.",
        labels,
        Column("Drift", f"topk($top, {found})"),
    )


def build() -> Dashboard:
    return dashboard(
        PAGE,
        "Overcommit, QoS classes, the order of eviction, CPU shares and drift.",
        [variables.node(), variables.top()],
        {
            "Overcommit": [_fullness("cpu", "CPU", CORES), _fullness("memory", "Memory", BYTES)],
            "When memory runs short": _eviction(),
            "When CPU runs short": [_cpu()],
            "Spec and kernel": [_warnings(), [_drift()]],
        },
        max_points=100,
    )
