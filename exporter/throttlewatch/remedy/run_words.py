"""A job's runs in words and in JSON, for `explain`, `report` and `plan`."""

from throttlewatch.demand.curve import round_up
from throttlewatch.demand.runs import JobRun
from throttlewatch.durations import rough_duration
from throttlewatch.kube.model.pods import Json
from throttlewatch.remedy.evidence import Runs
from throttlewatch.text import cpu_quantity

_MOST_OTHER_LIMITS = 3


def runs_json(runs: Runs, advised: float | None) -> Json:
    run = runs.usual
    others = _other_limits(run, None) if run else []
    return {
        "count": runs.number,
        "seconds": run and round(run.seconds, 1),
        "throttled_seconds": run and round(run.paused_seconds, 1),
        "seconds_at_advised_limit": round(run.seconds_at(advised), 1) if run and advised else None,
        "longest_seconds": runs.longest and round(runs.longest.seconds, 1),
        "limit_cores": run and run.limit_cores,
        "at_other_limits": [
            {"limit_cores": each, "seconds": run and round(run.seconds_at(each), 1)}
            for each in others
        ],
    }


def runs_words(runs: Runs, advised: float | None) -> str:
    if (run := runs.usual) is None:
        return "No run under its present limit was seen from its start to its end."
    whose = "Its one run" if runs.number == 1 else f"Each of its {runs.number} runs"
    limit = f"under {cpu_quantity(run.limit_cores)}" if run.limit_cores else "without a limit"
    length, paused, used = map(rough_duration, (run.seconds, run.paused_seconds, run.cpu_seconds))
    said = f"{whose} {limit} took about {length} for {used} of CPU time"
    said += f", and was throttled for {paused}."
    others = (
        f"{rough_duration(run.seconds_at(each))} at {round(1000 * each)}m"
        for each in _other_limits(run, advised)
    )
    return f"{said} It would take {at}." if (at := ", ".join(others)) else said


def _other_limits(run: JobRun, advised: float | None) -> list[float]:
    """Twice as much each time, up to the one that makes it fastest."""
    if not (run.limit_cores and run.limited_seconds):
        return []
    enough = round_up(run.enough_cores)
    doubled = (run.limit_cores * 2**n for n in range(1, _MOST_OTHER_LIMITS))
    limits = {round(each, 3) for each in doubled if each < enough} | {enough, advised or enough}
    return sorted(each for each in limits if each > run.limit_cores)
