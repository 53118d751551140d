"""The only writes of the command line: a pod's note, and the CPU values of one container."""

import asyncio
import contextlib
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
_RESTORE_SECONDS, _KUBELET_SECONDS = 300.0, 30.0
_FINAL = (400, 403, 405, 415, 422)  # asking again would not help


class StoppedError(Exception):
    """The trial cannot go on. The message is a sentence."""


class Restored(NamedTuple):
    """Whether the pod has its old values, and that in a sentence."""

    is_back: bool
    said: str


class Replica(NamedTuple):
    """Each write names the version that it read, so it fails if anyone came between."""

    cluster: Cluster
    namespace: str
    name: str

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

    async def move(self, note: Note, now: Cpu, new: Cpu) -> None:
        """Raises StoppedError if the pod is no longer as the trial left it."""
        text = note._replace(ours=(now, new)).text
        await self.mark(note, now, {TRIAL_ANNOTATION: text})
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

    async def restore(self, trial: str | None, say: Callable[[str], None]) -> Restored:
        """Undoes the trial with that id, or any. It waits for a lost connection to come back."""
        end, warned = time.monotonic() + _RESTORE_SECONDS, False
        command = restore_command(self.cluster.kubeconfig, self.namespace)
        while True:
            try:
                return await self._restore(trial)
            except (ApiError, UserError) as error:
                status = error.status if isinstance(error, ApiError) else 0
                cause = explained(error) if isinstance(error, ApiError) else str(error)
            if status == 404:
                return Restored(True, f"Pod {self.name} is gone, so there is nothing to put back.")
            if status in _FINAL or time.monotonic() > end:
                return Restored(False, f"Pod {self.name} is NOT put back: {cause}. Run: {command}")
            if status != _CONFLICT and not warned:
                say(f"Cannot put the pod back yet: {cause}. Trying for 5m. After that: {command}")
                warned = True
            await asyncio.sleep(0.1 if status == _CONFLICT else 1)

    async def _restore(self, trial: str | None) -> Restored:
        pod = await self.read()
        note = note_on(pod)
        if not has_note(pod) or (trial and note and note.id != trial):
            return Restored(True, f"Pod {self.name} holds nothing of this trial.")
        if note is None or note.container not in parse_pod(pod).values_by_name:
            raise ApiError(
                422,
                f"its annotation {TRIAL_ANNOTATION} cannot be read, so delete the pod or resize it",
            )
        now = cpu_of(container_in(pod, note.container).desired)
        if (wanted := note.undone(now)) != now:
            pod = await self.resize(pod, note.container, wanted)
        await self.annotate(pod, {TRIAL_ANNOTATION: None, RESULT_ANNOTATION: None})
        values = "request {}, limit {}".format(*(format_amount("cpu", each) for each in wanted))
        if wanted != note.old:
            return Restored(False, f"Someone else resized pod {self.name}, so it keeps {values}.")
        late = "" if await self._applied(note) else " Its kubelet has not applied that yet."
        return Restored(True, f"Pod {self.name} is back at {values}.{late}")

    async def _applied(self, note: Note) -> bool:
        with contextlib.suppress(TimeoutError, ApiError, UserError):
            async with asyncio.timeout(_KUBELET_SECONDS):
                while True:
                    in_force = container_in(await self.read(), note.container).resources
                    if cpu_of(in_force) == note.old:
                        return True
                    await asyncio.sleep(0.5)
        return False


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
