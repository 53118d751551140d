"""A forecast in words, with the smallest fix that the model finds to work."""

from collections.abc import Iterator, Sequence

from throttlewatch.audit import admission
from throttlewatch.audit.filters import Obstacle
from throttlewatch.audit.finding import Problem, Severity, Subject, counted, some
from throttlewatch.audit.footprint import quantity
from throttlewatch.audit.forecast import Forecast, Shortfall
from throttlewatch.audit.playback import Stall
from throttlewatch.audit.workload import Rollout
from throttlewatch.kube.pods import Json, Workload

_RESOURCES = {"cpu": "CPU"}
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
_ADDED_ON_DEMAND = ("karpenter.sh/nodepool", "karpenter.sh/provisioner-name")


def sentence(effect: admission.AnyEffect) -> str:
    limit_range, resource = f"LimitRange {effect.policy}", _name(effect.resource)
    whose = f"container {effect.container}" if effect.container else "the pod"

    def shown(amount: int) -> str:
        return quantity(effect.resource, amount)

    match effect:
        case admission.RequestAboveLimit(request=request, limit=limit):
            return (
                f"The API server refuses {whose}: its {resource} request of {shown(request)} is "
                f"above its limit of {shown(limit)}."
            )
        case admission.LimitAbovePod(limit=limit, pod_limit=pod_limit):
            return (
                f"The API server refuses {whose}: its {resource} limit of {shown(limit)} is above "
                f"the {shown(pod_limit)} in spec.resources."
            )
        case admission.RequestsAbovePod(together=together, pod_request=request):
            return (
                f"The API server refuses the pod: its containers request {shown(together)} of "
                f"{resource}, which is above the {shown(request)} in spec.resources."
            )
        case admission.LimitDefaulted(limit=limit, request=request):
            said = f"{limit_range} gives {whose} a {resource} limit of {shown(limit)}"
            below = f", which is below its request of {shown(request)}, so new pods are refused"
            return f"{said}{below * effect.refuses}."
        case admission.LimitRequired():
            return f"{limit_range} refuses {whose} without a {resource} limit."
        case admission.AboveMaximum(setting=setting, value=value, maximum=maximum):
            return (
                f"{limit_range} refuses {whose}: its {resource} {setting} of {shown(value)} is "
                f"above the maximum of {shown(maximum)}."
            )
        case admission.BelowMinimum(setting=setting, value=value, minimum=minimum):
            return (
                f"{limit_range} refuses {whose}: its {resource} {setting} of {shown(value)} is "
                f"below the minimum of {shown(minimum)}."
            )
        case admission.RatioExceeded(max_ratio=ratio, sufficient_request=request):
            return (
                f"{limit_range} refuses {whose}: its {resource} limit is over {ratio:g} times its "
                f"request, which must be at least {shown(request)}."
            )
        case admission.ValueRequired(key=key):
            setting = "limit" if key.startswith("limits.") else "request"
            return (
                f"ResourceQuota {effect.policy} counts {key}, so it refuses {whose} without a "
                f"{resource} {setting}."
            )


def warnings(subject: Subject, forecast: Forecast) -> list[str]:
    """All that stands against a change. A command is on a second line."""
    defaults = (
        sentence(each) for each in forecast.effects if not each.refuses and each.resource == "cpu"
    )
    problems = (*refusals(subject, forecast), *stalls(subject, forecast))
    return [
        *defaults,
        *(
            "\n".join(filter(None, (f"{each.message} {each.advice}", each.command)))
            for each in problems
        ),
    ]


