"""Whether `audit` foretells how generated rollouts end on a real control plane."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.report import count, print_table, require
from benchmarks.rollouts.trials import Trial, replay, run
from tests.support.controlplane import ControlPlane


def _report(trials: list[Trial]) -> None:
    for trial in trials:
        if trial.disagreement:
            print(trial.describe(), end="\n\n")
    verdicts: dict[tuple[str, str], Counter[str | None]] = {}
    for trial in trials:
        verdicts.setdefault(trial.outcome[:2], Counter())[trial.verdict] += 1
    print_table(
        ["Kubernetes", "Cases", "Error", "Warning only", "No finding"],
        (
            [
                " by ".join(filter(None, end)),
                said.total(),
                said["error"],
                said["warning"],
                said[None],
            ]
            for end, said in sorted(verdicts.items())
        ),
    )
    failed = [each for each in trials if each.failed]
    missed = [each.verdict is None for each in failed]
    false = [not each.failed for each in trials if each.verdict == "error"]
    warned = [each.verdict == "warning" for each in trials if not each.failed]
    fixed = [each.after_fix.result == "finished" for each in failed if each.after_fix]
    print_table(
        ["", "Count"],
        [
            ["Rollouts that were refused or stalled", count(each.failed for each in trials)],
            ["Failures missed", count(missed)],
            ["Failures found by a warning only", count(e.verdict == "warning" for e in failed)],
            ["Errors that were false", count(false)],
            ["Finished rollouts with a warning", count(warned)],
            ["Printed commands after which the rollout finished", count(fixed)],
            ["Cases redrawn: no rollout before the change", sum(e.redrawn for e in trials)],
        ],
    )
    require(
        {
            "no failure is missed": not any(missed),
            "at most 2% of errors are false": sum(false) <= 0.02 * len(false),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="run just these cases")
    parser.add_argument("--save", type=Path, metavar="DIR", help="keep the inputs and outcomes")
    parser.add_argument("--replay", type=Path, metavar="DIR", help="score what --save kept")
    options = parser.parse_args()
    if options.replay:
        trials = replay(options.replay)
        if not trials:
            parser.error(f"{options.replay} holds no saved case")
    else:
        with tempfile.TemporaryDirectory() as home, ControlPlane(Path(home)) as plane:
            numbers = options.only or range(options.cases)
            trials = run(plane, options.seed, numbers, options.save or Path(home, "cases"))
    _report(trials)


if __name__ == "__main__":
    main()
