"""The annotations that `try` puts on a pod while it runs. The daemon reads them too."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from throttlewatch.kube.model.owners import VIRTUAL, WorkloadKey

TRIAL_ANNOTATION = "throttlewatch/trial"
RESULT_ANNOTATION = "throttlewatch/trial-result"


class Result(NamedTuple):
    """A limit that ended a container's throttling, and the request that its usage then needed."""

    container: str
    limit_millicores: int
    request_millicores: int  # 0 where it is unknown

    @property
    def text(self) -> str:
        return json.dumps(self._asdict(), separators=(",", ":"))


def result_in(annotations: Mapping[str, str]) -> Result | None:
    try:
        found = Result(**json.loads(annotations[RESULT_ANNOTATION]))
    except (KeyError, TypeError, ValueError):
        return None
    is_valid = all(type(each) is int and 0 <= each < 2**31 for each in found[1:])
    fits = is_valid and found.request_millicores <= found.limit_millicores
    return found if fits and found.limit_millicores else None


def try_command(key: WorkloadKey, container: str | None, options: Sequence[str] = ()) -> str | None:
    """None for what cannot be resized."""
    if not container or key.kind in ("", "StaticPod", VIRTUAL):
        return None
    words = ["try", f"{key.kind.lower()}/{key.name}", "-n", key.namespace, "-c", container]
    if key.cluster:
        words += ["--cluster", key.cluster]
    line = shlex.join(["throttlewatch", *words, *options])
    return line if line.isprintable() else None
