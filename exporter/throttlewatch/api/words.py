"""The sentences about one pod. `explain` prints them, and the daemon serves them to the page."""

from collections.abc import Iterator

from throttlewatch.api.schema import Advice, Cgroup, Fix, Pod
from throttlewatch.demand.cause import CONTENDED_FROM, Cause
from throttlewatch.demand.neighbors import Neighbor, neighbor_evidence
from throttlewatch.durations import format_duration
from throttlewatch.monitor.snapshot import Status
from throttlewatch.text import cpu_quantity, memory_quantity, percent

MEANINGS: dict[str, str] = {
    Cause.BURSTY: "Its mean usage fits under the CPU limit, but its bursts of work do not.",
    Cause.SATURATED: "It uses all of its CPU limit, nearly all the time.",
    Cause.POD_QUOTA: "Its containers together hit the pod's own CPU limit, in spec.resources.",
    Cause.STARTUP: "It hits its CPU limit only just after it starts.",
    Cause.CONTENTION: "No CPU limit slows it, but it waits for a CPU on a busy node.",
    Cause.NEGLIGIBLE: "It is nearly idle, and hits its CPU limit in too few periods to matter.",
}
NO_MEMORY = (
    "Its memory usage is unknown: it has no memory cgroup that the daemon can read, "
    "or --metrics.disable has turned memory off."
)


def subject(container: str | None) -> str:
    return f"container {container}" if container else "the pod"


def no_such_pod(name: str, node: str | None) -> str:
    where = f"node {node}" if node else "this node"
    return (
        f"{name}: no such pod runs on {where}. It may run on another node, have been deleted or "
        "replaced, have finished, or not have started yet. 'kubectl get pods -A -o wide' shows "
        "each pod's name and node."
    )


def verdict(pod: Pod) -> str:
    waits = _waiting(pod)
    if pod.status == Status.UNKNOWN:
        return (
            "Its CPU counters or its limit cannot be read, so whether it is throttled is unknown: "
            f"see the daemon's log.{waits}"
        )
    if pod.throttle_ratio is None:
        return f"It has no CPU limit, so it cannot be throttled.{waits}"
    ratio = pod.significant_throttle_ratio if pod.throttled else pod.throttle_ratio
    share = f"{percent(ratio or 0)} of its periods {_span(pod)}"
    if pod.throttled:
        return _throttled_verdict(pod, share)
    if pod.status == Status.TOO_EARLY:
        return f"It was throttled in {share}. It is too early to tell whether that matters.{waits}"
    if pod.throttle_ratio > pod.threshold:
        return f"It was throttled in {share}, but is nearly idle.{waits}"
    if not pod.throttle_ratio:
        return f"It was not throttled {_span(pod)}.{waits}"
    return f"It was throttled in {share}, within the threshold of {percent(pod.threshold)}.{waits}"


def worst_first(pod: Pod) -> list[Cgroup]:
    return sorted(pod.cgroups, key=lambda each: each is not pod.bottleneck)


def has_own_cause(cgroup: Cgroup) -> bool:
    """A container under its pod's limit carries a copy of the pod's cause and evidence."""
    return bool(cgroup.cause) and not (cgroup.name and cgroup.cause == Cause.POD_QUOTA)


def cause_heading(cgroup: Cgroup) -> str:
    if cgroup.cause == Cause.NEGLIGIBLE:
        return f"The throttling of {subject(cgroup.name)} is negligible"
    state = "waits for a CPU" if cgroup.cause == Cause.CONTENTION else "is throttled"
    return f"Why {subject(cgroup.name)} {state}: {cgroup.cause}"


def requirement_heading(cgroup: Cgroup) -> str:
    return f"The limit that {subject(cgroup.name)} needs"


def meaning(cause: str | None) -> str | None:
    return MEANINGS.get(cause or "")


def limit_changed(cgroup: Cgroup) -> str | None:
    if not cgroup.limit_changed:
        return None
    return (
        f"The CPU limit of {subject(cgroup.name)} has just changed, so part of its throttle ratio "
        "was measured under the old limit."
    )


def low_confidence(caveats: list[str]) -> str | None:
    return f"Low confidence: {' '.join(caveats)}" if caveats else None


