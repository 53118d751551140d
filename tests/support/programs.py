"""Finding, starting and waiting for real programs."""

import contextlib
import os
import secrets
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLS = Path(os.environ.get("TOOLS_DIR") or Path.home() / ".cache/throttlewatch/tools")
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def need(program):
    search = os.pathsep.join([str(TOOLS / "bin"), os.environ.get("PATH", ""), "/usr/sbin"])
    return shutil.which(program, path=search) or pytest.skip(
        f"{program} is not installed; .ci/install installs it"
    )


def free_port():
    """Below the kernel's own range, from which any connection could take it before we listen."""
    while True:
        port = 10_000 + secrets.randbelow(20_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def get(url, headers=None, data=None):
    """Return the status, the headers and the body."""
    try:
        with _DIRECT.open(urllib.request.Request(url, data, headers or {}), timeout=20) as reply:
            return reply.status, reply.headers, reply.read()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.headers, error.read()


def eventually(check, seconds=50, every=None):
    """Return the first true result. A refused connection or a missing key is a "not yet".

    The deadline suits a busy machine, and is under the minute after which the daemon repeats
    much of its work anyway. Checks cost CPU, so a long wait makes them rarer.
    """
    started = time.monotonic()
    while True:
        try:
            if outcome := check():
                return outcome
        except (OSError, LookupError) as error:
            outcome = error
        if (waited := time.monotonic() - started) > seconds:
            raise AssertionError(f"not within {seconds} s; last outcome: {outcome!r}")
        time.sleep(every or min(1, 0.1 + waited / 10))


class Program:
    """A server process with its output in a file."""

    def __init__(self, command, log, env=None):
        self.command = [str(part) for part in command]
        self.log = Path(log)
        self.env = env
        self.process = None

    def ready(self):
        return True

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.env
            )
        try:
            eventually(lambda: self.process.poll() is not None or self.ready(), 90, every=0.1)
            assert self.process.poll() is None, self.log.read_text()[-3000:]
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        self.process.terminate()
        return self.process.wait(20)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
