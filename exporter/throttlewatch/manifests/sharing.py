"""Keeps one copy of what the objects of a cluster have in common, such as replicas' containers."""

from typing import Any, TypeVar

from throttlewatch.kube.model.owners import OWNER_ANNOTATIONS
from throttlewatch.manifests.objects import POD_ANNOTATIONS, Object, Pod
from throttlewatch.manifests.parts import Part

T = TypeVar("T", bound=Object)

# These are shared field by field, since a name or a node sets each apart.
_OPENED = frozenset(("metadata", "spec", "template", "job_template"))
_OWN = frozenset((
    "name", "creation_timestamp", "deletion_timestamp",
    "annotations", "written_spec", "triggers",  # which may hold anything, nested to any depth
))  # fmt: skip
_KEPT = (*POD_ANNOTATIONS, *OWNER_ANNOTATIONS)
_NO_ANNOTATIONS: dict[str, Any] = {}


class SharedParts:
    """The values that were read so far. An object must not change once it has been through here."""

    def __init__(self) -> None:
        self._values: dict[tuple[type, str, str | None], Any] = {}
        self._field_sets: dict[frozenset[str], set[str]] = {}

    def shared(self, found: T) -> T:
        if isinstance(found, Pod) and found.status.phase:
            written = found.metadata.annotations
            found.metadata.annotations = {k: v for k, v in written.items() if k.startswith(_KEPT)}
        self._share(found)
        return found

    def _share(self, part: Part) -> None:
        fields, given, model = vars(part), part.model_fields_set, type(part)
        plain = part.model_dump(include=given - _OPENED - _OWN, exclude_unset=True, warnings=False)
        for name, value in fields.items():
            if name in _OPENED and isinstance(value, Part):
                self._share(value)
            elif name == "annotations":
                fields[name] = value or _NO_ANNOTATIONS
            elif value is not None and name not in _OWN:
                key = model, name, repr(plain[name]) if name in plain else None
                fields[name] = self._values.setdefault(key, value)
        # pydantic's set of the given fields is larger than the values that are left.
        known = self._field_sets.setdefault(frozenset(given), given)
        object.__setattr__(part, "__pydantic_fields_set__", known)
