"""A fix as YAML. Every node would pay for a YAML library's memory, and this needs few forms."""

import json
import re
from collections.abc import Iterator

from throttlewatch.api.schema import Pod
from throttlewatch.kube.model.kinds import PATCHABLE
from throttlewatch.kube.model.pods import Json

_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9./-]*|[0-9]+m")
_NOT_TEXT = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}  # in YAML 1.1


def patch_yaml(pod: Pod, spec: Json) -> str:
    """A strategic merge patch of its workload, or of the pod where no template takes one."""
    patch: Json = {"spec": spec}
    if kind := PATCHABLE.get(pod.workload_kind or ""):
        for key in reversed(kind.pod_spec_path):
            spec = {key: spec}
        patch = {
            "apiVersion": kind.resource.rpartition("/")[0] or "v1",
            "kind": pod.workload_kind,
            "metadata": {"name": pod.workload, "namespace": pod.namespace},
            **spec,
        }
    return "".join(f"{line}\n" for line in _lines(patch))


def _lines(mapping: Json) -> Iterator[str]:
    for key, value in mapping.items():
        if isinstance(value, dict):
            yield f"{key}:"
            yield from (f"  {line}" for line in _lines(value))
        elif isinstance(value, list):
            yield f"{key}:"
            for item in value:
                first, *others = _lines(item)
                yield f"- {first}"
                yield from (f"  {line}" for line in others)
        elif value is None:
            yield f"{key}: null  # removes it"
        else:
            plain = _PLAIN.fullmatch(value) and value.lower() not in _NOT_TEXT
            yield f"{key}: {value if plain else json.dumps(value)}"
