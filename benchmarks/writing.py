"""What `plan --write` costs on a large overlay, against kustomize, and on ever larger files."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import yaml

from benchmarks.report import machine, print_table, require
from tests.gitops import deployed, layers
from tests.support.daemon import run
from tests.support.prometheus import Prometheus

_SMALL, _LARGE = 200, 2000


def _workloads(count: int) -> list[str]:
    return [(layers.DEPLOYMENT % layers.SIZES).replace("web", f"web-{n}") for n in range(count)]


def _timed(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started


def _plan(url: str, repo: Path, count: int, *options: str) -> float:
    def work() -> None:
        words = "plan", f"--prometheus={url}", "--since=1h", f"-nof-{count}", *options
        done = run(*words, env=deployed.environment(repo.parent), cwd=repo)
        assert done.returncode == 0, done.stderr

    return _timed(work)


def _write(url: str, repo: Path, count: int) -> tuple[float, float]:
    """The whole command, and what the files add to a plan without them."""
    alone, whole = _plan(url, repo, count), _plan(url, repo, count, "-f.", "--write")
    assert sum(data.count(b"700m") for data in deployed.contents(repo).values()) == count
    return whole, whole - alone


def _overlay(url: str, home: Path, count: int) -> dict[str, bool]:
    files = {f"base/{n}.yaml": text for n, text in enumerate(_workloads(count))}
    files["base/kustomization.yaml"] = json.dumps({"resources": [n[5:] for n in files]})
    repo = deployed.checkout(
        home / "overlay", files | {"prod/kustomization.yaml": "resources: [../base]\n"}
    )

    def build() -> float:
        return _timed(lambda: deployed.tool("kubectl", "kustomize", "prod", cwd=repo))

    before, (whole, added), after = build(), _write(url, repo, count), build()
    rows = (
        [name, f"{seconds:.1f}", f"{seconds / before:.1f}", f"{seconds / after:.1f}"]
        for name, seconds in (
            ("kustomize, before", before),
            ("kustomize, with the new patches", after),
            ("`plan --write`", whole),
            ("Of that, for the files", added),
        )
    )
    print_table([f"An overlay of {count}", "Seconds", "Builds before", "Builds after"], rows)
    return {"an overlay takes at most five of its builds": whole <= 5 * after}


def _files(url: str, home: Path) -> dict[str, bool]:
    def as_list(texts: list[str]) -> str:
        items = [yaml.load(each, yaml.CSafeLoader) for each in texts]
        return yaml.dump(
            {"apiVersion": "v1", "kind": "List", "items": items}, Dumper=yaml.CSafeDumper
        )

    rows, targets = [], {}
    for name, joined in ("Documents", "---\n".join), ("A List", as_list):
        small, large = (
            _write(
                url, deployed.checkout(home / f"{name}{n}", {"all.yaml": joined(_workloads(n))}), n
            )[1]
            for n in (_SMALL, _LARGE)
        )
        rows.append([name, f"{small:.1f}", f"{large:.1f}", f"{large / small:.1f}"])
        targets[f"{name}: ten times the size takes at most 13 times as long"] = large <= 13 * small
    print_table(["One file, seconds for it", str(_SMALL), str(_LARGE), "Growth"], rows)
    return targets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--overlay", type=int, default=500, help="its number of workloads")
    count = parser.parse_args().overlay
    fleet = deployed.Fleet(hours=1.1)
    for size in {count, _SMALL, _LARGE}:
        for number in range(size):
            fleet.workload(f"of-{size}", f"web-{number}", deployed.app())
    with tempfile.TemporaryDirectory() as home:
        fleet.write_blocks(Path(home))
        with Prometheus(Path(home)) as server:
            print(machine(), "\n")
            require(_overlay(server.url, Path(home), count) | _files(server.url, Path(home)))


if __name__ == "__main__":
    main()
