"""An edit counts only if its unit then gives exactly the planned values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from throttlewatch.manifests.documents import Manifest
from throttlewatch.patch.change import LeftAlone, Patch, Path
from throttlewatch.patch.paths import NULL, EditError, at, changed, differ, differences, dotted

Wanted = tuple[Manifest, Mapping[Path, Any]]


def require_exactly(
    wanted: Iterable[Wanted], before: Iterable[Manifest], after: Iterable[Manifest], hint: str = ""
) -> None:
    """Raises EditError. `hint` says what may keep a value from changing."""
    old = {_identity(each): each.raw for each in before}
    new = {_identity(each): each.raw for each in after}
    if new.keys() != old.keys():
        raise EditError("with the edit, it would not give the same objects")
    expected = dict(old)
    for manifest, values in wanted:
        identity = _identity(manifest)
        expected[identity] = changed(expected[identity], values)
        for path in (path for path, value in values.items() if value is NULL):
            if path[-1] not in (at(new[identity], path[:-1]) or ()):
                raise EditError(
                    f"{dotted(path)} must be null, which is dropped before Helm sees it"
                )
    for identity, raw in new.items():
        for path in differences(expected[identity], raw) if raw != expected[identity] else ():
            subject = f"{dotted(path)} of {identity[1]} {identity[3]}"
            if differ(at(old[identity], path), at(expected[identity], path)):
                raise EditError(f"the edit does not change {subject}{hint and f'; {hint}'}")
            raise EditError(f"the edit would also change {subject}")


def in_halves(
    changes: Sequence[Patch], make: Callable[[Sequence[Patch]], None], place: str
) -> list[LeftAlone]:
    """Usually one proof holds for all. Otherwise they are halved, to find the hard ones."""
    left_alone, pending = [], [changes]
    while pending and (batch := pending.pop()):
        try:
            make(batch)
        except EditError as error:
            if half := len(batch) // 2:
                pending += [batch[half:], batch[:half]]
            else:
                left_alone.append(LeftAlone(batch[0], f"{place}: {error}"))
    return left_alone


def _identity(manifest: Manifest) -> tuple[str, str, str, str]:
    version = str(manifest.raw.get("apiVersion"))
    return version, manifest.kind, manifest.namespace, manifest.name
