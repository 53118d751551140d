"""The real command in a process of its own, and its metrics as a dictionary."""

import contextlib
import functools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.forkserver import ForkServer
from tests.support.programs import Program, free_port, get

COMMAND = [sys.executable, "-m", "throttlewatch"]
_fork_servers = []


def clean_environment(**extra):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("THROTTLEWATCH_", "KUBE"))
    }
    return inherited | extra


@contextlib.contextmanager
def forked_commands():
    """Meanwhile `run` forks where it can. Benchmarks go without: they time the imports too."""
    with contextlib.closing(ForkServer(clean_environment())) as server:
        _fork_servers.append(server)
        try:
            yield
        finally:
            _fork_servers.remove(server)


def run(*arguments, env=None, fresh=False, **more):
    """With `fresh`, in a new Python that imports only what this command does."""
    arguments, env = list(map(str, arguments)), clean_environment(**env or {})
    for server in _fork_servers:
        if not fresh and more.keys() <= {"input", "cwd"} and server.suits(env):
            return server.run(COMMAND, arguments, env, timeout=120, **more)
    return subprocess.run(
        [*COMMAND, *arguments], capture_output=True, text=True, timeout=120, env=env, **more
    )


@functools.lru_cache(maxsize=4096)
def _samples(text):
    """Of one family. The parser is slow, and most families do not change between scrapes."""
    return [
        sample._replace(name=sample.name.removeprefix("throttlewatch_"))
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    ]


class Scrape:
    """`scrape["pod_cpu_throttle_ratio", "web"]` is a pod's value; add a name for a container's."""

    def __init__(self, text):
        self.text = text
        families = re.split(r"(?<=\n)(?=# HELP )", text)
        self.samples = [sample for family in families for sample in _samples(family)]

    def find(self, name, **labels):
        return [s for s in self.samples if s.name == name and labels.items() <= s.labels.items()]

    def get(self, name, *identity, **labels):
        found = self.find(name, **dict(zip(("pod", "container"), identity, strict=False)), **labels)
        assert len(found) <= 1, found
        return found[0].value if found else None

    def __getitem__(self, key):
        value = self.get(*key) if isinstance(key, tuple) else self.get(key)
        if value is None:
            raise KeyError(key)
        return value

    def pods(self):
        return {f"{s.labels['namespace']}/{s.labels['pod']}" for s in self.find("pod_info")}


class Daemon(Program):
    niceness = None  # once it is ready. Benchmarks leave it as it is

    def __init__(self, directory, *options, env=None, port=None):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        (directory / "no-links").mkdir(exist_ok=True)
        defaults = clean_environment(
            THROTTLEWATCH_WEB_LISTEN_ADDRESS=f"127.0.0.1:{self.port}",
            THROTTLEWATCH_PATH_CONTAINER_LOGS=str(directory / "no-links"),
            THROTTLEWATCH_SAMPLE_INTERVAL="100ms",
        )
        log = directory / f"daemon-{self.port}.log"
        super().__init__([*COMMAND, "serve", *options], log, defaults | (env or {}))

    def start(self):
        super().start()
        if self.niceness is not None:
            for thread in Path(f"/proc/{self.process.pid}/task").glob("*"):
                with contextlib.suppress(PermissionError, ProcessLookupError):
                    os.setpriority(os.PRIO_PROCESS, int(thread.name), self.niceness)
        return self

    def ready(self):
        return get(f"{self.url}/readyz")[0] == 200

    def scrape(self):
        return Scrape(get(f"{self.url}/metrics")[2].decode())

    def logs(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]
