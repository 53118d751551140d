"""Markdown in which other people's names stay text."""

import re
from collections.abc import Iterable, Sequence

from throttlewatch.cli.render.terminal import Column
from throttlewatch.text import printable


def escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<|&~$@#])", r"\\\1", printable(text))


def markdown_table(columns: Sequence[Column], rows: Iterable[Sequence[str]]) -> str:
    rule = ["--:" if column.numeric else "---" for column in columns]
    lines = [column.title for column in columns], rule, *(map(escaped, row) for row in rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
