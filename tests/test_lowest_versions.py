"""The command works with the lowest version of each library that pyproject.toml allows."""

import re
import subprocess
import sys
import tomllib
import venv

import pytest
from packaging.requirements import Requirement

from tests.support.daemon import clean_environment
from tests.support.programs import ROOT

POD = "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app}]}}"
RECORDING = ROOT / "exporter/throttlewatch/demo/recording.jsonl.gz"


def lowest_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for requirement in map(Requirement, project["dependencies"]):
        [floor] = (each.version for each in requirement.specifier if each.operator == ">=")
        yield f"{requirement.name}=={floor}"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("lowest")
    venv.create(home, symlinks=True)
    python = home / "bin/python"

    def install(*arguments):
        command = [sys.executable, "-m", "pip", "--python", python, "install", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    if (probe := install("--dry-run", "--no-deps", "--retries=1", "click")).returncode:
        pytest.skip(f"no package index can be reached: {probe.stderr.strip().splitlines()[-1]}")
    installed = install("--no-compile", "--only-binary=:all:", *lowest_versions())
    assert installed.returncode == 0, installed.stdout[-2000:] + installed.stderr[-2000:]

    def run(*arguments, **more):
        env = clean_environment(PYTHONPATH=str(ROOT / "exporter"), PYTHONDONTWRITEBYTECODE="")
        command = [python, "-m", "throttlewatch", *arguments]
        return subprocess.run(command, capture_output=True, text=True, env=env, **more)

    return run


def test_the_demo_runs(run):
    result = run("demo", "--duration=6s", "--web.listen-address=127.0.0.1:0")

    assert result.returncode == 0, result.stderr
    assert set(re.findall(r"demo/(\w+) +[\d.]+%", result.stdout)) >= {"bursty", "saturated"}


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--help"], 0),  # imports every command
        (["tpo"], 2),
        (["serve", "--sample.window=soon"], 2),
        (["completion", "bash"], 0),
        (["explain", "--recording", RECORDING, "demo/bursty"], 0),
        (["audit", "-f", "-"], 0),
    ],
    ids=["help", "unknown command", "bad option", "completion", "explain", "audit"],
)
def test_a_command_runs(run, arguments, status):
    result = run(*arguments, input=POD)

    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
