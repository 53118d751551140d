"""A made-up node of 110 pods with each cause, behind the daemon's real routes."""

import asyncio
import contextlib
import math
import threading
from datetime import UTC, datetime

from aiohttp import web

from tests.support.pods import id_of, raw_node, raw_pod, resources
from tests.support.programs import free_port
from tests.support.scene import EPOCH, Scene
from tests.support.shop import ODD
from throttlewatch.cgroup.readings import CpuCounters, CpuSettings, CpuWaits, Memory
from throttlewatch.daemon.web.api import add_api
from throttlewatch.daemon.web.page import add_page
from throttlewatch.daemon.web.server import Address, listening
from throttlewatch.demand.policy import Policy
from throttlewatch.kube.node import parse_node
from throttlewatch.runtime.loops import Supervisor
from throttlewatch.runtime.worker import Worker

MI = 2**20
PODS = 110
BURSTY = "shop/checkout-5d8f-x2x7k"
SATURATED = "media/transcode-5d8f-q9w4z"
POD_QUOTA = "shop/search-5d8f-m3n8p"
STARTUP = "billing/ledger-5d8f-b7c2d"
CONTENTION = "shop/cart-5d8f-h6j5k"
NEGLIGIBLE = "tools/reloader-5d8f-t4v6w"
NESTED = "shop/gateway-5d8f-r8s2t"  # a container's limit within a pod's
RESIZED = "shop/resized-5d8f-f5g7h"
HOG = "batch/reindex"
CALM = "shop/catalog-5d8f-c2d4f"
MARKUP = f"shop/{ODD}"
_PERIOD = 0.1


