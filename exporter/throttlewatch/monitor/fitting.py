"""Fits profiles to traces. That takes long, so it never happens under the monitor's lock."""

from collections.abc import Iterator
from typing import NamedTuple

from throttlewatch.demand.curve import Evidence
from throttlewatch.demand.profile import Profile, Subject, build_profile
from throttlewatch.demand.trace import Trace
from throttlewatch.monitor.series import Series
from throttlewatch.runtime.loops import UNTIL_WOKEN, Loop, ThreadLoop


class FitJob(NamedTuple):
    """A trace to fit. `series` only says whom the result is for."""

    series: Series
    path: str
    trace: Trace
    subject: Subject
    earlier: Evidence | None
    ends_turn: bool
    began_at: float


class Fitter:
    """Fits at once, so that a playback gives the same result each time."""

    def __init__(self, loop: Loop | None = None) -> None:
        self._loop = loop or Loop("profiles")
        self._fitted: dict[Series, tuple[FitJob, Profile]] = {}

    def submit(self, job: FitJob) -> None:
        self._fit(job)

    def take_fitted(self) -> Iterator[tuple[FitJob, Profile]]:
        while self._fitted:
            _, fitted = self._fitted.popitem()
            yield fitted

    def _fit(self, job: FitJob) -> None:
        try:
            self._fitted[job.series] = job, build_profile(job.trace, job.subject, job.earlier)
        except Exception as error:  # one container goes without a number, and no other
            self._loop.failed(error, path=job.path)


class BackgroundFitter(Fitter):
    """Fits on a thread, so that sampling keeps its pace."""

    def __init__(self, loop: ThreadLoop) -> None:
        super().__init__(loop)
        self._jobs: dict[Series, FitJob] = {}  # a longer trace replaces one that still waits
        self._wake = loop.wake
        loop.start(self._step)

    def submit(self, job: FitJob) -> None:
        self._jobs[job.series] = job
        self._wake()

    def _step(self) -> float:
        if not self._jobs:
            return UNTIL_WOKEN
        _, job = self._jobs.popitem()
        self._fit(job)
        return 0.0
