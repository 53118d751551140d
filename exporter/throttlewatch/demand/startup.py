"""How long a start takes under a CPU limit, and whether its probes allow that."""

from typing import NamedTuple

from throttlewatch.durations import format_duration
from throttlewatch.text import cpu_quantity, milliseconds

STARTUP_SECONDS = 120.0


class Run(NamedTuple):
    """One life of a container, up to its last throttling."""

    work_seconds: float  # of CPU time
    active_seconds: float
    finished: bool  # it lived on without throttling, so this was all of its start


class StartCost(NamedTuple):
    """What a container's start took."""

    cpu_seconds: float  # or an upper bound
    wall_seconds: float | None = None  # known where it has a probe
    observed: bool = False  # so the CPU time is no mere bound
    in_time: bool = False  # well within what its probe allows


class Start(NamedTuple):
    """What is known about a container's start."""

    run: Run | None = None
    restarts: int = 0
    probe: str | None = None  # the one that restarts it: startupProbe or livenessProbe
    probe_allows_seconds: float = 0.0


def start_evidence(start: Start, present: float, step: float, threads: float) -> list[str]:
    if (run := start.run) is None:
        return []

    def takes(cores: float) -> str:
        unlimited = max(0.0, run.active_seconds - run.work_seconds / present)
        seconds = unlimited + run.work_seconds / min(cores, max(threads, present))
        return f"{format_duration(max(1, round(seconds)))} at {cpu_quantity(cores)}"

    least = "" if run.finished else "at least "
    others = " and ".join(takes(cores) for cores in sorted({step, max(step, round(threads))}))
    evidence = [
        f"Its start needs {least}{milliseconds(run.work_seconds)} of CPU time, and takes "
        f"{least}{takes(present)}. It would take {least}{others}."
    ]
    too_slow = start.restarts and (
        not run.finished or run.active_seconds > start.probe_allows_seconds
    )
    if start.probe and too_slow:
        allows = format_duration(round(start.probe_allows_seconds))
        fix = (
            "Raise that probe's failureThreshold"
            if start.probe == "startupProbe"
            else "Add a startupProbe (the same check, periodSeconds: 10, failureThreshold: 30)"
        )
        evidence.append(
            f"It has been restarted, and its {start.probe} allows only about {allows}. "
            f"{fix}, or raise the CPU limit."
        )
    return evidence
