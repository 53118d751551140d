"""From a changed text back to the template that it was made of."""

import difflib
import re
from typing import NamedTuple

from throttlewatch.patch.paths import EditError

PARAMETER = re.compile(r"\{\{-?\s*\.?([\w.\[\]-]+)\s*-?\}\}")


class Traced(NamedTuple):
    """The template's new text, and the parameters that get new values."""

    template: str
    parameters: dict[str, str]


def traced(template: str, old: str, new: str) -> Traced:
    """A line that has changed must be literal, or differ only in its one parameter."""
    lines, before, after = (each.split("\n") for each in (template, old, new))
    if len(lines) != len(before):
        raise EditError("a template adds or drops lines of it")
    result: list[str] = []
    parameters = {}
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        own, replacing = lines[start:end], after[new_start:new_end]
        if kind == "equal":
            result += own
            continue
        for line in (each for each in own if "{{" in each):
            index, name, value = _filled_in(line, replacing)
            parameters[name], replacing[index] = value, line
        result += replacing
    return Traced("\n".join(result), parameters)


def _filled_in(line: str, candidates: list[str]) -> tuple[int, str, str]:
    prefix, *rest = PARAMETER.split(line)
    if len(rest) == 2:
        pattern = re.compile(f"{re.escape(prefix)}([^{{]+){re.escape(rest[1])}")
        for index, each in enumerate(candidates):
            if found := pattern.fullmatch(each):
                return index, rest[0], found[1]
    raise EditError(f"a template computes '{line.strip()}'")
