"""The JSON of `top`. Each pod is kept compressed and printed alone, to save memory."""

import textwrap
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import click

from throttlewatch.api.schema import Pod, to_json
from throttlewatch.cli.render.rows import Replicas
from throttlewatch.client.sources import Gaps


def packed(pod: Pod) -> bytes:
    return zlib.compress(textwrap.indent(to_json(pod, indent=2), " " * 4).encode(), 1)


def print_listing(pods: Iterable[bytes], workloads: Sequence[Replicas] | None, gaps: Gaps) -> None:
    rest: dict[str, Any] = {
        "unreachable": [{"node": node, "error": cause} for node, cause in gaps.silent.items()],
        "problems": [{"node": node, **vars(problem)} for node, problem in gaps.problems],
    }
    if workloads is not None:
        rest["workloads"] = [_workload(each) for each in workloads]
    click.echo('{\n  "pods": [', nl=False)
    separator = ""
    for pod in pods:
        click.echo(f"{separator}\n{zlib.decompress(pod).decode()}", nl=False)
        separator = ","
    click.echo(("\n  ]," if separator else "],") + to_json(rest, indent=2).removeprefix("{"))


def _workload(replicas: Replicas) -> dict[str, Any]:
    worst = replicas.worst
    return {
        "namespace": worst.namespace,
        "workload_kind": worst.workload_kind,
        "workload": worst.workload,
        "pods": replicas.pods,
        "throttled_pods": replicas.throttled,
        "undecided_pods": replicas.undecided,
        "worst_pod": worst.pod,
        "container": worst.container,
        "throttle_ratio": worst.shown_ratio,
        "cause": worst.cause,
        "advice": worst.advice,
        "advised_limit_cores": worst.recommended.limit_cores if worst.recommended else None,
        "advised_limit_is_next_step": bool(worst.recommended and worst.recommended.is_next_step),
    }
