"""A real kernel with 16 CPUs on a small machine, under QEMU.

Guest time counts instructions, so the host's load hardly changes a trial, and each is cached.
Jobs are measured in thread CPU time and yield to QEMU often, so all CPUs seem to run at once. That
is right for timing under a CPU limit, and says nothing about speed.
"""

import functools
import gzip
import hashlib
import json
import math
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.arrivals import Schedule
from benchmarks.players import PROGRAMS
from tests.support.pods import container_path, id_of, pod_path, uid_of
from tests.support.programs import need

CPUS, KERNEL = 16, "6.12"
CACHE = Path.home() / ".cache/throttlewatch/benchmarks"
_QEMU = (
    *("-cpu", "qemu64,-cx16"),  # under QEMU 7.2 that instruction can end in a kernel fault
    *("-accel", "tcg,thread=single", "-icount", "shift=2,sleep=off", "-smp", str(CPUS)),
    *("-m", "512", "-nodefaults", "-display", "none", "-serial", "file:console", "-no-reboot"),
    *("-initrd", "initrd", "-fw_cfg", "name=opt/trial,file=trial"),
    *("-append", "console=ttyS0 quiet loglevel=1 mitigations=off tsc=reliable idle=halt panic=-1"),
)
_TICKS_PER_LINE = 21  # about a second


class Counters(NamedTuple):
    """One cgroup's cpu.stat, cpu.stat.local and cpu.pressure."""

    usage_seconds: float
    periods: int
    throttled_periods: int
    throttled_seconds: float
    held_seconds: float
    some_seconds: float
    full_seconds: float

    @property
    def throttling(self) -> list[float]:
        return [self.periods, self.throttled_periods, self.throttled_seconds]


class Tick(NamedTuple):
    """One fast sample."""

    time: float
    container: Counters
    pod: Counters


class Trial(NamedTuple):
    """One schedule under one limit. `p99` is None if the work ended in a backlog."""

    millicores: int | None
    burst_millicores: int
    p99: float | None
    ticks: list[Tick]

    @property
    def ratio(self) -> float:
        first, last = self.ticks[0], self.ticks[-1]
        return max(
            (new.throttled_periods - old.throttled_periods) / max(1, new.periods - old.periods)
            for old, new in ((first.container, last.container), (first.pod, last.pod))
        )


@functools.cache
def boot_files() -> tuple[bytes, Path]:
    """The guest's program, and Debian's kernel, which is downloaded once."""
    CACHE.mkdir(parents=True, exist_ok=True)
    kernel = CACHE / f"vmlinuz-{KERNEL}"
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:

        def output(*command: object, given: bytes | None = None) -> bytes:
            words = list(map(str, command))
            return subprocess.check_output(words, cwd=folder, input=given)

        if not kernel.exists():
            pattern = f"^linux-image-{KERNEL}[.].*cloud-amd64-unsigned$"
            found = output(need("apt-cache"), "search", "--names-only", pattern).splitlines()
            if not found:
                raise SystemExit(f"apt knows no package like {pattern}; run apt-get update")
            output("apt-get", "download", found[-1].split()[0].decode())
            files = output("dpkg", "--fsys-tarfile", *Path(folder).glob("*.deb"))
            draft = Path(folder, "kernel")
            draft.write_bytes(output("tar", "xO", "--wildcards", "./boot/vmlinuz*", given=files))
            draft.replace(kernel)
        output(need("gcc"), "-O2", "-static", "-s", "-oinit", PROGRAMS / "guest.c", "-lm")
        return Path(folder, "init").read_bytes(), kernel


def _initramfs(files: dict[str, bytes]) -> bytes:
    """In cpio's "newc" format."""
    archive = b""
    for inode, (name, content) in enumerate((files | {"TRAILER!!!": b""}).items(), 1):
        fields = inode, 0o100755, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0
        header = "070701" + "".join(f"{field:08x}" for field in fields) + name + "\0"
        for part in header.encode(), content:
            archive += part + bytes(-len(part) % 4)
    return archive


def _qemu(folder: str, trial: str) -> list[str]:
    """The command, whose files are put into `folder`."""
    program, kernel = boot_files()
    Path(folder, "initrd").write_bytes(_initramfs({"init": program}))
    Path(folder, "trial").write_text(trial)
    return [need("qemu-system-x86_64"), *_QEMU, "-kernel", str(kernel)]


def _cached(kind: str, trial: str) -> Path:
    program, kernel = boot_files()
    key = hashlib.sha256(repr((_QEMU, trial)).encode() + program + kernel.read_bytes())
    return CACHE / f"{kind}-{key.hexdigest()[:24]}"


