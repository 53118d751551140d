"""A change to Kubernetes objects, whichever way it is then written down."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Named(NamedTuple):
    """The item of a list that has this `name`, such as a container."""

    name: str


Path = tuple[str | int | Named, ...]
Value = str | int | list[Any] | None


class ObjectChange(NamedTuple):
    """New values in one object, by their paths from its root. None removes a value."""

    kind: str
    namespace: str
    name: str
    values: Mapping[Path, Any]


class Patch(NamedTuple):
    """A workload's new values, and then its autoscaler's. It is made whole or not at all."""

    objects: Sequence[ObjectChange]


class FileEdit(NamedTuple):
    """One file before and after. `before` is None for a new file."""

    path: str
    before: bytes | None
    after: bytes


class LeftAlone(NamedTuple):
    """A change that was not made in the files."""

    change: Patch
    reason: str


class Edits(NamedTuple):
    """What a set of changes does to the user's files. Nothing has been written yet."""

    files: Sequence[FileEdit]
    left_alone: Sequence[LeftAlone]
    inputs: Sequence[tuple[str, bytes]] = ()  # each file that they were made from, as it was read
