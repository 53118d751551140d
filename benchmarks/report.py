import os
import platform
import sys
from collections.abc import Iterable, Sequence


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, ready for docs/."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def machine() -> str:
    return f"Linux {platform.release().partition('-')[0]}, {os.cpu_count()} cores"


def require(targets: dict[str, bool]) -> None:
    if missed := [name for name, met in targets.items() if not met]:
        sys.exit(f"Missed: {'; '.join(missed)}")
