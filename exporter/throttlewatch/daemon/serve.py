"""Puts the daemon's parts together and runs them."""

import asyncio
import contextlib
import gc
import math
import os
import resource
import signal
import socket
import time
from collections.abc import AsyncIterator, Iterator
from typing import NamedTuple

import structlog
from prometheus_client import CollectorRegistry, Metric, ProcessCollector

from throttlewatch import __version__
from throttlewatch.cgroup.kernel import Kernel
from throttlewatch.cgroup.mounts import find_mounts
from throttlewatch.daemon.alerting.alerter import Alerter
from throttlewatch.daemon.alerting.alertmanager import Replica
from throttlewatch.daemon.alerting.condition import Condition
from throttlewatch.daemon.alerting.events import Events
from throttlewatch.daemon.alerting.state import AlertState
from throttlewatch.daemon.settings import Settings
from throttlewatch.daemon.web import selfmetrics
from throttlewatch.daemon.web.api import add_api
from throttlewatch.daemon.web.catalogue import groups_left_out
from throttlewatch.daemon.web.encoder import Encoder
from throttlewatch.daemon.web.page import add_page
from throttlewatch.daemon.web.scrapes import Metrics
from throttlewatch.daemon.web.server import Address, listening, make_app
from throttlewatch.demand.policy import NAMESPACE_ANNOTATIONS
from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import Api, in_cluster
from throttlewatch.kube.client.watch import PodWatch
from throttlewatch.kube.loglinks import LogLinks
from throttlewatch.kube.names import NameSources
from throttlewatch.kube.namespaces import NamespaceWatch
from throttlewatch.kube.node import NodePoll
from throttlewatch.kube.podfile import PodFile, load_node
from throttlewatch.monitor.fitting import BackgroundFitter
from throttlewatch.monitor.inputs import Inputs
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.monitor.profiling import ProfilingBudget
from throttlewatch.monitor.sampler import sampling
from throttlewatch.runtime.logs import LogOutput
from throttlewatch.runtime.loops import Supervisor
from throttlewatch.runtime.tls import server_tls
from throttlewatch.runtime.worker import Worker

_ALLOCATIONS_A_COLLECTION = 20_000  # more than a snapshot or a fit holds, which form no cycles

log = structlog.get_logger()


class Running(NamedTuple):
    """A daemon that is serving."""

    monitor: Monitor
    address: Address


async def serve(settings: Settings, log_output: LogOutput) -> None:
    stop = stop_on_signals()
    async with Supervisor() as supervisor:
        with log_output.in_background(supervisor):
            # A daemon that cannot listen says only that, and asks the API server nothing.
            release_tasks = supervisor.hold_tasks()
            async with (
                node_inputs(settings, supervisor) as inputs,
                serving(settings, inputs, supervisor, log_output) as running,
            ):
                release_tasks()
                names = "api" if inputs.watch else "file" if settings.path_pods else "log links"
                log.info(
                    "serving",
                    version=__version__,
                    address=str(running.address),
                    cgroup_version=inputs.source.cgroup_version,
                    names_from=names,
                )
                gc.freeze()  # what the imports made stays for good, and no collection need walk it
                gc.set_threshold(_ALLOCATIONS_A_COLLECTION, 1, 1)
                await stop.wait()
            log.info("stopped")


def stop_on_signals() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


