"""Edits as a diff."""

import difflib
import os
import re
from collections.abc import Iterator

from throttlewatch.patch.change import Edits, FileEdit
from throttlewatch.text import decode, encoding_of


def unified_diff(edits: Edits) -> str:
    """It has no `diff --git` lines, whose paths would start at the repository's root."""
    return "".join(line for edit in edits.files for line in _diff(edit))


def _diff(edit: FileEdit) -> Iterator[str]:
    path = os.path.relpath(os.path.realpath(edit.path))  # git does not follow links
    old = os.devnull if edit.before is None else _header(f"a/{path}")
    before, after = _lines(edit.before or b""), _lines(edit.after)
    for line in difflib.unified_diff(before, after, old, _header(f"b/{path}")):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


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
