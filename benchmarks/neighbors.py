"""Is the right neighbor named? The scenes run on this machine, and need two cores and PSI."""

import argparse
import asyncio
import contextlib
import json
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks import held_out, scenes, trials
from benchmarks.node import Node
from benchmarks.report import count, print_columns, print_table, tuning_and_held_out
from benchmarks.scenes import Scene
from benchmarks.trials import Result

_WAITS_FOR_CPU = "contention"


def said(pods: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """By pod: its cause, and whom its container blames."""
    return {
        pod["pod"]: {
            "cause": pod["containers"][0]["cause"],
            "noisy_neighbors": pod["containers"][0].get("noisy_neighbors") or [],
        }
        for pod in pods
    }


async def _play(scene: Scene, seconds: int, folder: Path) -> Result:
    options = f"--sample.window={seconds}s", "--sample.slow-interval=1s"
    with contextlib.ExitStack() as stack:
        node = Node(scene.pods, stack)
        async with node.watched(folder / f"{scene.name}.jsonl.gz", *options) as watcher:
            playing = asyncio.gather(
                *(node.pods[p.name].play(p.millicores, scene.name, seconds) for p in scene.pods)
            )
            await asyncio.sleep(seconds)
            pods = await asyncio.gather(*map(watcher.pod, node.pods))
            waited = node.pods[scene.victim.name].waited_seconds()
            playing.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await playing
    if waited is None:
        raise SystemExit("this kernel's cgroups have no PSI")
    return {
        "name": scene.name,
        "held_out": scene.held_out,
        "hogs": [hog.name for hog in scene.hogs],
        "victim_waited_share": waited / seconds,
        "said": said(pods),
    }


def _named(result: Result, by: str = "victim") -> list[str]:
    return [neighbor["pod"] for neighbor in result["said"][by]["noisy_neighbors"]]


def _hogs_called_victims(result: Result) -> list[str]:
    return [
        hog
        for hog in result["hogs"]
        if _named(result, hog) or result["said"][hog]["cause"] == _WAITS_FOR_CPU
    ]


def _summary(results: list[Result]) -> dict[str, str]:
    noisy, calm = ([r for r in results if bool(r["hogs"]) is has] for has in (True, False))
    return {
        "The worst hog is named first (9 of 10)": count(
            _named(result)[:1] == result["hogs"][:1] for result in noisy
        ),
        "Every hog is named": count(set(r["hogs"]) <= set(_named(r)) for r in noisy),
        "No innocent pod is named": count(set(_named(r)) <= set(r["hogs"]) for r in noisy),
        "No hog is called a victim": count(not _hogs_called_victims(r) for r in noisy),
        "Calm scenes in which nobody is named (all)": count(
            not any(_named(result, pod) for pod in result["said"]) for result in calm
        ),
    }


def report(results: list[Result]) -> None:
    print_table(
        ["Scene", "The victim waited", "Hogs", "Named, with excess cores", "Hogs called victims"],
        (
            [
                result["name"] + "*" * result["held_out"],
                f"{result['victim_waited_share']:.1%}",
                ", ".join(result["hogs"]) or "-",
                ", ".join(
                    "{pod} {excess_cores:.2f}".format(**neighbor)
                    for neighbor in result["said"]["victim"]["noisy_neighbors"]
                )
                or "-",
                ", ".join(_hogs_called_victims(result)) or "-",
            ]
            for result in results
        ),
    )
    print_columns(tuning_and_held_out(results), _summary)


def load(folder: Path) -> list[Result]:
    results = [
        json.loads(path.read_text()) | {"recording": path.with_suffix(".jsonl.gz")}
        for path in sorted(folder.glob("neighbors/*.json"))
    ]
    return sorted(results, key=lambda result: result["held_out"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these scenes")
    parser.add_argument("--only", choices=["tuning", "held-out"])
    parser.add_argument("--seconds", type=int, default=16, help="for each scene")
    parser.add_argument("--save", type=Path, help="a folder for the results and recordings")
    given = parser.parse_args()
    chosen = [
        scene
        for scene in (*scenes.TUNING, *held_out.SCENES)
        if given.only in (None, "held-out" if scene.held_out else "tuning")
        and (not given.names or scene.name in given.names)
    ]
    if not chosen:
        parser.error("no scene has such a name")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # the scenes fill two cores
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.save or Path(scratch)) / "neighbors"
        folder.mkdir(parents=True, exist_ok=True)
        for scene in chosen:
            results.append(asyncio.run(_play(scene, given.seconds, folder)))
            trials.save(results[-1], folder)
    report(results)


if __name__ == "__main__":
    main()
