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

from throttlewatch.errors import UserError
from throttlewatch.patch.change import Edits, FileEdit
from throttlewatch.patch.yamlfile import encoding_of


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
    codec = encoding_of(data)[0]
    text = data.decode(codec, errors="replace")
    return re.findall(r".*\n|.+", text if codec == "utf-8" else text.removeprefix("\ufeff"))


def _header(path: str) -> str:
    if path.isprintable() and not re.search(r'["\\]', path):
        return f"{path}\t" if " " in path else path
    escaped = (
        chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in os.fsencode(path)
    )
    return f'"{"".join(escaped)}"'


def write(edits: Edits) -> None:
    """All files or none. Raises UserError."""
    # A patch is there before the kustomization that names it.
    files = sorted(edits.files, key=lambda each: each.before is not None)
    done: list[tuple[Path, Path | None]] = []
    with contextlib.ExitStack() as cleanup:
        staged = []
        for edit in files:
            with _named(edit):
                target = Path(os.path.realpath(edit.path))
                _check(edit, target)
                old = None if edit.before is None else _stage(target, edit.before, cleanup)
                staged.append((edit, target, old, _stage(target, edit.after, cleanup)))
        try:
            for edit, target, old, new in staged:
                with _named(edit):
                    _check(edit, target)
                    os.replace(new, target)
                done.append((target, old))
        except BaseException as error:
            if stuck := [str(target) for target, old in reversed(done) if not _undo(target, old)]:
                raise UserError(f"{error}; could not restore {', '.join(stuck)}") from None
            raise


@contextlib.contextmanager
def _named(edit: FileEdit) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot write {edit.path}: {error.strerror}") from None


def _check(edit: FileEdit, target: Path) -> None:
    if (target.read_bytes() if target.exists() else None) != edit.before:
        raise UserError(f"{edit.path} has changed since it was read; run the command again")
    if edit.before is not None and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, "it is read-only")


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
        elif (
            os.geteuid() == 0
        ):  # under sudo or in a container, the folder's owner can still edit it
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


def _undo(target: Path, old: Path | None) -> bool:
    try:
        if old:
            os.replace(old, target)
        else:
            target.unlink()
    except OSError:
        return False
    return True