def no_number_yet(advice: Advice) -> str | None:
    if advice.limit_cores or not advice.limit_above_cores:
        return None
    return (
        f"There is no advice yet. It needs more than {_cores(advice.limit_above_cores)}, and a "
        "number takes a minute of fast sampling, or longer while other pods have their turn."
    )


def requirement(cgroup: Cgroup, pod: Pod) -> str | None:
    """For a container that is not throttled."""
    profile = cgroup.profile
    if cgroup.cause or not (cgroup.name and profile and profile.limit_cores):
        return None
    seconds = format_duration(round(profile.evidence_seconds or profile.seconds or 0))
    return (
        f"{_cores(profile.limit_cores)} keeps the bursts that were profiled for {seconds} under "
        f"{percent(pod.threshold)}. A busier hour needs more. Prometheus has the daily "
        "peaks in throttlewatch_container_cpu_required_limit_cores."
    )


def neighbors(cgroup: Cgroup) -> list[str]:
    """For a container whose cause does not name them already."""
    if not cgroup.noisy_neighbors or cgroup.cause == Cause.CONTENTION:
        return []
    return neighbor_evidence(
        [
            Neighbor(n.namespace, n.pod, n.excess_cores, n.request_cores or 0)
            for n in cgroup.noisy_neighbors
        ]
    )


def fix(pod: Pod, name: str | None, change: Fix) -> str:
    """What to do with the container of that name, with its qualifications."""
    who, request = subject(name), _cores(change.request_cores)
    if change.action == "remove_limit":
        text = f"Remove the CPU limit of {who} and request {request}."
        text += " It can then use any CPU that is idle on its node."
    elif change.action == "raise_limit":
        text = (
            f"Raise the CPU limit of {who} to {_cores(change.limit_cores)} and request {request}."
        )
        advice = next((each.advice for each in pod.cgroups if each.name == name), None)
        text += _qualified(change, advice or Advice())
    else:
        text = f"Raise the CPU request of {who} to {request}."
    if change.removes_pod_limit:
        text += " The pod's own limit goes with it."
    if change.pod_limit_cores:
        text += f" The pod's own limit rises to {_cores(change.pod_limit_cores)} with it."
    if change.pod_request_cores:
        text += f" The pod's own request becomes {_cores(change.pod_request_cores)}."
    if change.qos_after:
        stays = change.qos_after == pod.qos
        text += f" The pod {'stays' if stays else 'becomes'} {change.qos_after}."
    return text


def not_checked(change: Fix) -> str | None:
    return f"Not checked: {'; '.join(change.not_checked)}." if change.not_checked else None


def keep_the_limit(container: str | None) -> str:
    return f"Do not remove the CPU limit of {subject(container)}."


def does_not_fit(change: Fix) -> str | None:
    if change.fits_on_node is not False:
        return None
    return "That request does not fit on this node: a new pod needs another."


def in_place(change: Fix) -> str | None:
    """What goes before the resize command, or why there is none."""
    if change.in_place:
        restart = " (its resizePolicy restarts the container)" * change.in_place_restarts
        return f"Or in place, for this pod only and until it is replaced{restart}:"
    return change.not_in_place_because and f"Not in place: {change.not_in_place_because}."


def on_its_node(pod: Pod) -> list[str]:
    facts = [f"Its QoS class is {pod.qos}."] if pod.qos else []
    if pod.eviction_exempt:
        facts.append("It is never evicted.")
    elif pod.eviction_rank:
        among = f" of {pod.eviction_ranked_pods}" if pod.eviction_ranked_pods else ""
        facts.append(
            f"Under memory pressure it is number {pod.eviction_rank}{among} to be evicted, "
            "where 1 goes first."
        )
    elif pod.measured_seconds is not None:  # a pod from Prometheus has no rank to miss
        facts.append(f"Its eviction rank is unknown, because {_why_no_rank(pod)}.")
    if pod.cpu_contention_share is not None:
        facts.append(f"If all pods want CPU, it gets {percent(pod.cpu_contention_share)}.")
    if pod.oom_kills:
        facts.append(f"OOM kills: {pod.oom_kills}.")
    return facts


