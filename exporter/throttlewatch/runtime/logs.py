"""Log set-up. Everything goes to standard error, the libraries' messages too."""

import logging
import sys

import structlog
from structlog.typing import Processor


def configure_logs(level: str, style: str | None = None) -> None:
    on_terminal = sys.stderr.isatty()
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
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=stamp)
    )
    # Below warning the libraries would log request headers, and with them tokens.
    library_level = logging.ERROR if level == "error" else logging.WARNING
    logging.basicConfig(handlers=[handler], level=library_level, force=True)
