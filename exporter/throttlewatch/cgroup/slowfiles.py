"""One cgroup's files, for one slow loop. Opening a file costs four times as much as reading it."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

from throttlewatch.cgroup import parse
from throttlewatch.cgroup.discovery import ControllerPaths
from throttlewatch.cgroup.files import Files, whole
from throttlewatch.cgroup.layout import Kind
from throttlewatch.cgroup.readings import Cgroup

T = TypeVar("T")

_ABSENT = -1
_KERNEL_FILE_BYTES = 8192
_USAGE_STEP_BYTES = 2**20


class SlowFiles:
    """Keeps open the files that are read on each pass, and remembers those that seldom change."""

    __slots__ = ("_descriptors", "_files", "_known", "_sign", "cgroup", "thorough")

    def __init__(self, cgroup: Cgroup, files: Files) -> None:
        self.cgroup = cgroup
        self.thorough = True  # also read what seldom changes, and look for what was absent
        self._files = files
        self._descriptors: dict[str, int] = {}
        self._known: dict[object, Any] = {}
        self._sign: tuple[str, Callable[[bytes], object], object] | None = None

    def may_have_changed(self) -> bool:
        """By one read, of the file last given to `leading` or `usage`."""
        if self._sign is None:
            return True
        name, parser, value = self._sign
        try:
            data = os.pread(self._descriptors.get(name, _ABSENT), _KERNEL_FILE_BYTES, 0)
            return parser(data) != value
        except (OSError, ValueError):
            return True

    def directory_in(self, controller: ControllerPaths) -> str | None:
        if self.thorough or not self._known.get(controller):
            self._known[controller] = controller.find(self.cgroup.path, self.cgroup.place)
        directory: str | None = self._known[controller]
        return directory

    def often(self, directory: str | None, name: str, parser: Callable[[bytes], T]) -> T | None:
        descriptor = self._descriptors.get(name)
        if directory is None or (descriptor == _ABSENT and not self.thorough):
            return None
        try:
            if descriptor is not None and descriptor >= 0:
                return parser(os.pread(descriptor, _KERNEL_FILE_BYTES, 0))
            data, descriptor = self._files.first_read(f"{directory}/{name}", spare=True)
            if descriptor >= 0:
                self._descriptors[name] = descriptor
            else:
                self._descriptors.pop(name, None)
            return parser(whole(data))
        except (OSError, ValueError) as error:
            if isinstance(error, OSError):
                self._files.release(self._descriptors.pop(name, _ABSENT))
                if isinstance(error, FileNotFoundError):
                    self._descriptors[name] = _ABSENT
            self._files.failed(f"{directory}/{name}", error)
            return None

    def leading(self, directory: str | None, name: str, parser: Callable[[bytes], T]) -> T | None:
        """A limit: when it changes, the settings that go with it are read too."""
        value = self.often(directory, name, parser)
        if value != self._known.get(name):
            self._known[name], self.thorough = value, True
        self._sign = name, parser, value
        return value

    def usage(self, directory: str | None, name: str) -> int | None:
        """Of memory. While it stays about the same, the other memory files do too."""
        used = self.often(directory, name, parse.number)
        self._sign = None if used is None else (name, _in_steps, used // _USAGE_STEP_BYTES)
        return used

    def seldom(self, directory: str | None, name: str, parser: Callable[[bytes], T]) -> T | None:
        if self.thorough:
            self._known[name] = self._files.read(directory, name, parser)
        value: T | None = self._known.get(name)
        return value

    def detail(self, directory: str | None, name: str, parser: Callable[[bytes], T]) -> T | None:
        """What is a series for a container, and for a pod only in the JSON and in recordings."""
        read = self.seldom if self.cgroup.place.kind is Kind.POD else self.often
        return read(directory, name, parser)

    def close(self) -> None:
        while self._descriptors:
            self._files.release(self._descriptors.popitem()[1])


def _in_steps(usage: bytes) -> int:
    return int(usage) // _USAGE_STEP_BYTES
