"""Which key of the values sets which rendered value.

Each candidate key gets a marker, a number of its own, and the chart is rendered with all of them
at once. Later rounds try less likely keys, and only for what the earlier ones did not find.
"""

import itertools
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from throttlewatch.gitops.helm.render import Place, Rendered, Renderer, Setup, differences
from throttlewatch.gitops.helm.values import Key, Values, first_list, nodes
from throttlewatch.manifests.source import SourceError
from throttlewatch.patch.paths import at, with_value

# Helm prints numbers from a million on with an exponent.
_FIRST_MARKER = 731_000
_MARKER = re.compile(r"(?<![\w.+/])([7-9]\d{5})(?:m|Mi)?(?![\w+/])")
_RENDERS_PER_ROUND = 12  # when a marker breaks the chart, and halves must be tried
_UNITS = {"cpu": "m", "memory": "Mi"}
_SIDES = ("requests", "limits")
_BLOCK_NAME = re.compile(r"resources?$|^resources(?!Preset)", re.IGNORECASE)
_COMPONENT_KEYS = {"image", "replicas", "replicaCount", "nodeSelector", "tolerations", "command"}
_NO_COMPONENT = re.compile(
    r"(labels|annotations|selector|context|probe|image|env|resources|requests|limits)$", re.I
)
_AUTOSCALER = re.compile("scal|hpa|keda", re.IGNORECASE)

_Group = Sequence[Key]  # keys that are tried together, such as the four of a `resources` block


class Found(NamedTuple):
    """A key, and all the places that it reaches."""

    key: Key
    places: frozenset[Place]


def is_amount(path: Sequence[object]) -> bool:
    return len(path) > 1 and path[-2] in _SIDES and path[-1] in _UNITS


def _item(place: Place) -> Place | None:
    """The item of a list without names that holds the place."""
    ends = (end for end, step in enumerate(place.path, 1) if isinstance(step, int))
    return next((place._replace(path=place.path[:end]) for end in ends), None)


