"""The two sources of a report, and the series that show whether each was being scraped."""

from typing import NamedTuple


class Source(NamedTuple):
    """Where a report's figures come from."""

    name: str
    pod_metric: str  # every pod that can be throttled has it
    pod_matchers: tuple[str, ...]
    target_metric: str  # every scrape has it
    heartbeat_metric: str  # 1 for each scrape that succeeded
    usual_jobs: str  # a regular expression
    target_matchers: tuple[str, ...] = ()


DAEMON = Source(
    name="daemon",
    pod_metric="throttlewatch_pod_info",
    pod_matchers=(),
    target_metric="throttlewatch_exporter_build_info",
    heartbeat_metric="throttlewatch_exporter_build_info",
    usual_jobs=".*throttlewatch.*",
)
CADVISOR = Source(
    name="cadvisor",
    pod_metric="container_cpu_cfs_periods_total",
    pod_matchers=('pod!=""',),
    target_metric="container_cpu_cfs_periods_total",
    heartbeat_metric="up",
    usual_jobs=".*cadvisor.*",
    # kube-prometheus-stack scrapes the kubelet's other paths under the same job.
    target_matchers=('metrics_path=~"|.*cadvisor"',),
)
