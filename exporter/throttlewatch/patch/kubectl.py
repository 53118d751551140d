"""kubectl command lines. They are printed, never run."""

import json
import re
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

from throttlewatch.kube.model.kinds import CUSTOM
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

    def apply(self, manifest: Json) -> str | None:
        line = self.line("apply", more=["-f", "-"])
        return line and f"echo {shlex.quote(_compact(manifest))} | {line}"


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
