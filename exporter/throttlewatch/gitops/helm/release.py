"""A Helm release as it is deployed, and changes to its values."""

import os
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from throttlewatch.gitops.draft import Draft
from throttlewatch.gitops.helm.edit import Editor
from throttlewatch.gitops.helm.names import name_and_namespace
from throttlewatch.gitops.helm.render import Rendered, Renderer, Setup
from throttlewatch.gitops.helm.values import Layer
from throttlewatch.gitops.unit import Declarer, Unit
from throttlewatch.manifests.build import KEDA, USUAL_APIS, capabilities
from throttlewatch.manifests.documents import Parsed
from throttlewatch.manifests.source import Capabilities
from throttlewatch.patch.change import LeftAlone, Patch

if TYPE_CHECKING:
    from throttlewatch.gitops.reading import Reading

_OF_SIZES = re.compile(r"\b(resources|metrics|triggers)\b|Utilization")
_NO_TARGET = "no values of it are among your files; give your values file with --values"


class Release(Unit):
    """A chart with the user's values, rendered under the name that it has in the cluster."""

    def __init__(self, setup: Setup, reading: "Reading", declarer: Declarer | None = None) -> None:
        super().__init__(setup.chart.source, declarer, setup.namespace or "")
        self._setup, self._reading = setup, reading
        self._present: list[Rendered] = []
        self.name = setup.name or setup.chart.name
        self.scaler_depends_on_cluster = False
        asked = reading.helm
        self.declares_applications = setup.chart.declares_applications
        if declarer and not self.declares_applications:
            is_only = asked.chart and (asked.values or asked.release)
            is_given = reading.charts.given and setup.chart.source == reading.charts.given.source
            self.is_chosen = asked.release in (None, self.name) and bool(is_given or not is_only)

    @property
    def label(self) -> str:
        where = f" ({self.declarer.title} in {self.declarer.file})" if self.declarer else ""
        return f"the Helm release {self.name}{where}"

    @property
    def files(self) -> list[str]:
        layers = (*self._setup.layers, *self._setup.targets)
        return list(dict.fromkeys(each.file for each in layers if each.file))

    @property
    def origin(self) -> Hashable:
        spot = next((each.spot for each in self._setup.targets if each.spot), None)
        return spot.origin if spot else id(self)

    def takes(self) -> list[str]:
        return [self.source.path, *self.files]

    def uses(self) -> Iterator[Hashable]:
        layers = (*self._setup.layers, *filter(None, [self._setup.chart.own_values]))
        return (each.spot.identity for each in layers if each.spot)

    def read(self) -> Parsed:
        options = self._reading.options
        self.name, self.namespace = name_and_namespace(self._setup, options, self._reading.known)
        self._renderer = Renderer(self._setup, options, self.name, self.namespace)
        self._present = self._renderer.render()
        if self._setup.chart.asks_for_keda and capabilities(options).apis == USUAL_APIS:
            others = Capabilities("", [each for each in USUAL_APIS if each not in KEDA])
            options = options._replace(capabilities=others)
            without = Renderer(self._setup, options, self.name, self.namespace).render()
            self.scaler_depends_on_cluster = not _scalers(without) <= _scalers(self._present)
        return [each.manifest for each in self._present]

    def edit(self, changes: Sequence[Patch], draft: Draft) -> list[LeftAlone]:
        def refusal(layer: Layer) -> str | None:
            if not layer.spot:
                return "it is in no file that an edit would reach"
            if user := draft.other_user(self, layer.spot.identity, changes):
                return f"{user.label} uses {layer.spot} too; give each release its own values"
            if layer.file and not draft.has(layer.file):
                draft.create(layer.file, b"")
            return draft.refusal(layer.spot)

        targets = self._setup.targets
        target = next((each for each in targets if not refusal(each)), None)
        reason = refusal(targets[0]) if targets else _NO_TARGET
        editor = Editor(self._setup, self._renderer, self._present, draft, refusal)
        left_alone = editor.edit(changes, target, reason or "")
        spots = (each.spot for each in self._setup.layers if each.spot)
        files = (each.holder for each in spots if isinstance(each.holder, str) and not each.path)
        draft.values_files.update(map(os.path.realpath, files))
        return left_alone


def require_no_patch_of_sizes(release: Release, patches: Any, field: str) -> None:
    """Patches of what helm has rendered are not applied here."""
    if release.declarer and _OF_SIZES.search(str(patches)):
        cause = f"patches resources or an autoscaler in its {field}; change them there"
        release.failure = release.declarer.error(cause)


def _scalers(rendered: Sequence[Rendered]) -> set[tuple[str, str, str]]:
    return {each.identity for each in rendered if each.manifest.kind == "HorizontalPodAutoscaler"}
