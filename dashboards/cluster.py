"""Which pods are throttled most?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards import links, ranking, variables
from dashboards.layout import dashboard
from dashboards.panels import COUNT, RATIO, Line, Panel, graph
from dashboards.promql import POD, SIGNIFICANT, TARGET, Scope, among
from dashboards.tables import Column, table

PAGE = links.CLUSTER
SCOPE = Scope('node=~"$node", namespace=~"$namespace"', by_label=True)
# A graph holds pods times points in memory, and Prometheus allows a query 50 million samples.
MAX_POINTS = 100


def _workloads() -> Panel:
    labels = "cluster, namespace, workload_kind, workload"
    pods = SCOPE.with_owner(f"{SCOPE.value(SIGNIFICANT)} > 0")
    worst = f"topk($top, max by ({labels}) ({pods}))"
    over = f"count by ({labels}) ({SCOPE.with_owner(SCOPE.over_threshold())})"
    total = f"count by ({labels}) ({SCOPE.value('pod_info', f'{labels}, pod')})"
    return table(
        "Most throttled workloads now",
        "Workloads are ranked by their most throttled pod. If only a few of the pods are"
        " over the threshold, look for uneven load before you raise the CPU limit.",
        labels,
        Column("Worst ratio", worst, RATIO),
        Column("Pods over threshold", over),
        Column("Pods", total),
        ranking=worst,
    )


def _over_threshold(label: str, identity: str) -> Panel:
    counts = f"topk($top, count by (cluster, {label}) {SCOPE.over_threshold(identity)})"
    return graph(
        f"Pods over threshold by {label}",
        f"The {label}s with the most pods over the threshold at each moment.",
        COUNT,
        Line(f"{{{{cluster}}}} {{{{{label}}}}}", counts),
        link=label,
    )


def _nearly_idle() -> Panel:
    quiet = among(
        f"{SCOPE.value('pod_cpu_throttle_ratio')} > $threshold", f"{SCOPE.value(SIGNIFICANT)} == 0"
    )
    return table(
        "High ratio, nearly idle",
        "These pods do not alert. They are over the threshold, but below the minimum"
        " throttling rate (by default 90 throttled periods in 5 minutes). The kernel does"
        " not count idle periods, so a few throttled probes give a high ratio.",
        POD,
        Column("Ratio", f"topk($top, {quiet})", RATIO),
    )


def _oom() -> Panel:
    incidents = SCOPE.increase("pod_oom_kills_total", "$__range")
    return table(
        "OOM incidents in the range",
        "The pods with the most OOM kills. The table is empty if there were none.",
        POD,
        Column("Incidents", f"topk($top, round({incidents}) > 0)"),
    )


def build() -> Dashboard:
    limited = f'throttlewatch_{SIGNIFICANT}{{{TARGET}, node=~"$node"}}'
    namespace = variables.label("namespace", limited)
    return dashboard(
        PAGE,
        "The pods and workloads that are throttled most by their CPU limits.",
        [
            variables.node(),
            namespace,
            *variables.by_label(),
            variables.threshold(),
            variables.top(),
        ],
        {
            "Now": [ranking.headline(SCOPE), [ranking.worst_now(SCOPE)], [_workloads()]],
            "Over time": [
                [ranking.worst_over_time(SCOPE), ranking.most_delayed(SCOPE)],
                [_over_threshold("namespace", POD), _over_threshold("node", f"{POD}, node")],
            ],
            "Nearly idle pods and OOM kills": [[_nearly_idle(), _oom()]],
        },
        MAX_POINTS,
    )
