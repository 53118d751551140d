"""Probe failures and restarts that fell into a time of throttling."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime

from throttlewatch.api.schema import Pod
from throttlewatch.durations import format_duration
from throttlewatch.kube.model.pods import Json

_SLACK_SECONDS = 15.0  # a probe fails at its timeout, and a restart follows the failure


def probe_failures(pod: Pod, events: Sequence[Json]) -> list[str]:
    spans = [*_in_the_window(pod), *_by_our_events(events, pod.window_seconds)]

    def during(moment: float | None) -> bool:
        return bool(moment and any(a <= moment <= b + _SLACK_SECONDS for a, b in spans))

    def ago(moment: float) -> str:
        return f"{format_duration(round(max(1, pod.time - moment)))} ago"

    found = []
    for event in sorted(events, key=_last_seen, reverse=True):
        message = " ".join(str(event.get("message")).split())
        killed = event.get("reason") == "Killing" and "probe" in message
        if (killed or event.get("reason") == "Unhealthy") and during(_last_seen(event)):
            count = (event.get("series") or event).get("count") or 1
            times = f"{count} times, last " if count > 1 else ""
            found.append(f"{message[:200]} ({times}{ago(_last_seen(event))})")
    restarts = [
        f"Container {each.name} restarted {ago(each.started_at)} (restart {each.restarts})."
        for each in pod.containers
        if each.restarts and each.started_at and during(each.started_at)
    ]
    return found[:5] + restarts


def _in_the_window(pod: Pod) -> Iterator[tuple[float, float]]:
    for index, ratio in enumerate(pod.throttle_history):
        length = pod.window_seconds / len(pod.throttle_history)
        start = pod.time - pod.window_seconds + index * length
        if ratio and ratio > pod.threshold:
            yield start, start + length


def _by_our_events(events: Sequence[Json], window: float) -> Iterator[tuple[float, float]]:
    """They reach further back than the window."""
    ends = [_last_seen(event) for event in events if event.get("reason") == "CPUThrottlingEnded"]
    for event in events:
        if event.get("reason") == "CPUThrottled":
            start = _last_seen(event)
            yield start - window, min((end for end in ends if end > start), default=math.inf)


def _last_seen(event: Json) -> float:
    series = (event.get("series") or {}).get("lastObservedTime")
    stamp = series or event.get("lastTimestamp") or event.get("eventTime")
    return datetime.fromisoformat(stamp or event["metadata"]["creationTimestamp"]).timestamp()
