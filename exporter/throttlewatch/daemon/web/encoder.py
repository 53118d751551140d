"""Writes the snapshot's series as text, with each series' labels escaped once and not each scrape.

A test holds its output equal to prometheus-client's.
"""

from collections.abc import Collection, Iterator, Sequence

from throttlewatch.daemon.web.catalogue import levels
from throttlewatch.daemon.web.metric import Level, Metric, View
from throttlewatch.monitor.snapshot import Snapshot

_Labels = tuple[tuple[str, ...], tuple[str, ...]]


class Encoder:
    """Turns snapshots into exposition text. For one thread at a time."""

    def __init__(self, disabled_groups: Collection[str] = (), labels: Sequence[str] = ()) -> None:
        """`labels` are the keys of the pods' labels to export."""
        self._labels = labels
        self._disabled = disabled_groups
        self._known: dict[_Labels, str] = {}
        self._used: dict[_Labels, str] = {}

    def encode(self, snapshot: Snapshot, openmetrics: bool) -> Iterator[bytes]:
        """One piece for each family, and no `# EOF`."""
        for level in levels(snapshot, self._labels):
            yield from self._level(level, openmetrics)
        self._known, self._used = self._used, {}  # which forgets the series that are gone

    def _level(self, level: Level[View], openmetrics: bool) -> Iterator[bytes]:
        texts = [self._text(level.labels, key) for key in level.keys]
        for metric in level.metrics:
            if metric.group in self._disabled:
                continue
            if isinstance(metric, Metric):
                values = zip(texts, map(metric.value, level.views), strict=True)
                lines = [f"{text}{value!r}\n" for text, value in values if value is not None]
            else:
                names = level.labels + metric.labels
                lines = [
                    f"{self._text(names, key + more)}{value!r}\n"
                    for key, rows in zip(level.keys, map(metric.rows, level.views), strict=True)
                    if rows
                    for more, value in rows
                    if value is not None
                ]
            if lines:
                name = f"throttlewatch_{level.name}_{metric.name}"
                yield name.join([_head(name, metric.help, openmetrics), *lines]).encode()

    def _text(self, names: tuple[str, ...], values: tuple[str, ...]) -> str:
        key = names, values
        text = self._used[key] = self._known.get(key) or _braces(names, values)
        return text


def _head(name: str, documentation: str, openmetrics: bool) -> str:
    kind = "counter" if name.endswith("_total") else "gauge"
    family = name.removesuffix("_total") if openmetrics else name
    return f"# HELP {family} {documentation}\n# TYPE {family} {kind}\n"


def _braces(names: Sequence[str], values: Sequence[str]) -> str:
    escaped = (v.replace("\\", "\\\\").replace("\n", "\\n").replace('"', '\\"') for v in values)
    pairs = ",".join(
        f'{name}="{value}"' for name, value in sorted(zip(names, escaped, strict=True))
    )
    return f"{{{pairs}}} " if pairs else " "
