"""The note on a pod from which anyone can undo a trial, and the rule for undoing it."""

import contextlib
import json
import shlex
from datetime import datetime
from typing import NamedTuple

from pydantic import TypeAdapter

from throttlewatch.kube.client.cluster import Cluster, Kubeconfig, resource_path
from throttlewatch.kube.model.pods import Json
from throttlewatch.kube.model.trials import TRIAL_ANNOTATION

_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"


class Cpu(NamedTuple):
    """A container's CPU values, in millicores."""

    request: int
    limit: int


class Note(NamedTuple):
    """It is written before each resize, so `ours` has the values from before and after it."""

    id: str
    container: str
    old: Cpu
    ours: tuple[Cpu, ...]
    deadline: datetime

    @property
    def text(self) -> str:
        fields = self._asdict() | {"deadline": f"{self.deadline:%Y-%m-%dT%H:%M:%SZ}"}
        return json.dumps(fields, separators=(",", ":"))

    def undone(self, now: Cpu) -> Cpu:
        """What someone else has set stays."""
        if now in self.ours:
            return self.old
        only_the_request_is_theirs = any(now.limit == each.limit for each in self.ours)
        # A request that equals the limit may be what keeps the pod in its QoS class.
        if only_the_request_is_theirs and now.request < self.old.limit != self.old.request:
            return now._replace(limit=self.old.limit)
        return now


def has_note(pod: Json) -> bool:
    return TRIAL_ANNOTATION in (pod["metadata"].get("annotations") or {})


def note_on(pod: Json) -> Note | None:
    """None also for one that cannot be read."""
    with contextlib.suppress(KeyError, ValueError):
        return TypeAdapter(Note).validate_json(pod["metadata"]["annotations"][TRIAL_ANNOTATION])
    return None


async def noted_pods(cluster: Cluster, namespace: str | None) -> list[Json]:
    """Their metadata. A label would be quicker to find, but network policies react to labels."""
    pods = cluster.each(resource_path("pods", namespace), None, {"Accept": _METADATA_ONLY})
    return [pod async for pod in pods if has_note(pod)]


def leftover(pod: Json) -> str:
    name, note = "{namespace}/{name}".format(**pod["metadata"]), note_on(pod)
    if note and note.deadline.timestamp() > datetime.now().timestamp():
        return f"pod {name} is in a trial until {note.deadline:%H:%M} UTC, unless that was killed"
    return f"pod {name} was left in a trial that did not finish"


def restore_command(kubeconfig: Kubeconfig, namespace: str) -> str:
    words = "throttlewatch", "try", "--restore", "-n", namespace
    return shlex.join([*words, *kubeconfig.kubectl_options])
