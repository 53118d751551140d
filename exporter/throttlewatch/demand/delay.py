"""The delay that clients see at the present limit, where the trace can tell it."""

import math
from collections.abc import Sequence

from throttlewatch.demand.stalls import Backlog, Timeline

_SECONDS_A_RANK = 30.0  # about one backlog in this time is worse than the 99th percentile
_OF_A_BACKLOG = 0.8  # few requests wait from its start to its end
_SHARING = 0.25  # threads share the CPU, so a large request lasts for more of its backlog
_MOST_SPREAD = 3.5  # the longest pause over the fifth longest


def delay_at_random(replayed: float, timeline: Timeline, backlogs: Sequence[Backlog]) -> float:
    """The replay draws its own arrivals, so it is held against the pauses that really happened."""
    pauses = _longest_first(backlogs)
    pause = pauses[min(len(pauses) - 1, round(timeline.seconds / _SECONDS_A_RANK))]
    threads = math.pow(min(2.0, timeline.parallelism), _SHARING)
    return _OF_A_BACKLOG * threads * math.sqrt(replayed * (pause or replayed))


def can_be_told(backlogs: Sequence[Backlog]) -> bool:
    """Not where it depends on how many requests met the few longest pauses, which is unseen."""
    pauses = [each for each in _longest_first(backlogs) if each]
    return not pauses or pauses[0] <= _MOST_SPREAD * pauses[min(4, len(pauses) - 1)]


def _longest_first(backlogs: Sequence[Backlog]) -> list[float]:
    return sorted((backlog.stalled for backlog in backlogs), reverse=True)
