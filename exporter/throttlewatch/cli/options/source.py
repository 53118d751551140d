"""The options that say where a command reads from, and opening that source."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace

import aiohttp
import click

from throttlewatch.cgroup.readings import Frame, TraceRequest
from throttlewatch.cli.options.common import Parsed, combined, duration
from throttlewatch.cli.render.terminal import progress_bar
from throttlewatch.client.daemons import Daemons
from throttlewatch.client.sources import ClusterSource, Source, UrlSource
from throttlewatch.daemon import serve as daemon
from throttlewatch.daemon.local import MonitorSource
from throttlewatch.daemon.settings import Settings
from throttlewatch.durations import format_duration
from throttlewatch.kube.client.cluster import Cluster, Kubeconfig
from throttlewatch.kube.names import Names
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.monitor.sampler import sampling
from throttlewatch.runtime.credentials import Credentials, base_url
from throttlewatch.runtime.loops import Supervisor

_LIVE_WINDOW_SECONDS = 30.0

URL = Parsed("url", base_url)

cluster_options = combined(
    click.option("--context", metavar="NAME", help="The kubeconfig's context to use."),
    click.option("--kubeconfig", metavar="FILE", help="[default: as for kubectl]"),
)

daemon_option = click.option(
    "--daemon-namespace",
    metavar="NAME",
    envvar="THROTTLEWATCH_DAEMON_NAMESPACE",
    help="Where the daemons run.  [default: looked up]",
)

source_options = combined(
    click.option(
        "-n", "--namespace", metavar="NAME", help="[default: the context's; all on one node]"
    ),
    cluster_options,
    daemon_option,
    click.option(
        "--timeout", type=duration(0.1), default="20s", show_default=True, help="For each daemon."
    ),
    click.option("--url", type=URL, help="Read this one daemon."),
    click.option("--ca-file", metavar="FILE", help="The CA of an https --url."),
    click.option("--local", is_flag=True, help="Read this machine, as without a kubeconfig."),
    click.option(
        "--duration",
        "seconds",
        type=duration(1, 3600),
        default="10s",
        show_default=True,
        help="How long to watch this machine for one answer.",
    ),
    click.option("--path.cgroup", "path_cgroup", metavar="DIR", help="As for serve."),
    click.option(
        "--path.container-logs", "path_container_logs", metavar="DIR", help="As for serve."
    ),
    click.option("--path.pods", "path_pods", metavar="FILE", help="As for serve."),
    click.option("--path.node", "path_node", metavar="FILE", help="As for serve."),
    click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text"),
)


@dataclass(frozen=True)
class SourceOptions:
    """The options that choose between a cluster, one daemon and this machine."""

    context: str | None
    kubeconfig: str | None
    daemon_namespace: str | None
    timeout: float
    url: str | None
    ca_file: str | None
    local: bool
    seconds: float
    path_cgroup: str | None
    path_container_logs: str | None
    path_pods: str | None
    path_node: str | None
    concurrency: int = 16

    @property
    def given(self) -> list[str]:
        paths = self.path_cgroup, self.path_container_logs, self.path_pods, self.path_node
        given = {
            "--url": self.url,
            "--local": self.local or any(paths),
            "a cluster's options": self.context or self.kubeconfig,
        }
        return [name for name, value in given.items() if value]

    @contextlib.asynccontextmanager
    async def open(self, live: bool = False) -> AsyncIterator[Source]:
        if len(self.given) > 1:
            raise click.UsageError(f"{' and '.join(self.given)} exclude each other.")
        kubeconfig = Kubeconfig(self.kubeconfig, self.context)
        if self.url:
            async with aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(self.timeout)
            ) as session:
                yield UrlSource(session, self.url, Credentials(self.ca_file))
        elif self.given == ["--local"] or not (self.given or kubeconfig.configured):
            async with self._this_machine(live) as source:
                yield source
        else:
            async with Cluster(kubeconfig) as cluster:
                daemons = Daemons(cluster, self.daemon_namespace, self.timeout)
                yield ClusterSource(cluster, daemons, self.concurrency)

    @contextlib.asynccontextmanager
    async def _this_machine(self, live: bool) -> AsyncIterator[Source]:
        settings = Settings(
            path_cgroup=self.path_cgroup or Settings.path_cgroup,
            path_container_logs=self.path_container_logs or Settings.path_container_logs,
            path_pods=self.path_pods,
            path_node=self.path_node,
            api=False,
            sample_interval=0.5,
            sample_window=_LIVE_WINDOW_SECONDS if live else self.seconds,
        )
        monitor = Monitor(replace(settings.policy, shortened=not live))

        def observe(frame: Frame, names: Names) -> Sequence[TraceRequest]:
            ending = frame.time - began >= self.seconds - settings.sample_interval
            return monitor.observe(frame, names, last=ending and not live)

        async with Supervisor() as supervisor, daemon.node_inputs(settings, supervisor) as inputs:
            began = time.monotonic()
            with sampling(
                supervisor, inputs.source, inputs.names, observe, settings.sample_interval
            ):
                with progress_bar() as progress:
                    length = 1 if live else self.seconds
                    progress.add_task(
                        f"Watching this machine for {format_duration(length)}", total=None
                    )
                    await asyncio.sleep(length + 0.2)
                yield MonitorSource(monitor, inputs.node_name, supervisor)
