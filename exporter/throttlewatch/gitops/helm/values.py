"""Helm values as trees, and the places where a user keeps them."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from throttlewatch.manifests.files import Files
from throttlewatch.manifests.source import SourceError, values_in
from throttlewatch.patch.paths import at

Key = tuple[str | int, ...]
Values = dict[str, Any]


class Layer(NamedTuple):
    """A values file, or the values at `inside` in one document of a file."""

    file: str
    values: Values
    inside: Key = ()
    document: int = 0
    keeps_null: bool = True  # a merge patch takes a null as "delete this key"


def values_file(file: str, files: Files) -> Layer:
    return Layer(file, parse_values(files.text(file), file))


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
