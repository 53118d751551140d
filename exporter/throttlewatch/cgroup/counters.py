"""The fast path: one cgroup's CPU counters through descriptors kept open."""

import errno
import math
import os

from throttlewatch.cgroup import parse
from throttlewatch.cgroup.files import Files, HeldFile
from throttlewatch.cgroup.readings import Cgroup, CpuCounters
from throttlewatch.cgroup.v1 import V1
from throttlewatch.cgroup.v2 import V2

_UNREAD = CpuCounters()


class RemovedError(Exception):
    """The cgroup no longer exists."""


class CounterReader:
    """Reads the CPU counters of one cgroup."""

    __slots__ = (
        "_cgroup", "_files", "_last", "_read_at", "_stat", "_text", "_usage", "_valid", "_version",
    )  # fmt: skip

    def __init__(self, cgroup: Cgroup, mount: str, version: V1 | V2, files: Files) -> None:
        self._cgroup = cgroup
        self._version = version
        self._files = files
        self._stat = HeldFile(files, f"{mount}{cgroup.path}/cpu.stat")
        self._usage: HeldFile | None = None
        self._text: bytes | None = None
        self._valid = self._last = _UNREAD
        self._read_at = math.inf

    def read(self, now: float, sample_before: float, rested_peak: float) -> CpuCounters:
        """Return the same object while nothing moves, which lets callers skip idle cgroups."""
        rested, self._read_at = sample_before - self._read_at, now
        counters = self._read_stat()
        if counters.usage_seconds is None and (usage := self._read_usage()) is not None:
            counters = CpuCounters(
                counters.periods, counters.throttled_periods, counters.throttled_seconds, usage
            )
        if counters[:-2] != self._last[:-2]:
            if rested > 0:
                counters = CpuCounters(*counters[:-2], round(rested, 3), round(rested_peak, 6))
            self._last = counters
        return self._last

    @property
    def usage_descriptor(self) -> int:
        """Of the file that begins with the usage, or -1. It is valid until the next `read`."""
        return (self._usage or self._stat).descriptor

    def _read_stat(self) -> CpuCounters:
        try:
            text = self._stat.read()
            if text != self._text:
                counters = self._version.counters(text)
                if not text.endswith(b"\n") and _fell(self._valid, counters):
                    raise ValueError("cut short")  # or it would pass for a counter reset
                self._text, self._valid = text, counters
        except (OSError, ValueError) as error:
            if isinstance(error, OSError) and self._removed(error):
                raise RemovedError from None
            self._files.failed(self._stat.path, error)
            return _UNREAD
        return self._valid

    def _removed(self, error: OSError) -> bool:
        if error.errno == errno.ENOENT:
            return not os.path.isdir(os.path.dirname(self._stat.path))
        return error.errno == errno.ENODEV

    def _read_usage(self) -> float | None:
        if self._usage is None:
            # A runtime makes a container's v1 cgroups one by one, so keep looking.
            if (path := self._version.usage_file(self._cgroup)) is None:
                return None
            self._usage = HeldFile(self._files, path)
        try:
            return parse.number(self._usage.read()) / 1e9
        except (OSError, ValueError) as error:
            self._files.failed(self._usage.path, error)
            self._usage.close()
            self._usage = None
            return None

    def close(self) -> None:
        self._stat.close()
        if self._usage:
            self._usage.close()


def _fell(before: CpuCounters, after: CpuCounters) -> bool:
    return any((new or 0) < (old or 0) for old, new in zip(before, after, strict=True))
