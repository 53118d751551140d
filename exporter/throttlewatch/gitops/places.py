"""Where an object is written, if the files have it more than once or for several clusters."""

import os
import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from throttlewatch.gitops.checkout import Checkout
from throttlewatch.gitops.helm.release import Release
from throttlewatch.gitops.plain import PlainFile
from throttlewatch.gitops.unit import Unit
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.objects import Controller, Object, Scaler


@dataclass(eq=False)
class Place:
    """One object of one unit."""

    unit: Unit
    manifest: Manifest
    object: Object | None  # None if it is not valid

    @property
    def label(self) -> str:
        if isinstance(self.unit, PlainFile) and not self.unit.declarer:
            return f"{self.unit.label}:{self.manifest.line_of(())}"
        return self.unit.label

    @cached_property
    def likeness(self) -> Hashable:
        """The same for twins: one set of files with the same sizes, deployed several times."""
        sizes: object = None
        if isinstance(self.object, Controller):
            spec = self.object.spec
            own = spec.job_template.spec if spec.job_template else spec
            sizes = own.template.spec.pod_resources
        elif isinstance(self.object, Scaler):
            sizes = self.object.spec.resource_targets
        # Twice in one file is a mistake.
        return self.unit.origin, repr(sizes), None if self.unit.declarer else id(self)

    def named(self, clusters: Collection[str]) -> set[str]:
        """Those of the clusters that it is for. A destination says more than a file's name."""
        keys = ("spec", "destination", "name"), ("spec", "environment")
        declared = {each.text(*key) for each in self.unit.declarers for key in keys}
        return declared.intersection(clusters) or self._words.intersection(clusters)

    @cached_property
    def _words(self) -> set[str]:
        """The folders and files on its way from the top."""
        unit, found = self.unit, set()
        paths = [unit.source.path, *(each.unit.source.path for each in unit.declarers)]
        paths += unit.files if isinstance(unit, Release) else []
        for path in paths:
            root = os.path.realpath(Checkout(path, ()).root)
            *folders, name = os.path.relpath(os.path.realpath(path), root).split(os.sep)
            stem = re.sub(r"\.(ya?ml|json)(\.gotmpl)?$", "", name)
            found |= {*folders, stem, re.sub("^values[-._]|[-._]values$", "", stem)}
        return found


def serving(places: Sequence[Place], cluster: str, clusters: Collection[str]) -> list[Place]:
    """Those that name the cluster, or else those that name none of the others."""
    if not cluster:
        return list(places)
    named = [(each, each.named({cluster, *clusters})) for each in places]
    return [p for p, own in named if cluster in own] or [p for p, own in named if not own]


def twins(places: Sequence[Place]) -> list[list[Place]]:
    found: dict[Hashable, list[Place]] = {}
    for each in places:
        found.setdefault(each.likeness, []).append(each)
    return list(found.values())
