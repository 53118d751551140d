"""Turns signals into the end of one task, so that what follows it always runs."""

import asyncio
import contextlib
import signal
from collections.abc import Callable, Iterator
from typing import Any

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


@contextlib.contextmanager
def cancelled_by_signals(
    task: asyncio.Task[Any], say: Callable[[str], None]
) -> Iterator[list[int]]:
    """Gives the signals that came. Ctrl-Z is refused: it would keep the pod resized."""
    loop = asyncio.get_running_loop()
    received: list[int] = []

    def end(number: int) -> None:
        received.append(number)
        if not task.cancel():
            say("Putting the pod back first.")

    for number in _ENDING:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # under nohup
            loop.add_signal_handler(number, end, number)
    loop.add_signal_handler(signal.SIGTSTP, say, "A trial cannot be suspended. Ctrl-C ends it.")
    try:
        yield received
    finally:
        for number in (*_ENDING, signal.SIGTSTP):
            loop.remove_signal_handler(number)
