"""Which pods meet the alert's condition now, and what to say of them.

The chart's _rules.tpl says the same in PromQL, and a test holds the two equal.
"""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from throttlewatch.daemon.advice import NodeAdvice
from throttlewatch.demand.cause import Cause, Diagnosis
from throttlewatch.demand.policy import Policy
from throttlewatch.durations import format_duration
from throttlewatch.kube.model.labels import series_label, series_labels
from throttlewatch.kube.model.trials import try_command
from throttlewatch.monitor.snapshot import BlindReason, CgroupView, PodView, Snapshot, Status

ALERT_NAME = "PodCPUThrottled"
OWN_LABELS = ("alertname", "namespace", "pod", "workload", "workload_kind", "node", "severity")
_JUST_STARTED = 0.2  # of the window; in less, even a throttled pod can read 0
_HIDING_PODS = (BlindReason.NO_POD_CGROUPS, BlindReason.NO_POD_NAMES)
_LONGEST_OUT_OF_SIGHT_SECONDS = 3600.0
_UNMEASURED = (
    "It was throttled when last measured. throttlewatch on its node has just restarted, or cannot "
    "measure it now."
)

_WITH_A_LIMIT = (Cause.BURSTY, Cause.SATURATED, Cause.POD_QUOTA)
_PLAN = " throttlewatch plan checks that against the cluster, for all replicas and their peaks."
_TRY = " To measure its demand on one replica, run: throttlewatch try"
_NOT_CONFIDENT = " No limit can be advised with confidence yet; the command says why."

Labels = tuple[tuple[str, str], ...]
PodKey = tuple[str, str]  # namespace, name
_NONE: Mapping[Labels, float] = MappingProxyType({})


def identity(labels: Mapping[str, str]) -> Labels:
    """Alertmanager drops empty labels, and alerts reloaded from it must match ours."""
    return tuple(sorted((name, value) for name, value in labels.items() if value))


def pod_key(labels: Labels) -> PodKey:
    by_name = dict(labels)
    return by_name.get("namespace", ""), by_name.get("pod", "")


