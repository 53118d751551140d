"""With this folder on PYTHONPATH, SIGUSR1 puts a Python program's clocks 61 seconds ahead.

SIGUSR2 leaves its wall clock alone.
"""

import signal
import time

_ahead = {"monotonic": 0.0, "wall": 0.0}
_monotonic, _time = time.monotonic, time.time


def _jump(*clocks):
    for clock in clocks:
        _ahead[clock] += 61


time.monotonic = lambda: _monotonic() + _ahead["monotonic"]
time.time = lambda: _time() + _ahead["wall"]
signal.signal(signal.SIGUSR1, lambda *_: _jump("monotonic", "wall"))
signal.signal(signal.SIGUSR2, lambda *_: _jump("monotonic"))
