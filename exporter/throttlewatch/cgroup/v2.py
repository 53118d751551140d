"""cgroup v2: Documentation/admin-guide/cgroup-v2.rst in the kernel's source."""

from throttlewatch.cgroup import parse
from throttlewatch.cgroup.files import Files
from throttlewatch.cgroup.mounts import Mounts
from throttlewatch.cgroup.readings import Cgroup, CpuCounters, CpuSettings, CpuWaits, Memory


class V2:
    def __init__(self, mounts: Mounts, files: Files) -> None:
        self._root = mounts.cpu
        self._read = files.read

    @staticmethod
    def counters(cpu_stat: bytes) -> CpuCounters:
        fields = parse.keyed(cpu_stat)
        usage = parse.field(fields, b"usage_usec") / 1e6
        if b"nr_periods" not in fields:  # the cpu controller is off for this cgroup
            return CpuCounters(usage_seconds=usage)
        return CpuCounters(*parse.throttling(fields), usage)

    def usage_file(self, cgroup: Cgroup) -> str | None:
        return None  # usage is in cpu.stat

    def settings(self, cgroup: Cgroup) -> CpuSettings:
        directory = self._root + cgroup.path
        quota, period = self._read(directory, "cpu.max", parse.cpu_max) or (None, None)
        burst = self._read(directory, "cpu.max.burst", parse.number) if quota else None
        weight = self._read(directory, "cpu.weight", parse.number)
        return CpuSettings(quota, period, None if burst is None else burst / 1e6, weight)

    def waits(self, cgroup: Cgroup) -> CpuWaits:
        directory = self._root + cgroup.path
        held = self._read(directory, "cpu.stat.local", parse.held_seconds)
        return CpuWaits(held, *self._read(directory, "cpu.pressure", parse.pressure) or ())

    def memory(self, cgroup: Cgroup) -> Memory:
        directory, read = self._root + cgroup.path, self._read
        usage = read(directory, "memory.current", parse.number)
        oom_incidents, high_events = read(directory, "memory.events", _events) or (None, None)
        limit, unlimited = read(directory, "memory.max", parse.memory_max) or (None, False)
        some, full = read(directory, "memory.pressure", parse.pressure) or (None, None)
        return Memory(
            usage,
            parse.working_set(usage, read(directory, "memory.stat", _inactive_file)),
            limit,
            read(directory, "memory.high", parse.byte_limit),
            read(directory, "memory.min", parse.byte_limit),
            read(directory, "memory.low", parse.byte_limit),
            oom_incidents,
            high_events,
            some,
            full,
            unlimited,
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
