"""Evidence from what the daemons see now, for those who have no history to ask."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from throttlewatch.api import schema
from throttlewatch.demand.advice import Advice
from throttlewatch.demand.cause import Cause
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import Role
from throttlewatch.remedy.evidence import ContainerEvidence, Evidence, Need, Needs, millicores
from throttlewatch.remedy.workload import CpuValues, Workload, from_cpu_values

_ROLES: dict[str | None, Role] = {"init": "init", "sidecar": "sidecar"}


def need_now(
    name: str | None,
    cause: str | None,
    advice: Advice | schema.Advice | None,
    limit_cores: float | None,
    usage_cores: float | None,
    required_limit_cores: float | None,
) -> Need:
    """Of one container of one replica."""
    calm = Need(required_limit=millicores(required_limit_cores), usage=millicores(usage_cores))
    held_by_its_pod = name and cause == Cause.POD_QUOTA
    if advice is None or cause in (None, Cause.NEGLIGIBLE) or held_by_its_pod:
        return calm
    if cause == Cause.CONTENTION:
        return calm._replace(request=millicores(advice.request_cores), waits=True)
    limit = millicores(advice.next_limit_cores or advice.limit_cores)
    return calm._replace(
        limit=limit,
        request=millicores(advice.request_cores),
        throttled_at=millicores(limit_cores),
        ends_throttling=limit,
        is_step=advice.limit_is_upper_bound or limit != millicores(advice.limit_cores),
        is_doubtful=bool(advice.caveats) or advice.is_first_estimate or not advice.limit_cores,
        saturated=cause == Cause.SATURATED,
    )


def needs_in(pod: schema.Pod) -> Needs:
    found = {}
    for each in (each for each in pod.cgroups if each.role != "ephemeral"):  # it is in no template
        cause = each.cause or (pod.cause if each is pod.bottleneck else None)
        figures = each.limit_cores, each.usage_cores, each.required_limit_cores
        found[each.name] = need_now(each.name, cause, each.advice, *figures)
    return found


def is_troubled(need: Need) -> bool:
    return bool(need.throttled_at) or need.waits


def evidence_now(replicas: Iterable[Needs]) -> Evidence:
    """For each container that is throttled, or waits for a CPU, in any replica."""
    by_name: dict[str | None, list[Need]] = defaultdict(list)
    for replica in replicas:
        for name, need in replica.items():
            by_name[name].append(need)
    return {name: _joined(own) for name, own in by_name.items() if any(map(is_troubled, own))}


def _joined(needs: Sequence[Need]) -> ContainerEvidence:
    # A doubtful number counts only where no replica has a better one, as it is in no metric.
    confident = [each for each in needs if each.limit and not each.is_doubtful]
    numbered = confident or [each for each in needs if each.limit]
    ends_throttling = _highest(each.limit for each in numbered)
    limit = None
    if ends_throttling:  # a replica that was resized in place is calm, and may need more
        limit = _highest([ends_throttling, *(each.required_limit for each in needs)])
    without_a_number = [each for each in needs if not each.limit]
    need = Need(
        limit=limit,
        request=_highest(each.request for each in (*numbered, *without_a_number)),
        throttled_at=_highest(each.throttled_at for each in needs),
        ends_throttling=ends_throttling,
        is_step=bool(limit) and not any(limit in _exact_limits(each) for each in needs),
        is_doubtful=bool(numbered) and not confident,
        saturated=any(each.saturated for each in needs),
        waits=any(each.waits for each in needs),
        usage=_highest(each.usage for each in needs),
    )
    return ContainerEvidence(need, too_little_to_raise=None if limit else "it has no profile yet")


def _exact_limits(need: Need) -> tuple[int | None, int | None]:
    return need.required_limit, None if need.is_step else need.limit


def _highest(amounts: Iterable[int | None]) -> int | None:
    return max(filter(None, amounts), default=None)


def workload_in(replicas: Sequence[schema.Pod]) -> Workload:
    """As far as the daemons' JSON shows it, with the values of the first replica."""
    first = replicas[0]
    cgroups = [each for each in first.containers if each.role != "ephemeral"]
    if first.pod_cgroup and any(map(_shows_pod_level_values, replicas)):
        cgroups.append(first.pod_cgroup)
    values = [
        CpuValues(each.name, each.request_cores, each.limit_cores, _ROLES.get(each.role, "app"))
        for each in cgroups
    ]
    running = from_cpu_values(first.qos, values)
    return Workload(key_of(first), running, running, len(replicas))


def key_of(pod: schema.Pod) -> WorkloadKey:
    return WorkloadKey("", pod.namespace, pod.workload_kind or "", pod.workload or pod.pod)


def _shows_pod_level_values(pod: schema.Pod) -> bool:
    """An ordinary pod's own cgroup only has the sum of its containers' values."""
    own = pod.pod_cgroup
    if own and (own.ways_out or own.cause == Cause.POD_QUOTA or not pod.containers):
        return True
    fixes = (fix for each in pod.containers for fix in each.ways_out)
    return any(fix.pod_limit_cores or fix.pod_request_cores for fix in fixes)
