"""The daemon's JSON routes on a recording, where no clock or scheduler changes the answers."""

import asyncio
import contextlib
from concurrent.futures import Future, ThreadPoolExecutor

from aiohttp import web

from throttlewatch.daemon.web.api import add_api
from throttlewatch.daemon.web.server import Address, listening
from throttlewatch.demand.policy import Policy
from throttlewatch.recording.files import Recording
from throttlewatch.recording.playback import analyse
from throttlewatch.runtime.loops import Supervisor
from throttlewatch.runtime.worker import Worker


def replayed(recording):
    return served(analyse(Recording(str(recording)), Policy()))


@contextlib.contextmanager
def served(monitor):
    """Yields the daemon's URL."""
    address, stop = Future(), Future()

    async def serve():
        async with Supervisor() as supervisor:
            app = web.Application()
            add_api(app, monitor, "node-1", None, supervisor, Worker(supervisor))
            async with listening(app, Address("127.0.0.1", 0)) as bound:
                address.set_result(bound)
                await asyncio.wrap_future(stop)

    with ThreadPoolExecutor(1) as pool:
        serving = pool.submit(asyncio.run, serve())
        try:
            yield f"http://{address.result(30)}"
        finally:
            stop.set_result(None)
            serving.result()
