"""What report and plan cost Prometheus."""

import statistics
import subprocess
from pathlib import Path

from benchmarks.fleet.made_up import DAY, HOUR
from benchmarks.fleet.server import Run, Server, serving
from benchmarks.fleet.truth import faults_of_downsizing, faults_of_plan, faults_of_report
from benchmarks.report import print_table
from tests.support.programs import ROOT

_WITH, _WITHOUT = "with the rule", "without it"
_MOST_CPU_SECONDS = {_WITH: 30, _WITHOUT: 90}
_MOST_TO_DOWNSIZE = 60
_MOST_GROWTH, _MOST_TIMES = 12, 1.5
_FAULTS = {"report": faults_of_report, "plan": faults_of_plan}

_Runs = dict[tuple[str, str], Run]


def week(home: Path, scale: float, against: str | None = None) -> dict[str, bool]:
    with serving(home, round(4000 * scale), 7 * DAY) as server:
        compared = _against(server, home, against) if against else {}
        downsize = server.run("plan", "--downsize")
        tighten = server.run("plan", "--downsize", "--limits=tighten")
        runs, targets = _both_ways(server)
    faults = faults_of_downsizing(server.fleet, downsize.answer)
    targets[f"plan --downsize is right: {faults[:3]}"] = not faults
    cheap = downsize.cpu_seconds < _MOST_TO_DOWNSIZE
    targets[f"plan --downsize takes under {_MOST_TO_DOWNSIZE} CPU s"] = cheap
    for (command, way), run in runs.items():
        most = _MOST_CPU_SECONDS[way]
        targets[f"{command} {way} takes at most {most} CPU s"] = run.cpu_seconds <= most
    runs["plan --downsize", _WITH] = downsize
    runs["plan --downsize --limits tighten", _WITH] = tighten
    print_table(
        ["7 days", "Prometheus's CPU s", "The command's CPU s", "Queries"],
        (
            [
                f"`{command}` {way}",
                f"{run.cpu_seconds:.1f}",
                f"{run.own_cpu_seconds:.1f}",
                run.queries,
            ]
            for (command, way), run in runs.items()
        ),
    )
    return targets | compared


def _against(server: Server, home: Path, commit: str) -> dict[str, bool]:
    """In turns, since CPU times drift."""
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit, "exporter"])
    subprocess.run(["tar", "-x", "-C", home], input=archive, check=True)
    sources = {commit: home / "exporter", "now": None}
    turns = [
        {name: server.run("report", source=at) for name, at in sources.items()} for _ in range(3)
    ]
    figures = "cpu_seconds", "own_cpu_seconds", "queries"
    rows = {
        name: [statistics.median(getattr(turn[name], each) for turn in turns) for each in figures]
        for name in sources
    }
    rows["times"] = [now / then for now, then in zip(rows["now"], rows[commit], strict=True)]
    print_table(
        ["`report`, median of 3", "Prometheus's CPU s", "The command's CPU s", "Queries"],
        ([name, *(f"{each:.2f}" for each in figures)] for name, figures in rows.items()),
    )
    return {
        f"report costs at most {_MOST_TIMES} times as much": max(rows["times"][:2]) <= _MOST_TIMES
    }


def growth(home: Path, scale: float) -> dict[str, bool]:
    few, targets, runs = round(4000 * scale), {}, []
    for pods in few, 10 * few:
        with serving(home, pods, 6 * HOUR) as server:
            if pods == few:
                recorded, evaluated = server.recorded_and_evaluated()
                targets["the recorded series are the rule's"] = recorded == evaluated != []
            found, right = _both_ways(server)
        runs.append(found)
        targets |= right
    rows = []
    for (command, way), small in runs[0].items():
        large = runs[1][command, way]
        times = large.cpu_seconds / small.cpu_seconds
        targets[f"{command} {way} grows at most {_MOST_GROWTH}-fold"] = times <= _MOST_GROWTH
        # One more asks whether the server takes long queries.
        targets[f"{command} {way} sends no more queries"] = large.queries <= small.queries + 1
        costs = (f"{run.cpu_seconds:.2f} in {run.queries} queries" for run in (small, large))
        rows.append([f"`{command}` {way}", *costs, f"{times:.1f}"])
    print_table(["6 hours, CPU s", f"{few:,} pods", f"{10 * few:,} pods", "Growth"], rows)
    return targets


def _both_ways(server: Server) -> tuple[_Runs, dict[str, bool]]:
    runs = {(command, _WITH): server.run(command) for command in _FAULTS}
    server.forget_recorded()
    runs |= {(command, _WITHOUT): server.run(command) for command in _FAULTS}
    targets, pods = {}, server.fleet.truth.pods
    for command, faults_of in _FAULTS.items():
        answer = runs[command, _WITH].answer
        faults = faults_of(server.fleet, answer)
        targets[f"{command} is right on {pods} pods: {faults[:3]}"] = not faults
        same = answer == runs[command, _WITHOUT].answer
        targets[f"{command} is the same without the rule on {pods} pods"] = same
    return runs, targets
