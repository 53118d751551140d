"""One thread for work that would hold up the event loop.

However many clients ask, sampling then keeps its share of the interpreter, and only one thread's
heap grows. asyncio's own pool stays free for name lookups, which can hang.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from throttlewatch.runtime.loops import UNTIL_WOKEN, Supervisor

T = TypeVar("T")


class Worker:
    """Runs functions one after another on the `worker` loop."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._jobs: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._loop = supervisor.thread("worker", retry=0.0)
        self._loop.start(self._step)

    def run(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        future: Future[T] = Future()
        self._jobs.append((work, future))
        self._loop.wake()
        return asyncio.wrap_future(future)

    def _step(self) -> float:
        if not self._jobs:
            return UNTIL_WOKEN
        work, future = self._jobs.popleft()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)
                raise
        return 0.0
