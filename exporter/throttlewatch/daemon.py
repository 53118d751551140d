"""Puts the daemon's parts together and runs them."""

import asyncio
import contextlib
import gc
import os
import resource
import signal
import socket
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, NamedTuple

import structlog
from prometheus_client import CollectorRegistry, ProcessCollector

from throttlewatch import __version__
from throttlewatch.alerting.alerter import Alerter
from throttlewatch.alerting.alertmanager import Replica
from throttlewatch.alerting.condition import Condition
from throttlewatch.alerting.events import Events
from throttlewatch.alerting.state import AlertState
from throttlewatch.cgroup.kernel import Kernel, Source
from throttlewatch.cgroup.mounts import find_mounts
from throttlewatch.errors import UserError
from throttlewatch.kube.client import Api, in_cluster
from throttlewatch.kube.loglinks import LogLinks
from throttlewatch.kube.names import Names, NameSources
from throttlewatch.kube.node import NodePoll
from throttlewatch.kube.podfile import PodFile, load_node
from throttlewatch.kube.watch import PodWatch
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.monitor.profiling import Budget
from throttlewatch.monitor.sampler import Sampler
from throttlewatch.runtime.tls import server_tls
from throttlewatch.settings import Settings
from throttlewatch.web.api import add_api
from throttlewatch.web.encoder import Encoder
from throttlewatch.web.page import add_page
from throttlewatch.web.scrapes import Metrics
from throttlewatch.web.selfmetrics import AlertCollector, ApiCollector, SamplerCollector
from throttlewatch.web.server import Address, listening, make_app

log = structlog.get_logger()


class Inputs(NamedTuple):
    source: Source
    names: Callable[[], Names]
    watch: PodWatch | None = None
    api: Api | None = None
    node_name: str | None = None


class Running(NamedTuple):
    monitor: Monitor
    address: Address


async def serve(settings: Settings) -> None:
    stop = stop_on_signals()
    async with node_inputs(settings) as inputs, serving(settings, inputs) as running:
        log.info(
            "serving",
            version=__version__,
            address=str(running.address),
            cgroup_version=inputs.source.cgroup_version,
            names_from="api" if inputs.watch else "file" if settings.path_pods else "log links",
        )
        gc.freeze()  # what the imports made stays for good, and no collection need walk it
        await stop.wait()
    log.info("stopped")


def stop_on_signals() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


@contextlib.asynccontextmanager
async def node_inputs(settings: Settings) -> AsyncIterator[Inputs]:
    """This machine's cgroups, and the names for them."""
    mounts = find_mounts(settings.path_cgroup)
    node = load_node(settings.path_node) if settings.path_node else None
    node_name = settings.node_name or (node.name if node else os.environ.get("NODE_NAME"))
    pod_file = PodFile(settings.path_pods) if settings.path_pods else None
    async with contextlib.AsyncExitStack() as stack:
        api = watch = poll = None
        if settings.api and not pod_file and (settings.kubeconfig or in_cluster()):
            api = Api(settings.kubeconfig)
            await api.load_credentials()
            stack.push_async_callback(api.close)
            if not node_name:
                raise UserError("cannot tell which node's pods to watch; set --node-name")
            watch = PodWatch(api, node_name)
            await stack.enter_async_context(_in_background(watch.run()))
            if node is None:
                poll = NodePoll(api, node_name)
                await stack.enter_async_context(_in_background(poll.run()))
        names = NameSources(pod_file or watch, LogLinks(settings.path_container_logs), node or poll)
        names.start(min(settings.sample_interval, 1.0))
        stack.callback(names.stop)
        _raise_descriptor_limit()
        kernel = Kernel(
            mounts,
            slow_interval=settings.sample_slow_interval or 10 * settings.sample_interval,
            host_cgroups=settings.host_cgroups,
            memory=not {"memory", "pressure"} <= set(settings.metrics_disable),
        )
        yield Inputs(kernel, names.current, watch, api, node_name)


@contextlib.asynccontextmanager
async def serving(settings: Settings, inputs: Inputs) -> AsyncIterator[Running]:
    monitor = Monitor(settings.policy, Budget(settings.trace_budget, settings.trace_rest))
    sampler = Sampler(inputs.source, inputs.names, monitor.observe, settings.sample_interval)
    alerter = _alerter(settings, inputs)
    registry = CollectorRegistry()
    registry.register(SamplerCollector(sampler, monitor.tracing))
    registry.register(AlertCollector(alerter))
    if inputs.watch:
        registry.register(ApiCollector(inputs.watch))
    ProcessCollector(registry=registry)
    certificate = settings.web_tls_cert_file
    tls = server_tls(certificate, settings.web_tls_key_file) if certificate else None
    app = make_app(Metrics(monitor, Encoder(settings.metrics_disable), registry), monitor, sampler)
    if not settings.web_metrics_only:
        add_api(app, monitor, inputs.node_name)
        add_page(app)
    async with listening(app, settings.web_listen_address, tls) as address:
        sampler.start()
        try:
            alerting = alerter.run(
                monitor, settings.judge_interval, settings.alertmanager_resend_interval
            )
            async with _in_background(alerting):
                yield Running(monitor, address)
        finally:
            sampler.stop()


def _alerter(settings: Settings, inputs: Inputs) -> Alerter:
    node = inputs.node_name or socket.gethostname()
    labels = {"node": node, **dict(settings.alertmanager_label)}
    credentials = settings.alertmanager_credentials
    return Alerter(
        Condition(settings.policy, labels, settings.alert_runbook_url),
        AlertState(settings.alert_for, settings.alert_keep_firing_for),
        [
            Replica(url, credentials, settings.alertmanager_resend_interval)
            for url in dict.fromkeys(settings.alertmanager_url)
        ],
        Events(inputs.api, node) if inputs.api and settings.events else None,
    )


@contextlib.asynccontextmanager
async def _in_background(work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """If the work dies, so does the daemon: better restarted than silently incomplete."""
    failure: BaseException | None = None
    async with asyncio.TaskGroup() as group:
        task = group.create_task(work)
        try:
            yield
        except UserError as error:  # the group would wrap it
            failure = error
        task.cancel()
    if failure:
        raise failure


def _raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65536 if hard < 0 else min(hard, 65536)
    if 0 <= soft < wanted:
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
