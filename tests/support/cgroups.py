"""Real cgroups with real load, in a folder of our own that looks like a node's cgroup root."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.pods import container_path, link_log, pod_path
from tests.support.trees import keyed
from throttlewatch.cgroup.mounts import find_mounts
from throttlewatch.demo.sandbox import Sandbox
from throttlewatch.errors import UserError

_LOAD = """
import os, sys, time
work, every = map(float, sys.argv[1:])
parent = os.getppid()
print(flush=True)
sys.stdin.read()
due = time.monotonic()
while os.getppid() == parent:
    until = time.thread_time() + work
    while time.thread_time() < until:
        pass
    due += every
    time.sleep(max(0, due - time.monotonic()))
"""
SATURATED = (0.5, 0)


def run_ahead_of_other_programs(cgroup):
    """On a busy machine loads wait for a CPU, which lowers ratios and the confidence of advice."""
    for name, usual in ("cpu.shares", 1024), ("cpu.weight", 100):
        if Path(cgroup, name).exists():
            Path(cgroup, name).write_text(str(100 * usual))


class RealNode:
    def __init__(self, directory):
        self.links = directory / "links"
        self.root = directory / "cgroup"
        self._processes = []

    def __enter__(self):
        try:
            self.sandbox = Sandbox(find_mounts("/sys/fs/cgroup"), Sandbox.unique_name("test"))
        except UserError as error:
            pytest.skip(str(error))
        try:
            self.sandbox.create("/kubepods")
        except OSError as error:
            self.sandbox.remove()
            pytest.skip(f"cannot create cgroups ({error.strerror}); run as root")
        self.links.mkdir(parents=True)
        mounts = self.sandbox.mounts
        if mounts.version == 2:
            self.root = Path(mounts.cpu)
        else:
            self.root.mkdir()
            for controller in ("cpu", "cpuacct", "unified"):
                if target := getattr(mounts, controller):
                    (self.root / controller).symlink_to(target)
        self.options = ("--path.cgroup", self.root, "--path.container-logs", self.links)
        return self

    def __exit__(self, *_):
        self.sandbox.remove()
        for process in self._processes:
            process.kill()
            process.wait()

    def container(self, pod, millicores, load=None, name="app", run=0, pod_millicores=None):
        """`load` is seconds of CPU work, and the seconds from one start of it to the next."""
        path = container_path(pod, name, run)
        link_log(self.links, pod, name, run)
        self.sandbox.create(path)
        if pod_millicores:
            self.sandbox.limit(pod_path(pod), pod_millicores)
        self.sandbox.limit(path, millicores)
        if load:
            self.load(path, load)
        return path

    def load(self, path, load):
        command = [sys.executable, "-S", "-c", _LOAD, *map(str, load)]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._processes.append(process)
        process.stdout.readline()  # the interpreter's start is not part of the load
        process.stdout.close()
        self.sandbox.join(path, process.pid)
        process.stdin.close()
        return process

    def usage_seconds(self, path):
        if self.sandbox.mounts.version == 2:
            return self.cpu_stat(path)["usage_usec"] / 1e6
        return int(Path(self.sandbox.mounts.cpuacct + path, "cpuacct.usage").read_text()) / 1e9

    def cpu_stat(self, path):
        return keyed(Path(self.sandbox.mounts.cpu + path, "cpu.stat").read_text())