@contextlib.asynccontextmanager
async def node_inputs(settings: Settings, supervisor: Supervisor) -> AsyncIterator[Inputs]:
    """This machine's cgroups, and the names for them."""
    mounts = find_mounts(settings.path_cgroup)
    node = load_node(settings.path_node) if settings.path_node else None
    node_name = settings.node_name or (node.name if node else os.environ.get("NODE_NAME"))
    pod_file = PodFile(settings.path_pods) if settings.path_pods else None
    async with contextlib.AsyncExitStack() as stack:
        api = watch = poll = namespaces = None
        if settings.api and not pod_file and (settings.kubeconfig or in_cluster()):
            api = Api(settings.kubeconfig)
            await api.load_credentials()
            stack.push_async_callback(api.close)
            stack.push_async_callback(supervisor.stop_tasks)  # before their connections close
            if not node_name:
                raise UserError("cannot tell which node's pods to watch; set --node-name")
            watch = PodWatch(supervisor.task("pods"), api, node_name)
            if node is None:
                poll = NodePoll(supervisor.task("node"), api, node_name)
            if keys := settings.labels_allow:
                loop = supervisor.task("namespaces")
                namespaces = NamespaceWatch(loop, api, keys, NAMESPACE_ANNOTATIONS)
        links = LogLinks(settings.path_container_logs)
        names = NameSources(pod_file or watch, links, node or poll, namespaces)
        interval = min(settings.sample_interval, 1.0)
        names.follow(supervisor.thread("names", retry=interval), interval)
        _raise_descriptor_limit()
        kernel = Kernel(
            mounts,
            supervisor,
            slow_interval=settings.sample_slow_interval or 10 * settings.sample_interval,
            window_samples=math.ceil(settings.policy.window / settings.sample_interval),
            host_cgroups=settings.host_cgroups,
            memory=not {"memory", "pressure"} <= set(settings.metrics_disable),
        )
        yield Inputs(kernel, names.current, watch, api, node_name, namespaces)


@contextlib.asynccontextmanager
async def serving(
    settings: Settings, inputs: Inputs, supervisor: Supervisor, log_output: LogOutput | None = None
) -> AsyncIterator[Running]:
    budget = ProfilingBudget(settings.trace_budget, settings.trace_rest)
    monitor = Monitor(settings.policy, budget, BackgroundFitter(supervisor.thread("profiles")))
    alerter, worker = _alerter(settings, inputs), Worker(supervisor)
    started_at = time.time()

    def own_metrics() -> Iterator[Metric]:
        yield from selfmetrics.loop_metrics(supervisor, log_output)
        yield from selfmetrics.sampler_metrics(inputs.source, monitor, started_at)
        yield from selfmetrics.alert_metrics(alerter)
        if inputs.watch:
            yield from selfmetrics.api_metrics(inputs.watch, inputs.namespaces)

    registry = CollectorRegistry()
    registry.register(selfmetrics.Collector(own_metrics))
    ProcessCollector(registry=registry)
    certificate = settings.web_tls_cert_file
    tls = server_tls(certificate, settings.web_tls_key_file) if certificate else None
    left_out = groups_left_out(
        settings.metrics_disable, settings.metrics_lean, settings.sample_interval
    )
    metrics = Metrics(monitor, Encoder(left_out, settings.labels_allow), registry, worker)
    app = make_app(metrics, monitor, supervisor)
    if not settings.web_metrics_only:
        add_api(app, monitor, inputs.node_name, settings.cluster, supervisor, worker)
        add_page(app)
    async with listening(app, settings.web_listen_address, tls) as address:
        interval = settings.sample_interval
        with sampling(supervisor, inputs.source, inputs.names, monitor.observe, interval):
            alerter.start(
                supervisor,
                lambda: worker.run(monitor.snapshot),
                lambda: worker.run(monitor.throttled_only),
                settings.judge_interval,
            )
            yield Running(monitor, address)


def _alerter(settings: Settings, inputs: Inputs) -> Alerter:
    node = inputs.node_name or socket.gethostname()
    labels = {
        "node": node,
        "severity": settings.alert_severity,
        **dict(settings.alertmanager_label),
    }
    credentials = settings.alertmanager_credentials
    return Alerter(
        Condition(
            settings.policy,
            labels,
            settings.alert_runbook_url,
            settings.cluster,
            settings.labels_allow,
        ),
        AlertState(settings.alert_for, settings.alert_keep_firing_for),
        [
            Replica(url, credentials, settings.alertmanager_resend_interval)
            for url in dict.fromkeys(settings.alertmanager_url)
        ],
        Events(inputs.api, node) if inputs.api and settings.events else None,
    )


def _raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65536 if hard < 0 else min(hard, 65536)
    if 0 <= soft < wanted:
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
