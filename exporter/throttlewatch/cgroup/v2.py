"""cgroup v2: Documentation/admin-guide/cgroup-v2.rst in the kernel's source."""

import re

from throttlewatch.cgroup import parse
from throttlewatch.cgroup.mounts import Mounts
from throttlewatch.cgroup.readings import Cgroup, CpuCounters, CpuSettings, CpuWaits, Memory
from throttlewatch.cgroup.slowfiles import SlowFiles

# A shortcut for the hottest parser. Anything else takes the general way.
_USUAL_STAT = re.compile(
    rb"usage_usec (\d{1,19})\n(?:[a-z_.]+_usec \d+\n){2,4}"
    rb"nr_periods (\d{1,10})\nnr_throttled (\d{1,10})\nthrottled_usec (\d{1,19})\n"
)


class V2:
    """Knows the files of cgroup v2."""

    def __init__(self, mounts: Mounts) -> None:
        self._root = mounts.cpu

    @staticmethod
    def counters(cpu_stat: bytes) -> CpuCounters:
        if usual := _USUAL_STAT.match(cpu_stat):
            used, periods, throttled, held = map(int, usual.groups())
            return CpuCounters(periods, throttled, held / 1e6, used / 1e6)
        fields = parse.keyed(cpu_stat)
        usage = parse.field(fields, b"usage_usec") / 1e6
        if b"nr_periods" not in fields:
            return CpuCounters(usage_seconds=usage, controller_off=True)
        return CpuCounters(*parse.throttling(fields), usage)

    def usage_file(self, cgroup: Cgroup) -> str | None:
        return None  # usage is in cpu.stat

    def pressure_file(self, cgroup: Cgroup) -> str | None:
        return f"{self._root}{cgroup.path}/cpu.pressure"

    def settings(self, files: SlowFiles) -> CpuSettings:
        directory = self._root + files.cgroup.path
        quota, period = files.leading(directory, "cpu.max", parse.cpu_max) or (None, None)
        burst = files.seldom(directory, "cpu.max.burst", parse.number) if quota else None
        weight = files.seldom(directory, "cpu.weight", parse.number)
        place = files.cgroup.place
        guaranteed = place.container_id and place.qos == "Guaranteed"
        cpus = files.seldom(directory, "cpuset.cpus", bytes.strip) if guaranteed else None
        burst_seconds = None if burst is None else burst / 1e6
        return CpuSettings(quota, period, burst_seconds, weight, has_cpuset=bool(cpus))

    def waits(self, files: SlowFiles) -> CpuWaits:
        directory = self._root + files.cgroup.path
        held = files.detail(directory, "cpu.stat.local", parse.held_seconds)
        return CpuWaits(held, *files.detail(directory, "cpu.pressure", parse.pressure) or ())

    def memory(self, files: SlowFiles) -> Memory:
        directory = self._root + files.cgroup.path
        limit, unlimited = files.leading(directory, "memory.max", parse.memory_max) or (None, False)
        usage = files.usage(directory, "memory.current")
        events = files.often(directory, "memory.events", _events)
        oom_incidents, high_events = events or (None, None)
        some, full = files.detail(directory, "memory.pressure", parse.pressure) or (None, None)
        inactive = files.often(directory, "memory.stat", _inactive_file)
        return Memory(
            usage_bytes=usage,
            working_set_bytes=parse.working_set(usage, inactive),
            limit_bytes=limit,
            high_bytes=files.seldom(directory, "memory.high", parse.byte_limit),
            min_bytes=files.seldom(directory, "memory.min", parse.byte_limit),
            low_bytes=files.seldom(directory, "memory.low", parse.byte_limit),
            oom_incidents=oom_incidents,
            high_events=high_events,
            pressure_some_seconds=some,
            pressure_full_seconds=full,
            unlimited=unlimited,
        )


def _inactive_file(data: bytes) -> int:
    return parse.stat_line(data, b"inactive_file")


def _events(data: bytes) -> tuple[int | None, int | None]:
    """Return OOM incidents and memory.high events. `oom_kill` counts processes, not incidents."""
    fields = parse.keyed(data)
    kills = parse.optional_field(fields, b"oom_kill")
    group_kills = parse.optional_field(fields, b"oom_group_kill")
    if not group_kills and kills:
        # Without group kills (Linux 5.17+), the nearest count is how often the limit was hit.
        kills = min(kills, parse.optional_field(fields, b"oom") or kills)
    return group_kills or kills, parse.optional_field(fields, b"high")
