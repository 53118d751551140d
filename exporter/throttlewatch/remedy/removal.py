"""Which CPU limits are safe to drop."""

from throttlewatch.demand.policy import MAX_LIMIT_ANNOTATION, max_limit
from throttlewatch.kube.model.pods import PodResources
from throttlewatch.remedy.cluster import Cluster
from throttlewatch.remedy.evidence import Evidence, Need, Needs
from throttlewatch.remedy.runtimes import runtime
from throttlewatch.remedy.values import Options, new_values
from throttlewatch.remedy.workload import Workload
from throttlewatch.resources.qos import GUARANTEED, qos_class
from throttlewatch.text import upper_first

_BUSY_NODE = 0.9  # of its allocatable CPU
_FULL = 0.9  # of its limit


def choose(
    workload: Workload, evidence: Evidence, needs: Needs, cluster: Cluster
) -> tuple[list[str | None], dict[str | None, str]]:
    """The containers whose limits can go, and the reason for each that keeps one."""
    removable, kept = [], {}
    for name in workload.values.values_by_name:
        if not workload.limit(name) or (name and name not in needs):
            continue
        if reason := _reason_to_keep(workload, name, evidence, needs, cluster):
            kept[name] = reason
        else:
            removable.append(name)
    if removable:
        without = new_values(workload.values, needs, Options(), removable)
        if policy := cluster.why_a_limit_is_needed(workload.changed_to(without)):
            kept |= dict.fromkeys(removable, policy)
            removable = []
    return removable, {name: f"{whose(name)} keeps a limit. {why}" for name, why in kept.items()}


def whose(container: str | None) -> str:
    return f"Container {container}" if container else "The pod"


def pinnable(pod: PodResources) -> set[str]:
    """The containers that get CPUs of their own under the static CPU manager policy."""
    if qos_class(pod) != GUARANTEED or any(pod.resources.limits):
        return set()
    lasting = (each for each in pod.containers if each.role in ("app", "sidecar"))
    return {each.name for each in lasting if not (each.desired.limits.millicores or 1) % 1000}


def _reason_to_keep(
    workload: Workload, name: str | None, evidence: Evidence, needs: Needs, cluster: Cluster
) -> str | None:
    # A higher limit that has not rolled out has shown nothing yet.
    limit = min(filter(None, [workload.limit(name), workload.running_limit(name)]))
    need = needs.get(name, Need())
    if max_limit(workload.annotations):
        return f"Its {MAX_LIMIT_ANNOTATION} asks for one."
    for own, each in evidence.items():
        if name in (own, None) and each.too_little_to_lower:
            return f"{upper_first(each.too_little_to_lower)}."
    under_it = [need] if name else list(needs.values())
    # A muted pod never counts as throttled, so only its usage shows an endless loop.
    full = sum(each.usage or 0 for each in under_it) >= _FULL * limit
    if full or any(_is_saturated(each, limit) for each in under_it):
        return "It uses all the CPU that it gets, and without a limit it may take a whole node."
    hidden = any(each.is_step for each in under_it)
    if hidden or (not need.limit and (need.throttled_at or 0) >= limit):
        return "The limit hides its demand, so it is unknown how much it would take without one."
    if name and (pinnable(workload.values) or pinnable(workload.running)):
        return (
            "Its pod is Guaranteed with whole cores, and may lose the CPUs that it has to itself."
        )
    if variable := runtime(workload, name).variable_from("limits.cpu"):
        return f"{variable} is set from the limit, and would become the size of the node."
    if (load := cluster.node_load or 0) >= _BUSY_NODE:
        return f"One of its nodes was {load:.0%} busy, so its bursts would slow its neighbors."
    return None


def _is_saturated(need: Need, limit: int) -> bool:
    """Unless it has since shown its demand under a higher limit."""
    shown = need.required_limit and not need.is_step and need.throttled_at != limit
    return need.saturated and not shown
