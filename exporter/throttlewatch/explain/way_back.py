"""The first fix after a costly release: what that release changed, and how to take it back."""

from collections.abc import Iterator
from typing import NamedTuple

from throttlewatch.explain.fixes import ExplainedFix
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import Cluster, resource_path
from throttlewatch.kube.model.pods import Json
from throttlewatch.patch.kubectl import Kubectl
from throttlewatch.patch.paths import at
from throttlewatch.remedy.evidence import CostlyRelease
from throttlewatch.remedy.workload import Workload

ROLL_BACK = "roll_back"
_KEPT_AS = {
    "Deployment": "apps/v1/replicasets",
    "Rollout": "apps/v1/replicasets",
    "StatefulSet": "apps/v1/controllerrevisions",
    "DaemonSet": "apps/v1/controllerrevisions",
}
_REVERT = "Revert that release where you deploy it from."
_WHOLE_TEMPLATE = (
    "This puts back the whole pod template, and nothing else. Check that the earlier release still "
    "works with its data and its configuration, and revert it in Git too."
)


class Template(NamedTuple):
    """A revision as the cluster keeps it."""

    number: str
    containers: dict[str, Json]


async def way_back(
    cluster: Cluster | None, workload: Workload, release: CostlyRelease, present: str | None
) -> ExplainedFix:
    revision, previous = release.revision, release.previous_revision
    fix = ExplainedFix(container=None, action=ROLL_BACK, advised=release.is_certain)
    verb = "uses" if release.is_certain else "may use"
    fix.summary = (
        f"Look at revision {revision} first. It {verb} more CPU than {previous} for the same work, "
        "and a higher limit would pay for that."
    )
    if cluster is None or workload.key.kind not in _KEPT_AS:
        fix.notes, fix.not_checked = [_REVERT], ["its images and the way back"]
        return fix
    try:
        new = await _template(cluster, workload, revision)
        old = await _template(cluster, workload, previous)
    except ApiError as error:
        why = "the cluster no longer keeps it" if error.status == 404 else error.message
        fix.notes = [f"Its pod template or the one before cannot be read: {why}. {_REVERT}"]
        return fix
    fix.images = [
        {
            "container": name,
            "before": at(old.containers, (name, "image")),
            "after": own.get("image"),
        }
        for name, own in new.containers.items()
    ]
    fix.warnings = [*_warnings(workload, old, new, present not in (None, revision))]
    manager = workload.manager
    if workload.key.kind == "Rollout" or (manager and manager.is_operator):
        fix.notes = [_REVERT]
        return fix
    kubectl = Kubectl(workload.key.namespace, cluster.kubeconfig.kubectl_options)
    names, to = (workload.key.kind.lower(), workload.key.name), f"--to-revision={old.number}"
    fix.workload_command = kubectl.line("rollout undo", *names, more=[to])
    fix.notes = [_WHOLE_TEMPLATE]
    return fix


async def _template(cluster: Cluster, workload: Workload, revision: str) -> Template:
    """A StatefulSet's pods are labelled with the whole name of their ControllerRevision."""
    _, namespace, kind, name = workload.key
    own_name = revision if kind == "StatefulSet" else f"{name}-{revision}"
    kept = await cluster.get(resource_path(_KEPT_AS[kind], namespace, own_name))
    number = at(kept, ("metadata", "annotations", "deployment.kubernetes.io/revision"))
    spec = at(kept.get("data", kept), ("spec", "template", "spec")) or {}
    containers = (*(spec.get("initContainers") or ()), *(spec.get("containers") or ()))
    if not (number := str(kept.get("revision") or number or "")).isdecimal() and kind != "Rollout":
        raise ApiError(0, "it has no revision number")
    return Template(number, {each["name"]: each for each in containers})


def _warnings(workload: Workload, old: Template, new: Template, has_later: bool) -> Iterator[str]:
    if has_later:
        yield "Later revisions have followed it, and going back undoes them too."
    for name in old.containers.keys() & new.containers.keys():
        if old.containers[name].get("resources") != new.containers[name].get("resources"):
            yield f"Going back also gives container {name} its earlier requests and limits."
    if workload.manager:
        yield workload.manager.warning
    if workload.spec and workload.spec.why_no_rollout:
        yield workload.spec.why_no_rollout
