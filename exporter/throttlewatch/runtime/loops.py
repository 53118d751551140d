"""Every thread and task of the daemon runs here, with a heartbeat and a count of its failures.

A loop calls its step again and again. The step returns the seconds to pause before the next call.
An exception is counted and logged, and the loop goes on.
"""

import asyncio
import contextlib
import math
import threading
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import structlog

from throttlewatch.errors import UserError

UNTIL_WOKEN = math.inf
PATIENCE_SECONDS = 120.0
_RETRY_SECONDS = 5.0

log = structlog.get_logger()


class LoopHealth(NamedTuple):
    """The state of a loop at one moment."""

    name: str
    failures: int
    failing: bool  # since its last success
    overdue_seconds: float  # of its heartbeat
    success_age_seconds: float  # since its last pass without a failure
    pass_seconds: float  # how long that pass took
    unhealthy: bool  # a restart of the daemon is called for


class Loop:
    """The heartbeat and the failures of one piece of repeated work."""

    def __init__(
        self,
        name: str,
        *,
        retry: float = _RETRY_SECONDS,
        patience: float = PATIENCE_SECONDS,
        must_succeed_within: float = math.inf,
    ) -> None:
        """It is unhealthy once its heartbeat is overdue by `patience`."""
        self.name = name
        self._retry = retry
        self._patience = patience
        self._must_succeed_within = must_succeed_within
        self._failures = 0
        self._failing = False
        self._whole_pass = True
        self._beat_due = self._succeeded_at = self._started_at = time.monotonic()
        self._pass_seconds = 0.0

    def beat(self, next_in: float = 0.0) -> None:
        """For a long pass: it is alive, and will say so again within `next_in` seconds."""
        self._beat_due = time.monotonic() + next_in

    def failed(self, error: BaseException, **context: object) -> None:
        """For a pass that goes on after a part of it failed. The pass is no success."""
        self._failures += 1
        self._whole_pass, self._failing = False, True
        if self._failures.bit_count() == 1:  # the 1st, 2nd, 4th, 8th ...
            cause = {"cause": str(error)} if isinstance(error, UserError) else {"exc_info": error}
            log.error("a loop failed", loop=self.name, failures=self._failures, **context, **cause)

    def skip_pass(self) -> None:
        """This call of the step was only an errand, and does not count as a success."""
        self._whole_pass = False

    def health(self) -> LoopHealth:
        now = time.monotonic()
        overdue, age = max(0.0, now - self._beat_due), now - self._succeeded_at
        unhealthy = overdue > self._patience or age > self._must_succeed_within
        return LoopHealth(
            self.name, self._failures, self._failing, overdue, age, self._pass_seconds, unhealthy
        )

    def _begin_pass(self) -> None:
        self._beat_due = self._started_at = time.monotonic()
        self._whole_pass = True

    def _end_pass(self, pause: float) -> None:
        now = time.monotonic()
        if self._whole_pass:
            self._succeeded_at, self._pass_seconds = now, now - self._started_at
            self._failing = False
        self._beat_due = now + pause


class ThreadLoop(Loop):
    """A loop on a thread of its own, for work that can block."""

    def __init__(self, name: str, **limits: float) -> None:
        super().__init__(name, **limits)
        self._stopped = False
        self._asleep = threading.Lock()  # far cheaper to wait on than an Event
        self._asleep.acquire()

    def start(
        self,
        step: Callable[[], float],
        finish: Callable[[], None] | None = None,
        sleeps_through: float = 0.0,
    ) -> None:
        """`finish` runs on the same thread, after the last pass.

        `wake` does not end a pause shorter than `sleeps_through`, which makes it a quarter cheaper.
        """
        self._thread = threading.Thread(
            target=self._run, args=(step, finish, sleeps_through), name=self.name, daemon=True
        )
        self._thread.start()

    def wake(self) -> None:
        with contextlib.suppress(RuntimeError):  # it has been woken already
            self._asleep.release()

    def stop(self) -> None:
        self._stopped = True
        self.wake()

    def join(self) -> None:
        self._thread.join(1.0)  # a read that hangs must not hold up the exit

    def _run(
        self, step: Callable[[], float], finish: Callable[[], None] | None, sleeps_through: float
    ) -> None:
        while not self._stopped:
            self._begin_pass()
            try:
                pause = max(0.0, step())
            except BaseException as error:  # even SystemExit would only end this thread, unseen
                self.failed(error)
                pause = self._retry
            self._end_pass(pause)
            if pause < sleeps_through:
                time.sleep(pause)
            else:
                self._asleep.acquire(timeout=-1 if pause == UNTIL_WOKEN else pause)
        if finish:
            finish()


class TaskLoop(Loop):
    """A loop on the event loop."""

    held_until: asyncio.Event | None = None

    def start(self, step: Callable[[], Awaitable[float]]) -> None:
        self._woken = asyncio.Event()
        self.task = asyncio.create_task(self._run(step), name=self.name)

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self.task.cancel()

    async def _run(self, step: Callable[[], Awaitable[float]]) -> None:
        if self.held_until:
            await self.held_until.wait()
        while True:
            self._begin_pass()
            self._woken.clear()
            try:
                pause = await step()
            except (Exception, asyncio.CancelledError) as error:
                if self.task.cancelling():
                    raise
                self.failed(error)
                pause = self._retry
            self._end_pass(pause)
            await asyncio.sleep(0)  # a step that never waits must not starve the others
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if pause == UNTIL_WOKEN else pause):
                    await self._woken.wait()


class Supervisor:
    """Makes the loops of one process, reports their health, and stops them on exit."""

    def __init__(self) -> None:
        self._loops: list[ThreadLoop | TaskLoop] = []
        self._released: asyncio.Event | None = None

    def thread(self, name: str, **limits: float) -> ThreadLoop:
        self._loops.append(loop := ThreadLoop(name, **limits))
        return loop

    def task(self, name: str, **limits: float) -> TaskLoop:
        self._loops.append(loop := TaskLoop(name, **limits))
        loop.held_until = self._released
        return loop

    def hold_tasks(self) -> Callable[[], None]:
        """Tasks made from now on take no step until the returned function is called."""
        self._released = asyncio.Event()
        return self._released.set

    def health(self) -> list[LoopHealth]:
        return [loop.health() for loop in self._loops]

    async def stop_tasks(self) -> None:
        tasks = [loop for loop in self._loops if isinstance(loop, TaskLoop)]
        for loop in tasks:
            loop.stop()
        await asyncio.gather(*(loop.task for loop in tasks), return_exceptions=True)

    async def __aenter__(self) -> "Supervisor":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop_tasks()
        for loop in self._loops:
            loop.stop()
