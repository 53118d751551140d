"""Keeps new values from contradicting the settings of Go, the JVM and Node.js."""

import math
from collections.abc import Iterator

from throttlewatch.remedy.evidence import Need
from throttlewatch.remedy.workload import Workload
from throttlewatch.resources.change import Change
from throttlewatch.resources.runtimes import Runtime
from throttlewatch.text import cpu_quantity

_GO_LEAST_THREADS = 2


def runtime(workload: Workload, name: str | None) -> Runtime:
    container = workload.container(name)
    return container.runtime if container else Runtime()


def within_its_threads(workload: Workload, name: str | None, need: Need) -> tuple[Need, str | None]:
    """A JVM's count only sizes its own pools, so a demand that was measured overrules it."""
    own = runtime(workload, name)
    threads = own.go_threads or (own.jvm_cpus if need.is_step else None)
    if not (threads and need.ends_throttling) or (need.limit or 0) <= 1000 * threads.value:
        return need, None
    most = round(1000 * threads.value)
    reason = (
        f"Its limit does not rise past {threads.value:g}, since {threads.text} keeps it from "
        "using more. If it is still too slow, raise that setting too."
    )
    request = need.request and min(need.request, most)
    capped = min(need.ends_throttling, most)
    return need._replace(limit=most, ends_throttling=capped, request=request), reason


def heap(workload: Workload, name: str | None) -> tuple[float, str] | None:
    """The bytes up to which its heap may grow, and the setting that says so."""
    own, (requests, limits) = runtime(workload, name), workload.values.values_by_name[name]
    found: list[tuple[float, str]] = [own.heap] if own.heap else []
    if own.heap_share and limits.memory_bytes:
        found.append((own.heap_share.value * limits.memory_bytes, own.heap_share.text))
    if (variable := own.variable_from("requests.memory")) and requests.memory_bytes:
        found.append((requests.memory_bytes, variable))
    return max(found, default=None)


def warnings(workload: Workload, name: str | None, change: Change) -> Iterator[str]:
    own = runtime(workload, name)
    (old_request, old), (request, new) = ([side.cores for side in v] for v in change.of(name))
    variable = own.variable_from("requests.cpu")
    if variable and math.ceil(request or 0) != math.ceil(old_request or 0):
        yield f"{variable} is set from the request of container {name}, and changes with it."
    if own.has_fixed_size or not name:
        return
    if change.removes_limit(name):
        if own.is_sized_by_limit:
            yield (
                f"The runtime of container {name} seems to size its threads by the limit, and "
                "without one by the node. Set -XX:ActiveProcessorCount, GOMAXPROCS or "
                "DOTNET_PROCESSOR_COUNT."
            )
    elif new and not old:
        if own.is_sized_by_limit:
            yield _with_other_threads(name, "the node's CPUs", new, math.ceil(new) == 1)
    elif new and old and math.ceil(new) != math.ceil(old):
        crosses_one = min(new, old) <= 1
        yield _with_other_threads(name, str(math.ceil(old)), new, crosses_one)


def _with_other_threads(name: str, before: str, limit: float, crosses_one: bool) -> str:
    cpus = math.ceil(limit)
    affected = "a JVM, or Go from 1.25,"
    if crosses_one and cpus <= _GO_LEAST_THREADS and before in ("1", "2"):
        affected = "a JVM,"
    said = (
        f"If container {name} runs {affected} a limit of {cpu_quantity(limit)} takes the CPUs that "
        f"it counts from {before} to {cpus}, and its threads with them."
    )
    if crosses_one:
        said += " With 1 CPU, a JVM picks the serial collector."
    return (
        f"{said} That changes its bursts, so plan again once it has run with that, or fix the "
        "number with -XX:ActiveProcessorCount or GOMAXPROCS."
    )
