"""Whether something that could not be read may hold or patch an autoscaler."""

import contextlib
import json
import os
import re
from collections import defaultdict

from throttlewatch.gitops.helmfile import state as helmfile
from throttlewatch.gitops.kustomize.overlay import Overlay
from throttlewatch.gitops.plain import PlainFile
from throttlewatch.gitops.tree import Tree
from throttlewatch.gitops.unit import Declarer, Unit
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.objects import Autoscaler, Object, Scaler
from throttlewatch.manifests.read import UNUSED
from throttlewatch.manifests.source import SourceError
from throttlewatch.manifests.unknown import is_known
from throttlewatch.patch.paths import at

_SCALERS = ("HorizontalPodAutoscaler", "ScaledObject")
_READ_ELSEWHERE = (
    "CustomResourceDefinition",
    "HelmRelease",
    "Application",
    "ApplicationSet",
    "Kustomization",
    helmfile.KIND,
)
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


class Unread:
    """What was not fully read, and which of it may hold or patch an autoscaler."""

    def __init__(self, tree: Tree) -> None:
        self.said: list[str] = []
        self._files = tree.reading.files
        self._for_all: set[str] = set()
        self._by_namespace: dict[str, set[str]] = defaultdict(set)
        # By each word in them: a chart scales only what it deploys, or its values name.
        self._by_word: dict[str, set[str]] = defaultdict(set)
        self._releases: dict[str, str] = {}  # the reason, by name
        for file in tree.reading.found.templates:
            with contextlib.suppress(SourceError):
                if not tree.takes(file) and "scaleTargetRef" in self._files.text(file):
                    self.failed(SourceError(file, "it is a template"), may_hold_scaler=True)
        for fault in tree.reading.found.faults:
            self.failed(fault, may_hold_scaler=True)
        for declarer, error in tree.failures:
            self._declarer_failed(declarer, error)

    def files_for(self, workload: WorkloadKey) -> list[str]:
        nearby = self._by_namespace.get(workload.namespace, ())
        return sorted({*self._for_all, *nearby, *self._by_word.get(workload.name, ())})

    def release_of(self, workload: str) -> str | None:
        """Why a release could not be read whose name the workload has."""
        alike = (name for name in self._releases if f"-{name}-" in f"-{workload}-")
        return self._releases.get(max(alike, key=len, default=""))

    def failed(self, error: SourceError, may_hold_scaler: bool) -> None:
        if str(error) not in self.said:
            self.said.append(str(error))
        if may_hold_scaler:
            self._for_all.add(error.file)

    def unclear(self, manifest: Manifest) -> None:
        cause = "it may hold an autoscaler whose kind, workload or target cannot be read"
        self.failed(SourceError(manifest.file, cause), may_hold_scaler=True)

    def note(self, unit: Unit) -> None:
        source, manifests = unit.source, unit.manifests
        if unit.failure and unit.declarer and not isinstance(unit, Overlay | PlainFile):
            self._declarer_failed(unit.declarer, unit.failure)
        elif unit.failure:
            self._unit_failed(unit, unit.failure)
        for error in unit.errors:
            if isinstance(unit, helmfile.Helmfile):
                self._unit_failed(unit, error)
                continue
            is_file = os.path.isfile(error.file) and error.file != source.file
            is_built = not (is_file or isinstance(unit, PlainFile))
            self.failed(error, is_built or self._may_scale(error.file if is_file else source.path))
        if source.kind == "leftover" and any(is_known(m) or may_scale(m) for m in manifests):
            error = SourceError(source.file, f"{UNUSED}; name it with -f to edit it")
            self.failed(error, any(map(may_scale, manifests)))

    def _unit_failed(self, unit: Unit, error: SourceError) -> None:
        if isinstance(unit, helmfile.Helmfile):
            self._names_only(error, error.file, " ".join(text for _, text in unit.texts))
        elif isinstance(unit, Overlay) and (text := unit.text_around_its_charts()) is not None:
            self._names_only(error, error.file, text)
        elif isinstance(unit, Overlay) and unit.only_namespace:
            self.failed(error, may_hold_scaler=False)
            self._by_namespace[unit.only_namespace].add(error.file)
        else:
            self.failed(error, may_hold_scaler=True)

    def _names_only(self, error: SourceError, file: str, text: str) -> None:
        # In its values, a variable may stand for any workload's name.
        self.failed(error, may_hold_scaler=bool(_VARIABLE_TARGET.search(text)))
        for word in set(re.findall(r"[\w-]+(?:\.[\w-]+)*", text)):
            self._by_word[word].add(file)

    def _declarer_failed(self, declarer: Declarer, error: SourceError) -> None:
        text = json.dumps(declarer.manifest.raw, default=str).replace("\\n", " ")
        self._names_only(error, declarer.file, text)
        name = declarer.text("spec", "releaseName") or declarer.manifest.name.rpartition("/")[2]
        if name:
            self._releases[name] = str(error)

    def _may_scale(self, file: str) -> bool:
        try:
            return bool(_SIGNS.search(self._files.text(file)))
        except SourceError:
            return True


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
