"""Saved results as Markdown tables: `python -m benchmarks.scores DIR`."""

import argparse
import statistics
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks import curves, neighbors, trials, usage_rules
from benchmarks.curves import delay_is_right, least
from benchmarks.report import count, machine, print_columns, print_table, tuning_and_held_out
from benchmarks.trials import THRESHOLD, Point, Result, proposal
from benchmarks.workloads import BUSY, GROUPS

_MOST_EXCESS_AFTER_STEPS = 1.5


def _median(values: Iterable[float]) -> str:
    known = list(values)
    return f"{statistics.median(known):.2f}" if known else "-"


def _excess(results: list[Result], limit: Callable[[Result], float]) -> str:
    return _median(limit(result) / enough for result in results if (enough := least(result)))


def _suffices(point: Point) -> bool:
    return bool(point["ratio"] < THRESHOLD)


def _confident(results: list[Result]) -> list[Result]:
    return [result for result in results if proposal(result)[1]]


def _ends_well(result: Result) -> bool:
    steps, enough = result["steps"], least(result)
    if not steps or not enough:
        return False
    return _suffices(steps[-1]) and steps[-1]["millicores"] <= _MOST_EXCESS_AFTER_STEPS * enough


def _summary(results: list[Result]) -> dict[str, str]:
    confident, busy = _confident(results), [r for r in results if r["group"] == BUSY]
    one_step = [result for result in confident if not result["always_throttled"]]
    errors = [each for each in map(curves.curve_errors, results) if each]
    all_errors = [100 * error for each in errors for error in each]
    present = [pair for pair in map(curves.present_delay, results) if pair and pair[0] is not None]
    along = [[delay_is_right(*pair) for pair in curves.curve_delays(r)] for r in results]
    return {
        "Workloads with a confident limit": count(proposal(r)[1] for r in results),
        "Confident limits under 5% in one step (95%)": count(
            _suffices(result["ours"]) for result in confident
        ),
        "Busy node: confident limits that fail once it is quiet (none)": count(
            not _suffices(result["ours"]) for result in _confident(busy)
        ),
        "Busy node: workloads with a confident limit (half)": count(proposal(r)[1] for r in busy),
        "Confident limit over the least, median (1.25)": _excess(
            one_step, lambda result: result["ours"]["millicores"]
        ),
        "Always throttled: within 1.5 times the least in three steps (all)": count(
            _ends_well(result) for result in results if "steps" in result
        ),
        "The curve's mean error, points (3)": (
            f"{statistics.fmean(all_errors):.1f} over {len(errors)} workloads" if errors else "-"
        ),
        "Workloads that get a delay (80%)": count(
            r["answer"]["delay_seconds"] is not None for r in results if "unlimited_first" in r
        ),
        "Delay within 35% or 30 ms at the present limit, workloads (80%)": count(
            delay_is_right(*pair) for pair in present
        ),
        "The same at most of the limits along the curve, workloads (80%)": count(
            2 * sum(each) > len(each) for each in along if each
        ),
        "The same along the curve, limits": count(right for each in along for right in each),
        "Right cause, where throttled": count(
            r["answer"]["cause"] == r["true_cause"] for r in results if r["true_cause"]
        ),
        "The least limit was found": count(least(result) is not None for result in results),
    }


def _rule_limit(rule: str) -> Callable[[Result], float]:
    def limit(result: Result) -> float:
        observed = result["unlimited"] if result["true_cause"] else result["before"]
        usage = (result.get("unlimited_first") or observed)["usage"]
        return usage_rules.millicores(rule, usage, result["period_ms"])

    return limit


def _rivals(results: list[Result]) -> dict[str, str]:
    """Each cell is how many end under 5% in one step, and the median over the least."""

    def tried(key: str, members: list[Result]) -> str:
        ended = count(key in result and _suffices(result[key]) for result in members)
        given = [result for result in members if key in result]
        return f"{ended}; {_excess(given, lambda result: result[key]['millicores'])}"

    cells = {
        "Ours, confident limits": tried("ours", _confident(results)),
        "Ours, all workloads (no limit is a miss)": tried("ours", results),
        "Double the limit": tried("double", [result for result in results if "double" in result]),
    }
    for rule in usage_rules.RULES:
        limit = _rule_limit(rule)
        ended = count(limit(result) >= enough for result in results if (enough := least(result)))
        cells[rule] = f"{ended}; {_excess(results, limit)}"
    return cells


def _point(point: Point | None) -> str:
    if point is None:
        return "-"
    return "{millicores}m: {ratio:.1%}".format(**point) if point["millicores"] else "no limit"


def _row(result: Result) -> list[str]:
    cause, (limit, confident) = result["answer"]["cause"], proposal(result)
    enough, delay = least(result), curves.present_delay(result)
    errors = curves.curve_errors(result)
    ours = _point(result.get("ours")) + " (low confidence)" * bool(limit and not confident)
    return [
        result["name"] + "*" * result["held_out"],
        result["group"],
        _point(result["before"]),
        f"{cause or '-'}{' (wrong)' if result['true_cause'] not in (None, cause) else ''}",
        f"{enough:.0f}m" if enough else "not found",
        ", then ".join(map(_point, result.get("steps", ()))) or ours,
        _point(result.get("double")),
        f"{100 * statistics.fmean(errors):.1f}" if errors else "-",
        ", ".join("none" if each is None else f"{1000 * each:.0f}" for each in delay or ()) or "-",
    ]


def report(results: list[Result]) -> None:
    if not results:
        raise SystemExit("No workload has a result.")
    print(f"{machine()}. * is held out. Targets are in brackets.\n")
    header = ["Workload", "Group", "Observed", "Cause", "Least", "Ours", "Doubled", "Curve error"]
    print_table([*header, "Delay: predicted, measured (ms)"], map(_row, results))
    groups = {group: [r for r in results if r["group"] == group] for group in GROUPS}
    for sets in tuning_and_held_out(results), groups:
        print_columns(sets, _summary)
    print("Under 5% in one step; the median limit over the least.", usage_rules.ASSUMPTIONS, "\n")
    for sets in tuning_and_held_out(results), groups:
        print_columns(sets, _rivals)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as given to --save")
    folder = parser.parse_args().folder
    results = trials.load(folder)
    scenes = neighbors.load(folder)
    if results or not scenes:
        report(results)
    if scenes:
        neighbors.report(scenes)


if __name__ == "__main__":
    main()
