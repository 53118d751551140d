"""Something that is deployed as a whole, and the object that declares it."""

import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.documents import Manifest, Parsed
from throttlewatch.manifests.source import Source, SourceError
from throttlewatch.patch.change import LeftAlone, ObjectChange, Patch, Path
from throttlewatch.patch.paths import at

if TYPE_CHECKING:
    from throttlewatch.gitops.draft import Draft

_PROGRAMS_AT_ONCE = 4

Given = TypeVar("Given")
Result = TypeVar("Result")


@dataclass(eq=False)
class Declarer:
    """An object that tells a tool what to deploy, or holds values for that."""

    unit: "Unit"
    manifest: Manifest

    @property
    def title(self) -> str:
        return f"{self.manifest.kind} {self.manifest.name}"

    @property
    def namespace(self) -> str:
        return self.manifest.namespace or self.unit.namespace

    @property
    def file(self) -> str:
        return self.manifest.file

    def text(self, *path: str | int) -> str:
        return text_at(self.manifest.raw, *path)

    def error(self, cause: str) -> SourceError:
        return SourceError(self.file, f"{self.title} {cause}")


class Spot(NamedTuple):
    """Where something is written: in a file, or in an object that another unit gives."""

    holder: str | Declarer
    path: Path = ()

    def below(self, *steps: str | int) -> "Spot":
        return Spot(self.holder, (*self.path, *steps))

    @property
    def identity(self) -> Hashable:
        is_file = isinstance(self.holder, str)
        return (os.path.realpath(str(self.holder)) if is_file else self.holder), self.path

    @property
    def origin(self) -> Hashable:
        """The same for the spots that one place in the files gives to several clusters."""
        if isinstance(self.holder, str):
            return self.identity
        return self.holder.unit.origin_of(self.holder.manifest)

    def __str__(self) -> str:
        return self.holder if isinstance(self.holder, str) else self.holder.title


class Unit:
    """A file, a kustomization, a Helm release, or what generates declarers."""

    def __init__(
        self, source: Source, declarer: Declarer | None = None, namespace: str = ""
    ) -> None:
        self.source, self.declarer = source, declarer
        self.namespace = namespace  # for objects that name none; empty where it is unknown
        self.is_chosen = True  # or it only counts as another user of the files that it shares
        self.is_given = True  # or it lies outside -f, where it may have other users
        self.is_pinned = False  # to a tag or a commit, which an edit of its files does not reach
        self.manifests: list[Manifest] = []
        self.errors: list[SourceError] = []  # of single objects
        self.failure: SourceError | None = None  # of the whole
        self.keyed: dict[WorkloadKey, Manifest] = {}  # under the namespaces in which they run
        self._is_loaded = False

    def read(self) -> Parsed:
        """Raises SourceError."""
        return []

    def edit(self, changes: Sequence[Patch], draft: "Draft") -> list[LeftAlone]:
        raise NotImplementedError

    def takes(self) -> Iterable[str]:
        """The paths that are no sources of their own, once this unit deploys them."""
        return [self.source.path]

    def uses(self) -> Iterable[Hashable]:
        """The real paths and the spots at which an edit would change it."""
        return [os.path.realpath(self.source.path)]

    def may_deploy_more_of(self, unit: "Unit") -> bool:
        """Whether it deploys that unit to clusters that the files do not name."""
        return False

    @property
    def origin(self) -> Hashable:
        """The same for units that deploy one set of files, such as to two clusters."""
        return os.path.realpath(self.source.path)

    def origin_of(self, manifest: Manifest) -> Hashable:
        return self.origin, manifest.kind, manifest.name

    @property
    def label(self) -> str:
        if not self.declarer:
            return self.source.file
        return f"{self.source.file} ({self.declarer.title} in {self.declarer.file})"

    @cached_property
    def declarers(self) -> list[Declarer]:
        """Its own, and then those above that."""
        return [self.declarer, *self.declarer.unit.declarers] if self.declarer else []

    def load(self) -> None:
        if self._is_loaded:
            return
        self._is_loaded = True
        for each in self._attempt():
            if isinstance(each, Manifest):
                self.manifests.append(each)
            else:
                self.errors.append(each)

    def parsed(self) -> Parsed:
        """Unless it is loaded, nothing is kept, since a file may be a whole cluster's export."""
        if not self._is_loaded:
            return self._attempt() or [*filter(None, [self.failure])]
        return [*filter(None, [self.failure]), *self.errors, *self.manifests]

    def manifest_of(self, change: ObjectChange) -> Manifest:
        return self.keyed.get(key_of(change)) or self._as_named[key_of(change)]

    @cached_property
    def _as_named(self) -> dict[WorkloadKey, Manifest]:
        return {WorkloadKey("", m.namespace, m.kind, m.name): m for m in self.manifests}

    def _attempt(self) -> Parsed:
        try:
            return [] if self.failure else self.read()
        except SourceError as error:
            self.failure = error
            return []


def key_of(change: ObjectChange) -> WorkloadKey:
    return WorkloadKey("", change.namespace, change.kind, change.name)


def text_at(tree: Any, *path: str | int) -> str:
    value = at(tree, path)
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None or isinstance(value, dict | list) else str(value)


def side_by_side(work: Callable[[Given], Result], given: Iterable[Given]) -> list[Result]:
    """For work that mostly waits for a program."""
    pool = ThreadPoolExecutor(_PROGRAMS_AT_ONCE)
    try:
        return list(pool.map(work, given))
    finally:
        pool.shutdown(cancel_futures=True)
