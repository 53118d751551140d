import json
import os
import sys
from typing import NamedTuple

import pytest

from tests.history.made_up import HOURS, fleet_day
from tests.support.prometheus import Prometheus, VictoriaMetrics
from throttlewatch.cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def rows(self):
        return {row["workload"]: row for row in self.json["workloads"]}


@pytest.fixture
def report(capfd, monkeypatch, tmp_path):
    """Runs the command in this process, which saves a second each time."""
    for name in list(os.environ):
        if name.upper().startswith(("THROTTLEWATCH_", "KUBE")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))

    def run(url, *options, output="json"):
        where = [f"--prometheus={url}"] if url else []
        words = ["report", *where, f"--since={HOURS}h", "-o", output, *map(str, options)]
        monkeypatch.setattr(sys, "argv", ["throttlewatch", *words])
        capfd.readouterr()
        with pytest.raises(SystemExit) as ending:
            main()
        return Result(ending.value.code, *capfd.readouterr())

    return run


@pytest.fixture(scope="module")
def day():
    return fleet_day()


@pytest.fixture(scope="module")
def prometheus(day, tmp_path_factory):
    directory = tmp_path_factory.mktemp("prometheus")
    day.write_blocks(directory)
    with Prometheus(directory) as server:
        yield server


@pytest.fixture(scope="module")
def victoria(day, tmp_path_factory):
    with VictoriaMetrics(tmp_path_factory.mktemp("victoria")) as server:
        day.send_to(server)
        yield server
