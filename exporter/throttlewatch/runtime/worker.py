"""One thread for work that would hold up the event loop.

However many clients ask, sampling then keeps its share of the interpreter, and only one thread's
heap grows. asyncio's own pool stays free for name lookups, which can hang.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_WORKER = ThreadPoolExecutor(1, "worker")


def off_the_loop(work: Callable[[], T]) -> "asyncio.Future[T]":
    return asyncio.get_running_loop().run_in_executor(_WORKER, work)
