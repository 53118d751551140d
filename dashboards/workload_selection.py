"""Which pods the workload's dashboard shows: its variables, and the scopes of its queries."""

from dashboards import variables
from dashboards.promql import POD, SIGNIFICANT, Scope

CHOSEN = Scope('namespace=~"$namespace", pod=~"$pod"')
# The worst of the chosen pods. They are ranked once, so that every panel shows the same ones.
SHOWN = Scope('namespace=~"$namespace", pod=~"$shown"')
RUNS = Scope('namespace=~"$namespace", workload=~"$workload"')


def _pods(matchers: str, template: str = "{}") -> str:
    """A cgroup outside Kubernetes has a ratio and no info, so only the workload All matches it."""
    scope = Scope(f'{matchers}, workload=~"$workload", $label=~"$value"')
    names = ("pod_info", "pod_cpu_throttle_ratio")
    return " or ".join(template.format(scope.select(name)) for name in names)


MEMBERS = _pods(CHOSEN.matchers)


def pod_variables() -> list[variables.Variable]:
    in_namespace, in_range = 'namespace=~"$namespace"', "last_over_time({}[$__range])"
    seen = f"group by ({POD}) ({_pods(CHOSEN.matchers, in_range)})"
    mean = f"max by ({POD}) (avg_over_time({CHOSEN.select(SIGNIFICANT)}[$__range]))"
    # A cgroup outside Kubernetes has this too, so one selector does, and no sample is read.
    every_cgroup = Scope('namespace!=""').select("container_cpu_usage_seconds_total")
    return [
        variables.label("namespace", every_cgroup, everything=None),
        *variables.by_label(),
        variables.label("workload", Scope(f'{in_namespace}, $label=~"$value"').select("pod_info")),
        variables.result_label("pod", _pods(in_namespace, in_range)),
        variables.threshold(),
        variables.top(),
        variables.hidden_pods("shown", f"topk($top, ({mean} and {seen}) or 0 * {seen})"),
    ]
