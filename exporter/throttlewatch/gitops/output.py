"""Edits as a diff, and on disk."""

import contextlib
import difflib
import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.patch.change import Edits, FileEdit
from throttlewatch.text import decode, encoding_of


class _Staged(NamedTuple):
    edit: FileEdit
    target: Path
    old: Path | None  # temporary files beside the target
    new: Path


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


def write(edits: Edits) -> None:
    """All files or none, and only if all that was read is still the same. Raises UserError."""
    # A patch is there before the kustomization that names it.
    files = sorted(edits.files, key=lambda each: each.before is not None)
    done: list[_Staged] = []
    with contextlib.ExitStack() as cleanup:
        staged = []
        for edit in files:
            with _named(edit.path, "write"):
                target = Path(os.path.realpath(edit.path))
                if target.exists() and not os.access(target, os.W_OK):
                    raise OSError(errno.EACCES, "it is read-only")
                old = None if edit.before is None else _stage(target, edit.before, cleanup)
                staged.append(_Staged(edit, target, old, _stage(target, edit.after, cleanup)))
        # Also with nothing to write: a save may be why a trial build left a change alone.
        for path, data in [*edits.inputs, *((each.path, each.before) for each in files)]:
            _require_unchanged(path, data)
        try:
            for each in staged:
                _require_unchanged(each.edit.path, each.edit.before)
                with _named(each.edit.path, "write"):
                    os.replace(each.new, each.target)
                done.append(each)
        except BaseException as error:
            if stuck := [each.edit.path for each in reversed(done) if not _undo(each)]:
                kept = f"{', '.join(stuck)} changed again or could not be restored"
                raise UserError(f"{error}; {kept}, so check what it holds") from None
            raise


@contextlib.contextmanager
def _named(path: str, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot {verb} {path}: {error.strerror}") from None


def _require_unchanged(path: str, data: bytes | None) -> None:
    with _named(path, "read"):
        now = Path(path).read_bytes() if os.path.exists(path) else None
    if now != data:
        raise UserError(f"{path} has changed since it was read; run the command again")


def _stage(target: Path, data: bytes, cleanup: contextlib.ExitStack) -> Path:
    """Beside the target, since only a rename within one file system is atomic."""
    path = target.with_name(f".throttlewatch-{secrets.token_hex(8)}")
    old = target.stat() if target.exists() else None
    with open(
        os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666), "wb"
    ) as file:
        cleanup.callback(path.unlink, missing_ok=True)
        if old:
            _keep_owner(file.fileno(), old)
            shutil.copystat(target, path)  # the mode and ACLs; writing then renews the time
        elif os.geteuid() == 0:  # as under sudo; the folder's owner must be able to edit it
            with contextlib.suppress(OSError):
                _keep_owner(file.fileno(), target.parent.stat())
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return path


def _keep_owner(descriptor: int, old: os.stat_result) -> None:
    new = os.fstat(descriptor)
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        try:
            os.fchown(descriptor, old.st_uid, old.st_gid)
        except PermissionError:
            raise OSError(errno.EPERM, "its owner or group could not be kept") from None


def _undo(staged: _Staged) -> bool:
    """A file that the user has saved since stays as they saved it."""
    try:
        _require_unchanged(staged.edit.path, staged.edit.after)
        if staged.old:
            os.replace(staged.old, staged.target)
        else:
            staged.target.unlink()
    except (OSError, UserError):
        return False
    return True
