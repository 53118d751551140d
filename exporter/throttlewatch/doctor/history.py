"""Checks the age and the length of the history in Prometheus."""

from throttlewatch.doctor import selection
from throttlewatch.doctor.facts import NOT_SCRAPED, Facts
from throttlewatch.doctor.result import Result, failed, not_checked, ok
from throttlewatch.doctor.scraped import WEEK, Scraped
from throttlewatch.durations import format_duration, parse_duration
from throttlewatch.text import some

_OLDEST_SECONDS = 150  # Prometheus looks back 5 minutes, so one failed scrape would leave a gap
_STUCK_SECONDS = 90
_OPERATORS_RETENTION = "24h"


def history(facts: Facts) -> Result:
    if not (scraped := facts.scraped):
        return not_checked(NOT_SCRAPED)
    ages = {node: min(every) for node in facts.nodes if (every := scraped.values("age", node))}
    if not ages:
        return not_checked("No daemon is scraped.")
    reading = {node: max(scraped.values("sample_age", node), default=0) for node in ages}
    if stuck := [node for node, age in reading.items() if age > _STUCK_SECONDS]:
        said = f"The daemon on {some(stuck)} has stopped reading, so its data is old."
        return failed(said, facts.fix.replace(facts.pods_on(stuck)))
    if (age := max(ages.values())) > _OLDEST_SECONDS:
        said = f"A daemon's newest sample is {age:.0f}s old, so alerts can lapse."
        if own := selection.monitor(facts.objects):
            return failed(said, facts.fix.values({f"{selection.values_of(own)}.interval": "30s"}))
        return failed(said, "# Add to the daemons' job in Prometheus:\nscrape_interval: 30s")
    if (kept := _seconds(scraped.retention)) and kept < WEEK:
        return _too_short(facts, scraped, kept)
    seconds = round((scraped.history_seconds or 0) / 60) * 60
    said = f"The newest samples are at most {age:.0f}s old, and the first are "
    if seconds >= WEEK:
        return ok(f"{said}a week old or more.")
    said += f"about {format_duration(seconds)} old." if seconds else "under a minute old."
    if seconds < 86400:
        said += " Until there is a day of them, give plan a short --since."
    return ok(said)


def _too_short(facts: Facts, scraped: Scraped, kept: float) -> Result:
    said = f"{scraped.name} keeps {format_duration(kept)}, so plan misses the peaks of a week."
    # Another server may keep more, and the patch would delete its data.
    server = next(
        (
            each
            for each in selection.prometheuses(selection.monitor(facts.objects), facts.objects)
            if _seconds(each["spec"].get("retention") or _OPERATORS_RETENTION) == kept
        ),
        None,
    )
    if server is None:
        return failed(said, "# Start Prometheus with:\n--storage.tsdb.retention.time=8d")
    if server["spec"].get("thanos") or server["spec"].get("remoteWrite"):
        return not_checked(f"{said} It sends its data on, so name that store with --prometheus.")
    said += " More needs more disk. If a chart made that server, change its values too."
    return failed(said, facts.fix.patch(server, {"retention": "8d"}))


def _seconds(retention: str | None) -> float | None:
    """It is written like `10d or 5GiB`. A size alone tells no time."""
    try:
        return parse_duration(str(retention).partition(" ")[0])
    except ValueError:
        return None
