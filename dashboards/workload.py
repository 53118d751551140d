"""Which CPU limit throttles these pods, and how close are they to their limits?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards import links, ranking
from dashboards.layout import dashboard
from dashboards.panels import (
    BYTES,
    CORES,
    COUNT,
    PER_SECOND,
    RATIO,
    SECONDS,
    SECONDS_PER_SECOND,
    THRESHOLD,
    Line,
    Panel,
    graph,
)
from dashboards.promql import CONTAINER, POD, SIGNIFICANT, among
from dashboards.tables import Column, table
from dashboards.workload_marks import marks
from dashboards.workload_selection import CHOSEN, MEMBERS, RUNS, SHOWN, pod_variables

PAGE = links.WORKLOAD


def _line(name: str, suffix: str = "", bound: bool = False) -> Line:
    owner = "{{pod}}/{{container}}" if name.startswith("container_") else "{{pod}}"
    return Line(f"{{{{cluster}}}} {owner} {suffix}".strip(), SHOWN.value(name), bound)


def _total(legend: str, name: str, bound: bool = False) -> Line:
    return Line(legend, f"sum({among(CHOSEN.value(name), MEMBERS)})", bound)


def _overview() -> list[Panel]:
    return [
        graph(
            "Throttle ratio",
            "The ratio that the alert uses: that of each pod's most throttled CPU limit. The"
            " minimum throttling rate (by default 90 throttled periods in 5 minutes) leaves"
            " out nearly idle pods. The Top variable sets how many pods are shown, by their"
            " mean in the time range.",
            RATIO,
            _line(SIGNIFICANT),
            _line("pod_cpu_throttle_threshold_ratio", "own threshold", bound=True),
            THRESHOLD,
        ),
        graph(
            "CPU of all chosen pods",
            "Usage compared with the containers' requests and limits. A pod whose mean usage"
            " is far below its limit can still be throttled, because the kernel enforces the"
            " limit in every period.",
            CORES,
            _total("usage", "pod_cpu_usage_seconds_total"),
            _total("requests", "container_cpu_request_cores", bound=True),
            _total("limits", "container_cpu_limit_cores", bound=True),
        ),
    ]


def _bottleneck() -> Panel:
    limit = SHOWN.value("pod_cpu_worst_quota_cores", f"{POD}, level, name, advice")
    return table(
        "CPU limit to change",
        "The CPU limit to raise first, which is a container's or the pod's own. Only"
        " throttled pods are listed.",
        POD,
        Column("Limit", limit, CORES),
        Column("Ratio", SHOWN.value(SIGNIFICANT), RATIO),
        Column("Ratio without minimum rate", SHOWN.value("pod_cpu_throttle_ratio"), RATIO),
        details="level, name, advice",
    )


def _advice(level: str) -> Panel:
    identity = CONTAINER if level == "container" else POD
    cause = SHOWN.value(f"{level}_cpu_throttle_cause", f"{identity}, cause")
    names = {"Limit": "limit", "Advised limit": "recommended_limit"}
    if level == "container":
        names |= {"Request": "request", "Advised request": "recommended_request"}
    return table(
        f"Cause and advice by {level}",
        "The advised limit should be enough for this pod now, and throttlewatch plan gives one"
        " for all replicas and their peaks. The table above shows whether it is an upper bound."
        " Advice for a pod applies to spec.resources.",
        identity,
        Column("Reported", cause, hidden=True),
        *(Column(t, SHOWN.value(f"{level}_cpu_{name}_cores"), CORES) for t, name in names.items()),
        Column("Delay", SHOWN.value(f"{level}_cpu_throttle_delay_seconds"), SECONDS),
        details="cause",
    )


def _required() -> Panel:
    return graph(
        "Required limit",
        "The CPU limit that keeps the demand last profiled under the threshold, for any busy"
        " container, and the one that would not throttle it at all. plan proposes no more than"
        " a pod's throttlewatch/max-limit. The tried values are from throttlewatch try.",
        CORES,
        _line("container_cpu_required_limit_cores"),
        _line("container_cpu_unthrottled_limit_cores", "unthrottled"),
        _line("container_cpu_tried_limit_cores", "tried"),
        _line("container_cpu_tried_request_cores", "tried request"),
        _line("pod_cpu_max_limit_cores", "max limit", bound=True),
        _line("container_cpu_limit_cores", "limit", bound=True),
    )


def _delay() -> Panel:
    return graph(
        "Delay",
        "What the CPU limit adds to work at the 99th percentile, while a pod is throttled, against"
        " its throttlewatch/max-delay. There is none where it cannot be told.",
        SECONDS,
        _line("pod_cpu_throttle_delay_seconds"),
        _line("pod_cpu_max_delay_seconds", "max delay", bound=True),
    )


def _runs() -> Panel:
    def column(title: str, name: str, unit: str) -> Column:
        series = f"last_over_time({RUNS.select(f'run_{name}')}[$__range])"
        return Column(title, f"max by ({CONTAINER}) ({series})", unit)

    return table(
        "Runs of jobs",
        "The pods of Jobs and CronJobs that have ended in the time range, by the container that"
        " was paused most. At its limit is the length of the periods in which it was throttled.",
        CONTAINER,
        column("Run time", "duration_seconds", SECONDS),
        column("Paused", "cpu_paused_seconds", SECONDS),
        column("At its limit", "cpu_limited_seconds", SECONDS),
        column("CPU time", "cpu_usage_seconds", SECONDS),
        column("Limit", "cpu_limit_cores", CORES),
    )


def _left_alone() -> Panel:
    return table(
        "Left alone by plan",
        "Pods with the annotation throttlewatch/plan set to off, or with a mistyped one.",
        POD,
        Column("Off", SHOWN.value("pod_plan_off")),
    )


def _in_trial() -> Panel:
    return table(
        "In a trial",
        "Pods that throttlewatch try resizes now, or did in the last minutes.",
        POD,
        Column("In a trial", SHOWN.value("pod_in_trial")),
    )


def _before_lowering() -> list[Panel]:
    return [
        graph(
            "Busiest second",
            "The highest usage in one second, outside starts. Where it is far above the"
            " profiled one, the container does work that no profile has seen.",
            CORES,
            _line("container_cpu_peak_usage_cores"),
            _line("container_cpu_profiled_peak_usage_cores", "profiled", bound=True),
        ),
        graph(
            "Starts",
            "The CPU time and the wall time from a container's last start until Ready. The CPU"
            " time is an upper bound if the daemon did not see that start.",
            SECONDS,
            _line("container_cpu_startup_seconds", "CPU time"),
            _line("container_start_duration_seconds", "wall time"),
        ),
    ]


def _side_by_side() -> list[list[Panel]]:
    panels = [
        graph(
            "Throttle ratios of $shown",
            "Each container's throttle ratio, and the highest ratio in the pod, including"
            " that of the pod's own limit. The minimum throttling rate is not applied here.",
            RATIO,
            Line("{{cluster}} {{container}}", SHOWN.value("container_cpu_throttle_ratio")),
            Line("{{cluster}} highest in the pod", SHOWN.value("pod_cpu_throttle_ratio")),
            THRESHOLD,
        ),
        graph(
            "CPU of $shown",
            "Each container's usage against its request and limit, and the pod's own limit.",
            CORES,
            Line("{{cluster}} {{container}}", SHOWN.value("container_cpu_usage_seconds_total")),
            Line(
                "{{cluster}} {{container}} request",
                SHOWN.value("container_cpu_request_cores"),
                bound=True,
            ),
            Line(
                "{{cluster}} {{container}} limit",
                SHOWN.value("container_cpu_limit_cores"),
                bound=True,
            ),
            Line(
                "{{cluster}} pod limit",
                SHOWN.value("pod_cpu_limit_cores"),
                bound=True,
                colour="red",
            ),
        ),
    ]
    return [[panel.repeat("shown").repeat_direction("h").max_per_row(4)] for panel in panels]


def _periods(level: str) -> list[Panel]:
    return [
        graph(
            f"Periods of {level} CPU limits",
            "Periods in which the cgroup used CPU (dashed), and periods with any throttling."
            " A cgroup that is always busy has 10 periods a second by default.",
            PER_SECOND,
            _line(f"{level}_cpu_throttled_periods_total", "throttled"),
            _line(f"{level}_cpu_periods_total", "in use", bound=True),
        ),
        graph(
            f"Throttled time of {level} CPU limits",
            "Throttled time is summed over CPUs, so it can exceed 1. Never add a pod's time"
            " to that of its containers.",
            SECONDS_PER_SECOND,
            _line(f"{level}_cpu_throttled_seconds_total"),
        ),
    ]


def _waiting() -> list[Panel]:
    return [
        graph(
            "Throttled time from any CPU limit",
            "Time throttled by the container's CPU limit or its pod's, summed over CPUs. It"
            " needs Linux 6.6 or later.",
            SECONDS_PER_SECOND,
            _line("container_cpu_held_seconds_total"),
        ),
        graph(
            "Waiting for a CPU",
            "The share of time in which some task waited for a CPU, including throttling. It"
            " needs PSI (pressure stall information).",
            RATIO,
            _line("container_cpu_pressure_waiting_seconds_total"),
        ),
    ]


def _memory() -> list[list[Panel]]:
    sizes = [
        graph(
            f"Memory of {level}s",
            "The working set, as the kubelet counts it, against the limit.",
            BYTES,
            _line(f"{level}_memory_working_set_bytes"),
            _line(f"{level}_memory_limit_bytes", "limit", bound=True),
        )
        for level in ("container", "pod")
    ]
    trouble = [
        graph(
            "Waiting for memory",
            "The share of time in which some task waited for memory. It needs PSI (pressure"
            " stall information).",
            RATIO,
            _line("container_memory_pressure_waiting_seconds_total"),
        ),
        graph(
            "OOM incidents by container",
            "OOM kills are counted across restarts. Each stays visible for one rate interval.",
            COUNT,
            Line(
                "{{cluster}} {{pod}}/{{container}}",
                f"round({SHOWN.increase('container_oom_kills_total')})",
            ),
        ),
    ]
    return [sizes, trouble]


def _settings() -> list[list[Panel]]:
    def info(name: str, labels: str) -> Column:
        return Column("Reported", SHOWN.value(name, labels), hidden=True)

    details = "node, workload_kind, workload, revision, qos, uid"
    pods = table(
        "Pods",
        "Pods compete for a busy node by their weight (cgroup v2) or shares (v1).",
        POD,
        info("pod_info", f"{POD}, {details}"),
        Column("Limit", SHOWN.value("pod_cpu_limit_cores"), CORES),
        Column("Weight", SHOWN.value("pod_cpu_weight")),
        Column("Shares", SHOWN.value("pod_cpu_shares")),
        details=details,
    )
    containers = table(
        "Containers",
        "Settings as the kernel enforces them. An empty cell is unlimited or unknown.",
        CONTAINER,
        info("container_info", f"{CONTAINER}, container_id"),
        Column("Request", SHOWN.value("container_cpu_request_cores"), CORES),
        Column("Limit", SHOWN.value("container_cpu_limit_cores"), CORES),
        Column("Burst", SHOWN.value("container_cpu_burst_allowance_seconds"), SECONDS),
        Column("Weight", SHOWN.value("container_cpu_weight")),
        Column("Shares", SHOWN.value("container_cpu_shares")),
        *(
            Column(f"Memory {name}", SHOWN.value(f"container_memory_{name}_bytes"), BYTES)
            for name in ("request", "min", "low", "high", "limit")
        ),
        details="container_id",
    )
    return [[pods], [containers]]


def build() -> Dashboard:
    return dashboard(
        PAGE,
        "The CPU limits, usage and memory of a workload's pods, side by side.",
        pod_variables(),
        {
            "Overview": [ranking.headline(CHOSEN, only=MEMBERS), _overview(), [_bottleneck()]],
            "Causes and advised limits": [
                [_advice("container")],
                [_advice("pod")],
                [_required(), _delay()],
                [_left_alone(), _in_trial()],
            ],
            "Jobs": [[_runs()]],
            "Before lowering a limit": [_before_lowering()],
            "Pods side by side": _side_by_side(),
            "Periods and throttled time": [_periods("container"), _periods("pod"), _waiting()],
            "Memory": _memory(),
            "Settings": _settings(),
        },
        marks=marks(),
    )
