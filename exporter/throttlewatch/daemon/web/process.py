"""The standard `process_` metrics.

prometheus-client's collector lists every descriptor to count them, a tenth of a scrape's cost here.
"""

import os
import resource
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric


class ProcessCollector:
    """Gives nothing where there is no /proc."""

    def __init__(self) -> None:
        try:
            with open("/proc/stat", "rb") as file:
                self._booted_at = int(file.read().partition(b"btime ")[2].split()[0])
        except (OSError, IndexError):
            self._booted_at = 0

    def collect(self) -> Iterator[Metric]:
        if not self._booted_at:
            return
        yield GaugeMetricFamily(
            "process_max_fds",
            "Maximum number of open file descriptors.",
            resource.getrlimit(resource.RLIMIT_NOFILE)[0],
        )
        try:
            with open("/proc/self/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()  # proc_pid_stat(5), from the third
            # From Linux 6.2 the directory's size is the count.
            descriptors = os.stat("/proc/self/fd").st_size or len(os.listdir("/proc/self/fd"))
        except OSError:  # no descriptor is left
            return
        user, system, started, virtual, pages = (int(fields[n]) for n in (11, 12, 19, 20, 21))
        ticks = os.sysconf("SC_CLK_TCK")
        yield GaugeMetricFamily("process_open_fds", "Number of open file descriptors.", descriptors)
        yield GaugeMetricFamily(
            "process_virtual_memory_bytes", "Virtual memory size in bytes.", virtual
        )
        yield GaugeMetricFamily(
            "process_resident_memory_bytes",
            "Resident memory size in bytes.",
            pages * resource.getpagesize(),
        )
        yield GaugeMetricFamily(
            "process_start_time_seconds",
            "Start time of the process since unix epoch in seconds.",
            started / ticks + self._booted_at,
        )
        yield CounterMetricFamily(
            "process_cpu_seconds_total",
            "Total user and system CPU time spent in seconds.",
            (user + system) / ticks,
        )
