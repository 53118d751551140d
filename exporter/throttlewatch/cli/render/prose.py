"""Sentences wrapped to the terminal, and commands that are never wrapped."""

import textwrap
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from throttlewatch.audit.finding import Finding
from throttlewatch.cli.render.terminal import plain
from throttlewatch.text import printable

_WIDEST = 100
_COLOURS = {"error": "bold red", "warning": "bold yellow", "info": "bold blue"}


class Prose:
    """Prints paragraphs, lists and commands."""

    def __init__(self, out: Console) -> None:
        self._out = out
        self.width = min(out.width, _WIDEST) if out.is_terminal else _WIDEST

    def say(self, text: str, indent: int = 2, style: str = "", hang: int = 0) -> None:
        lines = textwrap.wrap(
            printable(text),
            max(20, self.width),
            initial_indent=" " * indent,
            subsequent_indent=" " * (indent + hang),
            break_on_hyphens=False,
            break_long_words=False,
        )
        self.unbroken(Text("\n".join(lines), style))

    def command(self, line: str, indent: int) -> None:
        """With a line break in it, it could not be pasted."""
        self.unbroken(plain(" " * indent + line, "cyan"))

    def unbroken(self, line: Text) -> None:
        line.rstrip()
        self._out.print(line, soft_wrap=True)

    def gap(self) -> None:
        self._out.print()

    def heading(self, title: str) -> None:
        self.gap()
        self.say(title, 0, "bold")

    def section(self, title: str, lines: Sequence[str]) -> None:
        if lines:
            self.heading(title)
        for line in lines:
            self.say(f"- {line}", hang=2)

    def finding(self, finding: Finding, subject: str, indent: int) -> None:
        self.say(f"{finding.severity}: {finding.id}  {subject}", indent, _COLOURS[finding.severity])
        self.say(finding.message, indent + 2)
        advice, _, command = finding.fix.partition("\n")
        self.say(f"Fix: {advice}", indent + 2)
        if command:
            self.command(command, indent + 2)
