"""Limits that the history in Prometheus says will throttle."""

from collections.abc import Iterator

from throttlewatch.rollout.subject import Problem, Subject
from throttlewatch.text import cpu_quantity, milliseconds, percent

_THRESHOLD = 0.05


def limit_below_demand(subject: Subject) -> Iterator[Problem]:
    if not subject.peaks:
        return
    pod = subject.inventory.admitted(subject.workload)
    for container in pod.containers:
        peak = subject.peaks.get(container.name)
        limit = container.desired.limits.cores or pod.resources.limits.cores
        if not peak or not limit or (predicted := peak.at(limit)).ratio <= _THRESHOLD:
            continue
        yield Problem(
            "error",
            f"Container {container.name} needs a CPU limit of {cpu_quantity(peak.required_cores)} "
            f"at its peaks. With {cpu_quantity(limit)} it would be throttled in about "
            f"{percent(predicted.ratio)} of its periods, which delays work by about "
            f"{milliseconds(predicted.delay_seconds)}.",
            "Raise or remove the limit. 'throttlewatch plan' gives the whole change.",
        )
