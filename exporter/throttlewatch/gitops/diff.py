"""Edits as a diff."""

import difflib
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from throttlewatch.patch.change import Edits, FileEdit
from throttlewatch.text import decode, encoding_of


def unified_diff(edits: Edits) -> str:
    """It has no `diff --git` lines, whose paths would start at the repository's root."""
    return "".join(line for edit in edits.files for line in _diff(edit))


def _diff(edit: FileEdit) -> Iterator[str]:
    path = os.path.relpath(os.path.realpath(edit.path))  # git does not follow links
    old = os.devnull if edit.before is None else _header(f"a/{path}")
    before, after = _lines(edit.before or b""), _lines(edit.after)
    yield f"--- {old}\n+++ {_header(f'b/{path}')}\n"
    for hunk in _Matcher(before, after).get_grouped_opcodes():
        yield f"@@ -{_range(hunk[0][1], hunk[-1][2])} +{_range(hunk[0][3], hunk[-1][4])} @@\n"
        for kind, start, end, new_start, new_end in hunk:
            lines = [f"{' ' if kind == 'equal' else '-'}{each}" for each in before[start:end]]
            if kind != "equal":
                lines += (f"+{each}" for each in after[new_start:new_end])
            for line in lines:
                yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


class _Matcher(difflib.SequenceMatcher[str]):
    """difflib takes quadratic time, so it gets the pieces between lines that occur only once."""

    def __init__(self, before: Sequence[str], after: Sequence[str]) -> None:
        super().__init__()
        self._before, self._after = before, after

    def get_matching_blocks(self) -> list[difflib.Match]:
        before, after = self._before, self._after
        counts = Counter([*before, *after])
        places = {line: place for place, line in enumerate(after) if counts[line] == 2}
        blocks: list[difflib.Match] = []
        start = new_start = 0
        anchors = ((index, places[line]) for index, line in enumerate(before) if line in places)
        for end, new_end in (*anchors, (len(before), len(after))):
            if new_end < new_start:
                continue
            piece = difflib.SequenceMatcher(None, before[start:end], after[new_start:new_end])
            for a, b, size in piece.get_matching_blocks()[:-1]:
                _extend(blocks, difflib.Match(a + start, b + new_start, size))
            start, new_start = end, new_end
        return [*blocks, difflib.Match(len(before), len(after), 0)]


def _extend(blocks: list[difflib.Match], new: difflib.Match) -> None:
    if blocks and (blocks[-1].a + blocks[-1].size, blocks[-1].b + blocks[-1].size) == new[:2]:
        blocks[-1] = blocks[-1]._replace(size=blocks[-1].size + new.size)
    else:
        blocks.append(new)


def _range(start: int, end: int) -> str:
    if end - start == 1:
        return str(end)
    return f"{start + (end > start)},{end - start}"


def _lines(data: bytes) -> list[str]:
    """`git apply` needs the byte order marks of UTF-8, and takes no other encoding."""
    text = data.decode(errors="replace") if encoding_of(data)[0] == "utf-8" else decode(data)
    return re.findall(r".*\n|.+", text)


def _header(path: str) -> str:
    if path.isprintable() and not re.search(r'["\\]', path):
        return f"{path}\t" if " " in path else path
    escaped = (
        chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in os.fsencode(path)
    )
    return f'"{"".join(escaped)}"'
