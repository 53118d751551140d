"""Requests that are missing or implied."""

from collections.abc import Iterator

from throttlewatch.audit.checks.injected import gets_requests
from throttlewatch.manifests.objects import Controller
from throttlewatch.resources.qos import BEST_EFFORT, qos_class
from throttlewatch.rollout.subject import Problem, Subject
from throttlewatch.text import some


def no_requests(subject: Subject) -> Iterator[Problem]:
    workload = subject.workload
    pod = subject.inventory.admitted(workload)
    if pod.containers and qos_class(pod) == BEST_EFFORT and not gets_requests(workload):
        source = workload.source
        # Static install files have no hooks, and use a Job that removes itself at once.
        set_up = isinstance(source, Controller) and source.spec.ttl_seconds_after_finished == 0
        yield Problem(
            "info" if set_up else "warning",
            "It has no requests, so it is BestEffort: among the first to be evicted and killed, "
            "and the last to get CPU.",
            "Set resources.requests to the CPU and memory that it usually uses.",
        )


def limit_without_request(subject: Subject) -> Iterator[Problem]:
    spec = subject.workload.spec
    implied = [
        f"{limit} of {resource} for container {container.name}"
        for container in (*spec.init_containers, *spec.containers)
        for resource, limit in container.resources.limits.items()
        if resource in ("cpu", "memory") and resource not in container.resources.requests
        if not subject.workload.vertical_scaler_of(container.name, resource)
    ]
    if implied:
        yield Problem(
            "warning",
            f"A limit without a request becomes the request, and reserves all of it: "
            f"{some(implied)}.",
            "Set resources.requests to what it usually uses, or to the limit if you mean that.",
        )
