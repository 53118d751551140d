"""Whether something that could not be read may hold or patch an autoscaler."""

import re

from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.objects import Object, Scaler
from throttlewatch.manifests.source import SourceError
from throttlewatch.patch.paths import at, is_variable

_SCALERS = ("HorizontalPodAutoscaler", "ScaledObject")
_SIGNS = re.compile(
    r"scal(e|ing)|hpa|keda|utiliz|averageValue|target.?(cpu|mem)|(min|max).?replica"
    r"|/spec/(metrics|triggers)"  # a JSON patch
    r"|helm|chart|kustomiz|argoproj|\{\{-? *(include|template)"  # these bring in other files
    r"|kind\W+\$",  # a kind that is a variable
    re.IGNORECASE,
)


def file_may_scale(file: str, files: Files) -> bool:
    try:
        return bool(_SIGNS.search(files.text(file)))
    except SourceError:
        return True


def may_scale(manifest: Manifest) -> bool:
    """Its kind may be a variable, or encrypted."""
    has_target = at(manifest.raw, ("spec", "scaleTargetRef")) is not None
    return manifest.kind in _SCALERS or (has_target and not manifest.kind.isalnum())


def scales_by_variable(found: Object) -> bool:
    """Then it is not known which workload it scales, or at what use."""
    if not isinstance(found, Scaler):
        return False
    workload = found.spec.scale_target_ref
    texts = [found.metadata.namespace, workload.kind, workload.name]
    for target in found.spec.resource_targets:
        texts += [target.resource, target.container or "", target.type, target.value]
    return any(map(is_variable, texts))
