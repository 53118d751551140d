"""Edits on disk: all files or none, also if the command is interrupted or killed.

A journal lists the files. Then each gets an old and a new copy beside it, and the new copies are
renamed into place. While one is left, the change is not complete, and can be undone from the old.
"""

import contextlib
import errno
import fcntl
import hashlib
import json
import os
import secrets
import shutil
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from throttlewatch.errors import UserError
from throttlewatch.gitops.checkout import git_root
from throttlewatch.patch.change import Edits, FileEdit
from throttlewatch.text import counted, some

JOURNAL = ".throttlewatch-journal"


class _Entry(NamedTuple):
    path: str  # from the journal's folder, since a checkout may be moved
    token: Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
    before: str | None  # digests; None for a new file
    after: str

    def copy(self, home: Path, which: str) -> Path:
        """Beside the target, since only a rename within one file system is atomic."""
        return (home / self.path).with_name(f".throttlewatch-{self.token}.{which}")


def write(edits: Edits, paths: Sequence[str] = ()) -> None:
    """Only if all that was read is still the same. `paths` are those of -f. Raises UserError."""
    # Also with nothing to write: a save may be why a trial build left a change alone.
    if not edits.files:
        _require_inputs_unchanged(edits)
        return
    # A patch is there before the kustomization that names it.
    files = sorted(edits.files, key=lambda each: each.before is not None)
    first = _folder_of(paths[0] if paths else files[-1].path)
    home = git_root(first) or first
    entries = [
        _Entry(
            os.path.relpath(os.path.realpath(each.path), home),
            secrets.token_hex(8),
            None if each.before is None else _digest(each.before),
            _digest(each.after),
        )
        for each in files
    ]
    with _locked(home), _signals_held():
        with _named(home / JOURNAL, "write"):
            journal = (home / JOURNAL).open("x")
        try:
            with _named(home / JOURNAL, "write"), journal:
                json.dump(entries, journal)
                journal.flush()
                os.fsync(journal.fileno())
            for edit, entry in zip(files, entries, strict=True):
                _stage(edit, entry, home)
            _require_inputs_unchanged(edits)
            for edit, entry in zip(files, entries, strict=True):
                _require_unchanged(edit.path, edit.before)
                with _named(edit.path, "write"):
                    os.replace(entry.copy(home, "new"), home / entry.path)
        except BaseException as error:
            if stuck := _undo(entries, home):
                raise UserError(f"{error}; {_kept(stuck)}") from None
            raise
        _clean_up(entries, home)


def recover(paths: Sequence[str]) -> Iterator[str]:
    """Undoes what a killed --write has left in or around these paths, and says so."""
    for home in _journal_folders(paths):
        with _locked(home), _signals_held(), _named(home / JOURNAL, "read"):
            if not (home / JOURNAL).exists():  # its command has just ended
                continue
            try:
                entries = TypeAdapter(list[_Entry]).validate_json((home / JOURNAL).read_bytes())
            except ValidationError:  # it was killed before it touched anything else
                entries = []
            if not any(each.copy(home, "new").exists() for each in entries):
                _clean_up(entries, home)
                continue
            if stuck := _undo(entries, home):
                raise UserError(f"an earlier --write was killed, and is undone; {_kept(stuck)}")
        yield f"An earlier --write of {counted(len(entries), 'file')} was killed, and is undone."


def _journal_folders(paths: Sequence[str]) -> list[Path]:
    found: set[Path] = set()
    for path in (each for each in paths if each != "-"):
        start = _folder_of(path)
        found.update(each for each in (start, *start.parents) if os.path.isfile(each / JOURNAL))
        for folder, folders, names in os.walk(start) if os.path.isdir(path) else ():
            folders[:] = [name for name in folders if not name.startswith(".")]
            if JOURNAL in names:
                found.add(Path(folder))
    return sorted(found)


def _folder_of(path: str) -> Path:
    real = Path(os.path.realpath(path))
    if real.is_dir():
        return real
    return real.parent if real.is_file() else Path.cwd()


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    """They arrive afterwards. No other thread runs by now, which could take one instead."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextlib.contextmanager
def _locked(home: Path) -> Iterator[None]:
    """The kernel frees the lock of a killed command, so a journal without one is a leftover."""
    with _named(home, "read"):
        descriptor = os.open(home, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # NFS locks no folders
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _named(path: str | Path, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot {verb} {path}: {error.strerror}") from None


def _require_inputs_unchanged(edits: Edits) -> None:
    for path, data in [*edits.inputs, *((each.path, each.before) for each in edits.files)]:
        _require_unchanged(path, data)


def _require_unchanged(path: str, data: bytes | None) -> None:
    with _named(path, "read"):
        now = Path(path).read_bytes() if os.path.exists(path) else None
    if now != data:
        raise UserError(f"{path} has changed since it was read; run the command again")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _stage(edit: FileEdit, entry: _Entry, home: Path) -> None:
    target = home / entry.path
    with _named(edit.path, "write"):
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
        _save(entry.copy(home, "old"), edit.before or b"", target)
        _save(entry.copy(home, "new"), edit.after, target)


def _save(path: Path, data: bytes, target: Path) -> None:
    old = target.stat() if target.exists() else None
    with open(
        os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666), "wb"
    ) as file:
        if old:
            _keep_owner(file.fileno(), old)
            shutil.copystat(target, path)  # the mode and ACLs; writing then renews the time
        elif os.geteuid() == 0:  # as under sudo; the folder's owner must be able to edit it
            with contextlib.suppress(OSError):
                _keep_owner(file.fileno(), target.parent.stat())
        file.write(data)
        file.flush()
        if data:
            os.fsync(file.fileno())


def _keep_owner(descriptor: int, old: os.stat_result) -> None:
    new = os.fstat(descriptor)
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        try:
            os.fchown(descriptor, old.st_uid, old.st_gid)
        except PermissionError:
            raise OSError(errno.EPERM, "its owner or group could not be kept") from None


def _undo(entries: Sequence[_Entry], home: Path) -> list[str]:
    """Returns the files that stay as they are, such as one that the user has saved since."""
    stuck = []
    # Staging goes in order too, so nothing from the first new copy on has been renamed.
    left = (number for number, each in enumerate(entries) if each.copy(home, "new").exists())
    for entry in reversed(entries[: next(left, 0)]):
        target, old = home / entry.path, entry.copy(home, "old")
        if not old.exists():  # it is undone already
            continue
        try:
            now = _digest(target.read_bytes()) if target.exists() else None
            if now == entry.after and entry.before is None:
                target.unlink()
            elif now == entry.after:
                os.replace(old, target)
            elif now != entry.before:
                stuck.append(os.path.relpath(target))
        except OSError:
            stuck.append(os.path.relpath(target))
    _clean_up(entries, home)
    return stuck


def _kept(stuck: Sequence[str]) -> str:
    return f"{some(stuck)} changed again or could not be restored, so check what it holds"


def _clean_up(entries: Sequence[_Entry], home: Path) -> None:
    copies = (each.copy(home, which) for which in ("old", "new") for each in entries)
    for path in (*copies, home / JOURNAL):
        with contextlib.suppress(OSError):  # it may never have been made
            path.unlink()
