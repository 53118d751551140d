"""Whether something that could not be read may hold or patch an autoscaler."""

import re

from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.objects import Autoscaler, Object, Scaler
from throttlewatch.manifests.source import SourceError
from throttlewatch.patch.paths import at

_SCALERS = ("HorizontalPodAutoscaler", "ScaledObject")
_READ_ELSEWHERE = ("CustomResourceDefinition", "HelmRelease", "Application")
_TARGET_TYPES = ("Utilization", "AverageValue")
_RESOURCE_METRICS = {"Resource", "ContainerResource"}
_OTHER_METRICS = ("Pods", "Object", "External")
_NAME = re.compile(r"[a-z0-9][-a-z0-9.]*")
_VARIABLE_TARGET = re.compile(r"scaleTargetRef(?s:.){0,200}?name\W+?(\$|\{\{)")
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


def values_hide_a_target(text: str) -> bool:
    """In a release of a remote chart, a variable may stand for any workload's name."""
    return bool(_VARIABLE_TARGET.search(text))


def may_scale(manifest: Manifest) -> bool:
    """Its kind may be a variable or encrypted, or it may hold others, as OpenShift's Template."""
    has_target = at(manifest.raw, ("spec", "scaleTargetRef")) is not None
    if manifest.kind in _SCALERS or (has_target and not manifest.kind.isalnum()):
        return True
    holds_objects = manifest.kind not in _READ_ELSEWHERE and not has_target
    return holds_objects and "scaleTargetRef" in str(manifest.raw)


def is_unclear(scaler: Object) -> bool:
    """Whether its workload or a target is no valid value, whichever tool would fill that in."""
    if not isinstance(scaler, Scaler):
        return False
    workload, targets = scaler.spec.scale_target_ref, scaler.spec.resource_targets
    names = [scaler.metadata.namespace, workload.name]
    for target in targets:
        names += filter(None, [target.resource, target.container])
        value = r"\d+" if target.type == "Utilization" else r"[\d.]+\w*"
        if not (target.type in _TARGET_TYPES and re.fullmatch(value, target.value)):
            return True
    if isinstance(scaler, Autoscaler):
        types = [each.type for each in scaler.spec.metrics if each.type not in _OTHER_METRICS]
        lacks_a_target = len(targets) < len(types)
        if lacks_a_target or not set(types) <= _RESOURCE_METRICS:
            return True
    else:
        types = [each.type for each in scaler.spec.triggers]
        names += types
        if len(targets) < types.count("cpu") + types.count("memory"):
            return True
    return not (workload.kind.isalnum() and all(map(_NAME.fullmatch, names)))
