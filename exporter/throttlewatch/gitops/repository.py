"""The user's files as one whole: the objects in them, and the edits that make some changes."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from pydantic import ValidationError

from throttlewatch.errors import UserError
from throttlewatch.gitops.helm import HelmOptions, Release, releases
from throttlewatch.gitops.namespaces import Namespaces
from throttlewatch.gitops.overlay import Overlay
from throttlewatch.gitops.plain import PlainFile, key_of
from throttlewatch.gitops.unread import file_may_scale, may_scale, scales_by_variable
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import Json
from throttlewatch.manifests.build import build
from throttlewatch.manifests.documents import Manifest, objects_of
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.find import find_sources
from throttlewatch.manifests.objects import KINDS, Object
from throttlewatch.manifests.parts import complaint
from throttlewatch.manifests.references import references
from throttlewatch.manifests.source import BuildOptions, Source, SourceError
from throttlewatch.manifests.unknown import is_known
from throttlewatch.patch.change import Edits, FileEdit, LeftAlone, ObjectChange, Patch
from throttlewatch.patch.paths import EditError, at, dotted, indexed, is_variable
from throttlewatch.patch.yamlfile import ENCRYPTED, is_encrypted

_NO_HELM_OPTIONS = HelmOptions()
_DEFAULT_HPA_PERCENT = 80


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
        self._files = files = Files()
        sources, faults = find_sources(paths, files)
        self.not_checked = [str(each) for each in faults]
        # The files and builds that were not fully read, and may hold or patch an autoscaler.
        self.unread = [each.file for each in faults]
        self._places: dict[WorkloadKey, list[_Place]] = defaultdict(list)
        self._unplaced: dict[
            WorkloadKey, str
        ] = {}  # why an object that may be this one is not used
        self._objects: list[Object] = []
        self._uses = {
            s: references(s.path, files).local for s in sources if s.kind == "kustomization"
        }
        values_files = self._add_releases(sources, helm, options, known)
        others = (
            s for s in sources if s.kind != "chart" and os.path.realpath(s.path) not in values_files
        )
        read = [(source, self._read(source, options)) for source in others]
        namespaces = Namespaces(read, known, options.namespace)
        for source, manifests in read:
            self._add_source(source, manifests, namespaces, options)
        self.unread = sorted(set(self.unread))
        if not (self._places or self.not_checked):
            raise UserError(f"found no workload in {', '.join(paths)}; check -f")

    def objects(self) -> list[Object]:
        """As built or rendered, each with its namespace. One that is found twice comes once."""
        return list(self._objects)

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
        files = _edit_all(parts, reasons)
        return Edits(
            files, [LeftAlone(changes[n], reasons[n]) for n in sorted(reasons)], self._files.on_disk
        )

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

    def _add_releases(
        self,
        sources: Sequence[Source],
        helm: HelmOptions,
        options: BuildOptions,
        known: Collection[WorkloadKey],
    ) -> set[str]:
        """Returns their values files."""
        files: set[str] = set()
        for release in releases(sources, helm, options, known, self._files):
            if isinstance(release, SourceError):
                self.not_checked.append(str(release))
                self.unread.append(release.file)
                continue
            files.update(map(os.path.realpath, release.files))
            source = Source("chart", release.name, release.name)
            namespaces = Namespaces([], (), release.namespace)
            for key, manifest in self._keyed(source, release.manifests, namespaces):
                self._add(key, _Place(release, manifest, f"the Helm release {release.name}"))
        return files

    def _read(self, source: Source, options: BuildOptions) -> list[Manifest]:
        if source.kind == "component":
            return []
        try:
            found = list(objects_of(build(source, options, self._files), self._files))
        except SourceError as error:
            found = [error]
        self.not_checked += (str(each) for each in found if isinstance(each, SourceError))
        manifests = [each for each in found if isinstance(each, Manifest)]
        broken = len(manifests) < len(found)
        if broken and (source.kind == "kustomization" or file_may_scale(source.path, self._files)):
            self.unread.append(source.file)
        if source.kind != "leftover":
            return manifests
        if any(map(is_known, manifests)):
            cause = "no kustomization uses it, so it may be a patch; name it with -f to edit it"
            self.not_checked.append(f"{source.file}: {cause}")
        self.unread += (each.file for each in manifests if may_scale(each))
        return []

    def _add_source(
        self, source: Source, built: list[Manifest], namespaces: Namespaces, options: BuildOptions
    ) -> None:
        keyed = list(self._keyed(source, built, namespaces))
        editor: Editor = PlainFile(source, self._files, dict(keyed))
        if source.kind == "kustomization":
            editor = Overlay(
                source, options, self._files, built, dict(keyed), partial(self._other_user, source)
            )
        for key, manifest in keyed:
            line = manifest.line_of(()) if source.kind == "file" else None
            self._add(
                key, _Place(editor, manifest, f"{source.file}:{line}" if line else source.file)
            )

    def _keyed(
        self, source: Source, manifests: Iterable[Manifest], namespaces: Namespaces
    ) -> Iterator[tuple[WorkloadKey, Manifest]]:
        for each in manifests:
            if not is_known(each) or not each.name:
                if may_scale(each):
                    self.unread.append(each.file)
                continue
            keys = [
                WorkloadKey("", n, each.kind, each.name)
                for n in sorted(namespaces.of(each, source))
            ]
            if not keys[1:]:
                yield keys[0], each
                continue
            choice = " or ".join(key.namespace for key in keys)
            reason = f"{each.kind} {each.name} names no namespace, and may be in {choice}; give -n"
            self.not_checked.append(f"{source.file}: {reason}")
            if may_scale(each):
                self.unread.append(each.file)
            self._unplaced |= dict.fromkeys(keys, f"{source.file}: {reason}")

    def _add(self, key: WorkloadKey, place: _Place) -> None:
        self._places[key].append(place)
        raw, file, line_of = place.manifest
        raw = _with_default_target(raw)
        try:
            found = KINDS[key.kind].model.model_validate(raw | {"throttlewatch/file": file})
        except ValidationError as error:
            fault = SourceError(file, complaint(error), line_of(error.errors()[0]["loc"]))
            self.not_checked.append(str(fault))
            if may_scale(place.manifest):
                self.unread.append(file)
        else:
            found.metadata.namespace = key.namespace
            if len(self._places[key]) == 1:
                self._objects.append(found)
            if scales_by_variable(found):
                self.unread.append(file)

    def _other_user(self, own: Source | None, path: str) -> str | None:
        real = os.path.realpath(path)
        return next((s.file for s, used in self._uses.items() if s != own and real in used), None)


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
    parts: Mapping[Editor, Mapping[int, Patch]], reasons: dict[int, str]
) -> list[FileEdit]:
    """Where one editor leaves its part of a change alone, all start again without that change."""
    files: dict[str, FileEdit] = {}
    made: set[int] = set()
    # A release comes last, since its values may be in a file with other objects.
    for editor in sorted(parts, key=lambda each: isinstance(each, Release)):
        own = {number: each for number, each in parts[editor].items() if number not in reasons}
        if not own:
            continue
        if isinstance(editor, Release):
            edits = editor.edit(list(own.values()), {real: f.after for real, f in files.items()})
        else:
            edits = editor.edit(list(own.values()))
        for refused in edits.left_alone:
            reasons |= {n: refused.reason for n, change in own.items() if change == refused.change}
        for file in edits.files:
            earlier = files.get(real := os.path.realpath(file.path))
            if earlier and earlier.after != file.before:
                reason = f"{file.path} serves more than one source; name one of them with -f"
                reasons |= dict.fromkeys(own, reason)
                return _edit_all(parts, reasons)
            files[real] = (earlier or file)._replace(after=file.after)
        if made & reasons.keys():
            return _edit_all(parts, reasons)
        made |= own.keys() - reasons.keys()
    return sorted(files.values(), key=lambda each: each.path)
