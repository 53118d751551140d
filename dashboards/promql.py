"""Pieces of PromQL.

While an exporter is replaced, two instances report the same pods. So a series is first reduced to
its identity with `max by`, and only then added, counted or joined. Names repeat between clusters,
so every identity starts with `cluster`. Where that label is absent, PromQL treats it as empty.
"""

from dataclasses import dataclass

TARGET = 'cluster=~"$cluster", job=~"$job", instance=~"$instance"'
NODE = "cluster, node"
POD = "cluster, namespace, pod"
CONTAINER = f"{POD}, container"
SIGNIFICANT = "pod_cpu_significant_throttle_ratio"


@dataclass(frozen=True)
class Scope:
    """The series that a dashboard's variables select. Names leave out `throttlewatch_`."""

    matchers: str
    by_label: bool = False  # the dashboard has the variables `label` and `value`

    def select(self, name: str) -> str:
        return f"throttlewatch_{name}{{{TARGET}, {self.matchers}}}"

    def value(self, name: str, by: str = "") -> str:
        """A gauge, or a counter's rate, with one series for each pod or container."""
        series = self.select(name)
        if name.endswith("_total"):
            series = f"rate({series}[$__rate_interval])"
        return f"max by ({by or _identity(name)}) ({self._labelled(series)})"

    def increase(self, name: str, over: str = "$__rate_interval") -> str:
        increases = self._labelled(f"increase({self.select(name)}[{over}])", over)
        return f"max by ({_identity(name)}) ({increases})"

    def _labelled(self, series: str, over: str = "", at: str = "") -> str:
        """By leaving the others out, All reads no series and keeps cgroups that have no info."""
        if not self.by_label:
            return series
        others = Scope(f'{self.matchers}, $label!~"$value"').select("pod_info")
        others = f"last_over_time({others}[{over}]{at})" if over else others
        return f"{series} unless on ({POD}) {others}"

    def per_pod(self, name: str) -> str:
        """A container metric, added up over each pod."""
        return f"sum by ({POD}) ({self.value(name)})"

    def over_threshold(self, by: str = POD) -> str:
        """The pods above their own threshold, or above the dashboard's where they have none."""
        ratio = self.value(SIGNIFICANT, by)
        own = self.value("pod_cpu_throttle_threshold_ratio", by)
        return f"({ratio} > {own} or ({ratio} > $threshold unless {own}))"

    def worst_in_range(self) -> str:
        """Ranked once for the whole range: a plain topk would choose anew at every step."""
        mean = f"avg_over_time({self.select(SIGNIFICANT)}[$__range] @ end())"
        mean = self._labelled(mean, "$__range", " @ end()")
        return f"topk($top, max by ({POD}) ({mean}) > 0)"

    def with_owner(self, pods: str) -> str:
        """Add the node and the workload. A pod without an info series keeps its row."""
        info = self.value("pod_info", f"{POD}, node, workload_kind, workload")
        bare = self.value(SIGNIFICANT, f"{POD}, node")
        owner = f"topk by ({POD}) (1, {info} or on ({POD}) (0 * {bare} + 1))"
        return f"({pods}) * on ({POD}) group_left (node, workload_kind, workload) {owner}"

    def with_cause(self, pods: str) -> str:
        """A pod without a cause keeps its row."""
        known = self.value("pod_cpu_throttle_cause", f"{POD}, cause")
        cause = f"topk by ({POD}) (1, {known} or on ({POD}) (0 * {self.value(SIGNIFICANT)} + 1))"
        return f"({pods}) * on ({POD}) group_left (cause) {cause}"


def among(expression: str, pods: str) -> str:
    return f"({expression}) and on ({POD}) ({pods})"


def count(expression: str) -> str:
    return f"count({expression}) or vector(0)"


def _identity(name: str) -> str:
    return CONTAINER if name.startswith("container_") else POD
