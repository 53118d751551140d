"""Log set-up. Everything goes to standard error, the libraries' messages too."""

import contextlib
import logging
import math
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from typing import TextIO, cast

import structlog
from structlog.typing import Processor

from throttlewatch.errors import UserError
from throttlewatch.runtime.loops import UNTIL_WOKEN, Supervisor, ThreadLoop

MAX_WAITING_LINES = 1000


class LogOutput:
    """Standard error for the log. Trouble with it never reaches the code that logs."""

    def __init__(self) -> None:
        self.dropped = 0
        self._waiting: deque[bytes] = deque()
        self._loop: ThreadLoop | None = None
        self._writing = threading.Lock()

    @contextlib.contextmanager
    def in_background(self, supervisor: Supervisor) -> Iterator[None]:
        """Write on a thread meanwhile, since a full pipe blocks its writer."""
        # A restart would lose pending alerts, and would not mend the log.
        self._loop = loop = supervisor.thread("log", patience=math.inf)
        loop.start(self._write_waiting, finish=self._try_to_write)
        try:
            yield
        finally:
            loop.stop()
            loop.join()

    def write(self, text: str) -> None:
        # Without standard error, descriptor 2 may belong to one of our sockets.
        if sys.stderr is None or len(self._waiting) >= MAX_WAITING_LINES:
            self.dropped += 1
            return
        self._waiting.append(text.encode(errors="backslashreplace"))
        if self._loop:
            self._loop.wake()
        else:
            self._try_to_write()

    def flush(self) -> None:
        """`write` holds nothing back that could be written."""

    def _try_to_write(self) -> None:
        with contextlib.suppress(UserError):
            self._write_waiting()

    def _write_waiting(self) -> float:
        """A line stays until it is written, so a full disk loses only what overflows."""
        with self._writing:
            while self._waiting:
                try:
                    written = os.write(2, self._waiting[0])
                except OSError as error:
                    raise UserError(f"cannot write the log: {error.strerror}") from None
                self._waiting[0] = self._waiting[0][written:]
                if not self._waiting[0]:
                    self._waiting.popleft()
        return UNTIL_WOKEN


def configure_logs(level: str, style: str | None = None) -> LogOutput:
    output = LogOutput()
    stream = cast(TextIO, output)
    on_terminal = os.isatty(2)
    stamp: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,
    ]
    renderer: Processor = structlog.processors.JSONRenderer()
    if style == "console" or (style is None and on_terminal):
        renderer = structlog.dev.ConsoleRenderer(
            colors=on_terminal,
            repr_native_str=True,  # quoting keeps escape codes in names off the terminal
            exception_formatter=structlog.dev.plain_traceback,
        )
    structlog.configure(
        processors=[*stamp, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(stream),
    )
    handler = logging.StreamHandler(stream)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=stamp)
    )
    # Below warning the libraries would log request headers, and with them tokens.
    library_level = logging.ERROR if level == "error" else logging.WARNING
    logging.basicConfig(handlers=[handler], level=library_level, force=True)
    return output