def usage(cgroup: Cgroup) -> str:
    cpu = [_cores(value) if value else None for value in (cgroup.request_cores, cgroup.limit_cores)]
    if cgroup.throttle_ratio is not None or cgroup.unreadable:
        cpu[1] = cpu[1] or "unknown"
    used_cpu = "an unknown amount" if cgroup.usage_cores is None else _cores(cgroup.usage_cores)
    who = f"Container {cgroup.name}" if cgroup.name else "The pod"
    line = f"{who} uses {used_cpu} of CPU ({_request_and_limit(*cpu)})"
    if (used := cgroup.memory_working_set_bytes) is not None:
        amounts = cgroup.memory_request_bytes, cgroup.memory_limit_bytes
        memory = [memory_quantity(value) if value else None for value in amounts]
        return f"{line} and {memory_quantity(used)} of memory ({_request_and_limit(*memory)})."
    if cgroup.measured_seconds is None:  # from Prometheus, so the daemon is not the reason
        return f"{line}."
    return f"{line}. {NO_MEMORY}"


def drift(pod: Pod) -> Iterator[str]:
    for cgroup in pod.cgroups:
        for each in cgroup.drift:
            yield (
                f"Drift: {each.setting} of {subject(cgroup.name)} is {each.actual}, "
                f"and its spec gives {each.expected}."
            )


def _request_and_limit(request: str | None, limit: str | None) -> str:
    text = f"limit {limit}" if limit else "no limit"
    return f"request {request}, {text}" if request else text


def _why_no_rank(pod: Pod) -> str:
    if pod.eviction_exempt is None:
        return "the daemon does not have the pod's spec, with its priority and memory request"
    if pod.pod_cgroup is None or pod.pod_cgroup.memory_working_set_bytes is None:
        return "the memory usage of the whole pod is unknown"
    return "its spec says that it has finished, or that it runs on another node"


def _cores(value: float | None) -> str:
    return "-" if value is None else cpu_quantity(value)


def _qualified(change: Fix, advice: Advice) -> str:
    text, is_its_own = "", change.limit_cores in (advice.limit_cores, advice.next_limit_cores)
    if advice.limit_is_upper_bound and change.limit_cores == advice.limit_cores:
        text = " That is an upper bound: less may do."
    elif change.limit_is_next_step:
        text = " That is a next step, since its demand is not known: look again afterwards."
        if is_its_own and advice.limit_cores:
            text += f" Its threads cannot use more than {_cores(advice.limit_cores)}."
    if is_its_own and advice.caveats:
        text += " The confidence in that number is low."
    elif is_its_own and advice.is_first_estimate:
        text += " That is a first estimate: look again in a minute."
    return text


def _waiting(pod: Pod) -> str:
    if pod.cause == Cause.CONTENTION or any(each.noisy_neighbors for each in pod.containers):
        return " It does wait for a CPU behind other pods."
    share = max((each.waiting_share or 0 for each in pod.containers), default=0)
    if share < CONTENDED_FROM:
        return ""
    return (
        f" It waits for a CPU {percent(share)} of the time, but mostly while it uses more than its "
        "request, so no other pod is to blame. A higher request would shorten the wait."
    )


def _throttled_verdict(pod: Pod, share: str) -> str:
    cgroup = pod.bottleneck
    muted = " It is muted, so no alert fires." if pod.muted else ""
    if cgroup.limit_changed:
        return f"It was throttled in {share}, and its limit has changed in that time.{muted}"
    if cgroup.limit_cores is None:
        return f"It was throttled in {share}. Its limit cannot be read: see the daemon's log."
    if pod.cause in (None, Cause.CONTENTION):
        return f"It was throttled in {share}.{muted}"
    limit = f"The {_cores(cgroup.limit_cores)} CPU limit of {subject(cgroup.name)}"
    return f"{limit} was hit in {share}. Each time, all its threads were paused.{muted}"


def _span(pod: Pod) -> str:
    window = format_duration(round(pod.window_seconds))
    if pod.measured_seconds is None:
        return f"over at most the last {window}"
    if pod.measured_seconds < pod.window_seconds - 1:
        return f"over the {format_duration(round(pod.measured_seconds))} measured so far"
    return f"over the last {window}"
