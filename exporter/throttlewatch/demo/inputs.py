"""The demo's two inputs: workloads on this kernel, or a recording of them."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Collection, Generator, Iterator, Sequence
from pathlib import Path

from throttlewatch.cgroup.kernel import Kernel, SourceHealth
from throttlewatch.cgroup.mounts import Mounts, find_mounts
from throttlewatch.cgroup.readings import Frame, TraceRequest
from throttlewatch.demo import workloads
from throttlewatch.demo.sandbox import Sandbox
from throttlewatch.errors import UserError
from throttlewatch.kube.model.owners import Owner
from throttlewatch.kube.model.pods import Container, Pod, Resources
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.kube.names import Names
from throttlewatch.monitor.inputs import Inputs
from throttlewatch.recording.files import Recording
from throttlewatch.runtime.loops import Supervisor

RECORDING = str(Path(__file__).with_name("recording.jsonl.gz"))
_PURPOSE = "demo"


class NoCgroupsError(Exception):
    """This machine does not let us make cgroups."""


@contextlib.contextmanager
def live_workloads(supervisor: Supervisor) -> Iterator[Inputs]:
    try:
        root = find_mounts(workloads.CGROUP_ROOT)
    except UserError:
        raise NoCgroupsError("this system has none") from None
    _remove_leftovers(root)
    sandbox = Sandbox(root, Sandbox.unique_name(_PURPOSE))
    command = [sys.executable, "-m", workloads.__name__, sandbox.name]
    pipe = subprocess.PIPE
    try:
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as process:
            assert process.stdout
            if (answer := process.stdout.readline().decode().strip()) != workloads.READY:
                raise NoCgroupsError(answer.lower() or "the workloads did not start")
            names = Names(tuple(map(_pod, workloads.WORKLOADS)))
            yield Inputs(Kernel(sandbox.mounts, supervisor, slow_interval=2.0), lambda: names)
    finally:
        sandbox.remove()  # in case the workloads' parent was killed


def _remove_leftovers(root: Mounts) -> None:
    """Empty cgroups stay behind only if all of a demo's processes were killed outright."""
    for name in os.listdir(root.cpu):
        prefix, _, rest = name.partition(f"throttlewatch-{_PURPOSE}-")
        if not prefix and rest and not os.path.exists(f"/proc/{rest.partition('-')[0]}"):
            Sandbox(root, name).remove_if_empty()


def _pod(workload: workloads.Workload) -> Pod:
    resources = Resources(Amounts(workload.request_millicores), Amounts(workload.limit_millicores))
    container = Container("app", desired=resources, id=workload.container_id)
    owner = Owner("Deployment", workload.name)
    return Pod(
        "demo",
        workload.name,
        workload.uid,
        workload.uid,
        owner,
        "Burstable",
        containers=(container,),
    )


class Playback:
    """Plays a recording in a loop. Each new round looks like a restart of its containers."""

    def __init__(self, recording: Recording) -> None:
        self.cgroup_version = recording.cgroup_version
        self._recording = recording
        self._names = Names()
        self._frames = self._loop()

    def sample(self) -> Frame:
        return next(self._frames)

    def names(self) -> Names:
        return self._names

    def trace(self, requests: Sequence[TraceRequest]) -> None:
        """The recording holds what was traced when it was made."""

    def expect_changes(self, pod_uids: Collection[str]) -> None:
        """The recording holds them."""

    def health(self) -> SourceHealth:
        return SourceHealth({}, 0)

    def close(self) -> None:
        self._frames.close()

    def _loop(self) -> Generator[Frame, None, None]:
        elapsed = 0.0
        while True:
            offset = None
            for frame, names in self._recording:
                self._names = names
                offset = elapsed + 1 - frame.time if offset is None else offset
                elapsed = frame.time + offset
                ticks = {
                    cgroup: [tick._replace(time=tick.time + offset) for tick in each]
                    for cgroup, each in frame.ticks.items()
                }
                yield frame._replace(time=elapsed, ticks=ticks)
