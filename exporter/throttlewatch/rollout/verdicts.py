"""A forecast in words, with the smallest fix that the model finds to work."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from throttlewatch.kube.model.owners import Owner
from throttlewatch.kube.model.pods import Json
from throttlewatch.rollout.effects import resource_name, sentence_and_fix
from throttlewatch.rollout.effects import sentence as sentence
from throttlewatch.rollout.filters import Obstacle
from throttlewatch.rollout.footprint import quantity
from throttlewatch.rollout.forecast import Forecast, Shortfall
from throttlewatch.rollout.on_demand import more_nodes
from throttlewatch.rollout.quotas import QuotaUsage
from throttlewatch.rollout.simulation import Stall
from throttlewatch.rollout.subject import Problem, Severity, Subject
from throttlewatch.rollout.workload import Bounds
from throttlewatch.text import counted, some, upper_first

_OBSTACLES = {
    "room": "too little {}",
    "host-port": "host port {} in use",
    "anti-affinity": "pod anti-affinity on {}",
    "affinity": "pod affinity on {}",
    "spread": "the spread over {}",
    "volume": "claim {} in use",
}
_MAKE_ROOM = {
    "room": "add a node",
    "host-port": "add a node",
    "anti-affinity": "add a node, or make the anti-affinity a preference",
    "affinity": "make room beside the pods that it needs",
    "spread": "add room in the emptiest domain, or make the spread a preference",
    "volume": "give each pod a claim of its own",
}


class _Fix(NamedTuple):
    advice: str
    command: str | None


def refusals(subject: Subject, forecast: Forecast) -> Iterator[Problem]:
    """What keeps new pods from being created, whatever the strategy."""
    severity: Severity = "error" if forecast.workload.replicas else "warning"
    short = forecast.shortfalls()
    if refusing := [each for each in forecast.effects if each.refuses]:
        sentences, fixes = zip(*map(sentence_and_fix, refusing[:3]), strict=True)
        message, advice = " ".join(sentences), upper_first("; ".join(dict.fromkeys(fixes))) + "."
        if len(refusing) > 3:
            message += f" There are {len(refusing) - 3} more such faults."
        if any(each.policy for each in refusing):
            advice += " Or ask for the policy to be changed."
        yield Problem(severity, message, advice)
    elif first := next((each for each in short if each.for_good), None):
        usage, count = first.usage, forecast.total if forecast.rolls else 1
        size = "" if _counts_pods(usage) else f" of {quantity(usage.key, usage.new)}"
        yield Problem(
            severity,
            f"{_allows(usage)} and refuses pods beyond that. With {counted(count, 'pod')}"
            f"{size} the namespace needs {quantity(usage.key, first.after)}.",
            f"Ask for less, or {_raise(short)}.",
            *_quota_fix(subject, short),
        )


def stalls(subject: Subject, forecast: Forecast, nodes: bool = True) -> Iterator[Problem]:
    """What stops a rollout whose pods are admitted. Without `nodes`, their room is left out."""
    short = forecast.shortfalls()
    if forecast.refused or not forecast.rolls:
        return
    if short and not any(each.for_good for each in short):
        yield _short_of_quota(subject, forecast, short)
    stall, claims = forecast.stall(), forecast.claims_at_risk()
    if stall and (nodes or any(each.cause != "room" for each in stall.obstacles)):
        yield _short_of_nodes(subject, forecast, stall)
    elif claims:
        yield _claim_held(subject, forecast, claims)


def _short_of_quota(subject: Subject, forecast: Forecast, short: Sequence[Shortfall]) -> Problem:
    usage = short[0].usage
    message = (
        f"A rollout stalls: {_allows(usage)}, and old and new pods together "
        f"need {quantity(usage.key, short[0].during)}. {_bounds(forecast)}"
    )
    if fewer := _fewer_available(subject, forecast):
        return Problem("error", message, f"{fewer.advice}, or {_raise(short)}.", fewer.command)
    return Problem("error", message, f"{upper_first(_raise(short))}.", *_quota_fix(subject, short))


def _short_of_nodes(subject: Subject, forecast: Forecast, stall: Stall) -> Problem:
    workload, ranked = forecast.workload, stall.obstacles.most_common()
    why = "; ".join(f"{counted(count, 'node')}: {_obstacle(each)}" for each, count in ranked[:3])
    beside = f" beside {counted(stall.old, 'old pod')}" if stall.old else ""
    where = "its node does not take" if workload.kind == "DaemonSet" else "no node takes"
    message = (
        f"A rollout {'stalls' if stall.certain else 'can stall'} with {stall.ready} of "
        f"{counted(forecast.replicas, 'new pod')}: {where} the next one{beside} ({why}). "
        + (_bounds(forecast) if stall.certain else "It depends on where Kubernetes puts them.")
    )
    alone = None if workload.kind == "DaemonSet" else forecast.stall(Bounds(0, forecast.replicas))
    if alone and alone.certain and stall.old:
        message += f" Even with all old pods gone, only {alone.ready} can be placed."
    severity: Severity = "error" if stall.certain else "warning"
    if more := more_nodes(subject, forecast, stall):
        nodes = f"add up to {counted(more.most, 'node')}"
        severity, message = "info", f"{message} It waits for {more.adder} to {nodes}."
    cause = ranked[0][0].cause
    make_room = "free room there" if workload.kind == "DaemonSet" else _MAKE_ROOM[cause]
    if alone and alone.certain:
        needed = counted(forecast.replicas + (not forecast.bounds.unavailable), "pod")
        make_room = make_room.replace("a node", f"enough nodes for {needed}")
    if fewer := _fewer_available(subject, forecast):
        return Problem(severity, message, f"{fewer.advice}, or {make_room}.", fewer.command)
    if (recreate := _recreate(subject, forecast)) and cause != "room":
        return Problem(severity, message, f"{recreate.advice} Or {make_room}.", recreate.command)
    otherwise = f" {recreate.advice}" if recreate else ""
    return Problem(severity, message, f"{upper_first(make_room)}.{otherwise}")


def _claim_held(
    subject: Subject, forecast: Forecast, claims: Sequence[tuple[str, bool]]
) -> Problem:
    names = some([name for name, _ in claims])
    certain = any(one_pod for _, one_pod in claims)
    if certain and forecast.total > 1:
        message = f"Only one of its pods can start: they share the ReadWriteOncePod claim {names}."
    elif certain:
        message = f"A rollout stalls: the old pod holds the ReadWriteOncePod claim {names}."
    elif forecast.total > 1:
        message = (
            f"Its pods share the ReadWriteOnce claim {names}, so a rollout stalls with any "
            "strategy when they land on different nodes, as the scheduler prefers."
        )
    else:
        message = (
            f"A rollout stalls when the new pod lands on another node, as the scheduler prefers: "
            f"the old pod holds the ReadWriteOnce claim {names}."
        )
    advice, command = _recreate(subject, forecast) or ("Give each pod a claim of its own.", None)
    return Problem("error" if certain else "warning", message, advice, command)


def _fewer_available(subject: Subject, forecast: Forecast) -> _Fix | None:
    """The least maxUnavailable that works and leaves a pod running."""
    workload, (surge, unavailable) = forecast.workload, forecast.bounds
    if workload.kind == "DaemonSet":
        works = surge and forecast.finishes(Bounds(0, 1))
        return _with_bounds(subject, maxSurge=0, maxUnavailable=1) if works else None
    if not workload.strategy or not forecast.finishes(Bounds(surge, forecast.replicas)):
        return None

    def finishes(count: int) -> bool:
        return forecast.finishes(Bounds(surge, count))

    counts = range(unavailable + 1, workload.min_replicas)
    # One more is nearly always enough, and each try plays the rollout.
    index = 0 if not counts or finishes(counts[0]) else bisect_left(counts, True, 1, key=finishes)
    if index == len(counts):
        return None
    return _with_bounds(subject, maxUnavailable=counts[index])


def _with_bounds(subject: Subject, **bounds: int) -> _Fix | None:
    if not (change := subject.workload.change_of_bounds(bounds)):
        return None
    text = " and ".join(f"{key}: {value}" for key, value in bounds.items())
    return _Fix(f"Let an old pod go first with {text}", subject.patch_object(change))


def _recreate(subject: Subject, forecast: Forecast) -> _Fix | None:
    workload = forecast.workload
    change, how = workload.change_to_recreate, "the Recreate strategy"
    if workload.kind == "Rollout":  # which has no such strategy
        change = workload.change_of_bounds({"maxSurge": 0, "maxUnavailable": "100%"})
        how = "maxSurge: 0 and maxUnavailable: 100%"
    if not change or not forecast.finishes(Bounds(0, forecast.replicas)):
        return None
    advice = f"With {how} it finishes, and is down until a new pod is ready."
    return _Fix(advice, subject.patch_object(change))


def _counts_pods(usage: QuotaUsage) -> bool:
    return usage.key in ("pods", "count/pods")


def _allows(usage: QuotaUsage) -> str:
    amount = f"{quantity(usage.key, usage.hard)} of {usage.key}"
    amount = counted(usage.hard, "pod") if _counts_pods(usage) else amount
    return f"ResourceQuota {usage.resource_quota} allows {amount}"


def _needed(short: Sequence[Shortfall]) -> dict[str, Json]:
    """By ResourceQuota and key."""
    hard: dict[str, Json] = {}
    for usage, _, during in short:
        hard.setdefault(usage.resource_quota, {})[usage.key] = quantity(usage.key, during)
    return hard


def _raise(short: Sequence[Shortfall]) -> str:
    each = [
        f"{some([f'{key} to {value}' for key, value in hard.items()], 6)} in ResourceQuota {name}"
        for name, hard in _needed(short).items()
    ]
    return f"raise {some(each)}"


def _quota_fix(subject: Subject, short: Sequence[Shortfall]) -> tuple[str | None, Owner | None]:
    """The command, or else the operator that owns the ResourceQuota."""
    hard = _needed(short)
    quotas = subject.inventory.admission(subject.workload.namespace).resource_quotas
    for owner in filter(None, (each.operator for each in quotas if each.metadata.name in hard)):
        return None, owner
    lines = [
        subject.kubectl.patch("resourcequota", name, {"spec": {"hard": values}})
        for name, values in hard.items()
    ]
    return " && ".join(filter(None, lines)) if all(lines) else None, None


def _bounds(forecast: Forecast) -> str:
    surge, unavailable = forecast.bounds
    if (strategy := forecast.workload.strategy) and strategy.type == "Recreate":
        return "That is so even with all old pods gone."
    return f"Its strategy allows a surge of {surge} and {unavailable} unavailable."


def _obstacle(obstacle: Obstacle) -> str:
    what = "room for pods" if obstacle.what == "pods" else resource_name(obstacle.what)
    return _OBSTACLES[obstacle.cause].format(what)
