"""PostgreSQL in a cgroup, timed by pgbench outside it."""

import asyncio
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.arrivals import Schedule
from tests.support.programs import Program, free_port, need

_CONNECTIONS = 8
_QUERY = "SELECT count(DISTINCT md5(n::text)) FROM generate_series(1, {rows}) n;\n"


class Postgres:
    """Sizes are thousands of rows. pgbench draws its own arrivals, at the schedule's rate."""

    def __init__(self, join: Callable[[int], None], clients: int) -> None:
        self._clients = clients
        self._home = Path(tempfile.mkdtemp())
        shutil.chown(self._home, "nobody")  # it refuses to run as root
        programs = Path(subprocess.check_output([need("pg_config"), "--bindir"], text=True).strip())
        user = [need("setpriv"), "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        data, port = self._home / "data", free_port()
        create = [*user, programs / "initdb", "--no-sync", "--auth=trust", "--locale=C", data]
        subprocess.run([*map(str, create)], check=True, capture_output=True, cwd=self._home)
        self._address = [f"--host={self._home}", f"--port={port}", "--username=nobody"]
        options = ["-D", data, "-k", self._home, "-p", port, "-h", "", "-c", "jit=off"]
        self._program = Program([*user, programs / "postgres", *options], self._home / "log")
        ready = [str(programs / "pg_isready"), "--quiet", "--dbname=postgres", *self._address]
        self._program.ready = lambda: subprocess.run(ready).returncode == 0
        self._program.start()
        join(self._program.process.pid)  # each connection's process is forked from it

    async def play(self, schedule: Schedule, patience: float) -> list[float]:
        seconds = round(schedule[-1][0] + 0.5)
        pause = round(1000 * self._clients * seconds / len(schedule))
        with tempfile.TemporaryDirectory() as folder:
            command = [need("pgbench"), *self._address, "--no-vacuum", f"--time={seconds}"]
            command += ["--log", f"--log-prefix={folder}/log", f"--random-seed={len(schedule)}"]
            command += [f"--client={self._clients or _CONNECTIONS}"]
            if not self._clients:
                command.append(f"--rate={len(schedule) / seconds}")
            command += _scripts(Path(folder), schedule, pause)
            quiet = asyncio.subprocess.DEVNULL
            process = await asyncio.create_subprocess_exec(
                *command, "postgres", stdout=quiet, stderr=quiet
            )
            try:
                await asyncio.wait_for(process.wait(), patience)
            except TimeoutError:
                process.kill()
                await process.wait()
                return []
            lines = _logged(Path(folder))
        return [int(line.split()[2]) / 1e6 - pause / 1000 for line in lines]

    def close(self) -> None:
        self._program.stop()
        shutil.rmtree(self._home)


def _scripts(folder: Path, schedule: Schedule, pause_ms: int) -> Iterator[str]:
    for size, weight in sorted(Counter(size for _, size in schedule).items()):
        script = folder / f"{size}.sql"
        thinks = f"\\sleep {pause_ms} ms\n" if pause_ms else ""
        script.write_text(_QUERY.format(rows=round(1000 * size)) + thinks)
        yield f"--file={script}@{weight}"


def _logged(folder: Path) -> list[str]:
    return next(folder.glob("log.*")).read_text().splitlines()
