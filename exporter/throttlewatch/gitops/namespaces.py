"""The namespace of a manifest that names none, as it is when applied with `kubectl -n`."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence

from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.objects import CLUSTER_WIDE
from throttlewatch.manifests.source import Source
from throttlewatch.patch.paths import at


class Namespaces:
    """Tells it from the workloads that run. More than one answer means that it cannot."""

    def __init__(
        self,
        sources: Sequence[tuple[Source, Sequence[Manifest]]],
        known: Collection[WorkloadKey],
        given: str,
    ) -> None:
        self._given = given
        self._running: dict[tuple[str, str], set[str]] = defaultdict(set)
        for key in known:
            self._running[key.kind, key.name].add(key.namespace)
        # For each source and folder, where each of its workloads could be.
        self._beside: dict[str, list[set[str]]] = defaultdict(list)
        for source, manifests in sources:
            for each in manifests:
                running = self._running.get((each.kind, each.name))
                if running and not each.namespace:
                    for group in _groups(source):
                        self._beside[group].append(running)

    def of(self, manifest: Manifest, source: Source, declared: str) -> set[str]:
        if manifest.kind in CLUSTER_WIDE:
            return {""}
        if manifest.namespace or declared:
            return {manifest.namespace or declared}
        if self._given != "default":
            return {self._given}
        own = self._running.get(_subject(manifest))
        if own and len(own) == 1:
            return own
        for group in _groups(source):
            if beside := self._beside.get(group):
                return set.intersection(*beside) & (own or beside[0]) or own or set.union(*beside)
        return own or {self._given}


def _groups(source: Source) -> list[str]:
    folder = [os.path.dirname(source.file) + "/"] if source.kind == "file" else []
    return [source.file, *folder]


def _subject(manifest: Manifest) -> tuple[str, str]:
    """An autoscaler is where its workload is."""
    for key in ("scaleTargetRef", "targetRef"):
        if isinstance(target := at(manifest.raw, ("spec", key)), dict):
            return str(target.get("kind", "Deployment")), str(target.get("name"))
    return manifest.kind, manifest.name
