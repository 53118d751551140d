"""The closed loop's results as tables: `python -m benchmarks.scores RESULTS.json`."""

import itertools
import json
import statistics
import sys
from pathlib import Path
from typing import Any

from benchmarks.report import machine, print_table

THRESHOLD = 0.05
METHODS = {"ours": "Ours", "p90": "p90 of usage + 15%", "double": "Double the limit"}
Result = dict[str, Any]


def measured(result: Result) -> list[tuple[int, float]]:
    """Every limit tried on the new seed, with its ratio."""
    points = [*(result[method] for method in METHODS), *result["sweep"]]
    return sorted((point["millicores"], point["ratio"]) for point in points)


def least(result: Result) -> float:
    """Where the measured ratio crosses the threshold, between the two nearest limits."""
    points = sorted(
        [(result["before"]["millicores"], result["before"]["ratio"]), *measured(result)]
    )
    for (low, above), (high, below) in itertools.pairwise(points):
        if below < THRESHOLD <= above:
            return float(low + (high - low) * (above - THRESHOLD) / (above - below))
    return float(points[0][0] if points[0][1] < THRESHOLD else points[-1][0])


def curve_errors(result: Result) -> list[float]:
    """At each tried limit that the curve covers; it starts at the present limit."""
    curve = [(1000 * point["limit_cores"], point["throttle_ratio"]) for point in result["curve"]]

    def predicted(limit: float) -> float:
        for (low, left), (high, right) in itertools.pairwise(curve):
            if limit <= high:
                return float(left + (right - left) * (limit - low) / (high - low))
        return float(curve[-1][1])

    return [abs(predicted(at) - r) for at, r in measured(result) if curve and at >= curve[0][0]]


def _latency(point: Result) -> str:
    return "backlog" if point["p99"] is None else f"{point['p99'] * 1000:.0f}"


def report(results: list[Result]) -> None:
    print(machine(), "\n")
    print_table(
        ["Workload", "Before", "Cause", "Least", *METHODS.values(), "p99 before, after (ms)"],
        (
            [
                result["name"] + "*" * result["held_out"],
                "{millicores}m: {ratio:.0%}".format(**result["before"]),
                f"{result['cause']}{'' if result['cause'] == result['true_cause'] else ' (wrong)'}",
                f"{least(result):.0f}m",
                *("{millicores}m: {ratio:.1%}".format(**result[method]) for method in METHODS),
                f"{_latency(result['before'])}, {_latency(result['ours'])}",
            ]
            for result in sorted(results, key=lambda result: (result["held_out"], result["name"]))
        ),
    )
    sets = {
        "Tuning": [result for result in results if not result["held_out"]],
        "Held out": [result for result in results if result["held_out"]],
        "All": results,
    }
    columns = {title: _summary(members) for title, members in sets.items() if members}
    rows = ([row, *(column[row] for column in columns.values())] for row in columns["All"])
    print_table(["", *columns], rows)


def _summary(results: list[Result]) -> dict[str, str]:
    summary = {}
    for method, title in METHODS.items():
        ended = sum(result[method]["ratio"] < THRESHOLD for result in results)
        excess = statistics.median(r[method]["millicores"] / least(r) for r in results)
        summary[f"{title}: under 5% after one step"] = f"{ended} of {len(results)}"
        summary[f"{title}: limit over the least, median"] = f"{excess:.2f}"
    errors = [error for result in results for error in curve_errors(result)]
    right = sum(result["cause"] == result["true_cause"] for result in results)
    summary["The curve's mean error, points"] = f"{100 * statistics.fmean(errors):.1f}"
    summary["Right cause"] = f"{right} of {len(results)}"
    return summary


if __name__ == "__main__":
    report(json.loads(Path(sys.argv[1]).read_text()))
