import asyncio
import contextlib
import math
import socket
import time

import click
from rich.console import Console
from rich.live import Live

from throttlewatch import daemon
from throttlewatch.cli.demo.inputs import RECORDING, NoCgroupsError, Playback, live_workloads
from throttlewatch.cli.options import ADDRESS, duration, setting
from throttlewatch.cli.table import pod_table
from throttlewatch.logs import configure_logs
from throttlewatch.monitor.recording import Recording
from throttlewatch.settings import DEFAULT_ADDRESS, Settings
from throttlewatch.web.server import Address

_WINDOW_SECONDS = 30.0
_PIPE_EVERY_SECONDS = 5.0


@click.command()
@click.option(
    "--duration",
    "seconds",
    type=duration(),
    default="30s",
    show_default=True,
    help="How long to run; 0 is until Ctrl-C.",
)
@setting(
    "--web.listen-address",
    type=ADDRESS,
    help=f"Where to serve.  [default: {DEFAULT_ADDRESS}, or a free port]",
)
def demo(seconds: float, web_listen_address: Address | None) -> None:
    """Watch three workloads under real CPU limits. Needs no cluster."""
    configure_logs("warning")
    settings = Settings(
        web_listen_address=web_listen_address or _free_address(), sample_window=_WINDOW_SECONDS
    )
    with contextlib.ExitStack() as stack:
        try:
            inputs = stack.enter_context(live_workloads())
            origin = "Three workloads are running under real CPU quotas on this machine."
        except NoCgroupsError as reason:
            recording = Recording(RECORDING)
            playback = Playback(recording)
            inputs = daemon.Inputs(playback, playback.names)
            origin = (
                f"Cannot create cgroups here ({reason}).\nPlaying a recording of a real kernel "
                f"(Linux {recording.kernel}); root on Linux gets live workloads."
            )
        asyncio.run(_show(settings, inputs, origin, seconds or math.inf))


def _free_address() -> Address:
    try:
        socket.create_server(DEFAULT_ADDRESS).close()
    except OSError:
        return DEFAULT_ADDRESS._replace(port=0)
    return DEFAULT_ADDRESS


async def _show(settings: Settings, inputs: daemon.Inputs, origin: str, seconds: float) -> None:
    stop = daemon.stop_on_signals()
    console = Console(markup=False, highlight=False)
    async with daemon.serving(settings, inputs) as running:
        console.print(f"{origin}\nMetrics: http://{running.address}/metrics\n", soft_wrap=True)
        started = time.monotonic()
        print_at = started + 2.5
        live = Live(console=console, auto_refresh=False, transient=True)
        with live if console.is_terminal else contextlib.nullcontext():
            while not stop.is_set() and (left := started + seconds - time.monotonic()) > 0:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), min(left, 0.5))
                if (snapshot := running.monitor.snapshot()) is None:
                    continue
                table = pod_table(snapshot, settings.policy)
                if console.is_terminal:
                    live.update(table, refresh=True)
                elif print_at <= time.monotonic() < started + seconds - 1:
                    print_at += _PIPE_EVERY_SECONDS
                    console.print(table, "")
        if snapshot := running.monitor.snapshot():
            console.print(pod_table(snapshot, settings.policy))
    console.print("\nTHROTTLED is the share of 100 ms periods in which the CPU limit ran out.")
