"""Finds cgroups as they come and go, without walking the tree each time.

A directory's link count is its subdirectories plus two, so one stat shows an addition. A removal
that hides an addition shows at the removed directory. Pods are too many to stat in each sample, so
inotify watches them where the node has an instance to spare.
"""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from throttlewatch.cgroup.files import Files
from throttlewatch.cgroup.layout import OUTSIDE, Kind, Place, place_below
from throttlewatch.cgroup.watches import DirectoryWatches

MAX_DIRECTORIES = 20_000
MAX_DEPTH = 24
_CRUN_CHILD = "container"  # crun runs the container in this child of its scope
_YOUNG_REFRESHES = 5
_THOROUGH_EVERY, _THOROUGH_WHEN_SETTLED = 10, 60  # refreshes, of which one checks every directory


@dataclass(slots=True, eq=False)
class Directory:
    """A cgroup's directory, as last listed."""

    path: str  # below the mount
    place: Place
    inode: int
    parent: "Directory | None"
    found_in: int
    children: "dict[str, Directory]" = field(default_factory=dict)
    stamp: tuple[int, int, int] | None = None  # at the last listing; None asks for a new one
    left_out: int = 0
    watch: int = -1


class Tree:
    """The directories below one mount."""

    def __init__(self, mount: str, files: Files, watch_pods: bool = False) -> None:
        self._mount = mount
        self._watch_pods = watch_pods
        self._watches = DirectoryWatches[Directory]()
        self._files = files
        self._refreshes = self._changed_in = 0
        self._changed = False
        self._known: dict[Directory, None] = {Directory("", OUTSIDE, 0, None, 0): None}
        self._polled = list(self._known)  # in every refresh

    def __iter__(self) -> Iterator[Directory]:
        return (directory for directory in self._known if directory.parent)

    @property
    def left_out(self) -> int:
        return sum(directory.left_out for directory in self._known)

    def refresh(self) -> bool:
        """Return whether a directory came or went."""
        self._refreshes += 1
        due = self._polled.copy()
        if not self._refreshes % (_THOROUGH_WHEN_SETTLED if self._settled() else _THOROUGH_EVERY):
            due = list(self._known)
        for directory in self._watches.changed():
            directory.stamp = None
            due += directory, *directory.children.values()  # one may have been made again
        while due:
            if (directory := due.pop()) in self._known:
                due += self._check(directory)
        changed, self._changed = self._changed, False
        if changed:
            self._changed_in = self._refreshes
        if self._refreshes <= self._changed_in + _YOUNG_REFRESHES:
            self._polled = list(filter(self._needs_polling, self._known))
        return changed

    def forget(self, directory: Directory) -> None:
        """Drop a removed directory. The next refresh looks for what took its place."""
        if directory.parent is None or directory not in self._known:
            return
        for child in list(directory.children.values()):
            self.forget(child)
        del self._known[directory]
        self._watches.remove(directory.watch)
        del directory.parent.children[os.path.basename(directory.path)]
        directory.parent.stamp = None
        self._changed = True

    def close(self) -> None:
        self._watches.close()

    def _needs_polling(self, directory: Directory) -> bool:
        if directory.place.kind is not Kind.CONTAINER:
            return directory.watch < 0 or directory.stamp is None
        # Its removal shows at its pod's watch, or when its counters are read; see `forget`.
        unwatched = self._watches.refused and directory.parent and directory.parent.watch < 0
        return bool(unwatched) or directory.found_in > self._refreshes - _YOUNG_REFRESHES

    def _settled(self) -> bool:
        """Nothing has changed lately, and inotify would have told."""
        calm = self._refreshes > self._changed_in + 2 * _THOROUGH_EVERY
        return calm and self._watches.complete

    def _check(self, directory: Directory) -> list[Directory]:
        """Return the directories that need a look because of this one."""
        path = self._mount + directory.path
        try:
            status = os.stat(path)
            stamp = (status.st_ino, status.st_nlink, status.st_mtime_ns)
            # The kernel's directories have no size. Other file systems may keep no link count.
            if stamp == directory.stamp and not status.st_size:
                return []
            if directory.parent and status.st_ino != directory.inode:
                raise FileNotFoundError
            wanted = self._watch_pods and directory.place.kind is Kind.POD and not status.st_size
            if wanted and directory.watch < 0:
                directory.watch = self._watches.add(path, directory)
            found = self._list(directory, path)
        except (FileNotFoundError, NotADirectoryError):
            self.forget(directory)
            return [directory.parent] if directory.parent else []
        except OSError as error:
            self._files.failed(path, error, name="directory")
            self._changed_in = self._refreshes  # so that it is polled until it has been listed
            return []
        directory.stamp = None if directory.left_out else stamp
        return found

    def _list(self, directory: Directory, path: str) -> list[Directory]:
        kind = directory.place.kind
        if kind is Kind.CONTAINER:
            names = {_CRUN_CHILD} if os.path.isdir(f"{path}/{_CRUN_CHILD}") else set()
        elif kind in (Kind.POD, Kind.OTHER):
            with os.scandir(path) as entries:
                names = {entry.name for entry in entries if entry.is_dir(follow_symlinks=False)}
        else:
            return []
        for name in directory.children.keys() - names:
            self.forget(directory.children[name])
        found = []
        directory.left_out = 0
        too_deep = directory.path.count("/") >= MAX_DEPTH
        for name in sorted(names - directory.children.keys()):
            if too_deep or len(self._known) > MAX_DIRECTORIES:
                directory.left_out += 1
                continue
            try:
                inode = os.stat(f"{path}/{name}").st_ino
            except FileNotFoundError:
                continue
            place = place_below(directory.place, directory.path, name)
            child = Directory(f"{directory.path}/{name}", place, inode, directory, self._refreshes)
            directory.children[name] = child
            self._known[child] = None
            self._changed = True
            found.append(child)
        return found


class ControllerPaths:
    """Finds a cgroup in another v1 controller, where its path may differ. For one thread."""

    def __init__(self, mount: str | None, files: Files) -> None:
        self._mount = mount
        self._tree = Tree(mount or "", files)
        self._paths: dict[Place, str] = {}
        self._fresh_until = 0.0

    def find(self, path: str, place: Place) -> str | None:
        if self._mount is None:
            return None
        if os.access(self._mount + path, os.F_OK):
            return self._mount + path
        if place.kind is Kind.OTHER:
            return None
        if (now := time.monotonic()) > self._fresh_until:
            self._fresh_until = now + 1
            if self._tree.refresh():
                self._paths = {directory.place: directory.path for directory in self._tree}
        return self._mount + self._paths[place] if place in self._paths else None
