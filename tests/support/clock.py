"""Spares a test the minute for which the daemon must see a difference before it calls it drift."""

import os
import signal
import time
from pathlib import Path

from tests.support.programs import eventually


def with_jumping_clock():
    """The environment for a daemon."""
    paths = str(Path(__file__).with_name("jumping_clock")), os.environ.get("PYTHONPATH")
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def jump_until(check, *daemons, wall_clock_too=True):
    """A jump counts only once the difference has been noticed, so it can take several."""

    def jumped():
        time.sleep(0.7)
        if check():
            return True
        for daemon in daemons:
            daemon.process.send_signal(signal.SIGUSR1 if wall_clock_too else signal.SIGUSR2)
        return False

    eventually(jumped)
