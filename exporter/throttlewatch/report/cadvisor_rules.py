"""PodCPUThrottled and CPUThrottlingHigh, written in PromQL over cAdvisor's counters."""

from dataclasses import dataclass

from throttlewatch.demand.policy import Policy
from throttlewatch.prometheus.scope import Scope
from throttlewatch.prometheus.sources import CADVISOR

THROTTLED = "container_cpu_cfs_throttled_periods_total"
OURS, MIXINS = "PodCPUThrottled", "CPUThrottlingHigh"
EVALUATION_SECONDS = 60
_POLICY = Policy()
WINDOW_SECONDS = round(_POLICY.window)  # both rules have the same
FOR_SECONDS = {OURS: round(_POLICY.alert_for), MIXINS: 900}
_MIXINS_THRESHOLD = 0.25
_LEAST_THROTTLED_PERIODS = round(_POLICY.min_rate * _POLICY.window)


@dataclass(frozen=True)
class Rules:
    """The rules' expressions for the pods of a scope."""

    scope: Scope
    threshold: float

    @property
    def suspects(self) -> str:
        """Not 0 for all pods that can meet either rule, if it is evaluated once in every window.

        Our minimum rate puts half of its periods into one such window, and a third leaves room
        for extrapolation. The clamp tests that and the mixin's ratio in one pass over the samples.
        """
        most = _LEAST_THROTTLED_PERIODS / 3 / _MIXINS_THRESHOLD
        periods = f"clamp_max({self._increase(CADVISOR.pod_metric)} != 0, {most:g})"
        ratio = f"{self._increase(THROTTLED)} / {periods}"
        return f"clamp_min({ratio} - {_MIXINS_THRESHOLD}, 0) != 0"  # unlike `>`, this keeps NaN

    @property
    def significant_ratio(self) -> str:
        """For each CPU limit at the minimum throttling rate. The pod's own has no `container`."""
        throttled = f"({self._increase(THROTTLED)} >= {_LEAST_THROTTLED_PERIODS})"
        return self._share_of_periods(throttled)

    @property
    def ratio(self) -> str:
        return self._share_of_periods(self._increase(THROTTLED))

    @property
    def throttled(self) -> str:
        return f"({self.significant_ratio} > {self.threshold})"

    def fired(self, alert: str, seconds: float) -> str:
        """The pods for which the condition held for the alert's `for`, within the last seconds."""
        by = self.scope.pod_labels
        if alert == OURS:
            condition = f"max by ({by}) {self.throttled}"
        else:
            counters = (
                self._increase(m, 'container!=""') for m in (THROTTLED, CADVISOR.pod_metric)
            )
            condition = f"{' / '.join(counters)} > {_MIXINS_THRESHOLD}"
        evaluations = FOR_SECONDS[alert] // EVALUATION_SECONDS + 1
        # A second less, since Prometheus 2 includes both ends of a range and Prometheus 3 does not.
        pending = _subquery(condition, evaluations * EVALUATION_SECONDS - 1)
        firing = f"count_over_time({pending}) >= {evaluations}"
        return f"max by ({by}) ({highest(firing, max(seconds, EVALUATION_SECONDS))})"

    def _share_of_periods(self, throttled: str) -> str:
        return f"clamp_max({throttled} / ({self._increase(CADVISOR.pod_metric)} > 0), 1)"

    def _increase(self, metric: str, *matchers: str) -> str:
        """A container's restarts are added up, but two scrapes of one kubelet are not."""
        series = self.scope.selector(metric, *CADVISOR.pod_matchers, 'container!="POD"', *matchers)
        in_one_scrape = f"sum without (id, name, image) (increase({series}[{WINDOW_SECONDS}s]))"
        return f"max by ({self.scope.pod_labels}, container) ({in_one_scrape})"


def highest(expression: str, seconds: float) -> str:
    """Over the evaluations of the last seconds."""
    return f"max_over_time({_subquery(expression, seconds)})"


def _subquery(expression: str, seconds: float) -> str:
    return f"({expression})[{seconds:.0f}s:{EVALUATION_SECONDS}s]"
