"""A recommendation as text to paste. Nothing here runs it."""

from collections.abc import Sequence

from throttlewatch.patch import values
from throttlewatch.patch.kubectl import Kubectl
from throttlewatch.patch.patches import patch_command
from throttlewatch.remedy.recommend import Recommendation


def commands(recommendation: Recommendation, kubectl_options: Sequence[str] = ()) -> list[str]:
    """For the workload and then its autoscaler. There are none unless both can be patched."""
    workload = recommendation.workload
    if recommendation.blocked or (workload.manager and workload.manager.is_operator):
        return []
    kubectl = Kubectl(workload.key.namespace, kubectl_options)
    written = getattr(workload.spec.source, "written_spec", None) if workload.spec else None
    own, *scalers = values.patch_of(recommendation.change).objects
    lines = [
        patch_command(kubectl, own, {"spec": written} if written else None),
        *(patch_command(kubectl, each) for each in scalers),
    ]
    return [line for line in lines if line] if all(lines) else []


def block(recommendation: Recommendation, name: str | None) -> str:
    """The container's `resources`, to replace the present ones in its manifest."""
    workload, present = recommendation.workload, None
    if workload.spec:
        own = (workload.container(name) or workload.spec.spec).resources
        present = {"requests": own.requests, "limits": own.limits}
    return values.block(recommendation.change, name, present)
