"""Panels that rank pods, shared by the cluster, node and workload dashboards."""

from dashboards.panels import CORES, COUNT, RATIO, SECONDS, THRESHOLD, Line, Panel, graph, stat
from dashboards.promql import POD, SIGNIFICANT, Scope, among, count
from dashboards.tables import Column, table

DELAY = "pod_cpu_throttle_delay_seconds"


def headline(scope: Scope, only: str = "") -> list[Panel]:
    """`only` narrows the scope to the pods that an expression returns."""

    def kept(expression: str) -> str:
        return among(expression, only) if only else expression

    return [
        stat(
            "Pods over threshold",
            "Pods whose throttle ratio is above the threshold, or above their own if they"
            " have one. Muted pods are left out. The minimum throttling rate (by default 90"
            " throttled periods in 5 minutes) leaves out nearly idle pods. An alert fires only"
            " if the throttling lasts.",
            COUNT,
            count(kept(scope.over_threshold())),
            bad_from=1,
        ),
        stat(
            "Worst ratio",
            "The highest throttle ratio of any CPU limit that reaches the minimum throttling rate.",
            RATIO,
            f"max({kept(scope.value(SIGNIFICANT))})",
        ),
        stat(
            "Pods with a CPU limit",
            "Pods with a CPU limit on the pod or on a container. Only these can be throttled.",
            COUNT,
            count(kept(scope.value(SIGNIFICANT))),
        ),
        stat(
            "OOM incidents",
            "OOM kills in the time range. A kill before a pod's first scrape is not counted.",
            COUNT,
            f"round(sum({kept(scope.increase('pod_oom_kills_total', '$__range'))}))",
            bad_from=1,
        ),
    ]


def worst_now(scope: Scope) -> Panel:
    worst = f"topk($top, {scope.value(SIGNIFICANT)} > 0)"
    own_advice = scope.value("pod_cpu_recommended_limit_cores")
    advice = scope.value("container_cpu_recommended_limit_cores", POD)
    return table(
        "Most throttled pods now",
        "Pods are ranked by their most throttled CPU limit that reaches the minimum"
        " throttling rate, and that limit is shown. Usage and request are those of the"
        " whole pod. The table is empty if no pod is throttled.",
        POD,
        Column("Ratio", scope.with_cause(scope.with_owner(worst)), RATIO),
        Column("Delay", scope.value(DELAY), SECONDS),
        Column("Limit to change", scope.value("pod_cpu_worst_quota_cores"), CORES),
        Column("Advised limit", f"{own_advice} or {advice}", CORES),
        Column("Usage", scope.value("pod_cpu_usage_seconds_total"), CORES),
        Column("Request", scope.per_pod("container_cpu_request_cores"), CORES),
        details="workload_kind, workload, node, cause",
        ranking=worst,
    )


def most_delayed(scope: Scope) -> Panel:
    worst = f"topk($top, {scope.value(DELAY)})"
    return table(
        "Most delayed pods now",
        "The wall time that a CPU limit adds to work, at the 99th percentile. A pod that is always"
        " throttled has no value, because its demand is hidden.",
        POD,
        Column("Delay", worst, SECONDS),
        Column("Ratio", scope.value(SIGNIFICANT), RATIO),
        ranking=worst,
    )


def worst_over_time(scope: Scope) -> Panel:
    return graph(
        "Most throttled pods in the range",
        "The pods with the highest mean throttle ratio, including deleted pods."
        " Throttling below the minimum throttling rate counts as 0.",
        RATIO,
        Line(
            "{{cluster}} {{namespace}}/{{pod}}",
            among(scope.value(SIGNIFICANT), scope.worst_in_range()),
        ),
        THRESHOLD,
        link="pod",
    )
