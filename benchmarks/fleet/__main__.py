"""`make bench-fleet`. A section prints its table, and returns whether it met each target."""

import argparse
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.fleet import history, top
from benchmarks.report import machine, require

SECTIONS: dict[str, Callable[[Path, float], dict[str, bool]]] = {
    "week": history.week,
    "growth": history.growth,
    "top": top.memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="What the commands cost on a fleet.")
    parser.add_argument("--only", choices=SECTIONS, action="append", help="Repeatable.")
    parser.add_argument("--scale", type=float, default=1, help="Of the number of pods.")
    parser.add_argument("--against", metavar="COMMIT", help="Compare a week's report with its.")
    options = parser.parse_args()
    sections = SECTIONS | {"week": partial(history.week, against=options.against)}
    print(f"{machine()}\n")
    targets: dict[str, bool] = {}
    for name in options.only or SECTIONS:
        with tempfile.TemporaryDirectory() as home:
            targets |= sections[name](Path(home), options.scale)
    print(f"All of it took {sum(os.times()[:4]):.0f} CPU s.")
    require(targets)


if __name__ == "__main__":
    main()
