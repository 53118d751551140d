"""The note on a pod from which anyone can undo a trial, and the rule for undoing it."""

import contextlib
import json
import shlex
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import AwareDatetime, TypeAdapter

from throttlewatch.kube.client.cluster import Cluster, Kubeconfig, resource_path
from throttlewatch.kube.model.pods import Json
from throttlewatch.kube.model.quantities import format_amount
from throttlewatch.kube.model.trials import TRIAL_ANNOTATION

_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"


class Cpu(NamedTuple):
    """A container's CPU values, in millicores."""

    request: int
    limit: int

    def __str__(self) -> str:
        return "request {}, limit {}".format(*(format_amount("cpu", each) for each in self))


class Note(NamedTuple):
    """It is written before each resize, so `ours` has the values from before and after it."""

    id: str
    container: str
    old: Cpu
    ours: tuple[Cpu, ...]
    deadline: AwareDatetime

    @property
    def text(self) -> str:
        fields = self._asdict() | {"deadline": f"{self.deadline:%Y-%m-%dT%H:%M:%SZ}"}
        return json.dumps(fields, separators=(",", ":"))

    def undone(self, now: Cpu) -> Cpu:
        """What someone else has set stays."""
        if now in self.ours:
            return self.old
        mixed = now
        if now.request in (each.request for each in self.ours):
            mixed = mixed._replace(request=self.old.request)
        if now.limit in (each.limit for each in self.ours):
            mixed = mixed._replace(limit=self.old.limit)
        # A request that equals the limit may decide the pod's QoS class, which cannot change.
        is_valid = mixed.request < mixed.limit and now.request < now.limit
        return mixed if is_valid else now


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
    if note and note.deadline > datetime.now(UTC):
        return f"pod {name} is in a trial until {note.deadline:%H:%M} UTC, unless that was killed"
    return f"pod {name} was left in a trial that did not finish"


def restore_command(kubeconfig: Kubeconfig, namespace: str) -> str:
    words = "throttlewatch", "try", "--restore", "-n", namespace
    return shlex.join([*words, *kubeconfig.kubectl_options])
