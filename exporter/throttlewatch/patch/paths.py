"""Values at paths in parsed objects."""

from collections.abc import Iterator, Mapping
from typing import Any

from throttlewatch.patch.change import Named, Path


class EditError(Exception):
    """Why a change cannot be made, in words for the user."""


class _Null:
    """A null that is written out, as Helm and merge patches need. None removes the key."""


NULL = _Null()


def is_variable(value: Any) -> bool:
    """Flux, envsubst or a template fills it in later, or SOPS decrypts it."""
    is_line = isinstance(value, str) and "\n" not in value
    return is_line and any(sign in value for sign in ("$", "{{", "ENC["))


def dotted(path: Path) -> str:
    steps = (
        f".{step}" if isinstance(step, str) else f"[{step if isinstance(step, int) else step.name}]"
        for step in path
    )
    return "".join(steps).removeprefix(".")


def indexed(root: Any, path: Path) -> tuple[str | int, ...]:
    """With an index in place of each name. The index after a list's last item appends to it."""
    found: list[str | int] = []
    for depth, step in enumerate(path, 1):
        if isinstance(step, str):
            if root is not None and not isinstance(root, dict):
                raise EditError(f"{dotted(path[: depth - 1]) or 'the document'} is not a mapping")
            found.append(step)
        else:
            items = root if isinstance(root, list) else []
            if isinstance(step, Named):
                places = [i for i, each in enumerate(items) if at(each, ("name",)) == step.name]
            else:
                places = [step] if 0 <= step < len(items) + (depth == len(path)) else []
            if len(places) != 1 or not isinstance(root, list | None):
                raise EditError(
                    f"it has {'more than one' if places[1:] else 'no'} {dotted(path[:depth])}"
                )
            found.append(places[0])
        root = at(root, (found[-1],))
    return tuple(found)


def at(root: Any, path: Path) -> Any:
    """None where there is nothing."""
    for step in path:
        if isinstance(step, str):
            root = root.get(step) if isinstance(root, dict) else None
        elif not isinstance(root, list):
            return None
        elif isinstance(step, Named):
            root = next((each for each in root if at(each, ("name",)) == step.name), None)
        else:
            root = root[step] if 0 <= step < len(root) else None
    return root


def changed(root: Any, values: Mapping[Path, Any]) -> Any:
    """A copy with these values. None removes a key, and the mappings that this empties."""
    for path, value in sorted(values.items(), key=lambda each: each[1] is None):
        steps = indexed(root, path)
        if value is not None:
            root = with_value(root, steps, None if value is NULL else value)
        elif gone := removed_with(root, steps):
            rest = {key: each for key, each in at(root, gone[:-1]).items() if key != gone[-1]}
            root = with_value(root, gone[:-1], rest)
    return root


def removed_with(root: Any, path: tuple[str | int, ...]) -> tuple[str | int, ...]:
    """The outermost key that goes when this one does. Empty if the key is not there."""
    holder = at(root, path[:-1])
    if not isinstance(holder, dict) or path[-1] not in holder:
        return ()
    while len(path) > 1 and isinstance(path[-2], str) and len(at(root, path[:-1])) == 1:
        path = path[:-1]
    return path


def with_value(root: Any, path: tuple[str | int, ...], value: Any) -> Any:
    """A copy with the value set."""
    if not path:
        return value
    step, inner = path[0], with_value(at(root, path[:1]), path[1:], value)
    if isinstance(step, str):
        return {**(root if isinstance(root, dict) else {}), step: inner}
    return [*(root or [])[:step], inner, *(root or [])[step + 1 :]]


def same(one: Any, other: Any) -> bool:
    """A quantity may be written as 2 or as "2". NaN is itself, and 1 is not true."""
    if {type(one), type(other)} == {int, str}:
        return str(one) == str(other)
    return repr(one) == repr(other)


def differences(one: Any, other: Any, path: Path = ()) -> Iterator[Path]:
    """As the API server reads them: a null, an empty mapping and no key are alike."""
    if isinstance(one, dict | None) and isinstance(other, dict | None):
        for key in {**(one or {}), **(other or {})}:
            yield from differences((one or {}).get(key), (other or {}).get(key), (*path, key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from differences(pair[0], pair[1], (*path, index))
    elif not same(one, other):
        yield path


def differ(one: Any, other: Any) -> bool:
    return next(differences(one, other), None) is not None
