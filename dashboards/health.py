"""Can the other dashboards and the alerts be trusted?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards import links, variables
from dashboards.layout import dashboard
from dashboards.panels import BYTES, CORES, COUNT, RATIO, SECONDS, Line, Panel, graph, stat
from dashboards.promql import NODE, TARGET, Scope, count
from dashboards.tables import Column, table

PAGE = links.HEALTH
SCOPE = Scope('node=~"$node"')
EXPORTER = f"{NODE}, instance"
ALERTMANAGER = "cluster, alertmanager"  # each cluster can have its own at the same address
STUCK_SECONDS = 90  # as in ThrottlewatchStale


def _own(name: str) -> str:
    return SCOPE.select(f"exporter_{name}")


def _standard(name: str) -> str:
    return f"{name}{{{TARGET}, {SCOPE.matchers}}}"


def _ours(expression: str) -> str:
    """Every job has `up` and `process_` series, and the job All would match them.

    The join leaves out the cluster, so that one whose exporters are all down still shows.
    """
    build = f"throttlewatch_exporter_build_info{{{TARGET}}}"
    return f"({expression} and on (job) last_over_time({build}[$__range] @ end()))"


def _increase(name: str, by: str) -> str:
    return f"sum by ({by}) (increase({_own(name)}[$__rate_interval]))"


def _legend(labels: str) -> str:
    return " ".join(f"{{{{{label}}}}}" for label in labels.split(", "))


def _by(labels: str, aggregate: str, name: str) -> Line:
    return Line(_legend(labels), f"{aggregate} by ({labels}) ({_own(name)})")


def _counted(labels: str, name: str, suffix: str = "") -> Line:
    return Line(f"{_legend(labels)} {suffix}".strip(), _increase(name, labels))


def _largest(title: str, description: str, unit: str, expression: str) -> Panel:
    line = Line(_legend(EXPORTER), f"topk($top, max by ({EXPORTER}) ({expression}))")
    return graph(
        title, f"{description} Only the highest values are shown.", unit, line, link="node"
    )


def _status() -> list[list[Panel]]:
    up = _ours(_standard("up"))
    failed = f"{_own('api_up')} == 0 or {_own('api_namespaces_up')} == 0"
    cut_off = f"group by ({EXPORTER}) ({failed})"
    blind = f"max by ({EXPORTER}) ({_own('blind')}) > 0"
    overdue = _own("loop_heartbeat_overdue_seconds")
    stuck = f"max by ({EXPORTER}) ({overdue} > bool {STUCK_SECONDS}) > 0"
    age = f"max({_own('sample_age_seconds')})"
    # Six panels, because the grid's width cannot be divided by five.
    headline = [
        stat("Up", "Exporters that answered their last scrape.", COUNT, count(f"{up} == 1")),
        stat(
            "Down",
            "Exporters that cannot be scraped. Their pods are missing from every dashboard.",
            COUNT,
            count(f"{up} == 0"),
            1,
        ),
        stat(
            "Blind",
            "Exporters that run, but can miss throttling. See the ThrottlewatchBlind runbook.",
            COUNT,
            count(blind),
            1,
        ),
        stat(
            "Stuck",
            f"Exporters with a loop that has made no progress for {STUCK_SECONDS} s.",
            COUNT,
            count(stuck),
            1,
        ),
        stat(
            "Cut off from the API",
            "Exporters that cannot watch pods or namespaces. Their pod details become outdated.",
            COUNT,
            count(cut_off),
            1,
        ),
        stat("Oldest sample", "The age of the oldest reading of any exporter.", SECONDS, age, 60),
    ]
    versions = "cluster, version, python_version, cgroup_version"
    problems = {
        "down": f"max by ({EXPORTER}) (1 - {up}) > 0",
        "blind": blind,
        "stuck": stuck,
        "cut off from the API": cut_off,
    }
    faults = " or ".join(
        f'label_replace({found}, "problem", "{problem}", "", "")'
        for problem, found in problems.items()
    )
    tables = [
        table(
            "Exporters in trouble",
            "Exporters that are down, blind, stuck or cut off from the API. The table is"
            " empty if there are none.",
            f"{EXPORTER}, problem",
            Column("Exporters", f"topk($top, {faults})"),
        ),
        table(
            "Versions",
            "More than one release means that a rollout is under way, or stuck.",
            versions,
            Column("Exporters", f"count by ({versions}) ({_own('build_info')})"),
        ),
    ]
    return [headline, tables]


def _sampling() -> list[list[Panel]]:
    timing = [
        _largest(
            "Sample age",
            "The time since the slowest loop last finished a pass without a failure.",
            SECONDS,
            _own("sample_age_seconds"),
        ),
        graph(
            "Sample duration",
            "How long each loop's last pass took, on the slowest exporter. It should stay"
            " below the loop's interval.",
            SECONDS,
            _by("loop", "max", "sample_duration_seconds"),
        ),
        graph(
            "CPU limits being profiled",
            "Throttled CPU limits that are being sampled fast (tracing) or are waiting. Those"
            " that wait get their advice later. If many wait, raise the profiling budget,"
            " --trace.budget.",
            COUNT,
            _by("state", "sum", "traced_quotas"),
        ),
    ]
    losses = [
        graph(
            "Lost readings",
            "Unreadable files, and whole samples lost to a bug, in each rate interval.",
            COUNT,
            _counted("file", "read_errors_total"),
            Line("whole samples", _increase("sample_failures_total", "")),
        ),
        graph(
            "Unreadable pods",
            "Pods whose CPU counters or limits cannot be read. They have no throttle ratio.",
            COUNT,
            Line("pods", count(SCOPE.value("pod_cpu_unreadable"))),
        ),
        _largest(
            "Cgroups left out",
            "Cgroups that are not measured because the tree is too large or too deep.",
            COUNT,
            _own("cgroups_left_out"),
        ),
    ]
    measured, window = _own("measured_seconds"), _own("window_seconds")
    coverage = [
        graph(
            "Blind exporters by reason",
            "Exporters that can miss throttling on their node. The ThrottlewatchBlind runbook"
            " explains each reason.",
            COUNT,
            _by("reason", "sum", "blind"),
        ),
        graph(
            "Time measured",
            "How much of the window the most recently started exporter has observed. Until it"
            " reaches the window, that exporter's ratios cover less time.",
            SECONDS,
            Line("least measured", f"min({measured})"),
            Line("window", f"max({window})", bound=True),
        ),
        graph(
            "Threshold",
            "The throttle ratio for which the exporters size their limits. If it differs between"
            " them, so does their advice.",
            RATIO,
            Line("highest", f"max({_own('threshold_ratio')})"),
            Line("lowest", f"min({_own('threshold_ratio')})"),
        ),
    ]
    return [coverage, timing, losses]


def _loops() -> list[Panel]:
    return [
        graph(
            "Loop failures",
            "Failures in each rate interval. A loop that fails is retried, and the other"
            " loops continue. The exporter's log has the cause.",
            COUNT,
            _counted("loop", "loop_failures_total"),
        ),
        graph(
            "Overdue heartbeats",
            "How long each loop has been stuck, on the worst exporter. It is about 0 while"
            " the loop runs.",
            SECONDS,
            _by("loop", "max", "loop_heartbeat_overdue_seconds"),
        ),
        graph(
            "Dropped log lines",
            "Lines lost in each rate interval because an exporter could not write its log."
            " Measuring and alerting continue.",
            COUNT,
            Line("dropped", _increase("log_lines_dropped_total", "")),
        ),
    ]


def _api() -> list[Panel]:
    return [
        _largest(
            "Pods known", "Pods that an exporter knows from the API.", COUNT, _own("api_pods")
        ),
        graph(
            "API errors",
            "Errors in each rate interval. For 401 check the token, and for 403 check RBAC.",
            COUNT,
            _counted("reason", "api_errors_total"),
        ),
        graph(
            "Kubernetes Events",
            "Events in each rate interval. Suppressed Events exceeded the rate limit.",
            COUNT,
            _counted("result", "events_total"),
        ),
    ]


def _alerts() -> list[list[Panel]]:
    failing = f"sum by ({ALERTMANAGER}) (1 - {_own('alertmanager_up')})"
    state = [
        graph(
            "Alerts evaluated by the exporters",
            "PodCPUThrottled as the exporters evaluate it. This drives Kubernetes Events and,"
            " in push mode, the alerts sent to Alertmanager. It counts pods, also where"
            " Prometheus raises one WorkloadCPUThrottled for all replicas.",
            COUNT,
            _by("state", "sum", "alerts"),
        ),
        graph(
            "Exporters that cannot push",
            "Exporters whose last push failed, for each Alertmanager replica. Push mode only.",
            COUNT,
            Line(_legend(ALERTMANAGER), failing),
        ),
    ]
    delivery = [
        graph(
            "Queued alerts",
            "Alerts that are waiting to be delivered. Push mode only.",
            COUNT,
            _by(ALERTMANAGER, "sum", "alertmanager_queued_alerts"),
        ),
        graph(
            "Push failures",
            "Failures in each rate interval. A failed push is retried, but a dropped alert is"
            " not. Push mode only.",
            COUNT,
            _counted(ALERTMANAGER, "alertmanager_errors_total", "errors"),
            _counted(ALERTMANAGER, "alertmanager_dropped_alerts_total", "dropped"),
        ),
    ]
    return [state, delivery]


def _cost() -> list[list[Panel]]:
    def panel(title: str, description: str, unit: str, expression: str) -> Panel:
        return _largest(title, description, unit, _ours(expression))

    cpu = f"rate({_standard('process_cpu_seconds_total')}[$__rate_interval])"
    starts = _own("start_time_seconds"), _standard("process_start_time_seconds")
    restarts = f"({' or '.join(f'changes({each}[$__rate_interval])' for each in starts)})"
    return [
        [
            panel("CPU", "The CPU that the exporter uses.", CORES, cpu),
            panel(
                "Memory",
                "The exporter's resident memory.",
                BYTES,
                _standard("process_resident_memory_bytes"),
            ),
            panel(
                "Open files",
                "The exporter's open file descriptors.",
                COUNT,
                _standard("process_open_fds"),
            ),
        ],
        [
            panel("Restarts", "Restarts in each rate interval.", COUNT, restarts),
            panel(
                "Scrape duration",
                "How long a scrape takes, as Prometheus measures it.",
                SECONDS,
                _standard("scrape_duration_seconds"),
            ),
            panel(
                "Series",
                "The number of series in one scrape.",
                COUNT,
                _standard("scrape_samples_scraped"),
            ),
        ],
    ]


def build() -> Dashboard:
    return dashboard(
        PAGE,
        "Whether the exporters run, sample, reach the API and deliver alerts, and what they cost.",
        [variables.node(), variables.top()],
        {
            "Status": _status(),
            "Sampling": _sampling(),
            "Loops and log": [_loops()],
            "Kubernetes API": [_api()],
            "Alerts": _alerts(),
            "Cost": _cost(),
        },
    )
