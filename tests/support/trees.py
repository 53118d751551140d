"""cgroup trees as plain files: made up, or captured on a real node."""

import contextlib
import json
import shutil
import time

from tests.support.pods import write_atomically
from tests.support.priority import high_priority
from tests.support.programs import ROOT
from tests.support.threads import repeating

FIXTURES = ROOT / "tests/fixtures"
CAPTURES = ("v1-cgroupfs", "v2-systemd", "v2-memqos")


class FakeTree:
    """cgroup v2, for what this machine's kernel cannot be made to show."""

    def __init__(self, root):
        self.root = root
        self.write("", {"cgroup.controllers": "cpu memory\n"})

    def write(self, path, files):
        for name, text in files.items():
            write_atomically(self.root / path.lstrip("/") / name, text)

    def add(self, path, millicores=None, periods=0, throttled=0):
        # Made aside and moved, because the kernel's directories never appear half filled.
        draft = FakeTree(self.root.with_name("draft"))
        draft.limit("new", millicores)
        draft.count("new", periods, throttled)
        target = self.root / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        (draft.root / "new").rename(target)

    def limit(self, path, millicores):
        self.write(path, {"cpu.max": f"{millicores * 100 if millicores else 'max'} 100000\n"})

    def count(self, path, periods, throttled):
        text = (
            f"usage_usec {periods * 10_000}\nuser_usec 0\nsystem_usec 0\nnr_periods {periods}\n"
            f"nr_throttled {throttled}\nthrottled_usec {throttled * 50_000}\n"
        )
        self.write(path, {"cpu.stat": text})

    @contextlib.contextmanager
    def bursting(self, *paths, every=5):
        """Meanwhile, one in `every` periods of these cgroups is throttled."""
        start = [keyed((self.root / p.lstrip("/") / "cpu.stat").read_text()) for p in paths]
        started, written = time.monotonic(), 0

        def count():
            nonlocal written
            # By the clock, or a busy machine would lower the usage and with it the advice.
            if (step := int((time.monotonic() - started) / 0.1)) == written:
                return
            written = step
            for path, at in zip(paths, start, strict=True):
                self.count(path, at["nr_periods"] + step, at["nr_throttled"] + step // every)

        with contextlib.ExitStack() as stack:
            with high_priority():  # a late count looks like a pause in the load
                stack.enter_context(repeating(count, every=0.025))
            yield

    def remove(self, path):
        aside = self.root.with_name("removed")
        (self.root / path.lstrip("/")).rename(aside)
        shutil.rmtree(aside)


class Capture:
    def __init__(self, name, directory):
        self.source = FIXTURES / "captures" / name
        self.pods = self.source / "pods.json"
        self.node = self.source / "node.json"
        self.root = directory / "cgroup"
        self.links = directory / "links"
        self.moments = [json.loads((self.source / f"t{n}.json").read_text()) for n in (0, 1)]
        self.links.mkdir()
        for link, target in json.loads((self.source / "links.json").read_text()).items():
            (self.links / link).symlink_to(target)
        self.show(0)
        self.v1 = (self.root / "cpu,cpuacct").is_dir()
        if self.v1:
            for controller in ("cpu", "cpuacct"):
                (self.root / controller).symlink_to("cpu,cpuacct")

    def show(self, moment):
        for path, files in self.moments[moment]["files"].items():
            for name, text in files.items():
                write_atomically(self.root / path / name, text)

    def file(self, path, name):
        controller = name.partition(".")[0] if self.v1 else ""
        return self.root / controller / path.lstrip("/") / name

    def cpu_stat(self, path):
        return keyed(self.file(path, "cpu.stat").read_text())


def keyed(text):
    return {key: int(value) for key, value in map(str.split, text.splitlines())}