class KeyFinder:
    """Finds keys for one release."""

    def __init__(self, setup: Setup, renderer: Renderer, present: Sequence[Rendered]) -> None:
        self._chart, self._values = setup.chart, setup.values
        self._renderer, self._present = renderer, present
        self._nodes = dict(nodes(self._values))
        self._renders_left = 0

    def find(self, wanted: Mapping[Place, object]) -> dict[Place, Found]:
        """Prefers a key that reaches only places that are to get the same value."""
        best: dict[Place, Found] = {}
        # A container's values move to another key together, since that may hide the old one.
        blocks: dict[Place, list[Place]] = {}
        for place in wanted:
            whole = place._replace(path=place.path[:-2]) if is_amount(place.path) else place
            blocks.setdefault(whole, []).append(place)

        def faults(block: Sequence[Place], keys: Mapping[Place, Found]) -> tuple[int, int]:
            reached = [(p, other) for p in block if p in keys for other in keys[p].places]
            missing = sum(place not in keys for place in block)
            return missing, sum(wanted.get(other) != wanted[place] for place, other in reached)

        rounds: list[Callable[[Collection[Place]], list[_Group]]] = [
            self._filled_blocks,
            self._named_blocks,
            self._equal_scalars,
            lambda places: self._absent_scalars(places, "cpu"),
            lambda places: self._absent_scalars(places, "mem"),
            lambda places: self._absent_blocks(places, likely=True),
            lambda places: self._absent_blocks(places, likely=False),
        ]
        for candidates in rounds:
            if not (unsettled := [block for block in blocks.values() if any(faults(block, best))]):
                break
            self._renders_left = _RENDERS_PER_ROUND
            found = best | dict(self._probe(candidates(list(itertools.chain(*unsettled)))))
            for block in unsettled:
                if faults(block, found) < faults(block, best):
                    best |= {place: found[place] for place in block if place in found}
        return best

    def _probe(self, groups: Sequence[_Group]) -> Iterator[tuple[Place, Found]]:
        if not groups or not self._renders_left:
            return
        self._renders_left -= 1
        keys = dict(enumerate(itertools.chain(*groups), _FIRST_MARKER))
        markers = {number: self._marker(key, number) for number, key in keys.items()}
        overlay: Values = {}
        for number, key in keys.items():
            if (items := first_list(key)) and at(overlay, items) is None:  # lists do not merge
                overlay = with_value(overlay, items, at(self._values, items))
            overlay = with_value(overlay, key, markers[number])
        try:
            changed = differences(self._present, self._renderer.render(overlay))
        except SourceError:
            if half := len(groups) // 2:
                yield from self._probe(groups[:half])
                yield from self._probe(groups[half:])
            return
        reached: dict[int, set[Place]] = {}
        for place, value in changed.items():
            for digits in _MARKER.findall(str(value)) if place.path else ():
                reached.setdefault(int(digits), set()).add(place)
        # A marker that adds an item to a list, such as a metric, moves the others.
        moved = {_item(place) for place in changed.keys() - set().union(*reached.values())} - {None}
        for number in reached.keys() & keys.keys():
            for place in reached[number]:
                if str(changed[place]) == str(markers[number]) and _item(place) not in moved:
                    yield place, Found(keys[number], frozenset(reached[number]))

    def _marker(self, key: Key, number: int) -> str | int:
        if is_amount(key):
            return f"{number}{_UNITS[str(key[-1])]}"
        return str(number) if isinstance(self._nodes.get(key), str) else number

    def _blocks(self, places: Collection[Place], keys: Collection[Key]) -> list[_Group]:
        if not any(is_amount(place.path) for place in places):
            return []
        groups = ([(*key, side, name) for side in _SIDES for name in _UNITS] for key in keys)
        return [group for group in groups if all(map(self._has_room, group))]

    def _has_room(self, key: Key) -> bool:
        """Whether a marker there would replace no list or text on the way to it."""
        return all(
            isinstance(node := self._nodes.get(key[:end]), dict) or node in (None, "", [])
            for end in range(len(key))
            if isinstance(key[end], str)
        )

    def _filled(self) -> list[Key]:
        amounts = (key for key, node in self._nodes.items() if is_amount(key) and node is not None)
        return list(dict.fromkeys(key[:-2] for key in amounts))

    def _filled_blocks(self, places: Collection[Place]) -> list[_Group]:
        """First, so that a value is changed where it stands, not hidden by another key."""
        return self._blocks(places, self._filled())

    def _named(self) -> list[Key]:
        keys = [*self._nodes, *sorted(self._chart.references)]
        named = [key for key in keys if key and _BLOCK_NAME.search(str(key[-1]))]
        named += [key[: key.index(side)] for key in keys for side in _SIDES if side in key[1:]]
        # Some charts keep a block for each container below `resources`.
        parents = {key[:-1] for key in [*named, *self._filled()]}
        return [key for key in dict.fromkeys(named) if key not in parents]

    def _named_blocks(self, places: Collection[Place]) -> list[_Group]:
        filled, named = self._filled(), self._named()
        below = [k for k in self._nodes if k[:-1] in named and k[-1] not in (*_SIDES, "claims")]
        fresh = [key for key in [*named, *below] if key not in filled]
        return self._blocks(places, [*filled, *fresh]) if fresh else []

    def _absent_blocks(self, places: Collection[Place], likely: bool) -> list[_Group]:
        """Those that values.yaml has in a comment or not at all, and templates reach by `with`."""
        keys = [
            (*key, "resources")
            for key, node in self._nodes.items()
            if isinstance(node, dict)
            and "resources" not in node
            and not any(_NO_COMPONENT.search(str(step)) for step in key)
            and likely == bool(not key or _COMPONENT_KEYS & node.keys())
        ]
        return self._blocks(places, keys)

    def _equal_scalars(self, places: Collection[Place]) -> list[_Group]:
        """Such as `cpuLimit: 500m`, or an autoscaler's target."""
        shown = {str(self._present[number].leaves.get(path)) for number, path in places}
        return [
            [key]
            for key, node in self._nodes.items()
            if isinstance(node, str | int | float) and str(node) in shown and not is_amount(key)
        ]

    def _absent_scalars(self, places: Collection[Place], word: str) -> list[_Group]:
        """One resource at a time, since a key that is set may add a metric to an HPA's list."""

        def fits(name: Any) -> bool:
            return word in str(name).lower()

        keys = [key for key in [*self._nodes, *sorted(self._chart.references)] if key]
        if not all(is_amount(place.path) for place in places):
            names = sorted(w for w in self._chart.words if re.search("(?i)target|utiliz", w))
            scalers = [key for key in keys if _AUTOSCALER.search(str(key[-1]))]
            keys += [(*key, name) for key in scalers for name in names]
        return [
            [key]
            for key in dict.fromkeys(keys)
            if fits(key[-1])
            and not is_amount(key)
            and self._nodes.get(key) in (None, "")
            and self._has_room(key)
        ]
