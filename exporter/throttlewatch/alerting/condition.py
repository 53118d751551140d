"""Which pods meet the alert's condition now, and what to say of them.

The chart's _rules.tpl says the same in PromQL, and a test holds the two equal.
"""

from collections.abc import Mapping
from typing import NamedTuple

from throttlewatch.demand.policy import Policy
from throttlewatch.durations import format_duration
from throttlewatch.monitor.snapshot import PodView, Snapshot

ALERT_NAME = "PodCPUThrottled"
OWN_LABELS = ("alertname", "namespace", "pod", "workload", "workload_kind", "node", "severity")

Labels = tuple[tuple[str, str], ...]


def identity(labels: Mapping[str, str]) -> Labels:
    """Alertmanager drops empty labels, and alerts taken back from it must match ours."""
    return tuple(sorted((name, value) for name, value in labels.items() if value))


class Condition(NamedTuple):
    policy: Policy
    common_labels: Mapping[str, str]
    runbook_url: str

    def met_by(self, snapshot: Snapshot) -> dict[Labels, dict[str, str]]:
        """Return each alert's labels with its annotations."""
        return {
            self._labels(pod): self._annotations(pod)
            for pod in snapshot.pods
            if (pod.significant_ratio or 0) > self._threshold(pod)
        }

    def _threshold(self, pod: PodView) -> float:
        return self.policy.threshold if pod.own_threshold is None else pod.own_threshold

    def _labels(self, pod: PodView) -> Labels:
        kind, workload = pod.spec.workload if pod.spec else ("", "")
        return identity(
            {
                "alertname": ALERT_NAME,
                "namespace": pod.namespace,
                "pod": pod.name,
                "workload": workload,
                "workload_kind": kind,
                "severity": "warning",
                **self.common_labels,
            }
        )

    def _annotations(self, pod: PodView) -> dict[str, str]:
        share = f"{(pod.significant_ratio or 0) * 100:.4g}%"
        subject = "A CPU limit"
        if (worst := pod.blamed) and (limit := worst.settings.limit_cores):
            owner = f"container {worst.container}" if worst.container else "the pod as a whole"
            subject = f"The {limit * 1000:.0f}m CPU limit of {owner}"
        window = format_duration(self.policy.window)
        quoted = f"{pod.namespace}/{pod.name}".replace("'", "'\\''")
        advice = ""
        if worst and worst.diagnosis:
            advice = f" Cause: {worst.diagnosis.cause}."
            if enough := worst.diagnosis.advice.limit_cores:
                advice += f" Remove the limit, or raise it: {enough * 1000:.0f}m should suffice."
                if worst.diagnosis.advice.limit_is_upper_bound:
                    advice += " That is an upper bound: less may do."
                if worst.container and (whole := pod.recommended_limit_cores):
                    advice += f" The pod's own limit has to rise to {whole * 1000:.0f}m."
        return {
            "summary": f"Pod {pod.namespace}/{pod.name} is held back by its CPU limit.",
            "description": (
                f"{subject} ran out in {share} of its periods over the last {window}.{advice}"
            ),
            "command": f"throttlewatch explain '{quoted}'",
            "runbook_url": f"{self.runbook_url.rstrip('/')}/{ALERT_NAME}.md",
        }