def refusals(subject: Subject, forecast: Forecast) -> Iterator[Problem]:
    """What keeps new pods from being created, whatever the strategy."""
    severity: Severity = "error" if forecast.workload.replicas else "warning"
    short = forecast.shortfalls()
    if said := [sentence(each) for each in forecast.effects if each.refuses]:
        more = f" There are {len(said) - 3} more such faults." * (len(said) > 3)
        ours = any(each.policy for each in forecast.effects if each.refuses)
        advice = "Change those values" + ", or ask for the policy to be changed" * ours + "."
        yield Problem(severity, " ".join(said[:3]) + more, advice)
    elif first := next((each for each in short if each.for_good), None):
        account, count = first.account, forecast.workload.replicas if forecast.rolls else 1
        yield Problem(
            severity,
            f"ResourceQuota {account.resource_quota} allows {quantity(account.key, account.hard)} "
            f"of {account.key} and refuses pods beyond that. With {counted(count, 'pod')} of "
            f"{quantity(account.key, account.new)} the namespace needs "
            f"{quantity(account.key, first.after)}.",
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
    account = short[0].account
    message = (
        f"A rollout stalls: ResourceQuota {account.resource_quota} allows "
        f"{quantity(account.key, account.hard)} of {account.key}, and old and new pods together "
        f"need {quantity(account.key, short[0].during)}. {_bounds(forecast)}"
    )
    if fewer := _fewer_available(subject, forecast):
        return Problem("error", message, f"{fewer[0]}, or {_raise(short)}.", fewer[1])
    advice = _raise(short)
    return Problem(
        "error", message, f"{advice[0].upper()}{advice[1:]}.", *_quota_fix(subject, short)
    )


def _short_of_nodes(subject: Subject, forecast: Forecast, stall: Stall) -> Problem:
    workload, ranked = forecast.workload, stall.obstacles.most_common()
    why = "; ".join(f"{counted(count, 'node')}: {_obstacle(each)}" for each, count in ranked[:3])
    beside = f" beside {counted(stall.old, 'old pod')}" * bool(stall.old)
    where = "its node does not take" if workload.kind == "DaemonSet" else "no node takes"
    message = (
        f"A rollout {'stalls' if stall.certain else 'can stall'} with {stall.ready} of "
        f"{forecast.replicas} new pods: {where} the next one{beside} ({why}). "
        + (_bounds(forecast) if stall.certain else "It depends on where Kubernetes puts them.")
    )
    severity: Severity = "error" if stall.certain else "warning"
    if _heals(subject, stall):
        severity, message = "info", f"{message} It waits for Karpenter to add a node."
    cause = ranked[0][0].cause
    make_room = "free room there" if workload.kind == "DaemonSet" else _MAKE_ROOM[cause]
    if fewer := _fewer_available(subject, forecast):
        return Problem(severity, message, f"{fewer[0]}, or {make_room}.", fewer[1])
    if (recreate := _recreate(subject, forecast)) and cause != "room":
        return Problem(severity, message, f"{recreate[0]} Or {make_room}.", recreate[1])
    otherwise = f" {recreate[0]}" if recreate else ""
    return Problem(severity, message, f"{make_room[0].upper()}{make_room[1:]}.{otherwise}")


def _claim_held(
    subject: Subject, forecast: Forecast, claims: Sequence[tuple[str, bool]]
) -> Problem:
    names = some([name for name, _ in claims])
    if certain := any(one_pod for _, one_pod in claims):
        message = f"A rollout stalls: the old pod holds the ReadWriteOncePod claim {names}."
    else:
        message = (
            f"A rollout stalls when the new pod lands on another node, as the scheduler prefers: "
            f"the old pod holds the ReadWriteOnce claim {names}."
        )
    advice, command = _recreate(subject, forecast) or ("Give each pod a claim of its own.", None)
    return Problem("error" if certain else "warning", message, advice, command)


def _fewer_available(subject: Subject, forecast: Forecast) -> tuple[str, str | None] | None:
    """The least maxUnavailable that works and leaves a pod running."""
    workload, (surge, unavailable) = forecast.workload, forecast.bounds
    if workload.kind == "DaemonSet":
        bounds: Json = {"maxSurge": 0, "maxUnavailable": 1}
        works = surge and forecast.finishes(Rollout(0, 1))
        return _with_bounds(subject, bounds, "maxSurge: 0 and maxUnavailable: 1") if works else None
    if not workload.strategy or not forecast.finishes(Rollout(surge, forecast.replicas)):
        return None
    count = unavailable + 1
    while count < workload.min_replicas:
        if forecast.finishes(Rollout(surge, count)):
            return _with_bounds(subject, {"maxUnavailable": count}, f"maxUnavailable: {count}")
        count += 1 + count // 8
    return None


def _with_bounds(subject: Subject, bounds: Json, text: str) -> tuple[str, str | None] | None:
    change = subject.workload.change_of_bounds(bounds)
    return (
        (f"Let an old pod go first with {text}", subject.patch_object(change)) if change else None
    )


def _recreate(subject: Subject, forecast: Forecast) -> tuple[str, str | None] | None:
    change = forecast.workload.change_to_recreate
    if not change or not forecast.finishes(Rollout(0, forecast.replicas)):
        return None
    advice = "With the Recreate strategy it finishes, and is down until the new pod is ready."
    return advice, subject.patch_object(change)


def _raise(short: Sequence[Shortfall]) -> str:
    values = (f"{each.account.key} to {quantity(each.account.key, each.during)}" for each in short)
    return f"raise the ResourceQuota's {some(list(dict.fromkeys(values)))}"


def _quota_fix(subject: Subject, short: Sequence[Shortfall]) -> tuple[str | None, Workload | None]:
    """The command, or else the operator that owns the ResourceQuota."""
    hard: dict[str, Json] = {}
    for account, _, during in short:
        hard.setdefault(account.resource_quota, {})[account.key] = quantity(account.key, during)
    quotas = subject.inventory.admission(subject.workload.namespace).resource_quotas
    for owner in filter(None, (each.operator for each in quotas if each.metadata.name in hard)):
        return None, owner
    lines = [
        subject.kubectl.patch("resourcequota", name, {"spec": {"hard": values}})
        for name, values in hard.items()
    ]
    return " && ".join(filter(None, lines)) if all(lines) else None, None


def _heals(subject: Subject, stall: Stall) -> bool:
    """Karpenter packs nodes tightly on purpose, and adds one for a pod that does not fit."""
    nodes = subject.placement.eligible(subject.workload)
    subject.inventory.work.spend(len(nodes), "play rollouts")
    return (
        subject.workload.kind != "DaemonSet"
        and all(
            each.cause in ("room", "host-port") or each.what == "kubernetes.io/hostname"
            for each in stall.obstacles
        )
        and all(each.cause != "affinity" for each in stall.obstacles)
        and any(key in node.metadata.labels for node in nodes for key in _ADDED_ON_DEMAND)
    )


def _bounds(forecast: Forecast) -> str:
    surge, unavailable = forecast.bounds
    return f"Its strategy allows a surge of {surge} and {unavailable} unavailable."


def _obstacle(obstacle: Obstacle) -> str:
    what = "room for pods" if obstacle.what == "pods" else _name(obstacle.what)
    return _OBSTACLES[obstacle.cause].format(what)


def _name(resource: str) -> str:
    return _RESOURCES.get(resource, resource)
