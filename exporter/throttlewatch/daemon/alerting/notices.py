"""Logs what a snapshot shows to be wrong, once each and not at every look."""

from collections.abc import Iterator

import structlog

from throttlewatch.demand.policy import annotation_problems
from throttlewatch.monitor.snapshot import BlindReason, Snapshot

log = structlog.get_logger()


class Notices:
    """Remembers what has been logged."""

    def __init__(self) -> None:
        self._annotations: set[tuple[str, str, str]] = set()
        self._blind_before: set[BlindReason] = set()
        self._blind_logged: set[BlindReason] = set()
        self._livelock_logged = False

    def log_new(self, snapshot: Snapshot) -> None:
        self._log_blindness(snapshot)
        annotations = set(_bad_annotations(snapshot))
        for namespace, pod, problem in annotations - self._annotations:
            log.warning("bad annotation", namespace=namespace, pod=pod, cause=problem)
        self._annotations = annotations
        if snapshot.livelock_risk and not self._livelock_logged:
            self._livelock_logged = True
            log.warning(
                "on this kernel a container can hang at memory.high and never be OOM-killed",
                fix="use Linux 5.9 or later, or turn MemoryQoS off",
            )

    def _log_blindness(self, snapshot: Snapshot) -> None:
        """At the second look, since names arrive a moment after the start."""
        present = {each.reason for each in snapshot.blindness}
        for reason, message in snapshot.blindness:
            if reason in self._blind_before - self._blind_logged:
                log.warning("throttling can go unseen", reason=reason.value, cause=message)
        for reason in self._blind_logged - present:
            log.info("no longer blind", reason=reason.value)
        self._blind_logged, self._blind_before = present & self._blind_before, present


def _bad_annotations(snapshot: Snapshot) -> Iterator[tuple[str, str, str]]:
    for pod in snapshot.pods:
        for problem in annotation_problems(pod.spec.annotations) if pod.spec else ():
            yield pod.namespace, pod.name, problem
