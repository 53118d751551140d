"""Changes written into a release's values, each proven by rendering the result."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from throttlewatch.gitops.draft import Draft
from throttlewatch.gitops.helm.keys import Found, KeyFinder, is_amount
from throttlewatch.gitops.helm.render import (
    ABSENT,
    Place,
    Rendered,
    Renderer,
    Setup,
    differences,
    leaf_path,
    spelled,
)
from throttlewatch.gitops.helm.values import Key, Layer
from throttlewatch.gitops.helm.writer import Writer
from throttlewatch.kube.model.quantities import parse_amounts
from throttlewatch.manifests.source import SourceError
from throttlewatch.patch.change import LeftAlone, Patch, Path
from throttlewatch.patch.paths import EditError, dotted

_DIGEST = re.compile("[0-9a-f]{8,}")

_Wanted = dict[Place, Any]  # ABSENT for a value that is to go
_Pending = tuple[Patch, _Wanted]


class _RefusedError(Exception):
    pass


class _WrongError(Exception):
    def __init__(self, places: list[Place]) -> None:
        self.places = places


class Editor:
    """Makes one set of changes in one release."""

    def __init__(
        self,
        setup: Setup,
        renderer: Renderer,
        present: Sequence[Rendered],
        draft: Draft,
        refusal: Callable[[Layer], str | None],
    ) -> None:
        self._setup, self._renderer, self._present = setup, renderer, present
        self._draft, self._writer = draft, Writer(setup, draft, refusal)
        self._finder = KeyFinder(setup, renderer, present)
        self._found: dict[Place, Found] = {}
        self._proven: _Wanted = {}  # what the edits so far change
        self._random: set[Place] = set()

    def edit(self, changes: Sequence[Patch], target: Layer | None, refusal: str) -> list[LeftAlone]:
        """`refusal` says why there is no target."""
        pending, left_alone = [], []
        for change in changes:
            try:
                if wanted := dict(self._wanted(change)):
                    pending.append((change, wanted))
            except _RefusedError as error:
                left_alone.append(LeftAlone(change, str(error)))
        if not target:
            return left_alone + [LeftAlone(change, refusal) for change, _ in pending]
        self._found = self._finder.find(_joined(pending))
        for change, wanted in list(pending):
            if lost := [place for place in wanted if place not in self._found]:
                pending.remove((change, wanted))
                reason = f"no key of the chart's values was found that sets {self._named(lost[0])}"
                left_alone.append(LeftAlone(change, reason))
        return left_alone + self._settle(target, self._sharing_keys(pending))

    def _wanted(self, change: Patch) -> Iterator[tuple[Place, Any]]:
        for each in change.objects:
            identity, title = (each.namespace, each.kind, each.name), f"{each.kind} {each.name}"
            numbers = [i for i, other in enumerate(self._present) if other.identity == identity]
            if len(numbers) != 1:
                how = f"renders {title} twice" if numbers else f"does not render {title}"
                raise _RefusedError(f"the chart {how}")
            rendered = self._present[numbers[0]]
            for path, value in each.values.items():
                if (leaf := leaf_path(rendered.manifest.raw, path)) is None:
                    raise _RefusedError(f"the chart's {title} has no {spelled(path)}")
                new = ABSENT if value is None else value
                if not _same(leaf, rendered.leaves.get(leaf, ABSENT), new):
                    yield Place(numbers[0], leaf), new

    def _sharing_keys(self, pending: Sequence[_Pending]) -> list[list[_Pending]]:
        """Changes that need the same key can only be made together."""
        groups: list[tuple[set[Key], list[_Pending]]] = []
        for change, wanted in pending:
            keys, members = {self._found[place].key for place in wanted}, [(change, wanted)]
            for group in [group for group in groups if group[0] & keys]:
                groups.remove(group)
                keys, members = keys | group[0], [*group[1], *members]
            groups.append((keys, members))
        return [members for _, members in groups]

    def _settle(self, target: Layer, groups: Sequence[list[_Pending]]) -> list[LeftAlone]:
        """All at once if that holds, which takes one render, and otherwise by halves."""
        members = [member for group in groups for member in group]
        try:
            if members:
                self._make(target, _joined(members))
            return []
        except _RefusedError as error:
            reason = str(error)
        except EditError as error:
            reason = str(error)
        except SourceError as error:
            reason = f"the chart does not take the new values: {error.cause}"
        if half := len(groups) // 2:
            return self._settle(target, groups[:half]) + self._settle(target, groups[half:])
        return [LeftAlone(change, reason) for change, _ in members]

    def _make(self, target: Layer, wanted: _Wanted) -> None:
        for place, new in wanted.items():
            key, places = self._found[place]
            if others := [each for each in places if not _same(place.path, wanted.get(each), new)]:
                other = self._named(min(others, key=str))
                raise _RefusedError(
                    f"{dotted(key)} also sets {other}, which is not to change alike"
                )
        keys = {self._found[place].key: new for place, new in wanted.items()}
        expected = self._proven | wanted
        wrong = self._try(target, keys, expected)
        if kept := self._whole_blocks(wanted, wrong) | self._pinned(wanted, wrong):
            wrong = self._try(target, kept | keys, expected)
        if wrong:
            place, names = wrong[0], ", ".join(map(dotted, keys))
            effect = "not give the new" if place in expected else "also change"
            if place in expected and expected[place] is ABSENT:
                effect = "not remove"
            raise _RefusedError(f"changing {names} would {effect} {self._named(place)}")
        self._proven = expected

    def _try(self, target: Layer, keys: Mapping[Key, Any], expected: _Wanted) -> list[Place]:
        """The edit stays only if nothing is wrong."""
        try:
            with self._draft.attempt():
                writer = self._writer.with_keys(target, keys)
                rendered = self._renderer.render_edited(*writer.contents())
                if wrong := self._wrong(rendered, expected):
                    raise _WrongError(wrong)
        except _WrongError as error:
            return error.places
        self._writer = writer
        return []

    def _whole_blocks(self, wanted: _Wanted, wrong: Sequence[Place]) -> dict[Key, Any]:
        """A `resources` key that is set may replace a preset, whose other values must stay."""
        kept = {}
        for place in wanted:
            block, key = place.path[:-2], self._found[place].key
            harmed = any(each.number == place.number and each.path[:-2] == block for each in wrong)
            if harmed and is_amount(place.path) and is_amount(key):
                for path, value in self._present[place.number].leaves.items():
                    if path[:-2] == block:
                        kept[(*key[:-2], str(path[-2]), str(path[-1]))] = value
        return kept

    def _pinned(self, wanted: _Wanted, wrong: Sequence[Place]) -> dict[Key, Any]:
        """A container that falls back on a changed key keeps its values under its own key."""

        def blocks(places: Iterable[Place]) -> set[tuple[int, Path]]:
            return {(number, path[:-2]) for number, path in places if is_amount(path)}

        old = {
            Place(number, path): value
            for number, block in sorted(blocks(wrong) - blocks(wanted), key=str)
            for path, value in self._present[number].leaves.items()
            if path[:-2] == block and is_amount(path)
        }
        taken = {found.key for found in self._found.values()}
        own = {place: f for place, f in self._finder.find(old).items() if f.key not in taken}
        return {found.key: old[place] for place, found in own.items()}

    def _wrong(self, rendered: Sequence[Rendered], expected: _Wanted) -> list[Place]:
        changed = differences(self._present, rendered)
        missed = [
            place
            for place, new in expected.items()
            if place not in changed or not self._as_planned(place, changed[place], new)
        ]
        restarted = {place.number for place in expected}
        extra = [
            place
            for place, new in changed.items()
            if place not in expected
            and not _same(place.path, self._old(place), new)
            and not (place.number in restarted and self._is_checksum(place, new))
        ]
        if any(place not in self._random and not is_amount(place.path) for place in extra):
            # Rendered after the edit, so that a timestamp differs here too.
            self._random |= differences(self._present, self._renderer.render()).keys()
        return missed + [place for place in extra if place not in self._random]

    def _as_planned(self, place: Place, got: Any, new: Any) -> bool:
        """KEDA needs its target as a string, and an HPA as a number."""
        typed = is_amount(place.path) or type(got) in (type(new), type(self._old(place)))
        return typed and _same(place.path, got, new)

    def _old(self, place: Place) -> Any:
        known = place.number < len(self._present) and place.path
        return self._present[place.number].leaves.get(place.path, ABSENT) if known else None

    def _is_checksum(self, place: Place, new: Any) -> bool:
        """Of all the values, say. It only restarts pods that the change restarts anyway."""
        digests = all(_DIGEST.fullmatch(str(each)) for each in (self._old(place), new))
        return digests and place.path[-4:-1] == ("template", "metadata", "annotations")

    def _named(self, place: Place) -> str:
        """Never the value, which may be a Secret's."""
        if not place.path:
            return "which objects the chart renders"
        _, kind, name = self._present[place.number].identity
        return f"{spelled(place.path)} of {kind} {name}"


def _joined(pending: Sequence[_Pending]) -> _Wanted:
    return {place: new for _, wanted in pending for place, new in wanted.items()}


def _same(path: Path, one: Any, other: Any) -> bool:
    if one is ABSENT or other is ABSENT or one is None or other is None:
        return one is other
    try:
        if is_amount(path):
            return parse_amounts({str(path[-1]): one}) == parse_amounts({str(path[-1]): other})
    except ValueError:
        return False
    return str(one) == str(other)
