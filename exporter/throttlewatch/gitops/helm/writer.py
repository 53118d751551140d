"""Writes keys into the layers of a release's values."""

import copy
import re
from collections.abc import Callable, Mapping
from typing import Any

from throttlewatch.gitops.draft import Draft
from throttlewatch.gitops.helm.keys import is_amount
from throttlewatch.gitops.helm.render import ABSENT, Setup
from throttlewatch.gitops.helm.values import Key, Layer, Values, first_list, merged
from throttlewatch.patch.change import Path
from throttlewatch.patch.paths import NULL, EditError, at, changed, dotted, is_variable, with_value


class Writer:
    """A key goes into each layer above the target that sets it, and else into the target."""

    def __init__(self, setup: Setup, draft: Draft, refusal: Callable[[Layer], str | None]) -> None:
        self._setup, self._draft, self._refusal = setup, draft, refusal
        self._values = setup.values
        self._edited: dict[int, Values] = {}  # by the layer's index; -1 is the chart's own

    def with_keys(self, target: Layer, keys: Mapping[Key, Any]) -> "Writer":
        """Edits the draft. Raises EditError."""
        layers = self._setup.layers
        start = next((index for index, each in enumerate(layers) if each is target), -1)
        by_layer: dict[int, dict[Key, Any]] = {}
        for key, value in keys.items():
            setting = [index for index in range(start + 1, len(layers)) if layers[index].sets(key)]
            # Otherwise the target would keep an old value that nothing uses.
            if not setting or (target.sets(key) and value is not ABSENT):
                setting.append(start)
            for index in setting:
                by_layer.setdefault(index, {})[key] = value
        writer = copy.copy(self)
        writer._edited = dict(self._edited)
        for index, own in by_layer.items():
            writer._write(index, layers[index] if index >= 0 else target, own)
        return writer

    def contents(self) -> tuple[list[str | bytes | Values], bytes | None]:
        """Of each layer, and of the chart's own values if they are edited."""
        trees: list[str | bytes | Values] = []
        for index, layer in enumerate(self._setup.layers):
            if index not in self._edited:
                trees.append(layer.file or layer.values)
            elif layer.file:
                trees.append(self._draft.open(layer.file).to_bytes())
            else:
                trees.append(self._edited[index])
        own = self._setup.chart.own_values
        return trees, self._draft.open(own.file).to_bytes() if own and -1 in self._edited else None

    def _write(self, index: int, layer: Layer, keys: Mapping[Key, Any]) -> None:
        if (refusal := self._refusal(layer)) or not layer.spot:
            raise EditError(f"{dotted(next(iter(keys)))} is set where it cannot change: {refusal}")
        tree = self._edited.get(index, layer.values)
        try:
            if layer.key:
                value = (
                    None if keys[layer.key] is ABSENT else self._typed(layer.key, keys[layer.key])
                )
                self._draft.write(layer.spot, {(): "null" if value is None else str(value)})
                self._edited[index] = with_value(tree, layer.key, value)
                return
            tree = self._draft.read(layer.spot) if layer.file else tree
            new = self._new_values(index, layer, tree, keys)
            self._draft.write(layer.spot, new)
        except EditError as error:
            raise EditError(f"{layer.spot}: {error}") from None
        self._edited[index] = changed(tree, new)

    def _new_values(
        self, index: int, layer: Layer, tree: Any, keys: Mapping[Key, Any]
    ) -> dict[Path, Any]:
        new: dict[Path, Any] = {}
        for key, value in keys.items():
            if is_variable(at(tree, key)):
                raise EditError(f"{dotted(key)} is a variable; change it where that is set")
            items = first_list(key)
            if value is ABSENT:
                value = None if items or at(self._below(index), key) is None else NULL
                if value is NULL and not layer.keeps_null:
                    lost = "which may be dropped before Helm sees it; use a values file"
                    raise EditError(f"{dotted(key)} must be null, {lost}")
            else:
                value = self._typed(key, value)
            if items and at(tree, items) is None:  # lists do not merge
                whole = new.get(items, at(self._values, items))
                new[items] = changed(whole, {key[len(items) :]: value})
            else:
                new[key] = value
        return new

    def _typed(self, key: Key, value: Any) -> Any:
        if isinstance(at(self._values, key), str):
            return str(value)
        is_number = type(at(self._values, key)) is int and re.fullmatch("[1-9][0-9]*", str(value))
        return int(value) if is_number and not is_amount(key) else value

    def _below(self, index: int) -> Values:
        """The values that show when that layer has none."""
        if index < 0:
            return self._setup.chart.subchart_defaults
        lower = (layer.values for layer in self._setup.layers[:index])
        return merged(self._setup.chart.defaults, *lower)
