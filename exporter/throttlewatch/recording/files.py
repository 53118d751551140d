"""Recordings as files: a header and a line for each sample, plain or gzipped."""

import gzip
import json
import os
import platform
import zlib
from collections.abc import Iterator
from typing import IO

from throttlewatch.cgroup.readings import Frame
from throttlewatch.errors import UserError
from throttlewatch.kube.names import Names
from throttlewatch.recording.codec import Line, LineDecoder, LineEncoder, parse_line
from throttlewatch.text import one_line

FORMAT = "throttlewatch-recording"
VERSION = 1
MAX_LINE_BYTES = 16 * 2**20

# A small file must not cause endless work. The two clocks alone give each real line 15 bytes that
# do not compress, which pay for it and for 300 cgroups. Each cgroup that runs pays for many more.
_FREE_WORK = 4_000_000
_WORK_PER_BYTE = 20  # of the file as stored
_WORK_PER_LINE, _WORK_PER_TEXT_BYTE = 150, 0.05
_WORK_PER_CGROUP, _WORK_PER_REJOINED = 0.5, 8


class Recorder:
    """Writes a recording."""

    def __init__(self, file: IO[bytes], cgroup_version: int) -> None:
        self._file = file
        self._encoder = LineEncoder()
        header = {
            "format": FORMAT,
            "version": VERSION,
            "cgroup_version": cgroup_version,
            "kernel": platform.release().partition("-")[0],
        }
        file.write(json.dumps(header).encode() + b"\n")

    def observe(self, frame: Frame, names: Names) -> None:
        self._file.write(self._encoder.encode(frame, names))
        self._file.flush()


class Recording:
    """Reads a recording. One that was cut off is read as far as it goes, and `cut` is set."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.cut = False
        try:
            header = json.loads(next(self._texts(), (b"{}", 0))[0])
        except (ValueError, RecursionError):
            header = None
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise UserError(f"{path} is not a recording; make one with 'throttlewatch record'")
        if header.get("version") != VERSION:
            raise UserError(
                f"{path} has format version {header.get('version')!r}, and this release reads "
                f"version {VERSION}; upgrade throttlewatch"
            )
        self.cgroup_version = 2 if header.get("cgroup_version") == 2 else 1
        self.kernel = str(header.get("kernel"))

    def __iter__(self) -> Iterator[tuple[Frame, Names]]:
        decoder = LineDecoder(self.cgroup_version)
        for number, line in self._lines():
            try:
                sample = decoder.decode(line)
            except ValueError as error:
                raise self._damaged(number, str(error)) from None
            yield sample

    def times(self) -> list[float]:
        return [line.time for _, line in self._lines()]

    def _lines(self) -> Iterator[tuple[int, Line]]:
        last, work, cgroups, names = float("-inf"), 0.0, set[int](), 0
        for number, (text, stored_bytes) in enumerate(self._texts(), 1):
            work += _WORK_PER_LINE + _WORK_PER_TEXT_BYTE * len(text)
            if work > _FREE_WORK + _WORK_PER_BYTE * stored_bytes:
                raise self._damaged(number, "it holds far more than a recording of its size can")
            if number == 1 or not text.strip():
                continue
            try:
                line = parse_line(text)
            except ValueError as error:
                if not text.endswith(b"\n"):
                    self.cut = True
                    return
                raise self._damaged(number, str(error)) from None
            if line.time <= last:
                raise self._damaged(number, "time runs backwards")
            last = line.time
            cgroups.difference_update(line.gone)
            cgroups.update(line.found)
            if line.pods or line.links:
                containers = sum(1 + len(pod.containers) for pod in line.pods or ())
                names = max(names, containers, len(line.links or ()))
            named = line.pods is not None or line.links is not None or line.node is not None
            rejoins = named or line.gone or line.found
            work += len(cgroups) * _WORK_PER_CGROUP
            work += (len(cgroups) + names) * _WORK_PER_REJOINED if rejoins else 0
            yield number, line

    def _damaged(self, line: int, cause: str) -> UserError:
        return UserError(f"{self.path} is damaged in line {line}: {cause}; record it again")

    def _texts(self) -> Iterator[tuple[bytes, int]]:
        """Each line, with the size of the file as stored."""
        try:
            with open(self.path, "rb") as raw:
                size = os.fstat(raw.fileno()).st_size
                file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
                while text := file.readline(MAX_LINE_BYTES):
                    if len(text) == MAX_LINE_BYTES:
                        raise OSError(f"a line is longer than {MAX_LINE_BYTES >> 20} MiB")
                    yield text, size
        except EOFError:
            self.cut = True
        except (OSError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or one_line(error)
            raise UserError(f"cannot read {self.path}: {cause}") from None
