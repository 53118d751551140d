"""A snapshot as a table. Cells are Text, never markup, so names stay names."""

from rich.table import Table
from rich.text import Text

from throttlewatch.analysis.policy import Policy
from throttlewatch.monitor.snapshot import Snapshot
from throttlewatch.text import cpu_quantity, percent, printable


def pod_table(snapshot: Snapshot, policy: Policy) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("POD")
    for title in ("THROTTLED", "USAGE", "REQUEST", "LIMIT"):
        table.add_column(title, justify="right")
    for pod in sorted(snapshot.pods, key=lambda pod: -(pod.ratio or 0)):
        for view in pod.containers:
            request = view.spec.resources.requests.cores if view.spec else None
            amounts = (view.window.mean_cores, request, view.settings.limit_cores)
            color = "red" if (pod.ratio or 0) > policy.threshold else "green"
            table.add_row(
                Text(printable(f"{pod.namespace}/{pod.name}")),
                Text("-" if pod.ratio is None else percent(pod.ratio), color),
                *("-" if cores is None else cpu_quantity(cores) for cores in amounts),
            )
    return table
