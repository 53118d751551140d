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
            sizes = (
                spec.job_template.spec if spec.job_template else spec
            ).template.spec.pod_resources
        elif isinstance(self.object, Scaler):
            sizes = self.object.spec.resource_targets
        # Twice in one file is a mistake.
        return self.unit.origin, repr(sizes), None if self.unit.declarer else id(self)

    @cached_property
    def names(self) -> set[str]:
        """Those on its way from the top, any of which may be a cluster's."""
        unit, found = self.unit, set()
        paths = [unit.source.path, *(each.unit.source.path for each in unit.declarers)]
        paths += unit.files if isinstance(unit, Release) else []
        for path in paths:
            root = Checkout(path, ()).root
            *folders, name = os.path.relpath(os.path.realpath(path), os.path.realpath(root)).split(
                os.sep
            )
            stem = re.sub(r"\.(ya?ml|json)(\.gotmpl)?$", "", name)
            found |= {*folders, stem, re.sub("^values[-._]|[-._]values$", "", stem)}
        for each in unit.declarers:
            found |= {each.text("spec", "destination", "name"), each.text("spec", "environment")}
        return found - {""}


def serving(places: Sequence[Place], cluster: str, clusters: Collection[str]) -> list[Place]:
    """Those that name the cluster, or else those that name none of the others."""
    if not cluster:
        return list(places)
    own = [each for each in places if cluster in each.names]
    return own or [each for each in places if each.names.isdisjoint(clusters)]


def twins(places: Sequence[Place]) -> list[list[Place]]:
    found: dict[Hashable, list[Place]] = {}
    for each in places:
        found.setdefault(each.likeness, []).append(each)
    return list(found.values())
