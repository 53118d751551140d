"""cgroup v1, with pressure from the unified mount of a hybrid system."""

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
    def __init__(self, mounts: Mounts, files: Files) -> None:
        self._cpu = mounts.cpu
        self._cpuacct = ControllerPaths(mounts.cpuacct, files)
        self._memory = ControllerPaths(mounts.memory, files)
        # CPU and memory are read by different threads.
        self._cpu_pressure = ControllerPaths(mounts.unified, files)
        self._memory_pressure = ControllerPaths(mounts.unified, files)

    @staticmethod
    def counters(cpu_stat: bytes) -> CpuCounters:
        if usual := _USUAL_STAT.match(cpu_stat):
            periods, throttled, held = usual.groups()
            return tuple.__new__(CpuCounters, (int(periods), int(throttled), int(held) / 1e9, None))
        return CpuCounters(*parse.throttling(parse.keyed(cpu_stat)))

    def usage_file(self, cgroup: Cgroup) -> str | None:
        directory = self._cpuacct.find(cgroup.path, cgroup.place)
        return directory and f"{directory}/cpuacct.usage"

    def settings(self, shelf: SlowFiles) -> CpuSettings:
        directory = self._cpu + shelf.cgroup.path
        quota = shelf.leading(directory, "cpu.cfs_quota_us", parse.cfs_quota)
        period = shelf.seldom(directory, "cpu.cfs_period_us", parse.positive)
        shares = shelf.seldom(directory, "cpu.shares", parse.number)
        if quota is None or period is None:
            return CpuSettings(shares=shares)
        if quota < 0:
            return CpuSettings(period_seconds=period / 1e6, shares=shares)
        burst = shelf.seldom(directory, "cpu.cfs_burst_us", parse.number)
        burst_seconds = None if burst is None else burst / 1e6
        return CpuSettings(quota / 1e6, period / 1e6, burst_seconds, shares=shares)

    def waits(self, shelf: SlowFiles) -> CpuWaits:
        held = shelf.detail(self._cpu + shelf.cgroup.path, "cpu.stat.local", parse.held_seconds)
        unified = shelf.twin(self._cpu_pressure)
        return CpuWaits(held, *shelf.detail(unified, "cpu.pressure", parse.pressure) or ())

    def memory(self, shelf: SlowFiles) -> Memory:
        directory, unified = shelf.twin(self._memory), shelf.twin(self._memory_pressure)
        usage = shelf.often(directory, "memory.usage_in_bytes", parse.number)
        some, full = shelf.detail(unified, "memory.pressure", parse.pressure) or (None, None)
        limit = shelf.often(directory, "memory.limit_in_bytes", parse.memory_max) or (None, False)
        return Memory(
            usage,
            parse.working_set(usage, shelf.often(directory, "memory.stat", _inactive_file)),
            limit[0],
            oom_incidents=shelf.detail(directory, "memory.oom_control", _oom_kills),
            pressure_some_seconds=some,
            pressure_full_seconds=full,
            unlimited=limit[1],
        )


def _inactive_file(data: bytes) -> int:
    return parse.stat_line(data, b"total_inactive_file")


def _oom_kills(data: bytes) -> int | None:
    return parse.optional_field(parse.keyed(data), b"oom_kill")
