"""Tells in which directories a cgroup was made or removed, through inotify."""

import contextlib
from typing import Generic, TypeVar

import structlog
from inotify_simple import INotify, flags

T = TypeVar("T")

log = structlog.get_logger()


class DirectoryWatches(Generic[T]):
    """Instances and watches are limited per user, so callers must do without where `add` fails."""

    def __init__(self) -> None:
        self._inotify: INotify | None = None
        self._watched: dict[int, T] = {}
        self.refused = False

    @property
    def complete(self) -> bool:
        """It watches something, and was never refused."""
        return bool(self._watched) and not self.refused

    def add(self, path: str, directory: T) -> int:
        """A number for `remove`, or -1."""
        try:
            if self._inotify is None:
                self._inotify = INotify()
            watch: int = self._inotify.add_watch(path, flags.CREATE | flags.DELETE)
        except OSError as error:
            if not self.refused and not isinstance(error, FileNotFoundError):
                self.refused = True
                log.info("cannot use inotify; polling for new containers", cause=error.strerror)
            return -1
        # One directory at two paths has one watch.
        return watch if self._watched.setdefault(watch, directory) is directory else -1

    def remove(self, watch: int) -> None:
        if self._inotify and self._watched.pop(watch, None):
            with contextlib.suppress(OSError):  # it has ended with its directory
                self._inotify.rm_watch(watch)

    def changed(self) -> set[T]:
        """Since the last call."""
        events = self._inotify.read(timeout=0) if self._inotify else ()
        if any(event.mask & flags.Q_OVERFLOW for event in events):
            return set(self._watched.values())
        return {self._watched[event.wd] for event in events if event.wd in self._watched}

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
        self._inotify = None
        self._watched.clear()
