"""cgroup v1, with pressure from the unified mount of a hybrid system."""

from throttlewatch.cgroup import parse
from throttlewatch.cgroup.discovery import Twins
from throttlewatch.cgroup.files import Files
from throttlewatch.cgroup.mounts import Mounts
from throttlewatch.cgroup.readings import Cgroup, CpuCounters, CpuSettings, CpuWaits, Memory


class V1:
    def __init__(self, mounts: Mounts, files: Files) -> None:
        self._cpu = mounts.cpu
        self._read = files.read
        self._cpuacct = Twins(mounts.cpuacct, files)
        self._memory = Twins(mounts.memory, files)
        # CPU and memory are read by different threads.
        self._cpu_pressure = Twins(mounts.unified, files)
        self._memory_pressure = Twins(mounts.unified, files)

    @staticmethod
    def counters(cpu_stat: bytes) -> CpuCounters:
        return CpuCounters(*parse.throttling(parse.keyed(cpu_stat)))

    def usage_file(self, cgroup: Cgroup) -> str | None:
        directory = self._cpuacct.find(cgroup.path, cgroup.place)
        return directory and f"{directory}/cpuacct.usage"

    def settings(self, cgroup: Cgroup) -> CpuSettings:
        directory = self._cpu + cgroup.path
        shares = self._read(directory, "cpu.shares", parse.number)
        quota = self._read(directory, "cpu.cfs_quota_us", parse.cfs_quota)
        period = self._read(directory, "cpu.cfs_period_us", parse.positive)
        if quota is None or period is None:
            return CpuSettings(shares=shares)
        if quota < 0:
            return CpuSettings(period_seconds=period / 1e6, shares=shares)
        burst = self._read(directory, "cpu.cfs_burst_us", parse.number)
        burst_seconds = None if burst is None else burst / 1e6
        return CpuSettings(quota / 1e6, period / 1e6, burst_seconds, shares=shares)

    def waits(self, cgroup: Cgroup) -> CpuWaits:
        held = self._read(self._cpu + cgroup.path, "cpu.stat.local", parse.held_seconds)
        unified = self._cpu_pressure.find(cgroup.path, cgroup.place)
        return CpuWaits(held, *self._read(unified, "cpu.pressure", parse.pressure) or ())

    def memory(self, cgroup: Cgroup) -> Memory:
        directory, read = self._memory.find(cgroup.path, cgroup.place), self._read
        unified = self._memory_pressure.find(cgroup.path, cgroup.place)
        usage = read(directory, "memory.usage_in_bytes", parse.number)
        some, full = read(unified, "memory.pressure", parse.pressure) or (None, None)
        limit, unlimited = read(directory, "memory.limit_in_bytes", parse.memory_max) or (
            None,
            False,
        )
        return Memory(
            usage,
            parse.working_set(usage, read(directory, "memory.stat", _inactive_file)),
            limit,
            oom_incidents=read(directory, "memory.oom_control", _oom_kills),
            pressure_some_seconds=some,
            pressure_full_seconds=full,
            unlimited=unlimited,
        )


def _inactive_file(data: bytes) -> int:
    return parse.stat_line(data, b"total_inactive_file")


def _oom_kills(data: bytes) -> int | None:
    return parse.optional_field(parse.keyed(data), b"oom_kill")
