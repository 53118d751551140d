"""Has every unit make its part of each change, so that a change is made whole or not at all."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from throttlewatch.gitops.draft import Draft
from throttlewatch.gitops.unit import Declarer, Unit
from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.files import Files
from throttlewatch.patch.change import ObjectChange, Patch, Path
from throttlewatch.patch.paths import EditError, at, dotted, indexed
from throttlewatch.patch.yamlfile import ENCRYPTED, is_encrypted

Parts = dict[Unit, dict[int, Patch]]  # by the number of the change


def users_of(units: Iterable[Unit]) -> dict[Hashable, list[Unit]]:
    users: dict[Hashable, list[Unit]] = {}
    for unit in units:
        for used in set(unit.uses()):
            users.setdefault(used, []).append(unit)
    return users


def edit_all(
    parts: Parts, reasons: dict[int, str], files: Files, users: Mapping[Hashable, Sequence[Unit]]
) -> Draft:
    """Adds to `reasons`. Where a part or a declarer is refused, all start again without it."""
    closed: dict[Declarer, str] = {}
    while True:
        draft = Draft(files, users, closed)
        wanted = {u: {n: c for n, c in own.items() if n not in reasons} for u, own in parts.items()}
        refused = _made(wanted, draft)
        # Another unit may have made its part, or counted on its twin's.
        units = Counter(number for own in wanted.values() for number in own)
        reasons |= refused
        if any(units[number] > 1 for number in refused):
            continue
        if not (newly_closed := _passed_up(draft)):
            return draft
        closed = closed | newly_closed


def _passed_up(draft: Draft) -> dict[Declarer, str]:
    """Makes what the units have passed to their declarers. Returns those that refuse it."""
    done: dict[Declarer, dict[Path, Any]] = {}
    while pending := [each for each, values in draft.passed.items() if done.get(each) != values]:
        # The deepest first, since a unit may pass them on.
        depth = max(len(each.unit.declarers) for each in pending)
        level = [each for each in pending if len(each.unit.declarers) == depth]
        parts: Parts = {}
        for number, declarer in enumerate(level):
            done[declarer], manifest = draft.passed[declarer], declarer.manifest
            change = ObjectChange(manifest.kind, manifest.namespace, manifest.name, done[declarer])
            parts.setdefault(declarer.unit, {})[number] = Patch([change])
        if refused := _made(parts, draft):
            return {level[number]: reason for number, reason in refused.items()}
    return {}


def _made(parts: Parts, draft: Draft) -> dict[int, str]:
    """Returns the reason for each change that is refused."""
    refused = {}
    for unit, own in parts.items():
        for change in own.values():
            draft.ask(unit, change)
    for unit, own in parts.items():
        numbers = {}
        for number, change in own.items():
            if reason := _fault(unit, change):
                refused[number] = reason
            else:
                numbers[id(change)] = number
        if numbers:
            for change, reason in unit.edit([own[each] for each in numbers.values()], draft):
                refused[numbers[id(change)]] = reason
    return refused


def _fault(unit: Unit, change: Patch) -> str | None:
    for each in change.objects:
        try:
            _check(each, unit.manifest_of(each))
        except EditError as error:
            name = "/".join(filter(None, [each.namespace, each.name]))
            return f"{each.kind} {name} in {unit.label}: {error}"
    return None


def _check(change: ObjectChange, manifest: Manifest) -> None:
    for path in change.values:
        # A new Kustomize patch would break the checksum too, since it is decrypted once built.
        if is_encrypted(manifest.raw) or str(at(manifest.raw, path)).startswith("ENC["):
            raise EditError(ENCRYPTED)
        if change.kind not in ("HorizontalPodAutoscaler", "ScaledObject"):
            continue
        indexed(manifest.raw, path)
        # An index may be from an object in the cluster, whose list is not the file's.
        by_index = any(isinstance(step, int) for step in path[:-1])
        if by_index and at(manifest.raw, path[:-1]) is None:
            raise EditError(f"it has no {dotted(path[:-1])}")