@functools.cache
def booted() -> Path:
    """A snapshot from which every trial starts, because a boot costs more than a trial."""
    snapshot = _cached("booted", "")
    if not snapshot.exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            console, command = Path(folder, "console"), [*_qemu(folder, "-"), "-monitor", "stdio"]
            console.touch()
            with subprocess.Popen(
                command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
            ) as qemu:
                while b"ready" not in console.read_bytes():
                    if qemu.poll() is not None:
                        raise RuntimeError(f"the guest did not boot: {console.read_bytes()!r}")
                    time.sleep(0.2)
                qemu.communicate(b'migrate "exec:cat >draft"\nquit\n')
            Path(folder, "draft").replace(snapshot)
    return snapshot


def run(jobs: Schedule, seconds: int, threads: int, millicores: int | None, burst: int) -> Trial:
    burst = min(burst, millicores or 0)  # the kernel allows no more
    trial = f"{seconds} {threads} {millicores or 0} {burst}\n"
    trial += "".join(f"{arrival:.6f} {work:.6f}\n" for arrival, work in jobs)
    cached = _cached("trial", trial)
    if not cached.exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            command = [*_qemu(folder, trial), "-incoming", f"exec:cat ../{booted().name}"]
            subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, check=True)
            output = Path(folder, "console").read_bytes()
            if b"\np99 " not in output:
                raise RuntimeError(f"the guest did not finish: {output[-2000:]!r}")
            Path(folder, "draft").write_bytes(gzip.compress(output))
            Path(folder, "draft").replace(cached)
    rows = [line.split() for line in gzip.decompress(cached.read_bytes()).splitlines()]
    (p99,) = (float(row[1]) for row in rows if row[:1] == [b"p99"])
    ticks = [_tick(list(map(int, row[1:]))) for row in rows if row[:1] == [b"tick"]]
    return Trial(millicores, burst, p99 if math.isfinite(p99) else None, ticks)


def _tick(numbers: list[int]) -> Tick:
    def counters(usage: int, periods: int, throttled: int, *times: int) -> Counters:
        return Counters(usage / 1e6, periods, throttled, *(each / 1e6 for each in times))

    return Tick(numbers[0] / 1e6, counters(*numbers[1:8]), counters(*numbers[8:]))


def write_recording(trial: Trial, name: str, request: int, path: Path) -> None:
    """Format 1, with the one pod shop/`name`. Serial 1 is the pod, and 2 its container."""
    header = {"format": "throttlewatch-recording", "version": 1, "cgroup_version": 2}
    lines: list[dict[str, Any]] = [header | {"kernel": KERNEL}]
    for end in range(0, len(trial.ticks), _TICKS_PER_LINE):
        ticks = trial.ticks[max(0, end + 1 - _TICKS_PER_LINE) : end + 1]
        now, levels = ticks[-1].time, {1: ticks[-1].pod, 2: ticks[-1].container}
        line = {
            "time": now,
            "unix_time": 1.79e9 + now,
            "counters": {n: [*c.throttling, c.usage_seconds] for n, c in levels.items()},
            "waits": {
                n: [c.held_seconds, c.some_seconds, c.full_seconds] for n, c in levels.items()
            },
        }
        lines.append(line | (_fast_samples(ticks) if end else _pod(trial, name, request)))
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def _fast_samples(ticks: list[Tick]) -> dict[str, Any]:
    rows = [[at, own.usage_seconds, *own.throttling, *pod.throttling] for at, own, pod in ticks]
    return {"ticks": {2: rows}, "tick_waits": {2: [tick.container.full_seconds for tick in ticks]}}


def _pod(trial: Trial, name: str, request: int) -> dict[str, Any]:
    quota = trial.millicores and trial.millicores / 1e4
    settings = [quota, 0.1, quota and trial.burst_millicores / 1e4, 100, None]
    desired = [[request, None], [trial.millicores, None]]
    pod = {
        "namespace": "shop",
        "name": name,
        "uid": uid_of(name),
        "cgroup_uid": uid_of(name),
        "workload": ["Deployment", name],
        "containers": [{"name": "app", "desired": desired, "id": id_of(name)}],
        "qos": "Burstable",
    }
    return {
        "found": {1: [pod_path(name), False], 2: [container_path(name), False]},
        "settings": {1: settings, 2: settings},
        "pods": [pod],
        "node": ["node-1", [CPUS * 1000, None], [CPUS * 1000, None], KERNEL],
    }
