"""How full are the nodes, and who loses when one runs short?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards import links, variables
from dashboards.layout import dashboard
from dashboards.panels import BYTES, CORES, COUNT, RATIO, Column, Line, Panel, graph, stat, table
from dashboards.promql import CONTAINER, POD, Scope, among, count

PAGE = links.RESOURCES
SCOPE = Scope('node=~"$node"')


def _node(name: str, by: str = "node") -> str:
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
            "Against allocatable, as in kubectl describe node. A container without a limit adds"
            " nothing to the limits, and can still use everything.",
            "node",
            Column("Limits", worst, RATIO),
            Column("Requests", f"{requests} / {allocatable} and {worst}", RATIO),
            Column("Unrequested", f"{room} and {worst}", unit),
            Column("Allocatable", f"{allocatable} and {worst}", unit),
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
        stat("Pods with drift", "The kernel's values are not theirs.", COUNT, count(drifting), 1),
        stat(
            "QoS mismatches",
            "Pods whose status names another class than their resources give.",
            COUNT,
            f"sum({_node('qos_mismatches')})",
            1,
        ),
        stat(
            "Nodes that can livelock",
            "They use memory.high on a kernel before 5.9.",
            COUNT,
            count(f"{_node('memory_high_livelock_risk')} == 1"),
            1,
        ),
    ]


def _eviction() -> list[list[Panel]]:
    first = f"bottomk($top, {SCOPE.value('pod_eviction_rank')})"
    labels = f"{POD}, node, qos"
    info = f"topk by ({POD}) (1, {SCOPE.value('pod_info', labels)})"
    evicted = table(
        "Evicted next",
        "Each node's order under memory pressure: above its request first, then the lower"
        " priority, then the larger excess. Choose one node to see more than its first.",
        labels,
        Column("Rank", f"{first} * on ({POD}) group_left (node, qos) {info}"),
        Column("Working set", among(SCOPE.value("pod_memory_working_set_bytes"), first), BYTES),
        lowest_first=True,
    )
    mix = graph(
        "Pods by QoS class",
        "The class only predicts the order of eviction, and preemption ignores it.",
        COUNT,
        Line("{{qos}}", f"sum by (qos) ({_node('pods', 'node, qos')})"),
    )
    used = SCOPE.value("container_memory_working_set_bytes")
    fullest = f"topk($top, {used} / {SCOPE.value('container_memory_limit_bytes')})"
    close = table(
        "Closest to the memory limit",
        "At the limit the container is killed. When the node runs out, a higher score goes first.",
        CONTAINER,
        Column("Of the limit", fullest, RATIO),
        Column("OOM score adjustment", f"{SCOPE.value('container_oom_score_adj')} and {fullest}"),
    )
    slowed = f"topk($top, {SCOPE.value('container_memory_high_events_total')})"
    high = graph(
        "Slowed at memory.high",
        "Events a second. Needs MemoryQoS.",
        COUNT,
        Line("{{namespace}}/{{pod}}/{{container}}", slowed),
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
            "Of what its node's pods get together, if all want CPU. It follows from the requests.",
            f"{POD}, node",
            Column("Share", shares, RATIO),
        ),
        table(
            "Room after the advised request",
            "Below zero it does not fit on the pod's node: a resize waits, and a new pod needs"
            " another node.",
            placed,
            Column("Left", f"bottomk($top, -({more}) + on (node) group_left {room})", CORES),
            lowest_first=True,
        ),
    ]


def _drift() -> Panel:
    labels = f"{CONTAINER}, node, setting"
    found = " or ".join(SCOPE.value(f"{at}_cgroup_drift", labels) for at in ("container", "pod"))
    return table(
        "Settings that are not what the pod asks for",
        "For 60 s or more. Without a container, it is the pod's own cgroup.",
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
