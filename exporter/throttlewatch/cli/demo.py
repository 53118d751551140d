import asyncio
import contextlib
import math
import socket
import time

import click
from rich.live import Live
from rich.text import Text

from throttlewatch.cli.options.common import ADDRESS, duration, setting
from throttlewatch.cli.render import terminal
from throttlewatch.cli.render.plan import PlanText
from throttlewatch.cli.render.table import measuring_note, pod_table, worst_first
from throttlewatch.daemon import serve as daemon
from throttlewatch.daemon.local import MonitorSource
from throttlewatch.daemon.settings import DEFAULT_ADDRESS, Settings
from throttlewatch.daemon.web.server import Address
from throttlewatch.demo.inputs import RECORDING, NoCgroupsError, Playback, live_workloads
from throttlewatch.history.labels import ByLabel
from throttlewatch.kube.model.selectors import Selector
from throttlewatch.monitor.inputs import Inputs
from throttlewatch.plan.result import Plan
from throttlewatch.recording.files import Recording
from throttlewatch.remedy.fleet import Case, recommend_together
from throttlewatch.remedy.live import evidence_now, needs_in, workload_in
from throttlewatch.remedy.specs import Specs
from throttlewatch.remedy.values import Options
from throttlewatch.runtime.logs import configure_logs
from throttlewatch.runtime.loops import Supervisor

_WINDOW_SECONDS = 30.0
_PIPE_EVERY_SECONDS = 5.0
_PATH = (
    ("throttlewatch report", "lists what was throttled last week, with nothing installed."),
    ("helm install", "puts the daemon on every node, for causes, limits and alerts."),
    ("throttlewatch doctor", "checks each link up to Alertmanager, and prints the fixes."),
    ("throttlewatch plan", "turns the history into a change in Git."),
)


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
    supervisor = Supervisor()
    with contextlib.ExitStack() as stack:
        try:
            inputs = stack.enter_context(live_workloads(supervisor))
            origin = "Three workloads are running under real CPU limits on this machine."
        except NoCgroupsError as reason:
            recording = Recording(RECORDING)
            playback = Playback(recording)
            inputs = Inputs(playback, playback.names)
            origin = (
                f"Cannot create cgroups here ({reason}).\nPlaying a recording of a real kernel "
                f"(Linux {recording.kernel}); root on Linux gets live workloads."
            )
        asyncio.run(_show(settings, inputs, supervisor, origin, seconds or math.inf))


def _free_address() -> Address:
    try:
        socket.create_server(DEFAULT_ADDRESS).close()
    except OSError:
        return DEFAULT_ADDRESS._replace(port=0)
    return DEFAULT_ADDRESS


async def _show(
    settings: Settings, inputs: Inputs, supervisor: Supervisor, origin: str, seconds: float
) -> None:
    stop = daemon.stop_on_signals()
    console = terminal.console()
    async with supervisor, daemon.serving(settings, inputs, supervisor) as running:
        url = f"http://{running.address}"
        console.print(f"{origin}\nMetrics: {url}/metrics\nPage:    {url}/", soft_wrap=True)
        console.print(f"Why:     throttlewatch explain demo/bursty --url {url}\n", soft_wrap=True)
        source = MonitorSource(running.monitor)

        async def pods() -> Text:
            found = worst_first((await source.pods(None, Selector())).pods)
            table, note = pod_table(console, found), measuring_note(found)
            return Text.assemble(table, "\n", (note, "dim")) if note else table

        started = time.monotonic()
        print_at = started + 2.5
        live = Live(console=console, auto_refresh=False, transient=True)
        with live if console.is_terminal else contextlib.nullcontext():
            while not stop.is_set() and (left := started + seconds - time.monotonic()) > 0:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), min(left, 0.5))
                table = await pods()
                if console.is_terminal:
                    live.update(table, refresh=True)
                elif print_at <= time.monotonic() < started + seconds - 1:
                    print_at += _PIPE_EVERY_SECONDS
                    console.print(table + "\n", soft_wrap=True)
        console.print(await pods(), soft_wrap=True)
        last = (await source.pods(None, Selector())).pods
    console.print("\nTHROTTLED is the share of 100 ms periods in which the CPU limit was hit.")
    console.print("DELAY is the time that this adds to work, at the 99th percentile.")
    console.print(
        "ADVISED is a limit that ends it. A step is one to try, and ? marks low confidence."
    )
    console.print("In brackets, it is the limit that a pod without throttling needs.")
    text = PlanText(console)
    text.heading("In a cluster, 'throttlewatch plan' makes this from a week of all replicas:")
    throttled = [pod for pod in last if pod.throttled]  # `plan` leaves the others alone
    cases = [Case(workload_in([pod]), evidence_now([needs_in(pod)])) for pod in throttled]
    text.show(Plan.of(recommend_together(cases, Specs(), Options()), Specs(), ByLabel()))
    text.heading("In your own cluster, go in this order (docs/getting-started.md):")
    for number, (command, purpose) in enumerate(_PATH, 1):
        text.say(f"{number}. {command:<22}{purpose}", hang=25)
