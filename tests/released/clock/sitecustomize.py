"""With this folder on PYTHONPATH, SIGUSR1 puts a Python program's clocks 61 seconds ahead."""

import signal
import time

_ahead = 0.0
_monotonic, _time = time.monotonic, time.time


def _jump(*_):
    global _ahead
    _ahead += 61


time.monotonic = lambda: _monotonic() + _ahead
time.time = lambda: _time() + _ahead
signal.signal(signal.SIGUSR1, _jump)
