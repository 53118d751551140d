"""Single modules of the `kubernetes` package, without the 17 MiB that importing it takes.

Its `__init__` files import every part of it, with pydantic and requests. The modules that we use
need none of that.
"""

import functools
import importlib
import importlib.util
import sys
import threading
from types import ModuleType
from typing import Any

_PACKAGE = "kubernetes"
_SKIPPED = ("", ".utils", ".aio", ".aio.client", ".aio.utils")
_lock = threading.Lock()


@functools.cache
def load(name: str) -> Any:
    """`name` is below the package. sys.modules is left as it was, for whoever imports it whole."""
    with _lock:
        if _PACKAGE in sys.modules:
            return importlib.import_module(f"{_PACKAGE}.{name}")
        try:
            for package in _SKIPPED:
                sys.modules[_PACKAGE + package] = _empty(_PACKAGE + package)
            return importlib.import_module(f"{_PACKAGE}.{name}")
        finally:
            for loaded in [each for each in [*sys.modules] if each.partition(".")[0] == _PACKAGE]:
                del sys.modules[loaded]


def _empty(package: str) -> ModuleType:
    spec = importlib.util.find_spec(package)
    if spec is None:
        raise ModuleNotFoundError(f"No module named {package!r}")
    return importlib.util.module_from_spec(spec)
