"""Is it the limits, or is the node busy?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards import links, ranking, variables
from dashboards.layout import dashboard
from dashboards.panels import BYTES, CORES, RATIO, Line, Panel, graph
from dashboards.promql import CONTAINER, NODE, POD, Scope
from dashboards.tables import Column, table

PAGE = links.NODE
SCOPE = Scope('node=~"$node"')


def _total(legend: str, name: str, bound: bool = False) -> Line:
    identity = CONTAINER if name.startswith("container_") else POD
    total = f"sum by ({NODE}) ({SCOPE.value(name, f'{identity}, node')})"
    return Line(f"{{{{cluster}}}} {{{{node}}}} {legend}", total, bound)


def _largest(title: str, description: str, unit: str, name: str) -> Panel:
    owner = "{{pod}}/{{container}}" if name.startswith("container_") else "{{pod}}"
    line = Line("{{cluster}} {{namespace}}/" + owner, f"topk($top, {SCOPE.value(name)})")
    return graph(title, f"{description} Only the highest values are shown.", unit, line, link="pod")


def _cpu() -> list[Panel]:
    return [
        graph(
            "CPU of all pods",
            "Usage includes containers without a limit, so it can exceed the sum of the limits.",
            CORES,
            _total("usage", "pod_cpu_usage_seconds_total"),
            _total("requests", "container_cpu_request_cores", bound=True),
            _total("limits", "container_cpu_limit_cores", bound=True),
        ),
        _largest("CPU by pod", "CPU time used.", CORES, "pod_cpu_usage_seconds_total"),
        _largest(
            "Waiting for a CPU",
            "The share of time in which some task waited for a CPU. If the container is not"
            " throttled, a high value means that the node is busy. It needs PSI (pressure"
            " stall information).",
            RATIO,
            "container_cpu_pressure_waiting_seconds_total",
        ),
    ]


def _neighbors() -> Panel:
    pairs = f"{CONTAINER}, neighbor_namespace, neighbor_pod"
    excess = SCOPE.value("container_cpu_noisy_neighbor_cores", pairs)
    return table(
        "Noisy neighbors",
        "Containers that wait for a CPU within their request, and the pods that used more than"
        " their own request meanwhile. Change the first neighbor's request or limit first. The"
        " table is empty if nobody waits. It needs PSI (pressure stall information).",
        pairs,
        Column("Beyond its request", f"topk($top, {excess})", CORES),
    )


def _memory() -> list[Panel]:
    return [
        graph(
            "Memory of all pods",
            "The working set includes containers without a limit.",
            BYTES,
            _total("working set", "pod_memory_working_set_bytes"),
            _total("limits", "container_memory_limit_bytes", bound=True),
        ),
        _largest("Memory by pod", "The working set.", BYTES, "pod_memory_working_set_bytes"),
        _largest(
            "Waiting for memory",
            "The share of time in which some task waited for memory. It needs PSI (pressure"
            " stall information).",
            RATIO,
            "container_memory_pressure_waiting_seconds_total",
        ),
    ]


def build() -> Dashboard:
    return dashboard(
        PAGE,
        "The throttled pods of a node, and what they compete with.",
        [variables.node(everything=None), variables.threshold(), variables.top()],
        {
            "Throttling": [
                ranking.headline(SCOPE),
                [ranking.worst_now(SCOPE)],
                [ranking.worst_over_time(SCOPE), ranking.most_delayed(SCOPE)],
            ],
            "CPU": [_cpu(), [_neighbors()]],
            "Memory": [_memory()],
        },
    )
