"""The throttling of one revision under one limit, apart from that of all others. It is pure."""

from collections import Counter, defaultdict
from typing import NamedTuple

from throttlewatch.history.revisions.replicas import Replica, ReplicaHistory


class Version(NamedTuple):
    """The figures of the revision and limit that were throttled last."""

    revision: str
    is_present: bool
    is_only: bool  # no other was throttled
    throttled_seconds: float
    most_pods: int
    peak_ratio: float
    cause: str | None
    delay_seconds: float | None


def last_throttled(history: ReplicaHistory, container: str) -> Version | None:
    found: dict[tuple[str, float], list[tuple[Replica, int]]] = defaultdict(list)
    latest = None
    for number, replica in enumerate(history.replicas):
        for step in replica.throttled(container):
            # After a resize, the ratio remembers the lower limit for a window.
            moments = step, history.steps.before(step, history.window).start
            limit = min(history.limit(container, each, replica) for each in moments)
            found[replica.revision, limit].append((replica, step))
            latest = max(latest or (-1, 0, ("", 0.0)), (step, number, (replica.revision, limit)))
    if latest is None:
        return None
    now = history.present.revision, history.limit(container, history.life[-1])
    chosen = now if now in found else latest[2]
    own = found[chosen]
    pods = Counter(step for _, step in own)
    causes = Counter(filter(None, (replica.cause.get(step) for replica, step in own)))
    # The unfinished step looks back into the one before it.
    whole = {step: count for step, count in pods.items() if step < len(history.steps.ends) - 1}
    return Version(
        revision=chosen[0],
        is_present=chosen == now,
        is_only=len(found) == 1,
        throttled_seconds=round(sum(history.steps.lengths[step] for step in whole)),
        most_pods=max((whole or pods).values()),
        peak_ratio=round(max(replica.ratio_of(container, step) for replica, step in own), 4),
        cause=max(sorted(causes), key=causes.__getitem__, default=None),
        delay_seconds=round(max(replica.delay.get(step, 0) for replica, step in own), 4) or None,
    )
