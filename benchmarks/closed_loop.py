"""Does the advice work? Observe, apply it, measure on a new seed, and search for the least limit.

Run the host part on a quiet machine, because latencies are scored. The guest part needs QEMU.
"""

import argparse
import asyncio
import tempfile
from pathlib import Path

from benchmarks import held_out, host, large_node, trials
from benchmarks.scores import report
from benchmarks.workloads import GROUPS, LARGE, TUNING


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these workloads")
    parser.add_argument("--part", choices=["host", "guest"])
    parser.add_argument("--only", choices=["tuning", "held-out"])
    parser.add_argument("--group", choices=GROUPS)
    parser.add_argument("--save", type=Path, help="a folder for the results and recordings")
    parser.add_argument("--observe", type=int, help="seconds of observation")
    parser.add_argument("--seconds", type=int, help="for each limit that is tried")
    parser.add_argument("--guests", type=int, default=2, help="how many run at a time")
    parser.add_argument(
        "--ahead",
        action="store_true",
        help="fill the cache with the guest's trials that do not depend on the advice",
    )
    arguments = parser.parse_args()
    if arguments.ahead and arguments.part != "guest":
        parser.error("--ahead needs --part guest")
    if unknown := set(arguments.names) - {each.name for each in (*TUNING, *held_out.WORKLOADS)}:
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    return arguments


def _run(given: argparse.Namespace, folder: Path) -> None:
    chosen = [
        each
        for each in (*TUNING, *held_out.WORKLOADS)
        if given.only in (None, "held-out" if each.held_out else "tuning")
        and given.group in (None, each.group)
        and (not given.names or each.name in given.names)
    ]
    for part in "host", "guest":
        (folder / part).mkdir(parents=True, exist_ok=True)
    if given.part != "guest":
        lengths = given.observe or host.OBSERVE_SECONDS, given.seconds or host.TRIAL_SECONDS
        host.run(chosen, host.Plan(folder / "host", *lengths))
    if given.part != "host" and (large := [each for each in chosen if each.group == LARGE]):
        observe = given.observe or large_node.OBSERVE_SECONDS
        seconds = given.seconds or large_node.TRIAL_SECONDS
        subjects = [large_node.GuestSubject(w, folder / "guest", observe, seconds) for w in large]
        asyncio.run(large_node.run(subjects, folder / "guest", given.guests, given.ahead))
    if not given.ahead:
        names = {each.name for each in chosen}
        report([result for result in trials.load(folder) if result["name"] in names])


def main() -> None:
    arguments = _arguments()
    with tempfile.TemporaryDirectory() as scratch:
        _run(arguments, arguments.save or Path(scratch))


if __name__ == "__main__":
    main()
