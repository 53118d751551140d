"""CPU priority, for what has to be on time while other tests run."""

import contextlib
import os

HIGH_PRIORITY = -10


@contextlib.contextmanager
def high_priority():
    """For what is started meanwhile. A daemon that samples late gives no confident advice."""
    usual = os.getpriority(os.PRIO_PROCESS, 0)
    with contextlib.suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, 0, HIGH_PRIORITY)
    try:
        yield
    finally:
        os.setpriority(os.PRIO_PROCESS, 0, usual)
