"""The units that the files deploy: what Flux, Argo CD and helmfile declare, and the rest."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from throttlewatch.gitops import appset, argo, flux
from throttlewatch.gitops.helm.undeclared import charts_of_applications
from throttlewatch.gitops.helmfile import state as helmfile
from throttlewatch.gitops.helmfile.release import release
from throttlewatch.gitops.kustomize.overlay import Overlay
from throttlewatch.gitops.plain import PlainFile
from throttlewatch.gitops.reading import Reading
from throttlewatch.gitops.unit import Declarer, Unit, side_by_side
from throttlewatch.gitops.unseen import Unseen
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.source import Source, SourceError
from throttlewatch.manifests.unknown import group_of

_READERS: dict[tuple[str | None, str], Callable[[Declarer, Reading], Iterable[Unit]]] = {
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): flux.kustomization,
    ("helm.toolkit.fluxcd.io", "HelmRelease"): flux.helm_release,
    ("argoproj.io", "Application"): argo.application,
    ("argoproj.io", "ApplicationSet"): appset.application_set,
    (helmfile.GROUP, helmfile.KIND): release,
}
_NOTED = {*(kind for _, kind in _READERS), *flux.LOOKED_UP}
_HOLDS_A_NOTED_KIND = re.compile(rf"kind\W+({'|'.join(_NOTED)})\b")
_DEEPEST = 12


class Tree:
    """First each source is read alone. A unit that a declarer makes of it then replaces it."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self._all: list[Unit] = []
        self._roots: dict[str, Unit] = {}  # by real path
        self._taken: set[str] = set()
        self._pending: list[Declarer] = []
        self._outcomes: dict[int, tuple[Declarer, SourceError | None]] = {}  # by manifest
        self._add_sources()
        while wave := self._next_wave():
            self._load([unit for each in wave for unit in self._follow(each)])

    @property
    def units(self) -> list[Unit]:
        return [each for each in self.all_users if each.is_chosen]

    @property
    def all_users(self) -> list[Unit]:
        """Also those that the user has not chosen, such as another environment's."""
        return [each for each in self._all if self.reading.is_deployed(each)]

    @property
    def undeclared_charts(self) -> list[Source]:
        charts = (each for each in self.reading.found.sources if each.kind == "chart")
        return [each for each in charts if not self.takes(each.path)]

    @property
    def failures(self) -> list[tuple[Declarer, SourceError]]:
        """Of the declarers whose units are unknown."""
        outcomes = self._outcomes.values()
        return [(d, error) for d, error in outcomes if error and self.reading.is_deployed(d.unit)]

    def failures_in(self, unit: Unit) -> list[SourceError]:
        return [error for declarer, error in self.failures if declarer.unit is unit]

    def failure_of(self, manifest: Manifest) -> SourceError | None:
        return self._outcomes[id(manifest)][1] if self.has_followed(manifest) else None

    def has_followed(self, manifest: Manifest) -> bool:
        return id(manifest) in self._outcomes

    def takes(self, path: str) -> bool:
        return os.path.realpath(path) in self._taken

    def _add_sources(self) -> None:
        reading = self.reading
        units = [unit for each in reading.found.sources if (unit := self._alone(each))]
        units += charts_of_applications(reading)
        self._roots = {os.path.realpath(each.source.path): each for each in units}
        self._taken.update(
            os.path.realpath(e.source.path) for e in units if e.source.kind == "chart"
        )
        # A helmfile's own files are no sources, and those that it includes come later.
        tops = [each for each in units if isinstance(each, helmfile.Helmfile)]
        for unit in sorted(tops, key=lambda each: os.path.realpath(each.source.path).count(os.sep)):
            if reading.is_deployed(unit):
                unit.load()
                self._take(unit, Declarer(unit, unit.head))
        self._load(units)

    def _alone(self, source: Source) -> Unit | None:
        if source.kind == "kustomization":
            return Overlay(source, self.reading)
        if source.kind == "helmfile":
            return helmfile.Helmfile(source, self.reading)
        if source.kind == "component":  # it cannot be built alone
            return Unit(source)
        return None if source.kind == "chart" else PlainFile(source, self.reading.files)

    def _next_wave(self) -> list[Declarer]:
        """Those that look other objects up wait, since any unit may give these."""

        def turn(declarer: Declarer) -> int:
            if declarer.manifest.kind == "HelmRelease":
                return 2
            return int(flux.takes_variables_from_objects(declarer))

        first = min(map(turn, self._pending), default=0)
        wave = [each for each in self._pending if turn(each) == first]
        self._pending = [each for each in self._pending if turn(each) != first]
        return wave

    def _follow(self, declarer: Declarer) -> Iterator[Unit]:
        manifest, above = declarer.manifest, declarer.unit.declarers
        if not self.reading.is_deployed(declarer.unit):
            return
        # Flux's own Kustomization deploys itself, and so does many an app of apps.
        if any(each.manifest.raw.get("spec") == manifest.raw.get("spec") for each in above):
            self._outcomes[id(manifest)] = declarer, None
            return
        try:
            if len(above) > _DEEPEST:
                raise declarer.error(f"lies under over {_DEEPEST} others")
            for unit in _READERS[group_of(manifest.raw), manifest.kind](declarer, self.reading):
                if not isinstance(unit, Unseen):
                    self._outcomes[id(manifest)] = declarer, None
                if not self.reading.is_excluded(unit.source.path):
                    self._take(unit, unit.declarers[-1])
                    yield unit
        except SourceError as error:
            self._outcomes[id(manifest)] = declarer, error

    def _take(self, unit: Unit, top: Declarer) -> None:
        for path in map(os.path.realpath, unit.takes()):
            self._taken.add(path)
            if (root := self._roots.get(path)) and root is not unit:
                self.reading.replaced.setdefault(root, top)

    def _load(self, units: Sequence[Unit]) -> None:
        self._all += units
        wanted = [each for each in units if each.is_chosen and self.reading.is_deployed(each)]
        # Programs run side by side, while files are parsed one at a time.
        side_by_side(Unit.load, [each for each in wanted if not isinstance(each, PlainFile)])
        for unit in wanted:
            if isinstance(unit, PlainFile) and self._may_declare(unit.source):
                unit.load()
            for manifest in (each for each in unit.manifests if each.kind in _NOTED):
                declarer = self.reading.note(unit, manifest)
                if (group_of(manifest.raw), manifest.kind) in _READERS:
                    self._pending.append(declarer)

    def _may_declare(self, source: Source) -> bool:
        with contextlib.suppress(SourceError):
            if source.kind == "file" and source.path != "-":
                return bool(_HOLDS_A_NOTED_KIND.search(self.reading.files.text(source.path)))
        return False
