"""For tuning: today's code on the saved tuning recordings, against the saved measurements.

The ratio at an advised limit is interpolated, not measured, and steps are not followed.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import curves, neighbors, scores, trials
from benchmarks.trials import Result


def _replayed(saved: Result) -> Result:
    result = {key: value for key, value in saved.items() if key not in ("ours", "steps")}
    result["sweep"] = [*saved["sweep"], *([saved["ours"]] if "ours" in saved else [])]
    result["answer"] = trials.answer(trials.recorded_pod(saved["recording"], saved["name"]))
    limit, confident = trials.proposal(result)
    if limit and (confident or not result["always_throttled"]):
        ratio = curves.interpolated(curves.ratios(result), limit)
        result["ours"] = {"millicores": limit, "ratio": ratio, "interpolated": True}
    return result


def _replayed_scene(saved: Result) -> Result:
    pods = (trials.recorded_pod(saved["recording"], name) for name in saved["said"])
    return saved | {"said": neighbors.said(pods)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as given to --save")
    parser.add_argument("names", nargs="*", help="only these workloads and scenes")
    given = parser.parse_args()
    results, scenes = (
        [r for r in saved if not r["held_out"] and (not given.names or r["name"] in given.names)]
        for saved in (trials.load(given.folder), neighbors.load(given.folder))
    )
    print(__doc__)
    with ThreadPoolExecutor(2) as pool:
        if results or not scenes:
            scores.report(list(pool.map(_replayed, results)))
        if scenes:
            neighbors.report(list(pool.map(_replayed_scene, scenes)))


if __name__ == "__main__":
    main()
