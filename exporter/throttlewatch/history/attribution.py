"""Which limits of a throttled pod throttled it in one step, and what each needed then."""

from collections.abc import Mapping

# By container, with None for the pod itself; then by our name for a series; then by time.
Seen = dict[str | None, dict[str, dict[float, float]]]


def throttled_in(seen: Seen, moment: float, ratio: float) -> dict[str | None, dict[str, float]]:
    """A calm sidecar is left out. Where nothing tells which limit it was, it may be any."""
    values = {
        container: {name: points[moment] for name, points in own.items() if moment in points}
        for container, own in seen.items()
    }
    limited = {name: now for name, now in values.items() if now.get("worst") or now.get("limit")}
    named = {name: now for name, now in limited.items() if _is_throttled(name, now)}
    own_limit = None in limited and any("pod_quota" in now for now in values.values())
    if own_limit and not named:
        named = {None: limited[None]}
    throttled = named or {name: now for name, now in limited.items() if name} or limited
    delay = values.get(None, {}).get("delay", 0)
    return {
        name: _levels(name, now, ratio, delay if "worst" in now or len(throttled) == 1 else 0)
        | ({} if name else {"pod_quota": 1.0})
        for name, now in throttled.items()
    }


def _is_throttled(container: str | None, now: Mapping[str, float]) -> bool:
    if "worst" in now or _causes(now):
        return True
    if container is None or "pod_quota" in now:
        return False
    return "advised" in now or now.get("own_required", 0) > now["limit"]


def _causes(now: Mapping[str, float]) -> dict[str, float]:
    return {name: 1.0 for name in ("bursty", "saturated", "startup") if name in now}


def _levels(
    name: str | None, now: Mapping[str, float], ratio: float, pod_delay: float
) -> dict[str, float]:
    required, advised = now.get("own_required", 0), now.get("advised", 0)
    # The label that marks a bound is on the pod's worst container alone. Any other container's
    # advice is a bound if no profile has a required limit for it.
    hidden = "is_bound" in now if "worst" in now or not name else not required
    return _causes(now) | {
        "ratio": ratio,
        "throttled_at": now.get("worst") or now["limit"],
        "delay": now.get("delay", pod_delay),
        "advised_request": now.get("advised_request", 0),
        "bound": advised * hidden,
        "ends_throttling": max(required, advised * (not hidden)),
    }
