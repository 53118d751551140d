"""The only writes of the command line: a pod's note, and the CPU values of one container."""

import asyncio
import shlex
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import Cluster, explained, resource_path
from throttlewatch.kube.model.pods import Container, Json, Resources, parse_pod
from throttlewatch.kube.model.quantities import format_amount
from throttlewatch.kube.model.trials import RESULT_ANNOTATION, TRIAL_ANNOTATION
from throttlewatch.trial.note import Cpu, Note, has_note, note_on, restore_command

_PATCH = {"Content-Type": "application/strategic-merge-patch+json"}
_CONFLICT, _MOST_CONFLICTS = 409, 10
_RESTORE_SECONDS, _KUBELET_SECONDS, _USUAL_SECONDS = 300.0, 30.0, 5.0
_FINAL = (400, 403, 405, 415, 422)  # asking again would not help


class StoppedError(Exception):
    """The trial cannot go on. The message is a sentence."""


class _NotAppliedError(Exception):
    """The pod's spec has its old values, and its cgroup does not."""


class Restored(NamedTuple):
    """Whether the pod has its old values, and that in a sentence."""

    is_back: bool
    said: str


class Replica(NamedTuple):
    """Each write names the version that it read, so it fails if anyone came between."""

    cluster: Cluster
    namespace: str
    name: str
    uid: str | None = None  # a StatefulSet's next pod has the same name

    @property
    def _path(self) -> str:
        return resource_path("pods", self.namespace, self.name)

    async def read(self) -> Json:
        return await self.cluster.get(self._path)

    async def annotate(
        self, pod: Json, values: Mapping[str, str | None], dry: bool = False
    ) -> Json:
        body = {"metadata": {"annotations": values} | ({} if dry else _version(pod))}
        return await self.cluster.call("PATCH", self._path, _query(dry), body, _PATCH)

    async def resize(self, pod: Json, container: str, cpu: Cpu, dry: bool = False) -> Json:
        request, limit = (format_amount("cpu", each) for each in cpu)
        own = {"requests": {"cpu": request}, "limits": {"cpu": limit}}
        key = "containers" if container_in(pod, container).role == "app" else "initContainers"
        body = {
            "metadata": {} if dry else _version(pod),
            "spec": {key: [{"name": container, "resources": own}]},
        }
        return await self.cluster.call("PATCH", f"{self._path}/resize", _query(dry), body, _PATCH)

    async def move(self, note: Note) -> None:
        """From the first of its `ours` to the second. Raises StoppedError if it has others."""
        now, new = note.ours
        await self.mark(note, now, {TRIAL_ANNOTATION: note.text})
        await self._while_ours(note, now, lambda pod: self.resize(pod, note.container, new))

    async def mark(self, note: Note, now: Cpu, annotations: Mapping[str, str]) -> None:
        await self._while_ours(note, now, lambda pod: self.annotate(pod, annotations))

    async def _while_ours(
        self, note: Note, now: Cpu, write: Callable[[Json], Awaitable[Json]]
    ) -> None:
        for _ in range(_MOST_CONFLICTS):
            check_is_ours(pod := await self.read(), note, now)
            try:
                await write(pod)
                return
            except ApiError as error:
                if error.status != _CONFLICT:
                    raise
        raise StoppedError("Something else keeps changing the pod.")

    async def restore(self, own: Note | None, say: Callable[[str], None]) -> Restored:
        """Undoes that trial, or any. It waits for a lost connection, a quota and the kubelet."""
        began, warned = time.monotonic(), False
        # It may be run much later, when another context is the current one.
        config = self.cluster.kubeconfig._replace(context=self.cluster.context_name)
        command = restore_command(config, self.namespace)
        while True:
            status, patience = 0, _RESTORE_SECONDS
            try:
                return await self._restore(own)
            except _NotAppliedError as error:
                cause, patience = str(error), _KUBELET_SECONDS
            except ApiError as error:
                status, cause = error.status, explained(error)
                if "exceeded quota" in error.message:
                    status, cause = 0, error.message
            except UserError as error:
                cause = str(error)
            waited = time.monotonic() - began
            if status == 404:
                return self._gone
            if status in _FINAL or waited > patience:
                return Restored(False, f"Pod {self.name} is NOT put back: {cause}. Run: {command}")
            if waited > _USUAL_SECONDS and not warned:
                say(f"The pod is not back yet: {cause}. Still trying. If that fails: {command}")
                warned = True
            await asyncio.sleep(0.1 if status == _CONFLICT else 0.5)

    @property
    def _gone(self) -> Restored:
        return Restored(True, f"Pod {self.name} is gone, so there is nothing to put back.")

    async def _restore(self, own: Note | None) -> Restored:
        """The note goes last, so that whatever is left undone can be found."""
        pod = await self.read()
        if self.uid not in (None, pod["metadata"]["uid"]):
            return self._gone
        note = note_on(pod)
        if own and own.ours and not note:  # someone has removed it
            note = own
        if (own and note and note.id != own.id) or (not note and (own or not has_note(pod))):
            return Restored(True, f"Pod {self.name} holds nothing of this trial.")
        if note is None or note.container not in parse_pod(pod).values_by_name:
            return self._unreadable
        now = cpu_of(container_in(pod, note.container).desired)
        if (wanted := note.undone(now)) != now:
            pod = await self.resize(pod, note.container, wanted)
        if wanted == note.old != cpu_of(container_in(pod, note.container).resources):
            why = (pending_resize(pod) or {}).get("message") or "see 'kubectl events'"
            raise _NotAppliedError(f"its kubelet has not applied the old values ({why})")
        await self.annotate(pod, {TRIAL_ANNOTATION: None, RESULT_ANNOTATION: None})
        if wanted != note.old:
            return Restored(
                False,
                f"Someone else resized pod {self.name}, so it keeps {wanted}. Before the trial it "
                f"had {note.old}.",
            )
        return Restored(True, f"Pod {self.name} is back at {wanted}.")

    @property
    def _unreadable(self) -> Restored:
        words = ["kubectl", "-n", self.namespace, "annotate", "pod", self.name]
        words += [f"{TRIAL_ANNOTATION}-", *self.cluster.kubeconfig.kubectl_options]
        return Restored(
            False,
            f"The note on pod {self.name} cannot be read, so its old values are unknown. Check its "
            f"CPU values, and then run: {shlex.join(words)}",
        )


def pending_resize(pod: Json) -> Json | None:
    conditions = pod["status"].get("conditions") or ()
    pending = (each for each in conditions if each["type"] == "PodResizePending")
    return next((each for each in pending if each.get("status") == "True"), None)


def check_is_ours(pod: Json, note: Note, expected: Cpu) -> None:
    found = note_on(pod)
    if not found or found.id != note.id:
        raise StoppedError("The trial's note is gone from the pod, so someone has ended it.")
    if cpu_of(container_in(pod, note.container).desired) != expected:
        raise StoppedError("Someone else has resized the container.")


def container_in(pod: Json, name: str) -> Container:
    return next(each for each in parse_pod(pod).containers if each.name == name)


def cpu_of(resources: Resources) -> Cpu:
    return Cpu(resources.requests.millicores or 0, resources.limits.millicores or 0)


def _version(pod: Json) -> Json:
    return {"resourceVersion": pod["metadata"]["resourceVersion"]}


def _query(dry: bool) -> dict[str, str]:
    return {"fieldManager": "throttlewatch-try"} | ({"dryRun": "All"} if dry else {})
