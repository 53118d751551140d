"""Can the other dashboards and the alerts be trusted?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards import links, variables
from dashboards.layout import dashboard
from dashboards.panels import BYTES, CORES, COUNT, SECONDS, Column, Line, Panel, graph, stat, table
from dashboards.promql import TARGET, Scope, count

PAGE = links.HEALTH
SCOPE = Scope('node=~"$node"')
EXPORTER = "node, instance"


def _own(name: str) -> str:
    return SCOPE.select(f"exporter_{name}")


def _standard(name: str) -> str:
    return f"{name}{{{TARGET}, {SCOPE.matchers}}}"


def _ours(expression: str) -> str:
    """Every job has `up` and `process_` series, and the job All would match them."""
    build = f"throttlewatch_exporter_build_info{{{TARGET}}}"
    return f"({expression} and on (job) last_over_time({build}[$__range] @ end()))"


def _increase(name: str, by: str) -> str:
    return f"sum by ({by}) (increase({_own(name)}[$__rate_interval]))"


def _by(label: str, aggregate: str, name: str) -> Line:
    return Line(f"{{{{{label}}}}}", f"{aggregate} by ({label}) ({_own(name)})")


def _counted(label: str, name: str, suffix: str = "") -> Line:
    return Line(f"{{{{{label}}}}} {suffix}".strip(), _increase(name, label))


def _largest(title: str, description: str, unit: str, expression: str) -> Panel:
    line = Line("{{node}} {{instance}}", f"topk($top, max by ({EXPORTER}) ({expression}))")
    return graph(title, f"{description} The largest at each moment.", unit, line, link="node")


def _status() -> list[list[Panel]]:
    up, api = _ours(_standard("up")), _own("api_up")
    age = f"max({_own('sample_age_seconds')})"
    headline = [
        stat("Up", "Exporters that answered their last scrape.", COUNT, count(f"{up} == 1")),
        stat("Down", "Their nodes' pods are missing everywhere.", COUNT, count(f"{up} == 0"), 1),
        stat(
            "Cut off from the API", "Their pods' details go stale.", COUNT, count(f"{api} == 0"), 1
        ),
        stat("Oldest sample", "Of any loop on any exporter.", SECONDS, age, 60),
    ]
    versions = "version, python_version, cgroup_version"
    down = f"max by ({EXPORTER}) (1 - {up}) > 0"
    cut_off = f"max by ({EXPORTER}) (1 - {api}) > 0"
    faults = " or ".join(
        f'label_replace({found}, "problem", "{problem}", "", "")'
        for problem, found in (("down", down), ("cut off from the API", cut_off))
    )
    tables = [
        table(
            "Exporters in trouble",
            "Down, or cut off from the API. Empty when all is well.",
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
        _largest("Sample age", "Of the slowest loop.", SECONDS, _own("sample_age_seconds")),
        graph(
            "Sample duration",
            "Each loop's last pass, on the slowest exporter. It should stay under the interval.",
            SECONDS,
            _by("loop", "max", "sample_duration_seconds"),
        ),
        graph(
            "Quotas under fast sampling",
            "Advice comes later for those that wait. Raise --trace.budget if many do.",
            COUNT,
            _by("state", "sum", "traced_quotas"),
        ),
    ]
    losses = [
        graph(
            "Lost readings",
            "For each rate interval: unreadable files, and whole samples lost to a bug.",
            COUNT,
            _counted("file", "read_errors_total"),
            Line("whole samples", _increase("sample_failures_total", "")),
        ),
        _largest("Cgroups left out", "The tree is too large.", COUNT, _own("cgroups_left_out")),
    ]
    return [timing, losses]


def _api() -> list[Panel]:
    return [
        _largest("Pods known", "From the API.", COUNT, _own("api_pods")),
        graph(
            "API errors",
            "For each rate interval. 401 and 403 point to the token or to RBAC.",
            COUNT,
            _counted("reason", "api_errors_total"),
        ),
        graph(
            "Kubernetes Events",
            "For each rate interval. Suppressed ones met the rate limit.",
            COUNT,
            _counted("result", "events_total"),
        ),
    ]


def _alerts() -> list[list[Panel]]:
    failing = f"sum by (alertmanager) (1 - {_own('alertmanager_up')})"
    state = [
        graph(
            "The exporters' own alerts",
            "Their verdicts drive Events, and the push to Alertmanager where that is on.",
            COUNT,
            _by("state", "sum", "alerts"),
        ),
        graph(
            "Exporters that cannot push",
            "By Alertmanager. Push mode only.",
            COUNT,
            Line("{{alertmanager}}", failing),
        ),
    ]
    delivery = [
        graph(
            "Queued alerts",
            "Waiting to be delivered. Push mode only.",
            COUNT,
            _by("alertmanager", "sum", "alertmanager_queued_alerts"),
        ),
        graph(
            "Push failures",
            "For each rate interval. An error is retried; a dropped alert is not. Push mode only.",
            COUNT,
            _counted("alertmanager", "alertmanager_errors_total", "errors"),
            _counted("alertmanager", "alertmanager_dropped_alerts_total", "dropped"),
        ),
    ]
    return [state, delivery]


def _cost() -> list[list[Panel]]:
    def panel(title: str, description: str, unit: str, expression: str) -> Panel:
        return _largest(title, description, unit, _ours(expression))

    cpu = f"rate({_standard('process_cpu_seconds_total')}[$__rate_interval])"
    restarts = f"changes({_standard('process_start_time_seconds')}[$__rate_interval])"
    return [
        [
            panel("CPU", "Of the process.", CORES, cpu),
            panel("Memory", "Resident.", BYTES, _standard("process_resident_memory_bytes")),
            panel("Open files", "Of the process.", COUNT, _standard("process_open_fds")),
        ],
        [
            panel("Restarts", "For each rate interval.", COUNT, restarts),
            panel(
                "Scrape duration", "At Prometheus.", SECONDS, _standard("scrape_duration_seconds")
            ),
            panel("Series", "In one scrape.", COUNT, _standard("scrape_samples_scraped")),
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
            "Kubernetes API": [_api()],
            "Alerts": _alerts(),
            "Cost": _cost(),
        },
    )
