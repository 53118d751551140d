"""When throttling is worth someone's attention."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from throttlewatch.demand.namespaces import matches_any
from throttlewatch.demand.window import Totals
from throttlewatch.durations import parse_duration
from throttlewatch.kube.model.quantities import parse_amounts

UNKNOWN_NAMESPACE = "_unknown"
HOST_NAMESPACE = "_host"
ALERT_ANNOTATION = "throttlewatch/alert"
THRESHOLD_ANNOTATION = "throttlewatch/threshold"
MAX_DELAY_ANNOTATION = "throttlewatch/max-delay"
PLAN_ANNOTATION = "throttlewatch/plan"
MAX_LIMIT_ANNOTATION = "throttlewatch/max-limit"
NAMESPACE_ANNOTATIONS = (PLAN_ANNOTATION, MAX_LIMIT_ANNOTATION)  # a pod's own win
NEVER = 1.0  # no ratio is above it

ENOUGH_SECONDS = 60.0  # of measuring, before a pod is called healthy

_OFF, _ON = ("off", "false"), ("on", "true")
_PLAN_IS_OFF = f'{PLAN_ANNOTATION} is "off"'


@dataclass(frozen=True, slots=True)
class Policy:
    """The settings that decide which pods count as throttled, and which of them alert."""

    window: float = 300.0
    threshold: float = 0.05
    min_rate: float = 0.3
    excluded_namespaces: frozenset[str] = frozenset()  # patterns
    alert_on_host: bool = False
    alert_for: float = 600.0
    annotation_wait: float = 900.0
    shortened: bool = False  # the window was cut down to the data that there is

    def enough(self, measured_seconds: float) -> bool:
        """Whether the absence of throttling in that much time means anything."""
        needed = ENOUGH_SECONDS if self.shortened else min(ENOUGH_SECONDS, self.window)
        return measured_seconds >= 0.9 * needed

    def at_min_rate(self, totals: Totals) -> bool:
        """Over the time measured. If it goes on so, it becomes significant."""
        return totals.throttled_periods >= self.min_rate * totals.seconds

    def undecided(self, totals: Totals, threshold: float) -> bool:
        """Too early to call it harmless."""
        on_course = totals.ratio > threshold and self.at_min_rate(totals)
        return on_course or not self.enough(totals.seconds)

    def significant(self, totals: Totals) -> bool:
        """At the minimum throttling rate, over the window's full length.

        The kernel counts no idle periods, so a pod that only answers probes can read 33%.
        """
        return totals.throttled_periods >= round(self.min_rate * self.window, 6)

    def threshold_for(self, own_threshold: float | None) -> float:
        """What advice must get under. A muted pod is still explained."""
        return self.threshold if own_threshold in (None, NEVER) else own_threshold or 0.0

    def own_threshold(self, namespace: str, annotations: Mapping[str, str] | None) -> float | None:
        """Where a pod departs from `threshold`. Annotations are None while they are awaited."""
        if namespace == UNKNOWN_NAMESPACE or matches_any(self.excluded_namespaces, namespace):
            return NEVER
        if namespace == HOST_NAMESPACE:
            return None if self.alert_on_host else NEVER
        if annotations == {}:
            return None
        if annotations is None or is_muted(annotations):
            return NEVER
        return annotated_threshold(annotations)


def is_muted(annotations: Mapping[str, str]) -> bool:
    return annotations.get(ALERT_ANNOTATION, "").strip().lower() in _OFF


def annotated_threshold(annotations: Mapping[str, str]) -> float | None:
    return _ratio(annotations.get(THRESHOLD_ANNOTATION, ""))


def max_delay(annotations: Mapping[str, str]) -> float | None:
    """The seconds that a CPU limit may add to work, where a workload says so."""
    try:
        return parse_duration(annotations[MAX_DELAY_ANNOTATION].strip())
    except (KeyError, ValueError):
        return None


def max_limit(annotations: Mapping[str, str]) -> int | None:
    """The highest CPU limit to propose, in millicores."""
    try:
        return parse_amounts({"cpu": annotations[MAX_LIMIT_ANNOTATION].strip()}).millicores or None
    except (KeyError, ValueError):
        return None


def why_plan_is_off(annotations: Mapping[str, str]) -> str | None:
    """An annotation that is mistyped was still meant to hold `plan` back."""
    value = annotations.get(PLAN_ANNOTATION, "on")
    if value.strip().lower() in _OFF:
        return _PLAN_IS_OFF
    if value.strip().lower() not in _ON:
        return f'{PLAN_ANNOTATION} is {value!r}, which is neither "on" nor "off"'
    if MAX_LIMIT_ANNOTATION in annotations and not max_limit(annotations):
        written = annotations[MAX_LIMIT_ANNOTATION]
        return f'{MAX_LIMIT_ANNOTATION} is {written!r}, which is no CPU limit like "2" or "500m"'
    return None


def strictest(*every: Mapping[str, str]) -> dict[str, str]:
    """Of the annotations that hold `plan` back, where it is unknown which of them is the pod's."""
    found: dict[str, str] = {}
    for key in NAMESPACE_ANNOTATIONS:
        if own := [{key: each[key]} for each in every if key in each]:
            found |= min(own, key=lambda each: (not why_plan_is_off(each), max_limit(each) or 0))
    return found


def annotation_problems(annotations: Mapping[str, str]) -> list[str]:
    """What is ignored, and why. A typo must never mute a pod, nor go unexplained."""
    problems = []
    for key, value in annotations.items():
        if key == ALERT_ANNOTATION and value.strip().lower() not in _OFF + _ON:
            problems.append(f'{key}: {value!r} is ignored; write "off" to mute the pod')
        elif key == THRESHOLD_ANNOTATION and _ratio(value) is None:
            problems.append(f'{key}: {value!r} is ignored; write a ratio from 0 to 1, like "0.25"')
        elif key == MAX_DELAY_ANNOTATION and max_delay(annotations) is None:
            problems.append(f'{key}: {value!r} is ignored; write a duration, like "50ms"')
        elif (why := why_plan_is_off({key: value})) and why != _PLAN_IS_OFF:
            problems.append(f"{why}; plan leaves the workload alone")
    return problems


def _ratio(text: str) -> float | None:
    text = text.strip()
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        value = math.nan
    return value if 0 <= value <= 1 else None
