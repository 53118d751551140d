"""kubectl command lines. They are printed, never run."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from throttlewatch.kube.model.kinds import CUSTOM, PATCHABLE
from throttlewatch.kube.model.pods import Json

_NAME = re.compile(r"[A-Za-z0-9][\w.:-]*", re.ASCII)


class Kubectl(NamedTuple):
    """A builder of command lines for one namespace. A method gives None if there is no command."""

    namespace: str
    options: Sequence[str] = ()

    def line(self, verb: str, *names: str, more: Sequence[str] = ()) -> str | None:
        # The API allows no other names, and quoting would not keep one from being an option.
        if not all(map(_NAME.fullmatch, (self.namespace, *names))):
            return None
        return shlex.join(
            ["kubectl", "-n", self.namespace, *verb.split(), *names, *self.options, *more]
        )

    def patch(self, kind: str, name: str, patch: Any, *more: str) -> str | None:
        resource = CUSTOM.get(kind, kind.lower())
        return self.line("patch", resource, name, more=[*more, "-p", _compact(patch)])

    def patch_object(self, kind: str, name: str, change: Json) -> str | None:
        """For a change to a workload that has no list in it."""
        if kind in CUSTOM:
            return self.patch(kind, name, change, "--type=merge")
        return self.patch(kind, name, change) if kind in PATCHABLE else None

    def patch_custom_template(self, kind: str, name: str, spec: Json, current: Any) -> str | None:
        """A custom kind takes no strategic merge patch, and a plain one would drop containers."""
        try:
            steps = list(_json_patch({"template": {"spec": spec}}, current, "/spec"))
        except LookupError:
            return None
        return self.patch(kind, name, steps, "--type=json")

    def patch_template(self, kind: str, name: str, spec: Json) -> str | None:
        if kind not in PATCHABLE:
            return None
        for key in reversed(PATCHABLE[kind].pod_spec_path):
            spec = {key: spec}
        return self.patch(kind, name, spec)

    def set_in_template(self, kind: str, name: str, values: Json) -> str | None:
        """By paths below the pod's spec, for lists whose items a merge patch cannot tell apart."""
        if kind not in PATCHABLE and kind not in CUSTOM:
            return None
        base = "/".join(PATCHABLE.get(kind, PATCHABLE["Deployment"]).pod_spec_path)
        steps = [{"op": "add", "path": f"/{base}/{path}", "value": v} for path, v in values.items()]
        return self.patch(kind, name, steps, "--type=json")

    def apply(self, manifest: Json) -> str | None:
        line = self.line("apply", more=["-f", "-"])
        return line and f"echo {shlex.quote(_compact(manifest))} | {line}"


def _json_patch(change: Json, current: Any, base: str) -> Iterator[Json]:
    """The steps that do to `current` what `change` does as a strategic merge patch."""
    for key, value in change.items():
        path = f"{base}/{key.replace('~', '~0').replace('/', '~1')}"
        old = current.get(key) if isinstance(current, dict) else None
        if value is None:
            if old is not None:
                yield {"op": "remove", "path": path}
        elif isinstance(value, dict) and isinstance(old, dict):
            yield from _json_patch(value, old, path)
        elif key in ("containers", "initContainers"):
            places = {str(each.get("name")): index for index, each in enumerate(old or ())}
            for each in value:
                index = places[each["name"]]
                # The cluster's copy may have its containers in another order.
                yield {"op": "test", "path": f"{path}/{index}/name", "value": each["name"]}
                rest = {field: new for field, new in each.items() if field != "name"}
                yield from _json_patch(rest, current[key][index], f"{path}/{index}")
        else:
            yield {"op": "add", "path": path, "value": _without_nulls(value)}


def _without_nulls(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_nulls(each) for key, each in value.items() if each is not None}


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
