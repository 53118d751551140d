"""Does `report` name what began the throttling?

    python -m benchmarks.onsets [--only tuning|held-out] [--keep FOLDER] [--since 7d]

Real servers run in real cgroups for three minutes, and the daemons' scrapes go into a real
Prometheus with their clock stretched to an hour. With --keep, a later run reads the same scrapes.
"""

import argparse
import asyncio
import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.fleet.blocks import Series, labels_of, write_blocks
from benchmarks.onsets.play import SCRAPE_SECONDS, Samples, play
from benchmarks.onsets.scenes import HALF, HELD_OUT, SECONDS, TUNING, Scene
from benchmarks.report import count, machine, print_columns, print_table, require
from tests.support.daemon import run
from tests.support.prometheus import Prometheus

_STRETCH, _DAY, _AT_ONCE = 20, 86400, 6


def _clock(scene: Scene, end: int, moment: float) -> int:
    if scene.two_days and moment < HALF:
        return _clock(scene, end, moment + HALF) - _DAY
    return end - round(_STRETCH * (SECONDS - moment))


def _series(scene: Scene, samples: Samples, end: int) -> Iterator[Series]:
    for key, points in samples.items():
        node, _, text = key.partition(" ")
        if 'pod="' in text and f'pod="{scene.name}-r' not in text:
            continue
        [[sample]] = (each.samples for each in text_string_to_metric_families(f"{text} 0\n"))
        times = _STRETCH if sample.name.endswith(("_total", "_window_seconds")) else 1
        values = {_clock(scene, end, n * SCRAPE_SECONDS): times * value for n, value in points}
        labels = labels_of(**sample.labels | {"job": "throttlewatch", "instance": node})
        yield Series(sample.name, labels, tuple(values), values.__getitem__)


def _judged(scene: Scene, samples: Samples, since: str | None) -> dict[str, Any]:
    end = int(time.time())
    with tempfile.TemporaryDirectory() as home:
        write_blocks(Path(home, "tsdb"), _series(scene, samples, end))
        with Prometheus(Path(home)) as server:
            since = "3d" if scene.two_days else since or f"{_STRETCH * SECONDS}s"
            words = "report", f"--prometheus={server.url}", f"--since={since}", "--output=json"
            result = run(*words, env={"HOME": home})
    if result.returncode:
        raise SystemExit(result.stderr)
    report = json.loads(result.stdout)
    onset = next(
        (row["onset"] for row in report["workloads"] if row["workload"] == scene.name), None
    )
    steps_off = None
    if onset:
        at = datetime.fromisoformat(onset["at"]).timestamp()
        first, last = (_clock(scene, end, each) for each in (scene.at, scene.at + scene.over))
        steps_off = max(0, first - at, at - last) / report["step_seconds"]
    return {
        "scene": scene,
        "said": onset["because"] if onset else "no onset",
        "steps_off": steps_off,
        "summary": onset and onset["summary"],
    }


def _results(scenes: Sequence[Scene], keep: Path | None, since: str | None) -> list[dict[str, Any]]:
    found = []
    for first in range(0, len(scenes), _AT_ONCE):
        batch = scenes[first : first + _AT_ONCE]
        kept = keep and keep / f"{batch[0].name}.json"
        if kept and kept.exists():
            samples = json.loads(kept.read_text())
        else:
            samples = asyncio.run(play(batch))
            if kept:
                kept.write_text(json.dumps(samples))
        found += [_judged(scene, samples, since) for scene in batch]
    return found


def _is_right(result: dict[str, Any]) -> bool:
    return bool(result["said"] == result["scene"].because)


def _is_in_time(result: dict[str, Any]) -> bool:
    return result["steps_off"] is not None and result["steps_off"] <= 2


def _blames_wrongly(result: dict[str, Any]) -> bool:
    return result["said"] == "release" and not _is_right(result)


def _summary(results: list[dict[str, Any]]) -> dict[str, str]:
    harmless = [r for r in results if r["scene"].rollouts and r["scene"].because != "release"]
    return {
        "The kind is right": count(map(_is_right, results)),
        "The time is within two steps": count(map(_is_in_time, results)),
        "A harmless release is blamed": count(map(_blames_wrongly, harmless)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["tuning", "held-out"])
    parser.add_argument("--keep", type=Path, help="A folder for the scrapes.")
    parser.add_argument("--since", help="For report. The default is the history's length.")
    given = parser.parse_args()
    print(machine())
    sets = {
        title: _results(scenes, given.keep, given.since)
        for title, scenes in (("tuning", TUNING), ("held-out", HELD_OUT))
        if given.only in (None, title)
    }
    every = [result for results in sets.values() for result in results]
    print_table(
        ["History", "Truth", "report", "Steps off", "In words"],
        (
            [
                r["scene"].name,
                r["scene"].because,
                r["said"],
                f"{r['steps_off'] or 0:.1f}",
                r["summary"],
            ]
            for r in every
        ),
    )
    print_columns(sets, _summary)
    targets = {"no release is blamed wrongly": not any(map(_blames_wrongly, every))}
    for title, results in sets.items():
        right = sum(_is_right(each) and _is_in_time(each) for each in results)
        targets[f"85% of {title} are right and in time"] = right >= 0.85 * len(results)
    require(targets)


if __name__ == "__main__":
    main()
