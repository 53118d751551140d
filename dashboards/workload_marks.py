"""The marks for rollouts and new CPU limits on the workload's dashboard."""

from collections.abc import Callable

from dashboards.layout import Mark
from dashboards.promql import POD, Scope


def marks() -> list[Mark]:
    """Each is there in the one step in which a workload first has that revision or limit."""
    pods = Scope('namespace=~"$namespace", workload=~"$workload", $label=~"$value"')
    info, workload = pods.select("pod_info"), "cluster, namespace, workload"
    limits = Scope('namespace=~"$namespace"').select("container_cpu_limit_cores")

    def new(present: Callable[[str], str], owner: str) -> str:
        now, before = present(""), present(" offset $__interval")
        return f"({now} unless {before}) and on ({owner}) {before}"

    def revisions(offset: str) -> str:
        return f'group by ({workload}, revision) ({info[:-1]}, revision!=""}}{offset})'

    def values(offset: str) -> str:
        owners = f"topk by ({POD}) (1, {info}{offset})"
        joined = f"{limits}{offset} * on ({POD}) group_left (workload) {owners}"
        return f'count_values by ({workload}, container) ("limit", {joined})'

    return [
        Mark("Rollouts", "blue", new(revisions, workload), "{{workload}}: revision {{revision}}"),
        Mark(
            "CPU limits",
            "orange",
            new(values, workload),
            "{{workload}}/{{container}}: CPU limit of {{limit}} cores",
        ),
    ]
