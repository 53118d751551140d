"""Helm values as trees, and the places where a user keeps them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from throttlewatch.gitops.unit import Spot
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.source import SourceError, values_in
from throttlewatch.patch.paths import at, with_value

Key = tuple[str | int, ...]
Values = dict[str, Any]

SIZING = re.compile("resources|cpu|memory|scal|hpa|keda", re.IGNORECASE)
_STEP = re.compile(r"\[(\d{1,4})\]|((?:\\.|[^.\[])+)")
_TYPED = {"true": True, "false": False, "null": None}


class Layer(NamedTuple):
    """Values, and where they are written if they can be changed there."""

    values: Values
    spot: Spot | None
    file: str = ""  # a values file, which helm reads itself
    key: Key = ()  # of a parameter, whose spot holds just that value
    keeps_null: bool = True  # a merge patch takes a null as "delete this key"

    def sets(self, key: Key) -> bool:
        if self.key:
            return key == self.key
        return at(self.values, first_list(key) or key) is not None


def values_file(file: str, files: Files) -> Layer:
    return Layer(parse_values(files.text(file), file), Spot(file), file)


def parameter(
    name: str, text: str, spot: Spot | None, below: Sequence[Layer], is_text: bool = False
) -> Layer:
    """As `helm --set` reads it, or `--set-string`."""
    key = tuple(int(i) if i else re.sub(r"\\(.)", r"\1", word) for i, word in _STEP.findall(name))
    value: Any = text
    if text.startswith("{") and text.endswith("}"):
        value = [each if is_text else _typed(each) for each in text[1:-1].split(",")]
    elif not is_text:
        value = _typed(text)
    values: Values = {}
    if items := first_list(key):  # it changes one item of the user's list
        values = with_value({}, items, list_at(merged(*(each.values for each in below)), *items))
    is_sound = key and isinstance(key[0], str)
    return Layer(with_value(values, key, value) if is_sound else {}, spot, key=key)


def _typed(text: str) -> Any:
    return (
        int(text) if re.fullmatch("0|-?[1-9][0-9]{0,17}", text) else _TYPED.get(text.lower(), text)
    )


def parse_values(text: str, file: str) -> Values:
    values: Values = {}
    for document in values_in(text, file):
        if not isinstance(document, dict):
            raise SourceError(file, "Helm values must be a mapping")
        values = merged(values, document)
    return values


def merged(*trees: Mapping[str, Any]) -> Values:
    """As Helm merges: later mappings add to earlier ones, and anything else replaces."""
    result: Values = {}
    for tree in trees:
        for name, value in tree.items():
            both = isinstance(value, dict) and isinstance(result.get(name), dict)
            result[name] = merged(result[name], value) if both else value
    return result


def mapping_at(tree: Any, *key: str | int) -> Values:
    return found if isinstance(found := at(tree, key), dict) else {}


def list_at(tree: Any, *key: str | int) -> list[Any]:
    return found if isinstance(found := at(tree, key), list) else []


def first_list(key: Key) -> Key:
    """The outermost list on the way, or ()."""
    return next((key[:index] for index, step in enumerate(key) if isinstance(step, int)), ())


def nodes(tree: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    yield key, tree
    if isinstance(tree, list):
        for index, item in enumerate(tree):
            yield from nodes(item, (*key, index))
    elif isinstance(tree, dict):
        for name, item in tree.items():
            if isinstance(name, str):
                yield from nodes(item, (*key, name))
