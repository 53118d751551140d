import os
import platform
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

Results = list[dict[str, Any]]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, ready for docs/."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def print_columns(sets: dict[str, Results], summary: Callable[[Results], dict[str, str]]) -> None:
    """One column for each set that has members."""
    columns = {title: summary(members) for title, members in sets.items() if members}
    rows = next(iter(columns.values()))
    print_table(["", *columns], ([row, *(each[row] for each in columns.values())] for row in rows))


def tuning_and_held_out(results: Results) -> dict[str, Results]:
    return {
        "Tuning": [result for result in results if not result["held_out"]],
        "Held out": [result for result in results if result["held_out"]],
        "All": results,
    }


def count(outcomes: Iterable[bool]) -> str:
    every = list(outcomes)
    return f"{sum(every)} of {len(every)}" if every else "-"


def machine() -> str:
    return f"Linux {platform.release().partition('-')[0]}, {os.cpu_count()} cores"


def require(targets: dict[str, bool]) -> None:
    if missed := [name for name, met in targets.items() if not met]:
        sys.exit(f"Missed: {'; '.join(missed)}")
