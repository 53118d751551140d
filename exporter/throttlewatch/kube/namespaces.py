"""The labels and annotations that pods take from their namespaces."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from throttlewatch.kube.client.api import Api
from throttlewatch.kube.client.reflector import Reflector
from throttlewatch.kube.model.pods import Json, Pod
from throttlewatch.runtime.loops import TaskLoop


class _Defaults(NamedTuple):
    labels: Mapping[str, str]
    annotations: Mapping[str, str]


class NamespaceWatch(Reflector):
    """Keeps only the keys that are asked for."""

    _RESOURCE = "namespaces"
    _MEANWHILE = "pods may lack their namespace's labels"

    def __init__(
        self, loop: TaskLoop, api: Api, labels: Collection[str], annotations: Collection[str]
    ) -> None:
        self._keys = {"labels": labels, "annotations": annotations}
        self._defaults: dict[str, _Defaults] = {}  # replaced, never changed: a thread reads it
        self._last: tuple[object, object, Sequence[Pod]] = None, None, ()
        super().__init__(loop, api, {})

    def completed(self, pods: Sequence[Pod]) -> Sequence[Pod]:
        """A pod's own values win. The result is the same object until something changes."""
        defaults = self._defaults
        last_pods, last_defaults, result = self._last
        if pods is not last_pods or defaults is not last_defaults:
            result = tuple(_completed(pod, defaults.get(pod.namespace)) for pod in pods)
            self._last = pods, defaults, result
        return result

    async def _list(self) -> None:
        found = {}

        def take(raw: Any) -> None:
            if own := self._parse(raw):
                found[raw["metadata"]["name"]] = own

        await self._list_each({}, take)
        self._defaults = found

    def _apply(self, change: str, raw: Json) -> None:
        if change == "BOOKMARK":
            return
        name, own = raw["metadata"]["name"], None if change == "DELETED" else self._parse(raw)
        if own != self._defaults.get(name):
            every = {**self._defaults, name: own}
            self._defaults = {key: each for key, each in every.items() if each}

    def _parse(self, raw: Json) -> _Defaults | None:
        labels, annotations = (
            {k: str(v)[:256] for k, v in (raw["metadata"].get(field) or {}).items() if k in keys}
            for field, keys in self._keys.items()
        )
        return _Defaults(labels, annotations) if labels or annotations else None


def _completed(pod: Pod, defaults: _Defaults | None) -> Pod:
    if defaults is None:
        return pod
    labels = {**pod.labels, **{k: v for k, v in defaults.labels.items() if not pod.labels.get(k)}}
    return replace(pod, labels=labels, annotations={**defaults.annotations, **pod.annotations})
