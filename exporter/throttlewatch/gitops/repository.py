"""The user's files as one whole: the objects in them, and the edits that make some changes."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from throttlewatch.errors import UserError
from throttlewatch.gitops.editing import Parts, edit_all, users_of
from throttlewatch.gitops.helm.release import Release
from throttlewatch.gitops.helm.undeclared import releases
from throttlewatch.gitops.namespaces import Namespaces
from throttlewatch.gitops.places import Place, serving, twins
from throttlewatch.gitops.reading import Reading
from throttlewatch.gitops.tree import Tree
from throttlewatch.gitops.unit import Unit, key_of, side_by_side
from throttlewatch.gitops.unread import Unread, is_unclear, may_scale
from throttlewatch.gitops.unseen import Unseen
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import Json
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.find import Found, find_sources
from throttlewatch.manifests.objects import Object, Scaler
from throttlewatch.manifests.read import model_of
from throttlewatch.manifests.source import SourceError
from throttlewatch.manifests.unknown import is_known
from throttlewatch.patch.change import Edits, LeftAlone, ObjectChange, Patch
from throttlewatch.patch.paths import EditError
from throttlewatch.rollout.controllers import target_of

_DEFAULT_HPA_PERCENT = 80


class Repository:
    """The manifests, kustomizations and charts under some paths. It writes nothing."""

    def __init__(self, reading: Reading, clusters: Collection[str] = ()) -> None:
        """`clusters` are the names of all that Prometheus knows."""
        self._reading, self._clusters = reading, clusters
        self._seen = _paths_in(reading.found)
        self._places: dict[WorkloadKey, list[Place]] = defaultdict(list)
        self._scalers: dict[WorkloadKey, list[Place]] = defaultdict(list)  # by their workload
        self._unplaced: dict[WorkloadKey, str] = {}  # why what may be this object is not used
        tree = Tree(reading)
        self._unread = Unread(tree)
        self._users = self._with_undeclared(tree)
        units = [each for each in self._users if each.is_chosen]
        self._layers = [
            each for each in self._users if isinstance(each, Unseen) and each.sets_sizes
        ]
        self._sets = [
            each
            for each in units
            if each.declarer and each.declarer.manifest.kind == "ApplicationSet"
        ]
        for unit in units:
            unit.load()
            self._unread.note(unit)
        applied = [each for each in units if each.source.kind != "leftover"]
        guessed = [(each.source, each.manifests) for each in applied if not each.namespace]
        namespaces = Namespaces(guessed, reading.known, reading.options.namespace)
        for unit in applied:
            for key, manifest in self._keyed(unit, namespaces):
                self._add(key, unit, manifest)
        if not (self._places or self.not_checked):
            raise UserError(f"found no workload in {', '.join(reading.paths)}; check -f")

    @property
    def not_checked(self) -> list[str]:
        return self._unread.said

    def objects(self, cluster: str = "") -> list[Object]:
        """As built or rendered, each with its namespace. One that is found twice comes once."""
        chosen = (serving(each, cluster, self._clusters) for each in self._places.values())
        return [places[0].object for places in chosen if places and places[0].object]

    def unread(self, workload: WorkloadKey) -> list[str]:
        """The files that were not fully read, and may hold an autoscaler of that workload."""
        return self._unread.files_for(workload)

    def places_of(self, key: WorkloadKey) -> list[Place]:
        """The one that its cluster runs, and its twins. Empty unless that is clear."""
        every = self._places.get(key.in_its_cluster, [])
        own = twins(serving(every, key.cluster, self._clusters))
        if len(own) != 1:
            return []
        return [each for each in every if each.likeness == own[0][0].likeness]

    def may_run_elsewhere(self, key: WorkloadKey) -> bool:
        """In clusters that only Argo CD knows."""
        places = self.places_of(key)
        return any(each.may_deploy_more_of(p.unit) for each in self._sets for p in places)

    def why_its_scaler_cannot_move(self, key: WorkloadKey) -> str | None:
        """Its target has to change for exactly those whose request does."""
        own = {each.unit for each in self.places_of(key)}
        if any(isinstance(each, Release) and each.scaler_depends_on_cluster for each in own):
            return "its chart makes an HPA or a ScaledObject, depending on the cluster's APIs"
        workloads = self._places.get(key.in_its_cluster, [])
        scalers = self._scalers.get(key.in_its_cluster, [])
        others = {each.unit for each in workloads} - own
        # Those beside it, and those that stand alone and so may be for any cluster.
        beside = [each for each in scalers if each.unit in own]
        alone = [each for each in scalers if each.unit not in own and each.unit not in others]
        kinds = {each.manifest.kind for each in beside + alone}
        if others and len(twins(alone)) == 1:
            return "its autoscaler's file also serves a copy of it with other files or values"
        if own and len(twins(beside if others else beside + alone)) > len(kinds):
            return "its files serve several autoscalers with their own targets"
        return None

    def edit(self, changes: Sequence[Patch], clusters: Sequence[str] = ()) -> Edits:
        """`clusters` has that of each change."""
        reasons: dict[int, str] = {}
        parts: Parts = defaultdict(dict)
        for number, change in enumerate(changes):
            cluster = clusters[number] if clusters else ""
            own: dict[Unit, list[ObjectChange]] = defaultdict(list)
            try:
                for each in change.objects:
                    for unit in self._units_of(each, cluster, set(own)):
                        self._require_no_unread_layer(key_of(each), unit)
                        own[unit].append(each)
            except EditError as error:
                reasons[number] = str(error)
                continue
            for unit, objects in own.items():
                parts[unit][number] = Patch(objects)
        files = self._reading.files
        edits = edit_all(parts, reasons, files, users_of(self._users if parts else ())).edits()
        left_alone = [LeftAlone(changes[number], reasons[number]) for number in sorted(reasons)]
        return Edits(edits, left_alone, files.on_disk)

    def require_no_new_files(self) -> None:
        """One that was saved since may be an autoscaler's. Raises UserError."""
        for path in _paths_in(find_sources(self._reading.paths, Files())) - self._seen:
            raise UserError(f"{path} has appeared since the files were read; run it again")

    def _with_undeclared(self, tree: Tree) -> list[Unit]:
        declared = [each for each in tree.all_users if isinstance(each, Release)]
        more: list[Release] = []
        for each in releases(tree.undeclared_charts, declared, self._reading):
            if isinstance(each, SourceError):
                self._unread.failed(each, may_hold_scaler=True)
            else:
                more.append(each)
        side_by_side(Unit.load, more)
        values = {os.path.realpath(file) for each in more for file in each.files}
        return [
            *(u for u in tree.all_users if os.path.realpath(u.source.path) not in values),
            *more,
        ]

    def _require_no_unread_layer(self, key: WorkloadKey, unit: Unit) -> None:
        """It may repeat the values of the files, so that what runs does not show it."""
        for layer in self._layers:
            if unit.declarer in (None, layer.declarer) and layer.may_override(key):
                cause = "sets sizes for a folder that could not be followed, and that may be this"
                raise EditError(f"{layer.label} {cause}; if it is not, leave that file out of -f")

    def _units_of(self, change: ObjectChange, cluster: str, so_far: set[Unit]) -> list[Unit]:
        """An autoscaler that lies beside its workload is changed there."""
        key, subject = key_of(change), f"{change.kind} {change.namespace}/{change.name}"
        every = self._places.get(key, [])
        beside = [each.unit for each in every if each.unit in so_far]
        if beside and len(beside) == len(set(beside)):
            return beside
        if places := self.places_of(key._replace(cluster=cluster)):
            return [each.unit for each in places]
        if own := serving(every, cluster, self._clusters):
            labels = " and in ".join(each[0].label for each in twins(own))
            by_helmfile = any(d.text("spec", "environment") for d in own[0].unit.declarers)
            fix = "choose one with --environment" if by_helmfile else "name one with -f"
            raise EditError(f"{subject} is found more than once, in {labels}; {fix}")
        if every:
            raise EditError(f"{subject} is in the files only for other clusters than {cluster}")
        unread = " that could be read" if self.not_checked else ""
        cause = self._unplaced.get(key) or self._unread.release_of(key.name)
        raise EditError(cause or f"{subject} is in none of the files{unread}")

    def _keyed(self, unit: Unit, namespaces: Namespaces) -> Iterator[tuple[WorkloadKey, Manifest]]:
        for each in unit.manifests:
            if not is_known(each) or not each.name:
                if may_scale(each):
                    self._unread.unclear(each)
                continue
            choice = sorted(namespaces.of(each, unit.source, unit.namespace))
            keys = [WorkloadKey("", namespace, each.kind, each.name) for namespace in choice]
            if not keys[1:]:
                yield keys[0], each
                continue
            cause = f"names no namespace, and may be in {' or '.join(choice)}; give -n"
            error = SourceError(unit.source.file, f"{each.kind} {each.name} {cause}")
            self._unread.failed(error, may_scale(each))
            self._unplaced |= dict.fromkeys(keys, str(error))

    def _add(self, key: WorkloadKey, unit: Unit, manifest: Manifest) -> None:
        unit.keyed[key] = manifest
        self._places[key].append(place := Place(unit, manifest, None))
        try:
            raw = _with_default_target(manifest.raw)
            place.object = found = model_of(manifest._replace(raw=raw), key.namespace)
        except SourceError as error:
            self._unread.failed(error, may_scale(manifest))
            return
        if is_unclear(found):
            self._unread.unclear(manifest)
        elif isinstance(found, Scaler):
            self._scalers[target_of(found, found.spec.scale_target_ref)].append(place)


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
