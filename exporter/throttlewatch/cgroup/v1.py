"""cgroup v1, with PSI from the unified mount of a hybrid system."""

import re

from throttlewatch.cgroup import parse
from throttlewatch.cgroup.discovery import ControllerPaths
from throttlewatch.cgroup.files import Files
from throttlewatch.cgroup.mounts import Mounts
from throttlewatch.cgroup.readings import Cgroup, CpuCounters, CpuSettings, CpuWaits, Memory
from throttlewatch.cgroup.slowfiles import SlowFiles

# A shortcut for the hottest parser. Anything else takes the general way.
_USUAL_STAT = re.compile(
    rb"nr_periods (\d{1,10})\nnr_throttled (\d{1,10})\nthrottled_time (\d{1,19})\n"
)


class V1:
    """Knows the files of cgroup v1."""

    def __init__(self, mounts: Mounts, files: Files) -> None:
        self._cpu = mounts.cpu
        self._cpuacct = ControllerPaths(mounts.cpuacct, files)
        self._memory = ControllerPaths(mounts.memory, files)
        # One for each thread.
        self._traced_pressure = ControllerPaths(mounts.unified, files)
        self._cpu_pressure = ControllerPaths(mounts.unified, files)
        self._memory_pressure = ControllerPaths(mounts.unified, files)

    @staticmethod
    def counters(cpu_stat: bytes) -> CpuCounters:
        if usual := _USUAL_STAT.match(cpu_stat):
            periods, throttled, held = usual.groups()
            return CpuCounters(int(periods), int(throttled), int(held) / 1e9)
        return CpuCounters(*parse.throttling(parse.keyed(cpu_stat)))

    def usage_file(self, cgroup: Cgroup) -> str | None:
        directory = self._cpuacct.find(cgroup.path, cgroup.place)
        return directory and f"{directory}/cpuacct.usage"

    def pressure_file(self, cgroup: Cgroup) -> str | None:
        directory = self._traced_pressure.find(cgroup.path, cgroup.place)
        return directory and f"{directory}/cpu.pressure"

    def settings(self, files: SlowFiles) -> CpuSettings:
        directory = self._cpu + files.cgroup.path
        quota = files.leading(directory, "cpu.cfs_quota_us", parse.cfs_quota)
        period = files.seldom(directory, "cpu.cfs_period_us", parse.positive)
        shares = files.seldom(directory, "cpu.shares", parse.number)
        if quota is None or period is None:
            return CpuSettings(shares=shares)
        if quota < 0:
            return CpuSettings(period_seconds=period / 1e6, shares=shares)
        burst = files.seldom(directory, "cpu.cfs_burst_us", parse.number)
        burst_seconds = None if burst is None else burst / 1e6
        return CpuSettings(quota / 1e6, period / 1e6, burst_seconds, shares=shares)

    def waits(self, files: SlowFiles) -> CpuWaits:
        held = files.detail(self._cpu + files.cgroup.path, "cpu.stat.local", parse.held_seconds)
        unified = files.directory_in(self._cpu_pressure)
        return CpuWaits(held, *files.detail(unified, "cpu.pressure", parse.pressure) or ())

    def memory(self, files: SlowFiles) -> Memory:
        directory = files.directory_in(self._memory)
        unified = files.directory_in(self._memory_pressure)
        usage = files.usage(directory, "memory.usage_in_bytes")
        some, full = files.detail(unified, "memory.pressure", parse.pressure) or (None, None)
        maximum = files.often(directory, "memory.limit_in_bytes", parse.memory_max)
        limit, unlimited = maximum or (None, False)
        inactive = files.often(directory, "memory.stat", _inactive_file)
        return Memory(
            usage_bytes=usage,
            working_set_bytes=parse.working_set(usage, inactive),
            limit_bytes=limit,
            oom_incidents=files.detail(directory, "memory.oom_control", _oom_kills),
            pressure_some_seconds=some,
            pressure_full_seconds=full,
            unlimited=unlimited,
        )


def _inactive_file(data: bytes) -> int:
    return parse.stat_line(data, b"total_inactive_file")


def _oom_kills(data: bytes) -> int | None:
    return parse.optional_field(parse.keyed(data), b"oom_kill")
