"""Programs that work through a schedule inside a cgroup. Their clients run outside it."""

import asyncio
import base64
import contextlib
import functools
import json
import random
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import aiohttp

from benchmarks.arrivals import Schedule
from benchmarks.postgres import Postgres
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
    """Sizes are the N of /work/N, or for etcd a number of keys. 0 is a health check.

    With `clients`, each waits for its reply before it thinks and asks again: a closed loop.
    `before` is a command that runs the server's.
    """

    def __init__(
        self,
        directory: Path,
        kind: str,
        sizes: set[float],
        join: Join,
        clients: int = 0,
        before: Sequence[str] = (),
    ) -> None:
        port = free_port()
        self._kind, self._clients, self._url = kind, clients, f"http://127.0.0.1:{port}"
        home = directory / f"{kind}-{port}"
        home.mkdir()
        self._program = Program([*before, *_command(kind, home, port, sizes)], home / "log")
        self._program.ready = lambda: self._get(0) == 200
        self._program.start()
        if kind == "etcd":
            _fill_etcd(self._url, round(max(sizes)))
        for size in [*sizes] * 30:  # start-up and compilation are not what is measured
            self._get(size)
        join(self._program.process.pid)

    def _request(self, size: float) -> tuple[str, bytes | None]:
        if self._kind != "etcd":
            return f"{self._url}/work/{size:.0f}" if size else f"{self._url}/healthz", None
        keys = {"key": _etcd_key(0), "range_end": _etcd_key(max(1, round(size)))}
        return f"{self._url}/v3/kv/range", json.dumps(keys).encode()

    def _get(self, size: float) -> int:
        url, body = self._request(size)
        return int(get(url, data=body)[0])

    async def play(self, schedule: Schedule, patience: float) -> list[float]:
        loop = asyncio.get_running_loop()
        start = loop.time()

        async def ask(arrival: float, size: float) -> float:
            await asyncio.sleep(start + arrival - loop.time())
            url, body = self._request(size)
            async with session.request("POST" if body else "GET", url, data=body) as reply:
                reply.raise_for_status()
                await reply.read()
            return loop.time() - start - arrival

        async def in_turn(jobs: Schedule) -> list[float]:
            latencies: list[float] = []
            for arrival, size in jobs:
                if (late := arrival + sum(latencies)) <= schedule[-1][0]:
                    latencies.append(await ask(late, size))
            return latencies

        clients = self._clients or len(schedule)
        connector = aiohttp.TCPConnector(force_close=self._kind != "etcd", limit=200)
        async with aiohttp.ClientSession(connector=connector, auto_decompress=False) as session:
            asking = asyncio.gather(*(in_turn(schedule[n::clients]) for n in range(clients)))
            try:
                async with asyncio.timeout(patience):
                    return [each for own in await asking for each in own]
            except TimeoutError:
                return []

    def close(self) -> None:
        self._program.kill()


def _etcd_key(number: int) -> str:
    return base64.b64encode(f"key-{number:06}".encode()).decode()


def _fill_etcd(url: str, keys: int) -> None:
    value = base64.b64encode(b"v" * 100).decode()
    for first in range(0, keys, 100):
        puts = [{"key": _etcd_key(n), "value": value} for n in range(first, first + 100)]
        body = {"success": [{"request_put": each} for each in puts]}
        assert get(f"{url}/v3/kv/txn", data=json.dumps(body).encode())[0] == 200


@functools.cache
def _go_server(directory: Path) -> Path:
    target = directory / "go-server"
    subprocess.run([need("go"), "build", "-o", target, PROGRAMS / "server.go"], check=True)
    return target


def _command(kind: str, home: Path, port: int, sizes: set[float]) -> list[object]:
    if kind == "go":
        return [_go_server(home.parent), port]
    if kind == "etcd":
        url, peers = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
        addresses = [f"--{each}-client-urls={url}" for each in ("listen", "advertise")]
        addresses += [f"--{each}-peer-urls={peers}" for each in ("listen", "initial-advertise")]
        cluster = f"--initial-cluster=default={peers}"
        return [need("etcd"), f"--data-dir={home}/data", "--log-level=error", cluster, *addresses]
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


def player(
    directory: Path, program: str, schedule: Schedule, join: Join, clients: int = 0
) -> Jobs | Server | Postgres:
    """`program` is a server's kind, or "1 thread", "2 threads" and so on."""
    if program[0].isdigit():
        return Jobs(directory, int(program.split()[0]), join)
    if program == "postgres":
        return Postgres(join, clients)
    return Server(directory, program, {size for _, size in schedule}, join, clients)
