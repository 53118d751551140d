"""What a declarer deploys that cannot be read, or that lies in another repository."""

import json
import re
from collections.abc import Hashable, Iterable
from typing import Any

from throttlewatch.gitops.unit import Declarer, Spot, Unit
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.source import Source

_OF_SIZES = re.compile("resources|cpu|memory|utiliz|metrics|triggers", re.IGNORECASE)


class Unseen(Unit):
    """It gives no objects. But it takes values from some spots, and may override a folder's."""

    def __init__(
        self, declarer: Declarer, spots: Iterable[Spot | None], settings: Any = None
    ) -> None:
        """`settings` are those that it adds to a folder which may be among the files."""
        super().__init__(Source("file", declarer.file, declarer.file), declarer)
        self.is_chosen = False
        self._by, self._spots = declarer, [each for each in spots if each]
        self._settings = json.dumps(settings, default=str)
        self.sets_sizes = bool(_OF_SIZES.search(self._settings))

    @property
    def label(self) -> str:
        return f"{self._by.title} in {self._by.file}"

    def takes(self) -> Iterable[str]:
        return ()

    def uses(self) -> Iterable[Hashable]:
        return (each.identity for each in self._spots)

    def may_override(self, key: WorkloadKey) -> bool:
        """By the namespace that it deploys to, or by a name in its settings."""
        paths = (
            ("spec", "targetNamespace"),
            ("spec", "destination", "namespace"),
            ("spec", "template", "spec", "destination", "namespace"),
        )
        namespace = "".join(self._by.text(*each) for each in paths)
        is_there = namespace == key.namespace or "{" in namespace
        is_named = key.name in re.findall(r"[\w.-]+", self._settings.replace("\\n", " "))
        return self.sets_sizes and (is_there or is_named)
