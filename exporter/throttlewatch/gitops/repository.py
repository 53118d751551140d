"""The user's files as one whole: the objects in them, and the edits that make some changes."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.gitops.draft import Draft
from throttlewatch.gitops.helm import HelmOptions, Release, releases
from throttlewatch.gitops.namespaces import Namespaces
from throttlewatch.gitops.overlay import Overlay
from throttlewatch.gitops.plain import PlainFile, key_of
from throttlewatch.gitops.unread import file_may_scale, is_unclear, may_scale, values_hide_a_target
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import Json
from throttlewatch.manifests.build import read_each
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.find import Found, find_sources
from throttlewatch.manifests.objects import Object
from throttlewatch.manifests.read import UNUSED, model_of
from throttlewatch.manifests.references import references
from throttlewatch.manifests.source import BuildOptions, Source, SourceError
from throttlewatch.manifests.unknown import is_known
from throttlewatch.patch.change import Edits, LeftAlone, ObjectChange, Patch
from throttlewatch.patch.paths import EditError, at, dotted, indexed, is_variable
from throttlewatch.patch.yamlfile import ENCRYPTED, is_encrypted

_NO_HELM_OPTIONS = HelmOptions()
_DEFAULT_HPA_PERCENT = 80
_UNCLEAR = "it may hold an autoscaler whose kind, workload or target cannot be read"


Editor = PlainFile | Overlay | Release


class _Place(NamedTuple):
    editor: Editor
    manifest: Manifest
    label: str


class Repository:
    """The manifests, kustomizations and charts under some paths. It writes nothing."""

    def __init__(
        self,
        paths: Sequence[str],
        options: BuildOptions,
        known: Collection[WorkloadKey],
        helm: HelmOptions = _NO_HELM_OPTIONS,
    ) -> None:
        self.not_checked: list[str] = []
        # The files and builds that were not fully read, and may hold or patch an autoscaler.
        self._unread: set[str] = set()
        # By each word in them, the files that declare a release of a remote chart.
        self._unrendered: dict[str, set[str]] = defaultdict(set)
        self._files, self._options = Files(), options
        self._places: dict[WorkloadKey, list[_Place]] = defaultdict(list)
        self._unplaced: dict[WorkloadKey, str] = {}  # why what may be this object is not used
        self._objects: list[Object] = []
        self._paths = paths
        sources, faults, templates = everything = find_sources(paths, self._files)
        self._seen = _paths_in(everything)
        for file in templates:
            with contextlib.suppress(SourceError):
                if "scaleTargetRef" in self._files.text(file):
                    self._failed(SourceError(file, "it is a template"), may_hold_scaler=True)
        for fault in faults:
            self._failed(fault, may_hold_scaler=True)
        overlays = (each for each in sources if each.kind == "kustomization")
        self._uses = {each: references(each.path, self._files).local for each in overlays}
        # A chart is rendered for each of its releases, and other files may declare those.
        manifests: dict[Source, list[Manifest]] = {each: [] for each in sources}
        broken: dict[Source, list[SourceError]] = defaultdict(list)
        others = [each for each in sources if each.kind != "chart"]
        for source, parsed in read_each(others, options, self._files):
            for each in [parsed] if isinstance(parsed, SourceError) else parsed:
                if isinstance(each, SourceError):
                    broken[source].append(each)
                else:
                    manifests[source].append(each)
        found = releases(manifests, helm, options, known, self._files)
        values_files = self._add_releases(found, {e.file for e in others if e.kind == "file"})
        others = [each for each in others if os.path.realpath(each.path) not in values_files]
        applied = [(each, manifests[each]) for each in others if each.kind != "leftover"]
        namespaces = Namespaces(applied, known, options.namespace)
        for source in others:
            self._note_unread(source, manifests[source], broken[source])
        for source, own in applied:
            self._add_source(source, own, namespaces)
        if not (self._places or self.not_checked):
            raise UserError(f"found no workload in {', '.join(paths)}; check -f")

    def objects(self) -> list[Object]:
        """As built or rendered, each with its namespace. One that is found twice comes once."""
        return list(self._objects)

    def unread(self, workload: str) -> list[str]:
        """The files that were not fully read, and may hold an autoscaler of that workload."""
        # A chart scales what it deploys, and another workload only if its values name that.
        return sorted({*self._unread, *self._unrendered.get(workload, ())})

    def edit(self, changes: Sequence[Patch]) -> Edits:
        reasons: dict[int, str] = {}
        parts: dict[Editor, dict[int, Patch]] = defaultdict(dict)
        for number, change in enumerate(changes):
            try:
                editors = [self._editor_of(each) for each in change.objects]
            except EditError as error:
                reasons[number] = str(error)
                continue
            for editor in dict.fromkeys(editors):
                own = [o for o, e in zip(change.objects, editors, strict=True) if e is editor]
                parts[editor][number] = change if len(own) == len(editors) else Patch(own)
        files = _edit_all(parts, reasons, self._files).edits()
        left_alone = [LeftAlone(changes[number], reasons[number]) for number in sorted(reasons)]
        return Edits(files, left_alone, self._files.on_disk)

    def require_no_new_files(self) -> None:
        """One that was saved since may be an autoscaler's. Raises UserError."""
        for path in _paths_in(find_sources(self._paths, Files())) - self._seen:
            raise UserError(f"{path} has appeared since the files were read; run it again")

    def _editor_of(self, change: ObjectChange) -> Editor:
        key, subject = key_of(change), f"{change.kind} {change.namespace}/{change.name}"
        places = self._places.get(key)
        if not places:
            unread = " that could be read" if self.not_checked else ""
            raise EditError(self._unplaced.get(key) or f"{subject} is in none of the files{unread}")
        if places[1:]:
            labels = " and in ".join(each.label for each in places)
            raise EditError(f"{subject} is found more than once, in {labels}; name one with -f")
        editor, manifest, label = places[0]
        try:
            if isinstance(editor, PlainFile) and (user := self._other_user(None, manifest.file)):
                raise EditError(f"{user} uses this file too; name the kustomization with -f")
            _check(change, manifest)
        except EditError as error:
            raise EditError(f"{subject} in {label}: {error}") from None
        return editor

    def _failed(self, error: SourceError, may_hold_scaler: bool) -> None:
        self.not_checked.append(str(error))
        if may_hold_scaler:
            self._unread.add(error.file)

    def _note_unread(
        self, source: Source, manifests: Sequence[Manifest], errors: Sequence[SourceError]
    ) -> None:
        for error in errors:
            built = source.kind == "kustomization"
            self._failed(error, built or file_may_scale(source.path, self._files))
        if source.kind == "leftover" and any(is_known(m) or may_scale(m) for m in manifests):
            error = SourceError(source.file, f"{UNUSED}; name it with -f to edit it")
            self._failed(error, any(map(may_scale, manifests)))

    def _add_releases(
        self, found: Sequence[Release | SourceError], manifest_files: set[str]
    ) -> set[str]:
        """Returns their values files."""
        files: set[str] = set()
        for release in found:
            if isinstance(release, SourceError):
                text = self._files.text(release.file) if release.file in manifest_files else ""
                self._failed(release, may_hold_scaler=not text or values_hide_a_target(text))
                for word in re.findall(r"[\w-]+(?:\.[\w-]+)*", text):
                    self._unrendered[word].add(release.file)
                continue
            files.update(map(os.path.realpath, release.files))
            source = Source("chart", release.name, release.name)
            namespaces = Namespaces([], (), release.namespace)
            for key, manifest in self._keyed(source, release.manifests, namespaces):
                self._add(key, _Place(release, manifest, f"the Helm release {release.name}"))
        return files

    def _add_source(self, source: Source, built: list[Manifest], namespaces: Namespaces) -> None:
        keyed = list(self._keyed(source, built, namespaces))
        editor: Editor = PlainFile(source, dict(keyed))
        if source.kind == "kustomization":
            other_user = partial(self._other_user, source)
            editor = Overlay(source, self._options, self._files, built, dict(keyed), other_user)
        for key, manifest in keyed:
            line = f":{manifest.line_of(())}" if source.kind == "file" else ""
            self._add(key, _Place(editor, manifest, source.file + line))

    def _keyed(
        self, source: Source, manifests: Iterable[Manifest], namespaces: Namespaces
    ) -> Iterator[tuple[WorkloadKey, Manifest]]:
        for each in manifests:
            if not is_known(each) or not each.name:
                if may_scale(each):
                    self._failed(SourceError(each.file, _UNCLEAR), may_hold_scaler=True)
                continue
            choice = sorted(namespaces.of(each, source))
            keys = [WorkloadKey("", namespace, each.kind, each.name) for namespace in choice]
            if not keys[1:]:
                yield keys[0], each
                continue
            cause = f"names no namespace, and may be in {' or '.join(choice)}; give -n"
            error = SourceError(source.file, f"{each.kind} {each.name} {cause}")
            self._failed(error, may_scale(each))
            self._unplaced |= dict.fromkeys(keys, str(error))

    def _add(self, key: WorkloadKey, place: _Place) -> None:
        self._places[key].append(place)
        manifest = place.manifest._replace(raw=_with_default_target(place.manifest.raw))
        try:
            found = model_of(manifest, key.namespace)
        except SourceError as error:
            self._failed(error, may_scale(manifest))
            return
        if len(self._places[key]) == 1:
            self._objects.append(found)
        if is_unclear(found):
            self._failed(SourceError(manifest.file, _UNCLEAR), may_hold_scaler=True)

    def _other_user(self, own: Source | None, path: str) -> str | None:
        real = os.path.realpath(path)
        return next((s.file for s, used in self._uses.items() if s != own and real in used), None)


