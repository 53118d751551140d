"""Cgroups of our own, laid out as a kubelet does. The only code that writes to a cgroup."""

import contextlib
import os
import secrets
import signal
import time

from throttlewatch.cgroup.mounts import Mounts
from throttlewatch.resources.expected import linear_weight, shares


class Sandbox:
    """One uniquely named folder in each controller that measuring CPU needs."""

    def __init__(self, root: Mounts, name: str) -> None:
        self.name = name
        # On v1 the memory controller is left alone: its limits belong to whoever started us.
        self.mounts = root.below(name)._replace(memory=None)
        self._tops = sorted(
            filter(None, {self.mounts.cpu, self.mounts.cpuacct, self.mounts.unified})
        )

    @staticmethod
    def unique_name(purpose: str) -> str:
        return f"throttlewatch-{purpose}-{os.getpid()}-{secrets.token_hex(4)}"

    def create(self, path: str) -> None:
        """Raises OSError without the right to, or where the cpu controller is not handed down."""
        for top in self._tops:
            directory = top
            for part in ("", *filter(None, path.split("/"))):
                if part and self.mounts.version == 2:
                    _write(f"{directory}/cgroup.subtree_control", "+cpu")
                directory = os.path.join(directory, part)
                with contextlib.suppress(FileExistsError):
                    os.mkdir(directory)

    def limit(self, path: str, millicores: int | None, period_us: int = 100_000) -> None:
        quota = None if millicores is None else max(1000, millicores * period_us // 1000)
        directory = self.mounts.cpu + path
        if self.mounts.version == 2:
            _write(f"{directory}/cpu.max", f"{quota or 'max'} {period_us}")
        else:
            _write(f"{directory}/cpu.cfs_period_us", str(period_us))
            _write(f"{directory}/cpu.cfs_quota_us", str(quota or -1))

    def request(self, path: str, millicores: int) -> None:
        """As the kubelet does, or the cgroup would have drifted from its pod's spec."""
        directory, wanted = self.mounts.cpu + path, shares(millicores)
        if self.mounts.version == 2:
            _write(f"{directory}/cpu.weight", str(linear_weight(wanted)))
        else:
            _write(f"{directory}/cpu.shares", str(wanted))

    def join(self, path: str, pid: int) -> None:
        for top in self._tops:
            _write(f"{top}{path}/cgroup.procs", str(pid))

    def remove(self, path: str = "") -> None:
        """End the processes in these cgroups, all of them ours, and remove the cgroups."""
        for top in self._tops:
            for directory, _, _ in os.walk(top + path, topdown=False):
                deadline = time.monotonic() + 5
                while not _remove(directory) and time.monotonic() < deadline:
                    time.sleep(0.02)

    def remove_if_empty(self) -> None:
        for top in self._tops:
            for directory, _, _ in os.walk(top, topdown=False):
                with contextlib.suppress(OSError):
                    os.rmdir(directory)


def _remove(directory: str) -> bool:
    try:
        with open(f"{directory}/cgroup.procs") as members:
            for pid in filter(None, map(int, members)):  # 0 is a process we cannot see
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        os.rmdir(directory)
    except OSError:
        return not os.path.isdir(directory)
    return True


def _write(path: str, text: str) -> None:
    # Without O_CREAT, a folder that only looks like a cgroup fails here.
    descriptor = os.open(path, os.O_WRONLY)
    try:
        os.write(descriptor, text.encode())
    finally:
        os.close(descriptor)