class Condition(NamedTuple):
    """The condition of PodCPUThrottled, with its labels and annotations."""

    policy: Policy
    common_labels: Mapping[str, str]
    runbook_url: str | None = None
    cluster: str | None = None
    allowed_labels: Sequence[str] = ()  # keys of the pods' labels

    def met_by(
        self, snapshot: Snapshot, firing: Mapping[Labels, float] = _NONE
    ) -> dict[Labels, dict[str, str]]:
        """Return each alert's labels with its annotations.

        A firing alert keeps its labels, and does not end for lack of data: only a measurement or
        the end of its pod resolves it. `firing` says when each one's pod was last seen.
        """
        known: dict[PodKey, list[Labels]] = {}
        for labels in firing:
            known.setdefault(pod_key(labels), []).append(labels)
        pods = {(pod.namespace, pod.name): pod for pod in snapshot.pods}
        texts, advice = {}, NodeAdvice(snapshot, capped=False)
        for key, pod in pods.items():
            # Without its annotations, its threshold may be any.
            threshold = 0.0 if key in known and pod.spec_awaited else self._threshold(pod)
            if (pod.significant_ratio or 0) > threshold:
                texts[key] = self._description(pod, snapshot, advice)
        for key, own in known.items():
            if key not in texts and self._cannot_tell(pods.get(key), firing[own[0]], snapshot):
                texts[key] = _UNMEASURED
        return {
            labels: self._annotations(key, description)
            for key, description in texts.items()
            for labels in self._identities(pods.get(key), known.get(key, []))
        }

    def _identities(self, pod: PodView | None, firing: list[Labels]) -> list[Labels]:
        """When an allowed label changes, the old alert goes on until the new one fires."""
        if pod is None or (firing and not pod.spec):
            return firing
        wanted = self._labels(pod)
        names = [series_label(key) for key in self.allowed_labels]
        right = [e for e in firing if all(dict(e).get(n) == dict(wanted).get(n) for n in names)]
        return right[:1] or [*firing, wanted]

    def _cannot_tell(self, pod: PodView | None, seen_at: float, snapshot: Snapshot) -> bool:
        if pod is None:
            hidden = any(each.reason in _HIDING_PODS for each in snapshot.blindness)
            return hidden and snapshot.time - seen_at < _LONGEST_OUT_OF_SIGHT_SECONDS
        if pod.ratio is None:
            return pod.status is Status.UNKNOWN
        observed = snapshot.measured_seconds / self.policy.window
        threshold = 0.0 if pod.spec_awaited else self._threshold(pod)
        return observed < _JUST_STARTED or (observed < 1 and pod.ratio > threshold)

    def _threshold(self, pod: PodView) -> float:
        return self.policy.threshold if pod.own_threshold is None else pod.own_threshold

    def _labels(self, pod: PodView) -> Labels:
        return identity(
            {
                "alertname": ALERT_NAME,
                "namespace": pod.namespace,
                "pod": pod.name,
                "workload": pod.spec.workload.name if pod.spec else "",
                "workload_kind": pod.spec.workload.kind if pod.spec else "",
                "severity": "warning",
                **series_labels(self.allowed_labels, pod.spec.labels if pod.spec else {}),
                **self.common_labels,
            }
        )

    @property
    def _in_cluster(self) -> str:
        return f" --cluster {_quoted(self.cluster)}" if self.cluster else ""

    def _annotations(self, key: PodKey, description: str) -> dict[str, str]:
        name = "/".join(key)
        annotations = {
            "summary": f"Pod {name} is throttled by its CPU limit.",
            "description": description,
            "command": f"throttlewatch explain {_quoted(name)}{self._in_cluster}",
        }
        if self.runbook_url:
            annotations["runbook_url"] = f"{self.runbook_url.rstrip('/')}/{ALERT_NAME}.md"
        return annotations

    def _description(self, pod: PodView, snapshot: Snapshot, node: NodeAdvice) -> str:
        share = f"{(pod.significant_ratio or 0) * 100:.4g}%"
        subject, advice = "A CPU limit", ""
        view = pod.bottleneck if pod.limit_is_at_fault else None
        if view and view.limit_cores:
            owner = f"container {view.container}" if view.container else "the pod as a whole"
            subject = f"The {view.limit_cores * 1000:.0f}m CPU limit of {owner}"
        if view and view.diagnosis:
            advice = f" Cause: {view.diagnosis.cause}."
            if delay := view.delay_seconds if view.container else pod.delay_seconds:
                advice += f" It delays work by {delay * 1000:.0f}ms at the 99th percentile."
            advice += _remedy(view, view.diagnosis, pod, node, self._in_cluster)
        span = f"last {format_duration(self.policy.window)}"
        if snapshot.measured_seconds < self.policy.window:
            span = f"{snapshot.measured_seconds:.0f}s since the daemon started"
        return f"{subject} was hit in {share} of its periods over the {span}.{advice}"


def _quoted(text: str) -> str:
    """Always in quotes, unlike shlex.quote, as the rules write it."""
    return "'" + text.replace("'", "'\\''") + "'"


def _remedy(
    view: CgroupView, diagnosis: Diagnosis, pod: PodView, node: NodeAdvice, in_cluster: str
) -> str:
    """Only a limit from a profile with confidence, since the rules find no other in the metrics."""
    fix = None
    if offers := node.offers(pod):
        recommendation, fixes = offers[0]
        own = recommendation.evidence.get(view.container)
        fix = fixes.get(view.container) if own and not own.need.is_doubtful else None
    if not (fix and fix.action == "raise_limit"):
        return _NOT_CONFIDENT if diagnosis.cause in _WITH_A_LIMIT else ""
    limit = f"{(fix.limit_cores or 0) * 1000:.0f}m"
    if fix.limit_is_next_step:
        text = f" Raise the limit: try {limit} as a next step, since its demand is hidden."
    else:
        text = f" Raise the limit: {limit} should suffice."
    if fix.pod_limit_cores and fix.limit_is_next_step:
        text += " The pod's own limit has to rise too."
    elif fix.pod_limit_cores:
        text += f" The pod's own limit has to rise to {fix.pod_limit_cores * 1000:.0f}m."
    if pod.spec:
        text += _PLAN
    if fix.limit_is_next_step and try_command(key := pod.workload_key, view.container):
        workload = _quoted(f"{key.kind.lower()}/{key.name}")
        text += f"{_TRY} {workload} -n {_quoted(key.namespace)}{in_cluster}"
    return text
