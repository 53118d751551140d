"""Runs the daemon with faults that a test turns on by writing a file named after a loop.

`raise` fails each pass and `hang` blocks it. `path:TEXT` makes one function of the loop's real work
raise, and only for the cgroup whose path holds TEXT.
"""

import asyncio
import sys
import threading
import time
from pathlib import Path

from throttlewatch.cgroup.tracer import _Target
from throttlewatch.cgroup.v2 import V2
from throttlewatch.cli.main import main
from throttlewatch.monitor import candidates, fitting, monitor
from throttlewatch.runtime.loops import TaskLoop, ThreadLoop

FOLDER = Path(sys.argv.pop(1))
LONG_AGO = -1000  # spares the test the minutes that a loop is given


def fault(name):
    try:
        return (FOLDER / name).read_text()
    except FileNotFoundError:
        return ""


def before_pass(loop):
    """Return whether to hang."""
    if fault(loop.name) == "raise":
        raise RuntimeError("sabotage")
    if fault(loop.name) == "hang":
        loop.beat(LONG_AGO)
    return fault(loop.name) == "hang"


def keep_waking(loop, wake):
    def run():
        while not time.sleep(0.2):
            if fault(loop.name) in ("raise", "hang") or loop.health().failing:
                wake()

    threading.Thread(target=run, daemon=True).start()


def start_thread(loop, step, start=ThreadLoop.start, **more):
    def sabotaged():
        while before_pass(loop):
            time.sleep(0.05)
        return step()

    start(loop, sabotaged, **more)
    keep_waking(loop, loop.wake)


def start_task(loop, step, start=TaskLoop.start):
    async def sabotaged():
        while before_pass(loop):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return await step()

    start(loop, sabotaged)
    event_loop = asyncio.get_running_loop()
    keep_waking(loop, lambda: event_loop.call_soon_threadsafe(loop.wake))


def fail_for_one(loop, owner, name, path_of):
    real = getattr(owner, name)

    def sabotaged(*arguments):
        kind, _, text = fault(loop).partition(":")
        if kind == "path" and text in path_of(*arguments):
            raise RuntimeError("sabotage")
        return real(*arguments)

    setattr(owner, name, sabotaged)


ThreadLoop.start, TaskLoop.start = start_thread, start_task
fail_for_one("limits", V2, "settings", lambda _, files: files.cgroup.path)
fail_for_one("memory", V2, "memory", lambda _, files: files.cgroup.path)
fail_for_one("tracer", _Target, "read", lambda target, _: target.path)
fail_for_one("alerts", monitor, "diagnosed", lambda pod, *_: pod.uid)
fail_for_one("alerts", candidates, "hit_limits", lambda pod, *_: pod.uid)
# Only a trace reaches this function; the test gives the victim a limit of its own.
fail_for_one(
    "profiles", fitting, "build_profile", lambda _, subject, *__: f"quota={subject.quota_seconds}"
)
main()