def _paths_in(found: Found) -> set[str]:
    paths = {*found.templates, *(each.file for each in found.sources)}
    paths.update(each.file for each in found.faults)
    for chart in (each.path for each in found.sources if each.kind == "chart"):
        paths.update(os.path.join(chart, name) for name in Files().tree(chart))
    return paths


def _with_default_target(raw: Json) -> Json:
    """The model has no apiVersion, and in v1 an HPA's target goes into a field of its own."""
    if raw.get("apiVersion") != "autoscaling/v1" or not isinstance(spec := raw.get("spec"), dict):
        return raw
    field = "targetCPUUtilizationPercentage"
    return raw | {"spec": spec | {field: spec.get(field) or _DEFAULT_HPA_PERCENT}}


def _check(change: ObjectChange, manifest: Manifest) -> None:
    for path in change.values:
        # A new Kustomize patch would break the checksum too, since it is decrypted once built.
        if is_encrypted(manifest.raw) or str(at(manifest.raw, path)).startswith("ENC["):
            raise EditError(ENCRYPTED)
        indexed(manifest.raw, path)
        if is_variable(at(manifest.raw, path)):
            raise EditError(f"{dotted(path)} is a variable; change it where that is set")
        # An index may be from an object in the cluster, whose list is not the file's.
        by_index = any(isinstance(step, int) for step in path[:-1])
        if by_index and "resources" not in path and at(manifest.raw, path[:-1]) is None:
            raise EditError(f"it has no {dotted(path[:-1])}")


def _edit_all(
    parts: Mapping[Editor, Mapping[int, Patch]], reasons: dict[int, str], files: Files
) -> Draft:
    """Where one editor leaves its part of a change alone, all start again without that change."""
    draft = Draft(files)
    made: set[int] = set()
    # A release comes last: an overlay's trial build must show no edit but its own.
    for editor in sorted(parts, key=lambda each: isinstance(each, Release)):
        own = {number: each for number, each in parts[editor].items() if number not in reasons}
        for refused in editor.edit(list(own.values()), draft):
            reasons |= {n: refused.reason for n, change in own.items() if change == refused.change}
        if made & reasons.keys():
            return _edit_all(parts, reasons, files)
        made |= own.keys() - reasons.keys()
    return draft
