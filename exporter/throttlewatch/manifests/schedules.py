"""A CronJob's schedule."""

from datetime import datetime
from itertools import islice, pairwise

from cronsim import CronSim, CronSimError

from throttlewatch.durations import parse_duration

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FROM, _RUNS = datetime(2025, 1, 1), 130  # each gap of a schedule has come by then


def shortest_interval(schedule: str) -> float | None:
    """The seconds between two runs. None for a schedule that cannot be read."""
    text = " ".join(word for word in schedule.split() if not word.startswith(("TZ=", "CRON_TZ=")))
    try:
        if text.startswith("@every "):
            return parse_duration(text.removeprefix("@every "))
        times = [*islice(CronSim(_MACROS.get(text, text).replace("?", "*"), _FROM), _RUNS)]
    except (CronSimError, ValueError):
        return None
    return min(((b - a).total_seconds() for a, b in pairwise(times)), default=None)
