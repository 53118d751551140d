"""Output that suits a terminal, a narrow one, a pipe and NO_COLOR. Text is never markup."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import click
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from throttlewatch.api.schema import to_json
from throttlewatch.durations import format_duration
from throttlewatch.text import cpu_quantity, printable

_GAP = "  "
_NARROWEST_NAME = 24


class Column(NamedTuple):
    """A table's column."""

    title: str
    numeric: bool = False
    spare: int = 0  # on a narrow terminal the highest goes first, and 0 never


def console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")
    colours: Any = None if os.environ.get("NO_COLOR") else "auto"
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, color_system=colours)


def progress_bar() -> Progress:
    errors = console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    return Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)


@contextlib.contextmanager
def query_progress(since: float) -> Iterator[Callable[[int, int], None]]:
    with progress_bar() as bar:
        task = bar.add_task(f"Querying {format_duration(since)}", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def cores(value: float | None) -> str:
    return "-" if value is None else cpu_quantity(value)


def bars(out: Console) -> str:
    """From lowest to highest."""
    return "▁▂▃▄▅▆▇█" if out.encoding.startswith("utf") else "_..::||#"


def print_json(document: Any) -> None:
    click.echo(to_json(document, indent=2))


def table(out: Console, columns: Sequence[Column], rows: Iterable[Sequence[Text | str]]) -> Text:
    kept = list(rows)
    return stacked(table_lines(out, columns, lambda: kept))


def stacked(lines: Iterable[Text]) -> Text:
    return Text("\n", no_wrap=True, overflow="crop").join(lines)


def table_lines(
    out: Console, columns: Sequence[Column], rows: Callable[[], Iterable[Sequence[Text | str]]]
) -> Iterator[Text]:
    """A pipe gets every column whole. A terminal drops spare ones, then shortens the first.

    It goes through the rows twice, so that a long table is never in memory.
    """

    def lines() -> Iterator[list[Text]]:
        yield [Text(column.title, "bold") for column in columns]
        for row in rows():
            yield [cell if isinstance(cell, Text) else plain(cell) for cell in row]

    widths = dict.fromkeys(range(len(columns)), 0)
    for line in lines():
        widths = {n: max(width, line[n].cell_len) for n, width in widths.items()}

    def excess() -> int:
        return sum(widths.values()) + len(_GAP) * (len(widths) - 1) - out.width

    if out.is_terminal:
        for n in sorted(widths, key=lambda n: -columns[n].spare):
            if columns[n].spare and excess() > max(0, widths[0] - _NARROWEST_NAME):
                del widths[n]
        widths[0] = max(min(8, widths[0]), widths[0] - max(0, excess()))
    for line in lines():
        cells = [_fitted(line[n], width, columns[n].numeric) for n, width in widths.items()]
        joined = Text(_GAP).join(cells)
        joined.rstrip()
        yield joined


def _fitted(cell: Text, width: int, right: bool) -> Text:
    if cell.cell_len > width:  # the end of a pod's name tells it from its siblings
        tail = cell.plain[-(width // 3) :]
        cell = cell.copy()
        cell.truncate(width - cell_len(tail) - 2)
        cell.append(f"..{tail}")
    padding = " " * (width - cell.cell_len)
    return Text.assemble(padding, cell) if right else Text.assemble(cell, padding)
