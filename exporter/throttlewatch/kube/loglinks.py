"""Names from the kubelet's container log links. The logs themselves are never opened.

<pod>_<namespace>_<container>-<id>.log -> /var/log/pods/<namespace>_<pod>_<uid>/<container>/<n>.log
"""

import os
import re
import time
from typing import NamedTuple

import structlog

from throttlewatch.text import printable

USUAL_DIRECTORY = "/var/log/containers"
_NAME = re.compile(r"([^_]+)_([^_]+)_(.+)-([0-9a-f]{12,64})\.log")
_TARGET = re.compile(r"(?:.*/)?([^_/]+)_([^_/]+)_([^/]+)/([^/]+)/([0-9]{1,9})\.log")

log = structlog.get_logger()


class LogLink(NamedTuple):
    """What one link says about a container."""

    namespace: str
    pod: str
    container: str
    short_id: str | None  # 12 digits: the kubelet cuts long link names, and the id comes last
    pod_uid: str | None = None
    restarts: int = 0


def parse_link(name: str, target: str) -> LogLink | None:
    named = _NAME.fullmatch(printable(name))
    short_id = named[4][:12] if named else None
    if match := _TARGET.fullmatch(printable(target)):
        namespace, pod, uid, container, restarts = match.groups()
        return LogLink(namespace, pod, container, short_id, uid, int(restarts))
    return LogLink(named[2], named[1], named[3], short_id) if named else None


class LogLinks:
    """The links in one folder, listed again when it changes."""

    def __init__(self, directory: str) -> None:
        self.links: tuple[LogLink, ...] = ()
        self._directory = directory
        self._parsed: dict[str, LogLink | None] = {}
        self._settled: tuple[int, int] | None = None
        self._warned = False

    def refresh(self) -> None:
        try:
            status = os.stat(self._directory)
            stamp = status.st_ino, status.st_mtime_ns
            if stamp == self._settled:
                return
            names = os.listdir(self._directory)
        except OSError as error:
            # A machine outside Kubernetes has no such folder.
            expected = isinstance(error, FileNotFoundError) and self._directory == USUAL_DIRECTORY
            if not self._warned and not expected:
                self._warned = True
                log.warning("cannot list log links", path=self._directory, cause=error.strerror)
            return
        # A change within the file system's tick would leave the time as it is.
        self._settled = stamp if abs(time.time() - status.st_mtime) > 2 else None
        if self._parsed.keys() != set(names):
            self._parsed = {name: self._parsed.get(name) or self._read(name) for name in names}
            self.links = tuple(filter(None, self._parsed.values()))

    def _read(self, name: str) -> LogLink | None:
        try:
            target = os.readlink(f"{self._directory}/{name}")
        except OSError:
            target = ""
        return parse_link(name, target)
