import asyncio
import contextlib
import gzip
import sys
from collections.abc import Sequence
from typing import IO, Any, cast

import click

from throttlewatch.cgroup.readings import Frame, TraceRequest
from throttlewatch.cli.options.alerts import policy_options
from throttlewatch.cli.options.common import duration
from throttlewatch.cli.serve import node_options
from throttlewatch.daemon import serve as daemon
from throttlewatch.daemon.settings import Settings
from throttlewatch.durations import format_duration
from throttlewatch.errors import UserError
from throttlewatch.kube.names import Names
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.monitor.profiling import ProfilingBudget
from throttlewatch.monitor.sampler import sampling
from throttlewatch.recording.files import Recorder
from throttlewatch.runtime.logs import configure_logs
from throttlewatch.runtime.loops import Supervisor
from throttlewatch.text import printable


@click.command()
@click.argument("file")
@click.option(
    "--duration",
    "seconds",
    type=duration(),
    default="1m",
    show_default=True,
    help="How long to record; 0 is until Ctrl-C.",
)
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@node_options
@policy_options
def record(file: str, seconds: float, force: bool, **options: Any) -> None:
    """Save this node's samples to FILE, for 'explain --recording'.

    A name that ends in .gz is compressed, and - is standard output.
    """
    configure_logs("warning")
    asyncio.run(_record(Settings(**options), file, seconds, force))


def _opened(path: str, force: bool, stack: contextlib.ExitStack) -> IO[bytes]:
    if path == "-":
        return sys.stdout.buffer
    raw = stack.enter_context(open(path, "wb" if force else "xb"))  # noqa: SIM115
    if path.endswith(".gz"):
        return cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", fileobj=raw, mtime=0)))
    return raw


async def _record(settings: Settings, path: str, seconds: float, force: bool) -> None:
    stop, loop = daemon.stop_on_signals(), asyncio.get_running_loop()
    monitor = Monitor(settings.policy, ProfilingBudget(settings.trace_budget, rest=0))
    failures: list[OSError] = []

    def observe(frame: Frame, names: Names) -> Sequence[TraceRequest]:
        try:
            recorder.observe(frame, names)
        except OSError as error:
            failures.append(error)
            loop.call_soon_threadsafe(stop.set)
        return monitor.observe(frame, names)

    async with Supervisor() as supervisor, daemon.node_inputs(settings, supervisor) as inputs:
        try:
            with contextlib.ExitStack() as stack:
                recorder = Recorder(_opened(path, force, stack), inputs.source.cgroup_version)
                length = f"for {format_duration(seconds)}" if seconds else "until Ctrl-C"
                click.echo(f"Recording to {printable(path)} {length}.", err=True)
                interval = settings.sample_interval
                with (
                    sampling(supervisor, inputs.source, inputs.names, observe, interval),
                    contextlib.suppress(TimeoutError),
                ):
                    await asyncio.wait_for(stop.wait(), seconds or None)
        except FileExistsError:
            raise UserError(f"{path} exists; choose another name, or add --force") from None
        except OSError as error:
            failures.append(error)
    if failures:
        raise UserError(f"cannot write {path}: {failures[0].strerror}; choose another place")
