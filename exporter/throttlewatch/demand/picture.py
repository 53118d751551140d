"""Usage period by period, for people to look at."""

from bisect import bisect_left

from throttlewatch.demand.stalls import Timeline

_PICTURE_PERIODS = 100


def picture_end(timeline: Timeline) -> float:
    """Shortly after the last stall, so that rare bursts are in the picture."""
    period, last = timeline.period, timeline.times[-1]
    end = min(last, timeline.stalls[-1].end + 10 * period) if timeline.stalls else last
    return end - (end - timeline.phase) % period


def period_picture(timeline: Timeline) -> tuple[tuple[float, bool], ...]:
    period, times, end = timeline.period, timeline.times, picture_end(timeline)
    edges = [end - n * period for n in range(_PICTURE_PERIODS, -1, -1)]
    edges = edges[bisect_left(edges, times[0]) :]
    used = [timeline.usage_at(start + period) - timeline.usage_at(start) for start in edges[:-1]]
    ended = {round((time - edges[0]) / period) for time in timeline.release_times}
    held = [number in ended for number in range(1, len(edges))]
    _unsmear(used, held, timeline.quota)
    return tuple(
        (round(each / period, 4), stalled) for each, stalled in zip(used, held, strict=True)
    )


def _unsmear(used: list[float], held: list[bool], quota: float) -> None:
    """A sample that spans two periods is split by guess, which the quota corrects."""

    def neighbours(index: int) -> list[int]:
        return [n for n in (index - 1, index + 1) if 0 <= n < len(used)]

    def move(source: int, target: int, most: float) -> None:
        amount = max(0.0, min(most, quota - used[target]))
        used[source] -= amount
        used[target] += amount

    for index in range(len(used)):
        for other in sorted(neighbours(index), key=lambda n: (not held[n], -used[n])):
            move(index, other, used[index] - quota)
    for index in (n for n, stalled in enumerate(held) if stalled):
        for other in sorted(neighbours(index), key=lambda n: -used[n]):
            move(other, index, 0.0 if held[other] else used[other] / 2)
