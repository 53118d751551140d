"""A network namespace with an address that the API server's proxy accepts: it refuses loopback."""

import contextlib
import ctypes
import os
import subprocess

import pytest

from tests.support.programs import need

ADDRESS = "10.77.0.1"
_CLONE_NEWNET = 0x40000000


@contextlib.contextmanager
def private_network():
    """For this thread and the programs that it starts."""
    ip, libc = need("ip"), ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as home:
        if libc.unshare(_CLONE_NEWNET):
            pytest.skip(f"cannot make a network namespace ({os.strerror(ctypes.get_errno())})")
        try:
            subprocess.run([ip, "link", "set", "lo", "up"], check=True)
            subprocess.run([ip, "address", "add", f"{ADDRESS}/32", "dev", "lo"], check=True)
            yield
        finally:
            assert libc.setns(home.fileno(), _CLONE_NEWNET) == 0
