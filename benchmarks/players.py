"""Programs that work through a schedule inside a cgroup. Their clients run outside it."""

import asyncio
import contextlib
import functools
import random
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import aiohttp

from benchmarks.arrivals import Schedule
from tests.support.programs import Program, free_port, get, need

PROGRAMS = Path(__file__).with_name("programs")
Join = Callable[[int], None]

_NGINX = """
daemon off; master_process off; pid {home}/pid; error_log stderr;
events {{}}
http {{
  access_log off; gzip on; gzip_types *; gzip_comp_level 6;
  {temporary}
  server {{ listen 127.0.0.1:{port}; root {home}; location = /healthz {{ return 200; }} }}
}}
"""


@functools.cache
def compiled(name: str, directory: Path) -> Path:
    target = directory / name
    subprocess.run(
        [need("gcc"), "-O2", "-pthread", "-o", target, PROGRAMS / f"{name}.c", "-lm"], check=True
    )
    return target


class Jobs:
    """Sizes are seconds of CPU work."""

    def __init__(self, directory: Path, threads: int, join: Join) -> None:
        self._command = [str(compiled("jobs", directory)), str(threads)]
        self._join = join

    async def play(self, schedule: Schedule, patience: float) -> list[float]:
        """Return each job's latency; none if they are not all done after `patience` seconds."""
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(*self._command, stdin=pipe, stdout=pipe)
        await asyncio.to_thread(self._join, process.pid)
        text = "".join(f"{arrival:.6f} {work:.6f}\n" for arrival, work in schedule)
        try:
            output, _ = await asyncio.wait_for(process.communicate(text.encode()), patience)
        except TimeoutError:
            return []
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()
        return [float(line) for line in output.split()]

    def close(self) -> None:
        pass


class Server:
    """nginx, node, jvm or exporter. Sizes are the N of /work/N, and 0 is a health check."""

    def __init__(self, directory: Path, kind: str, sizes: set[float], join: Join) -> None:
        port = free_port()
        self._url = f"http://127.0.0.1:{port}"
        home = directory / f"{kind}-{port}"
        home.mkdir()
        self._program = Program(_command(kind, home, port, sizes), home / "log")
        self._program.ready = lambda: get(self._address(0))[0] == 200
        self._program.start()
        for size in [*sizes] * 60:  # start-up and compilation are not what is measured
            get(self._address(size))
        join(self._program.process.pid)

    def _address(self, size: float) -> str:
        return f"{self._url}/work/{size:.0f}" if size else f"{self._url}/healthz"

    async def play(self, schedule: Schedule, patience: float) -> list[float]:
        loop = asyncio.get_running_loop()
        start = loop.time()

        async def ask(arrival: float, size: float) -> float:
            await asyncio.sleep(start + arrival - loop.time())
            async with session.get(self._address(size)) as reply:
                reply.raise_for_status()
                await reply.read()
            return loop.time() - start - arrival

        connector = aiohttp.TCPConnector(force_close=True, limit=200)
        async with aiohttp.ClientSession(connector=connector, auto_decompress=False) as session:
            try:
                return await asyncio.wait_for(
                    asyncio.gather(*(ask(*j) for j in schedule)), patience
                )
            except TimeoutError:
                return []

    def close(self) -> None:
        self._program.kill()


def _command(kind: str, home: Path, port: int, sizes: set[float]) -> list[object]:
    if kind == "node":
        return [need("node"), PROGRAMS / "server.js", port]
    if kind == "jvm":
        return [need("java"), "-Xmx256m", PROGRAMS / "Server.java", port]
    if kind == "exporter":
        return [sys.executable, PROGRAMS / "exporter.py", port]
    (home / "work").mkdir()
    for size in sizes:  # N tens of kilobytes, to compress for each request
        (home / f"work/{size:.0f}").write_text(random.Random(0).randbytes(int(size) * 5000).hex())
    paths = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = " ".join(f"{path}_temp_path {home};" for path in paths)
    (home / "nginx.conf").write_text(_NGINX.format(home=home, port=port, temporary=temporary))
    return [need("nginx"), "-e", "stderr", "-c", home / "nginx.conf"]


def player(directory: Path, program: str, schedule: Schedule, join: Join) -> Jobs | Server:
    """`program` is a server's kind, or "1 thread", "2 threads" and so on."""
    if program[0].isdigit():
        return Jobs(directory, int(program.split()[0]), join)
    return Server(directory, program, {size for _, size in schedule}, join)
