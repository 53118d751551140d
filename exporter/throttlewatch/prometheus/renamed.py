"""Finds the label with a pod's namespace. OpenShift's user workload monitoring renames it."""

from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.scope import NAMESPACE, RENAMED, Scope
from throttlewatch.text import some

_LATELY_SECONDS = 600
_LONGEST_SECONDS = 7 * 86400


async def namespace_label(prometheus: Prometheus, scope: Scope, since: float) -> str:
    """Where only some series are renamed, the answers will be partial, and a warning says so."""

    async def clusters(operator: str, seconds: float) -> set[str]:
        series = scope.series("pod_info", f'{RENAMED}{operator}""')
        query = f"group by ({scope.cluster_label}) (last_over_time({series}[{seconds:.0f}s]))"
        return {scope.pod(labels).cluster for labels, _ in await prometheus.query(query)}

    renamed = await clusters("!=", _LATELY_SECONDS)
    plain = await clusters("=", _LATELY_SECONDS) if renamed else set()
    if not renamed and not await prometheus.query(f"count({scope.series('exporter_build_info')})"):
        renamed = await clusters("!=", min(max(since, _LATELY_SECONDS), _LONGEST_SECONDS))
    if renamed and plain:
        cause = "two jobs scrape its daemons; remove one"
        if not renamed & plain:
            cause = f"ask for cluster {some(sorted(renamed))} by itself, with --cluster"
        prometheus.warnings.append(
            f"some pods have their namespace in {RENAMED}, and are not told apart: {cause}"
        )
    return RENAMED if renamed and not plain else NAMESPACE
