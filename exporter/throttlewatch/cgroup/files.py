"""Reads cgroup files, so that a bad one costs its own reading and nothing more."""

import errno
import os
import resource
import threading
from collections import Counter
from collections.abc import Callable
from stat import S_ISREG
from typing import TypeVar

import structlog

T = TypeVar("T")

MAX_FILE_BYTES = 65536  # memory.stat, the largest, has under 3 KiB
_COUNTER_FILE_BYTES = 4096
_SPARE_DESCRIPTORS = 256  # for sockets and for files that are opened anew
_MAX_LOGGED = 1024
# ENODEV: the cgroup was removed. EOPNOTSUPP: PSI on a kernel booted with psi=0.
_ABSENT = {errno.ENOENT, errno.ENODEV, errno.ENOTDIR, errno.EOPNOTSUPP}

log = structlog.get_logger()


class Files:
    """Opens cgroup files within the limit on descriptors, and counts those that fail."""

    def __init__(self) -> None:
        self._errors: Counter[str] = Counter()
        self._logged: dict[str, None] = {}
        self._lock = threading.Lock()
        allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._most_held = (2**20 if allowed < 0 else allowed) - _SPARE_DESCRIPTORS
        self._held = 0

    def read(self, directory: str | None, name: str, parser: Callable[[bytes], T]) -> T | None:
        if directory is None:
            return None
        path = f"{directory}/{name}"
        try:
            descriptor = os.open(path, os.O_RDONLY)
            try:
                data = os.read(descriptor, MAX_FILE_BYTES)
            finally:
                os.close(descriptor)
            return parser(whole(data))
        except (OSError, ValueError) as error:
            self.failed(path, error)
            return None

    def first_read(self, path: str, spare: bool = False) -> tuple[bytes, int]:
        """Return the content, and a descriptor to `release`, or -1 if it cannot be kept.

        A `spare` one leaves an eighth of all descriptors to the counters.
        """
        descriptor, kept = os.open(path, os.O_RDONLY), False
        try:
            data = os.read(descriptor, MAX_FILE_BYTES)
            # Only the kernel's files have content and no size. A file in a copied tree may be
            # replaced, which a held descriptor would never notice.
            if data and self._has_room(spare):
                status = os.fstat(descriptor)
                kept = not status.st_size and S_ISREG(status.st_mode) and self._reserve(spare)
        finally:
            if not kept:
                os.close(descriptor)
        return data, descriptor if kept else -1

    def _has_room(self, spare: bool) -> bool:
        return self._held < self._most_held * (0.875 if spare else 1)

    def _reserve(self, spare: bool) -> bool:
        with self._lock:
            room = self._has_room(spare)
            self._held += room
        return room

    def release(self, descriptor: int) -> None:
        if descriptor >= 0:
            os.close(descriptor)
            with self._lock:
                self._held -= 1

    def failed(self, path: str, error: OSError | ValueError, name: str | None = None) -> None:
        """Count and log a failure, unless it only says that the file is not there."""
        if isinstance(error, OSError) and error.errno in _ABSENT:
            return
        name = name or os.path.basename(path)
        with self._lock:
            self._errors[name] += 1
            # Past the bound one line stands for all files of a name, so the log stays finite.
            key = path if path in self._logged or len(self._logged) < _MAX_LOGGED else name
            if key in self._logged:
                return
            self._logged[key] = None
        cause = error.strerror if isinstance(error, OSError) else str(error)[:200]
        log.warning("cannot read a cgroup file; its reading is left out", path=path, cause=cause)

    def errors(self) -> dict[str, int]:
        with self._lock:
            return dict(self._errors)


class HeldFile:
    """A file that is read often, through a descriptor kept open. For one thread."""

    __slots__ = ("_files", "descriptor", "path")

    def __init__(self, files: Files, path: str) -> None:
        self._files = files
        self.path = path
        self.descriptor = -1  # unless it is one of the kernel's own files, and open

    def read(self) -> bytes:
        """Raises ENODEV once the cgroup is removed, even if its path exists again."""
        if self.descriptor >= 0:
            return os.pread(self.descriptor, _COUNTER_FILE_BYTES, 0)
        data, self.descriptor = self._files.first_read(self.path)
        return whole(data)

    def close(self) -> None:
        self._files.release(self.descriptor)
        self.descriptor = -1


def whole(data: bytes) -> bytes:
    if len(data) >= MAX_FILE_BYTES:
        raise ValueError(f"larger than {MAX_FILE_BYTES} bytes")
    return data