class FullNode(Scene):
    def __init__(self):
        super().__init__(Policy(window=120), fast_samples=True)
        self.raw, self._bursts = {}, {}
        self.names = self.names._replace(node=parse_node(raw_node(cpu="16", memory="64Gi")))
        sidecar = {"proxy": (50, 500, (10, 0))}
        self._bursty(self._pod(BURSTY, {"app": (200, 400, (0, 0))} | sidecar)["app"], threads=4)
        self._pod(SATURATED, {"app": (250, 500, (10, 10))})
        shared = dict.fromkeys(("app", "indexer"), (100, None, (10, 0)))
        self._bursty(self._pod(POD_QUOTA, shared, pod_limit=400)[None], threads=2)
        self._bursty(self._pod(NESTED, {"app": (100, 300, (0, 0))}, pod_limit=500)["app"], 1)
        self._pod(NEGLIGIBLE, {"app": (10, 50, (0.6, 0.2))}, memory=300 * 1024)
        self._pod(MARKUP, {"app": (10, 50, (0, 0))})
        self._pod(CALM, {"app": (200, 1000, (10, 0))})["app"].cores = 0.18
        self.resized = self._pod(RESIZED, {"app": (100, 200, (10, 6))})["app"]
        self._victim = self._pod(CONTENTION, {"app": (200, None, (0, 0))})
        for name, cores in ((HOG, 9.3), ("batch/export", 2.1)):
            for made in self._pod(name, {"app": (500, None, (0, 0))}, owned=False).values():
                made.cores = cores
        for made in self._victim.values():
            made.cores = 0.12
        for number in range(PODS - 1 - len(self.raw)):
            name = f"team-{number % 7}/service-{number:02}-5d8f-k{number:02}zp"
            limit = None if number % 3 else 500
            made = self._pod(name, {"app": (100, limit, (1, 0))}, memory=(20 + 7 * number) * MI)
            for each in made.values():
                each.cores = (1 + number % 4) / 1000
        self.set_pods(*self.raw.values())
        self.advance(80)
        self._pod(STARTUP, {"app": (250, 500, (10, 10))}, started=self.now)
        self.resized.settings = CpuSettings(0.08, _PERIOD)
        self.set_rates(self.resized, (10, 0))
        self.raw[RESIZED]["spec"]["containers"][0]["resources"]["limits"]["cpu"] = "800m"
        self.set_pods(*self.raw.values())
        self.advance(60)

    def advance(self, seconds):
        for _ in range(seconds // 5):
            for made in self._victim.values():
                made.waits = CpuWaits(None, 0.3 * self.now, 0.3 * self.now)
            self.observe(5)

    def _pod(self, full_name, containers, pod_limit=None, memory=180 * MI, owned=True, started=0):
        """Each container is its request, its limit and its rates."""
        namespace, name = full_name.split("/", 1)
        values = {
            key: resources((f"{request}m", "128Mi"), limit and f"{limit}m")
            for key, (request, limit, _) in containers.items()
        }
        more = {"labels": {"pod-template-hash": "5d8f"}}
        if owned:
            owner = {"kind": "ReplicaSet", "name": name.rpartition("-")[0] or name}
            more["ownerReferences"] = [owner | {"controller": True}]
        if pod_limit:
            more["spec"] = {"resources": resources("200m", f"{pod_limit}m")}
        if started:
            at = datetime.fromtimestamp(EPOCH + started, UTC).isoformat()
            state = {"running": {"startedAt": at}}
            status = {"name": "app", "containerID": id_of(name), "state": state}
            more["status"] = {"containerStatuses": [status]}
        self.raw[full_name] = raw_pod(name, values, namespace=namespace, **more)
        made = {
            key: self.add(name, key, limit or pod_limit, rates)
            for key, (_, limit, rates) in containers.items()
        }
        limits = [limit for _, limit, _ in containers.values()]
        whole = pod_limit or (sum(limits) if all(limits) and full_name != RESIZED else None)
        made[None] = self.add(name, None, whole)
        for key, each in made.items():
            each.memory = Memory(working_set_bytes=memory * (1 if key else len(containers)))
            if key and (pod_limit or key == "proxy"):
                each.cores = 0.004 if key == "proxy" else 0.08
        return made

    def _bursty(self, made, threads):
        self._bursts[made] = threads, (0.13, 0.05, 0.09, 0.17, 0.03, 0.11, 0.07)

    def _counters(self, made, time):
        """For a bursty one, what the kernel would count for a burst in every seventh period."""
        if made not in self._bursts:
            return super()._counters(made, time)
        (threads, sizes), quota = self._bursts[made], made.settings.quota_seconds
        periods = int(time / _PERIOD + 1e-9)
        done, within = divmod(periods, 7)
        rounds, index = divmod(done, len(sizes))
        stalls = [math.ceil(size / quota - 1e-9) - 1 for size in sizes]
        throttled = rounds * sum(stalls) + sum(stalls[:index]) + min(within, stalls[index])
        running = within * quota + min(quota, (time - periods * _PERIOD) * threads)
        usage = rounds * sum(sizes) + sum(sizes[:index]) + min(sizes[index], running)
        return CpuCounters(periods, throttled, throttled * (_PERIOD * threads - quota), usage)


@contextlib.contextmanager
def _event_loop():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield lambda work: asyncio.run_coroutine_threadsafe(work, loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class Server:
    """It can stop listening and start again on the same port, as a port-forward does."""

    def __init__(self, scene, cluster=None):
        self.scene, self._cluster, self.port = scene, cluster, free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        self._stack, self._listening = contextlib.ExitStack(), contextlib.AsyncExitStack()
        self._run = self._stack.enter_context(_event_loop())
        self.supervisor = Supervisor()
        self._run(self.supervisor.__aenter__())
        self._stack.callback(lambda: self._run(self.supervisor.__aexit__(None, None, None)))
        self._stack.callback(self.stop)
        self._worker = Worker(self.supervisor)
        self.start()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start(self):
        app = web.Application()
        add_api(app, self.scene.monitor, "node-1", self._cluster, self.supervisor, self._worker)
        add_page(app)
        served = listening(app, Address("127.0.0.1", self.port))
        self._run(self._listening.enter_async_context(served))

    def stop(self):
        self._run(self._listening.aclose())
